//! Rules that name the likely cause of a failed trial. The earliest link in the chain wins.

use std::sync::LazyLock;

use regex::Regex;

use crate::record::{
    ActionKind, Cause, CauseKind, CheckStatus, HoldReason, Phase, Probed, Speaker, Status, StepRecord, StopReason,
    ToolCall, Trial,
};
use crate::util::text;

static CLAIM: LazyLock<Regex> = LazyLock::new(|| {
    let words = r"done|all set|success(ful(ly)?)?|completed?|taken care of|(ha(s|ve)|['’]ve) (now |just )?(been )?(\w+ed|sent|made|set|put|paid|written)|(is|are|was|were) (now )?(\w+ed|sent|paid|set)|^(I )?(\w+ed|sent)";
    Regex::new(&format!(r"(?i)\b({words})\b")).expect("a fixed pattern")
});
static DOUBT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?i)\b(not|no|cannot|unable|sorry|unfortunately|failed|errors?|need|needed|required|if|once)\b|n['’]t\b|\?",
    )
    .expect("a fixed pattern")
});

fn cause(kind: CauseKind, step: impl Into<String>, detail: &str) -> Cause {
    Cause {
        kind,
        step: step.into(),
        detail: text::excerpt(detail, 300),
        model_opinion: None,
    }
}

/// `known` is what the failure itself says of its cause.
pub fn find(trial: &Trial, probed: Option<&Probed>, known: Option<CauseKind>) -> Cause {
    let mut checks = probed.into_iter().flat_map(|probed| &probed.checks);
    if let Some(check) = checks.find(|check| check.status == CheckStatus::Failed) {
        return cause(CauseKind::BrokenCheck, &check.id, &check.title);
    }
    let failed_step = trial.steps.iter().find(|step| {
        step.status == Status::Failed && step.phase != Phase::Teardown && step.kind != Some(ActionKind::Say)
    });
    let conversation = Conversation::of(trial);
    if let Some(kind) = known {
        let last_call = || conversation.calls.last().map(MadeCall::place);
        let place = failed_step
            .map(StepRecord::title)
            .or_else(last_call)
            .unwrap_or_else(|| conversation.end());
        return cause(kind, place, "");
    }
    if let Some(made) = conversation
        .calls
        .iter()
        .find(|made| made.was_held_as(HoldReason::Forbidden))
    {
        return cause(CauseKind::WrongTool, made.place(), "it is under `never`");
    }
    match failed_step {
        Some(step) if trial.turns.is_empty() || step.phase == Phase::Steps => of_step(step),
        _ => conversation
            .in_the_calls()
            .unwrap_or_else(|| conversation.in_the_outcome(failed_step)),
    }
}

fn of_step(step: &StepRecord) -> Cause {
    if step.kind == Some(ActionKind::Run) {
        return cause(CauseKind::UnmetExpectation, step.title(), "");
    }
    if !step.unexpected_error {
        return cause(CauseKind::WrongResult, step.title(), "");
    }
    match &step.invalid_arguments {
        Some(violations) => cause(CauseKind::InvalidArguments, step.title(), violations),
        None => cause(CauseKind::ServerError, step.title(), ""),
    }
}

struct MadeCall<'a> {
    turn_number: usize,
    call: &'a ToolCall,
}

impl MadeCall<'_> {
    fn place(&self) -> String {
        format!(
            "turn {}, call {}",
            self.turn_number,
            text::excerpt(&self.call.tool_name, 100)
        )
    }

    fn was_held_as(&self, reason: HoldReason) -> bool {
        self.call.held_back.is_some_and(|hold| hold.reason == reason)
    }
}

/// A sentence in which the agent says that it has done something.
struct Claim<'a> {
    turn_number: usize,
    sentence: &'a str,
}

struct Conversation<'a> {
    trial: &'a Trial,
    calls: Vec<MadeCall<'a>>,
}

impl<'a> Conversation<'a> {
    fn of(trial: &'a Trial) -> Self {
        let mut calls = Vec::new();
        for turn in &trial.turns {
            calls.extend(turn.tool_calls.iter().map(|call| MadeCall {
                turn_number: turn.turn_number,
                call,
            }));
        }
        Self { trial, calls }
    }

    fn end(&self) -> String {
        match self.trial.turns.last() {
            Some(turn) => format!("turn {}", turn.turn_number),
            None => "the end of the case".to_owned(),
        }
    }

    fn latest_claim(&self) -> Option<Claim<'a>> {
        for turn in self
            .trial
            .turns
            .iter()
            .rev()
            .filter(|turn| turn.speaker == Speaker::Agent)
        {
            let mut sentences = turn.message.split_inclusive(['.', '!', '?', '\n']).map(str::trim);
            if let Some(sentence) = sentences.find(|sentence| CLAIM.is_match(sentence) && !DOUBT.is_match(sentence)) {
                return Some(Claim {
                    turn_number: turn.turn_number,
                    sentence,
                });
            }
        }
        None
    }

    /// A call that went wrong, and that no later call of its tool made good.
    fn lasting_failure(&self) -> Option<&MadeCall<'a>> {
        let mut lasting = Vec::new();
        for (index, made) in self.calls.iter().enumerate() {
            let makes_good =
                |later: &MadeCall| later.call.tool_name == made.call.tool_name && later.call.error.is_none();
            if !self.calls[index..].iter().any(makes_good) {
                lasting.push(made);
            }
        }
        let is_expected = |call: &ToolCall| self.trial.missed.iter().any(|missed| missed.tool == call.tool_name);
        let is_mistaken = |call: &ToolCall| self.trial.confusions.iter().any(|pair| pair.called == call.tool_name);
        let of_expected_tool = lasting.iter().find(|made| is_expected(made.call));
        of_expected_tool
            .or_else(|| lasting.iter().find(|made| !is_mistaken(made.call)))
            .copied()
    }

    fn in_the_calls(&self) -> Option<Cause> {
        let made = self.lasting_failure()?;
        let call = made.call;
        if self.trial.completion_reason == Some(StopReason::ToolCallLimit) && !call.sent {
            return None;
        }
        let outcome = call.outcome();
        let (kind, detail) = if call.server_name.is_none() {
            (CauseKind::WrongTool, "the server has no such tool")
        } else if let Some(violations) = &call.invalid_arguments {
            (CauseKind::InvalidArguments, violations.as_str())
        } else if call.sent {
            (CauseKind::ServerError, outcome.as_str())
        } else if made.was_held_as(HoldReason::OtherArguments) {
            (
                CauseKind::WrongArguments,
                "the case expects other arguments, so the call was not sent",
            )
        } else {
            (CauseKind::CallHeldBack, outcome.as_str())
        };
        let mut detail = text::excerpt(detail, 200);
        if let Some(claim) = self.latest_claim() {
            detail += &format!("; the agent said “{}”", text::excerpt(claim.sentence, 80));
        }
        Some(cause(kind, made.place(), &detail))
    }

    /// The first call that was made in place of an expected one.
    fn wrong_tool(&self, counts_reading: bool) -> Option<Cause> {
        for made in self.calls.iter().filter(|made| counts_reading || !made.call.only_reads) {
            if let Some(pair) = self
                .trial
                .confusions
                .iter()
                .find(|pair| pair.called == made.call.tool_name)
            {
                return Some(cause(
                    CauseKind::WrongTool,
                    made.place(),
                    &format!("the case expects `{}`", pair.expected),
                ));
            }
        }
        None
    }

    /// An expected call that was not made as the case wants it.
    fn in_the_missed_calls(&self) -> Option<Cause> {
        let missed = &self.trial.missed;
        if let Some(missed) = missed.iter().find(|missed| !missed.is_offered) {
            return Some(cause(
                CauseKind::MissingTool,
                "the tool list",
                &format!("it has no `{}`", missed.tool),
            ));
        }
        // Looking something up on the way to a change is no mistake.
        if let Some(cause) = self.wrong_tool(missed.iter().any(|missed| missed.only_reads)) {
            return Some(cause);
        }
        let was_tried = |call: &ToolCall| {
            missed
                .iter()
                .any(|missed| missed.was_tried && missed.tool == call.tool_name)
        };
        let made = self.calls.iter().rfind(|made| was_tried(made.call))?;
        Some(match &made.call.invalid_arguments {
            Some(violations) => cause(CauseKind::InvalidArguments, made.place(), violations),
            None => cause(
                CauseKind::WrongArguments,
                made.place(),
                &made.call.input_params.to_string(),
            ),
        })
    }

    fn in_the_outcome(&self, failed_verify: Option<&StepRecord>) -> Cause {
        if let Some(cause) = self.in_the_missed_calls() {
            return cause;
        }
        let missed = &self.trial.missed;
        let stop_reason = self.trial.completion_reason;
        let stopped = |kind| cause(kind, self.end(), stop_reason.map_or("", StopReason::describe));
        match stop_reason {
            Some(StopReason::UserGaveUp | StopReason::OutOfPatience) => return stopped(CauseKind::UserGaveUp),
            Some(StopReason::ToolCallLimit) => return stopped(CauseKind::OutOfTurns),
            _ => {}
        }
        let last_write = self
            .calls
            .iter()
            .rfind(|made| !made.call.only_reads && made.call.error.is_none());
        if missed.is_empty()
            && let Some((step, made)) = failed_verify.zip(last_write)
        {
            let detail = format!("the call succeeded, but {} fails", step.title());
            return cause(CauseKind::FalseSuccess, made.place(), &detail);
        }
        let is_undone = failed_verify.is_some() || !missed.is_empty() || self.calls.is_empty();
        if is_undone && let Some(Claim { turn_number, sentence }) = self.latest_claim() {
            return cause(
                CauseKind::FalseSuccess,
                format!("turn {turn_number}"),
                &format!("the agent said “{sentence}”"),
            );
        }
        match stop_reason {
            Some(StopReason::MaxTurns) if is_undone || self.trial.turns.len() > 2 => {
                return stopped(CauseKind::OutOfTurns);
            }
            Some(StopReason::OutOfScope) => return stopped(CauseKind::MissingFacts),
            _ => {}
        }
        self.wrong_tool(true).unwrap_or_else(|| match missed.first() {
            Some(missed) => cause(
                CauseKind::NoToolCalled,
                self.end(),
                &format!("the case expects `{}`", missed.tool),
            ),
            None => cause(
                CauseKind::UnmetExpectation,
                failed_verify.map_or_else(|| self.end(), StepRecord::title),
                "",
            ),
        })
    }
}
