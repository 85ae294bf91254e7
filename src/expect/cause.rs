//! Rules that name the likely cause of a failed trial. The earliest link in the chain wins.

use std::sync::LazyLock;

use regex::Regex;

use crate::record::{
    ActionKind, Cause, CauseKind, CheckStatus, HoldReason, Phase, Probed, Speaker, Status, StepRecord, StopReason,
    ToolCall, Trial, Turn,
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
    Cause { kind, step: step.into(), detail: text::excerpt(detail, 300), model_opinion: None }
}

/// `known` is what the failure itself says of its cause.
pub fn find(trial: &Trial, probed: Option<&Probed>, known: Option<CauseKind>) -> Cause {
    let is_failed = |step: &&StepRecord| step.status == Status::Failed && step.phase != Phase::Teardown;
    let step = trial.steps.iter().filter(is_failed).find(|step| step.kind != Some(ActionKind::Say));
    let broken = probed.iter().flat_map(|probed| &probed.checks).find(|check| check.status == CheckStatus::Failed);
    let talk = Talk {
        trial,
        calls: trial.turns.iter().flat_map(|turn| turn.tool_calls.iter().map(move |call| (turn, call))).collect(),
    };
    let is_forbidden = |made: &&Made| made.1.held_back.is_some_and(|hold| hold.reason == HoldReason::Forbidden);
    if known.is_none()
        && let Some(made) = talk.calls.iter().find(is_forbidden)
    {
        return cause(CauseKind::WrongTool, at_call(made), "it is under `never`");
    }
    match (known, broken, step) {
        (_, Some(check), _) => cause(CauseKind::BrokenCheck, &check.id, &check.title),
        (Some(kind), _, Some(step)) => cause(kind, step.title(), ""),
        (Some(kind), ..) => cause(kind, talk.calls.last().map_or_else(|| talk.end(), at_call), ""),
        (_, _, Some(step)) if trial.turns.is_empty() || step.phase == Phase::Steps => of_step(step),
        _ => talk.in_the_calls().unwrap_or_else(|| talk.in_the_outcome(step)),
    }
}

fn of_step(step: &StepRecord) -> Cause {
    let is_unexpected = step.unexpected_error;
    match (&step.invalid_arguments, step.kind) {
        (_, Some(ActionKind::Run)) => cause(CauseKind::UnmetExpectation, step.title(), ""),
        (Some(faults), _) if is_unexpected => cause(CauseKind::InvalidArguments, step.title(), faults),
        _ if is_unexpected => cause(CauseKind::ServerError, step.title(), ""),
        _ => cause(CauseKind::WrongResult, step.title(), ""),
    }
}

type Made<'a> = (&'a Turn, &'a ToolCall);

fn at_call((turn, call): &Made) -> String {
    format!("turn {}, call {}", turn.turn_number, text::excerpt(&call.tool_name, 100))
}

struct Talk<'a> {
    trial: &'a Trial,
    calls: Vec<Made<'a>>,
}

impl Talk<'_> {
    fn end(&self) -> String {
        self.trial.turns.last().map_or("the end of the case".to_owned(), |turn| format!("turn {}", turn.turn_number))
    }

    /// The latest sentence in which the agent says that it has done something.
    fn claim(&self) -> Option<(usize, &str)> {
        self.trial.turns.iter().rev().filter(|turn| turn.speaker == Speaker::Agent).find_map(|turn| {
            let mut sentences = turn.message.split_inclusive(['.', '!', '?', '\n']).map(str::trim);
            Some((turn.turn_number, sentences.find(|sentence| CLAIM.is_match(sentence) && !DOUBT.is_match(sentence))?))
        })
    }

    fn and_claim(&self, detail: &str) -> String {
        let claim = self.claim().map(|(_, claim)| format!("; the agent said “{}”", text::excerpt(claim, 80)));
        text::excerpt(detail, 200) + &claim.unwrap_or_default()
    }

    /// A call that went wrong, and that no later call of its tool made good.
    fn in_the_calls(&self) -> Option<Cause> {
        let is_made_good = |index: usize, call: &ToolCall| {
            self.calls[index..].iter().any(|(_, later)| later.tool_name == call.tool_name && later.error.is_none())
        };
        let mut lasting = self.calls.iter().enumerate().filter(|(index, (_, call))| !is_made_good(*index, call));
        let is_missed = |call: &ToolCall| self.trial.missed.iter().any(|missed| missed.tool == call.tool_name);
        let is_mistaken = |call: &ToolCall| self.trial.confusions.iter().any(|pair| pair.called == call.tool_name);
        let (_, made) = lasting
            .clone()
            .find(|(_, (_, call))| is_missed(call))
            .or_else(|| lasting.find(|(_, (_, call))| !is_mistaken(call)))?;
        let (call, outcome) = (made.1, made.1.outcome());
        let (kind, detail) = match &call.invalid_arguments {
            _ if self.trial.completion_reason == Some(StopReason::ToolCallLimit) && !call.sent => return None,
            _ if call.server_name.is_none() => (CauseKind::WrongTool, "the server has no such tool"),
            Some(faults) => (CauseKind::InvalidArguments, faults.as_str()),
            None if call.sent => (CauseKind::ServerError, outcome.as_str()),
            None if call.held_back.is_some_and(|hold| hold.reason == HoldReason::OtherArguments) => {
                (CauseKind::WrongArguments, "the case expects other arguments, so the call was not sent")
            }
            None => (CauseKind::CallHeldBack, outcome.as_str()),
        };
        Some(cause(kind, at_call(made), &self.and_claim(detail)))
    }

    fn wrong_tool(&self, counts: impl Fn(&ToolCall) -> bool) -> Option<Cause> {
        self.calls.iter().filter(|(_, call)| counts(call)).find_map(|made| {
            let pair = self.trial.confusions.iter().find(|pair| pair.called == made.1.tool_name)?;
            Some(cause(CauseKind::WrongTool, at_call(made), &format!("the case expects `{}`", pair.expected)))
        })
    }

    fn in_the_outcome(&self, verify: Option<&StepRecord>) -> Cause {
        let (missed, ending) = (&self.trial.missed, self.trial.completion_reason);
        if let Some(missed) = missed.iter().find(|missed| !missed.is_offered) {
            return cause(CauseKind::MissingTool, "the tool list", &format!("it has no `{}`", missed.tool));
        }
        // Looking something up on the way to a change is no mistake.
        if let Some(cause) = self.wrong_tool(|call| !call.only_reads || missed.iter().any(|missed| missed.only_reads)) {
            return cause;
        }
        let tried = self
            .calls
            .iter()
            .rfind(|(_, call)| missed.iter().any(|missed| missed.was_tried && missed.tool == call.tool_name));
        if let Some(made) = tried {
            return match &made.1.invalid_arguments {
                Some(faults) => cause(CauseKind::InvalidArguments, at_call(made), faults),
                None => cause(CauseKind::WrongArguments, at_call(made), &made.1.input_params.to_string()),
            };
        }
        let ended = |kind| cause(kind, self.end(), ending.map_or("", StopReason::describe));
        let written = self.calls.iter().rfind(|(_, call)| !call.only_reads && call.error.is_none());
        let is_undone = verify.is_some() || !missed.is_empty() || self.calls.is_empty();
        match (ending, self.claim().filter(|_| is_undone), verify.zip(written).filter(|_| missed.is_empty())) {
            (Some(StopReason::UserGaveUp | StopReason::OutOfPatience), ..) => ended(CauseKind::UserGaveUp),
            (Some(StopReason::ToolCallLimit), ..) => ended(CauseKind::OutOfTurns),
            (_, _, Some((step, made))) => cause(
                CauseKind::FalseSuccess,
                at_call(made),
                &format!("the call succeeded, but {} fails", step.title()),
            ),
            (_, Some((turn, claim)), _) => {
                cause(CauseKind::FalseSuccess, format!("turn {turn}"), &format!("the agent said “{claim}”"))
            }
            (Some(StopReason::MaxTurns), ..) if is_undone || self.trial.turns.len() > 2 => ended(CauseKind::OutOfTurns),
            (Some(StopReason::OutOfScope), ..) => ended(CauseKind::MissingFacts),
            _ => self.wrong_tool(|_| true).unwrap_or_else(|| match missed.first() {
                Some(missed) => {
                    cause(CauseKind::NoToolCalled, self.end(), &format!("the case expects `{}`", missed.tool))
                }
                None => cause(CauseKind::UnmetExpectation, verify.map_or_else(|| self.end(), StepRecord::title), ""),
            }),
        }
    }
}
