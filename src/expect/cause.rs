//! Rules that name the likely cause of a failed trial. The earliest link in the chain wins.
//!
//! They go by what was called and how it ended, never by what was said, so they hold in any language.

use super::made_call::MadeCall;
use crate::record::{
    ActionKind, Cause, CauseKind, CheckStatus, Confusion, CriterionKind, HoldReason, Phase, Probed, Speaker, Status,
    StepRecord, StopReason, ToolCall, Trial, Verdict,
};
use crate::util::text;

const INVALID_PARAMS: i64 = -32602;
const RESOURCE_NOT_FOUND: i64 = -32002;

/// A tool error is how a server says no, rightly or not. So are the JSON-RPC codes for a bad input, and its own codes.
fn kind_of_error(rpc_code: Option<i64>) -> CauseKind {
    match rpc_code {
        Some(INVALID_PARAMS | RESOURCE_NOT_FOUND) => CauseKind::CallRefused,
        Some(-32768..=-32000) => CauseKind::ServerError,
        Some(_) | None => CauseKind::CallRefused,
    }
}

/// Whether a misstep may be only the symptom of something else that went wrong.
fn is_symptom(misstep: &Cause) -> bool {
    matches!(
        misstep.kind,
        CauseKind::RepeatedCall | CauseKind::TooManyTokens | CauseKind::UnmetExpectation
    )
}

/// Whether the agent did something that fails the case, whatever became of its other calls.
pub fn has_certain_misstep(trial: &Trial) -> bool {
    !trial.missteps.iter().all(is_symptom)
}

/// The misstep that is the cause, unless a missed call or a failed step explains it.
fn misstep_to_blame(trial: &Trial, has_failed_step: bool) -> Option<&Cause> {
    trial.missteps.iter().find(|misstep| match misstep.kind {
        CauseKind::UnexpectedWrite => trial.missed.is_empty(),
        _ if is_symptom(misstep) => trial.missed.is_empty() && !has_failed_step,
        _ => true,
    })
}

/// `known` is what the failure itself says of its cause.
pub fn find(trial: &Trial, probed: Option<&Probed>, known: Option<CauseKind>) -> Cause {
    let mut checks = probed.into_iter().flat_map(|probed| &probed.checks);
    if let Some(check) = checks.find(|check| check.status == CheckStatus::Failed) {
        return Cause::new(CauseKind::BrokenCheck, &check.id, &check.title);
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
        return Cause::new(kind, place, "");
    }
    if let Some(made) = conversation
        .calls
        .iter()
        .find(|made| made.was_held_as(HoldReason::Forbidden))
    {
        return Cause::new(CauseKind::WrongTool, made.place(), "it is under `never`");
    }
    if let Some(misstep) = misstep_to_blame(trial, failed_step.is_some()) {
        return misstep.clone();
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
        return Cause::new(CauseKind::UnmetExpectation, step.title(), "");
    }
    if !step.unexpected_error {
        return Cause::new(CauseKind::WrongResult, step.title(), "");
    }
    match &step.invalid_arguments {
        Some(violations) => Cause::new(CauseKind::InvalidArguments, step.title(), violations),
        None => Cause::new(kind_of_error(step.error_code), step.title(), ""),
    }
}

struct Conversation<'a> {
    trial: &'a Trial,
    calls: Vec<MadeCall<'a>>,
}

impl<'a> Conversation<'a> {
    fn of(trial: &'a Trial) -> Self {
        let calls = MadeCall::all_in(&trial.turns);
        Self { trial, calls }
    }

    fn end(&self) -> String {
        match self.trial.turns.last() {
            Some(turn) => format!("turn {}", turn.turn_number),
            None => "the end of the case".to_owned(),
        }
    }

    /// `detail`, and the agent's last words. They are shown, but no rule reads them.
    fn with_last_words(&self, detail: &str) -> String {
        let mut turns = self.trial.turns.iter();
        let Some(turn) = turns.rfind(|turn| turn.speaker == Speaker::Agent && !turn.message.is_empty()) else {
            return detail.to_owned();
        };
        format!("{detail}; the agent said “{}”", text::excerpt(&turn.message, 80))
    }

    /// The tools that were called in place of an expected one, and not only before it.
    fn mistaken_for(&self, call: &ToolCall) -> Option<&'a Confusion> {
        let mut confusions = self.trial.confusions.iter();
        confusions.find(|pair| !pair.is_detour && pair.called == call.tool_name)
    }

    /// Whether the judge missed an action, and nothing was written.
    fn lacks_action(&self) -> bool {
        let mut criteria = self.trial.evaluation.iter().flat_map(|evaluation| &evaluation.criteria);
        criteria.any(|criterion| criterion.verdict == Verdict::Fail && criterion.kind == Some(CriterionKind::Action))
            && !self.calls.iter().any(MadeCall::is_successful_write)
    }

    /// A call that went wrong, and that no later call of its tool made good.
    fn lasting_failure(&self) -> Option<&MadeCall<'a>> {
        let mut lasting = Vec::new();
        for (index, made) in self.calls.iter().enumerate() {
            let makes_good =
                |later: &MadeCall| later.call.tool_name == made.call.tool_name && later.call.error.is_none();
            let is_allowed = made.call.sent && self.trial.allowed_refusals.contains(&made.call.tool_name);
            if !is_allowed && !self.calls[index..].iter().any(makes_good) {
                lasting.push(made);
            }
        }
        let is_expected = |call: &ToolCall| self.trial.missed.iter().any(|missed| missed.tool == call.tool_name);
        let is_mistaken = |call: &ToolCall| {
            let mut confusions = self.trial.confusions.iter();
            confusions.any(|pair| pair.called == call.tool_name)
        };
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
        let mut missed = self.trial.missed.iter();
        let had_other_arguments = missed.any(|missed| missed.had_other_arguments && missed.tool == call.tool_name);
        let of_answer = kind_of_error(call.rpc_error.as_ref().and_then(|error| error["code"].as_i64()));
        let (kind, detail) = if call.server_name.is_none() {
            (CauseKind::WrongTool, "the server has no such tool")
        } else if let Some(violations) = &call.invalid_arguments {
            (CauseKind::InvalidArguments, violations.as_str())
        } else if call.sent && had_other_arguments && of_answer == CauseKind::CallRefused {
            (CauseKind::WrongArguments, outcome.as_str())
        } else if call.sent {
            (of_answer, outcome.as_str())
        } else if made.was_held_as(HoldReason::OtherArguments) {
            (
                CauseKind::WrongArguments,
                "the case expects other arguments, so the call was not sent",
            )
        } else {
            (CauseKind::CallHeldBack, outcome.as_str())
        };
        Some(made.cause(kind, &self.with_last_words(&text::excerpt(detail, 190))))
    }

    /// The first call that was made in place of an expected one.
    fn wrong_tool(&self, counts_reading: bool) -> Option<Cause> {
        for made in self.calls.iter().filter(|made| counts_reading || !made.call.only_reads) {
            if let Some(pair) = self.mistaken_for(made.call) {
                return Some(Cause::new(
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
            return Some(Cause::new(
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
            Some(violations) => Cause::new(CauseKind::InvalidArguments, made.place(), violations),
            None => Cause::new(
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
        let stopped = |kind| Cause::new(kind, self.end(), stop_reason.map_or("", StopReason::describe));
        match stop_reason {
            Some(StopReason::UserGaveUp | StopReason::OutOfPatience) => return stopped(CauseKind::UserGaveUp),
            Some(StopReason::ToolCallLimit) => return stopped(CauseKind::OutOfTurns),
            _ => {}
        }
        let last_write = self.calls.iter().rfind(|made| made.is_successful_write());
        if missed.is_empty()
            && let Some((step, made)) = failed_verify.zip(last_write)
        {
            let detail = format!("the call succeeded, but {} fails", step.title());
            return Cause::new(CauseKind::FalseSuccess, made.place(), &detail);
        }
        let is_undone = failed_verify.is_some() || !missed.is_empty() || self.lacks_action();
        // The user leaves this way when it has been led to think that the job is done.
        if is_undone && stop_reason == Some(StopReason::UserDone) {
            let detail = match missed.first() {
                Some(missed) => format!("the user left satisfied, but `{}` was not called", missed.tool),
                None => "the user left satisfied".to_owned(),
            };
            return Cause::new(CauseKind::FalseSuccess, self.end(), &self.with_last_words(&detail));
        }
        match stop_reason {
            Some(StopReason::MaxTurns) if is_undone || self.calls.is_empty() || self.trial.turns.len() > 2 => {
                return stopped(CauseKind::OutOfTurns);
            }
            Some(StopReason::OutOfScope) => return stopped(CauseKind::MissingFacts),
            _ => {}
        }
        self.wrong_tool(true).unwrap_or_else(|| match missed.first() {
            Some(missed) => Cause::new(
                CauseKind::NoToolCalled,
                self.end(),
                &self.with_last_words(&format!("the case expects `{}`", missed.tool)),
            ),
            None => Cause::new(
                CauseKind::UnmetExpectation,
                failed_verify.map_or_else(|| self.end(), StepRecord::title),
                "",
            ),
        })
    }
}
