//! The one place where a trial gets its verdict. It reads only what is stored, so a stored trial can be decided again.

use super::cause;
use crate::record::{Cause, Failure, HoldReason, Phase, Probed, Status, StopReason, Trial};
use crate::util::text;

pub struct TrialVerdict {
    pub status: Status,
    /// What a pass rests on, or why there was none.
    pub message: String,
    pub cause: Option<Cause>,
}

impl TrialVerdict {
    fn without_cause(status: Status, message: String) -> Self {
        Self {
            status,
            message,
            cause: None,
        }
    }

    pub fn store_in(self, trial: &mut Trial) {
        trial.status = self.status;
        trial.message = self.message;
        trial.cause = self.cause;
    }
}

/// `probed` holds the checks of a compliance or security case. `is_known_failure` is the case's key of that name.
pub fn decide(trial: &Trial, probed: Option<&Probed>, is_known_failure: bool) -> TrialVerdict {
    let Err(failure) = Failure::all(trial.failures.iter().cloned()) else {
        let evidence = if probed.is_some() {
            trial.message.clone()
        } else {
            evidence(trial)
        };
        return TrialVerdict::without_cause(Status::Passed, evidence);
    };
    if failure.status != Status::Failed {
        return TrialVerdict::without_cause(failure.status, failure.message);
    }
    // Such a case fails whatever becomes of the fault that it is meant to track.
    if is_known_failure && let Some(misspelling) = &trial.misspelling {
        return TrialVerdict::without_cause(
            Status::Error,
            format!("`known_failure` does not cover a typo: {misspelling}"),
        );
    }
    let did_what_is_forbidden = trial.holds().any(|(_, hold)| hold.reason == HoldReason::Forbidden);
    let is_certain = failure.cause_kind.is_some() || did_what_is_forbidden || cause::has_certain_misstep(trial);
    // With the call sent, the case might have passed.
    if !is_certain && let Some((tool, hold)) = trial.holds().find(|(_, hold)| hold.is_obstacle()) {
        let message = format!("{}\nwithout that call: {}", hold.for_user(tool), failure.message);
        return TrialVerdict::without_cause(Status::Error, message);
    }
    let mut message = failure.message;
    // This may be the real cause, and is the test's doing, not the server's.
    if let Some(stop_reason) = trial.completion_reason
        && was_cut_short(stop_reason)
    {
        message += &format!("\nthe conversation ended because {}", stop_reason.describe());
    }
    TrialVerdict {
        status: Status::Failed,
        message,
        cause: Some(cause::find(trial, probed, failure.cause_kind)),
    }
}

fn was_cut_short(stop_reason: StopReason) -> bool {
    matches!(
        stop_reason,
        StopReason::OutOfScope | StopReason::MaxTurns | StopReason::UserGaveUp | StopReason::OutOfPatience
    )
}

fn evidence(trial: &Trial) -> String {
    let mut parts = Vec::new();
    match trial
        .evaluation
        .as_ref()
        .map_or(0, |evaluation| evaluation.criteria.len())
    {
        0 => {}
        1 => parts.push("1 criterion met".to_owned()),
        criteria => parts.push(format!("{criteria} criteria met")),
    }
    let tested_steps = || {
        trial
            .steps
            .iter()
            .filter(|step| matches!(step.phase, Phase::Steps | Phase::Verify))
    };
    let assertions = trial.assertions.len() + tested_steps().map(|step| step.assertions.len()).sum::<usize>();
    if assertions > 0 {
        parts.push(format!("{} held", text::count(assertions, "assertion")));
    }
    match trial.turns.last() {
        Some(last) => {
            parts.push(text::count(last.turn_number, "turn"));
            parts.push(text::count(trial.calls().count(), "tool call"));
        }
        None => parts.push(text::count(tested_steps().count(), "step")),
    }
    parts.extend(
        trial
            .evaluation
            .as_ref()
            .and_then(|evaluation| evaluation.describe_split()),
    );
    match trial.stand_in {
        Some(stand_in) => format!("{}: {}", stand_in.disclaimer(), parts.join(", ")),
        None => parts.join(", "),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::{Basis, CauseKind, Classification, Effect, FailureOrigin, Hold, ToolCall, Turn};

    fn trial(failures: &[Failure], holds: &[HoldReason]) -> Trial {
        let held_call = |reason: &HoldReason| ToolCall {
            tool_name: "wipe".to_owned(),
            held_back: Some(Hold {
                reason: *reason,
                classification: Classification::new(Effect::Destroys, Basis::Name),
            }),
            ..ToolCall::default()
        };
        let turn = Turn {
            turn_number: 1,
            tool_calls: holds.iter().map(held_call).collect(),
            ..Turn::default()
        };
        Trial {
            failures: failures.to_vec(),
            turns: vec![turn],
            ..Trial::default()
        }
    }

    fn status(failures: &[Failure], holds: &[HoldReason]) -> Status {
        decide(&trial(failures, holds), None, false).status
    }

    #[test]
    fn a_failure_outweighs_an_error_in_either_order() {
        let failed = Failure::failed("wrong");
        let teardown = Failure::error("dirty").during(FailureOrigin::Teardown);
        assert_eq!(status(&[], &[]), Status::Passed);
        assert_eq!(status(std::slice::from_ref(&teardown), &[]), Status::Error);
        assert_eq!(status(&[failed.clone(), teardown.clone()], &[]), Status::Failed);
        assert_eq!(status(&[teardown, failed], &[]), Status::Failed);
    }

    #[test]
    fn a_held_call_leaves_only_certain_failures_standing() {
        let unmet = [Failure::failed("not done")];
        let crash = [Failure::failed("it died").caused_by(CauseKind::ServerCrash)];
        assert_eq!(status(&unmet, &[HoldReason::NotAllowed]), Status::Error);
        assert_eq!(status(&unmet, &[HoldReason::OtherArguments]), Status::Failed);
        assert_eq!(
            status(&unmet, &[HoldReason::NotAllowed, HoldReason::Forbidden]),
            Status::Failed
        );
        assert_eq!(status(&crash, &[HoldReason::NotAllowed]), Status::Failed);
    }

    #[test]
    fn a_typo_is_no_known_failure() {
        let mut misspelt = trial(&[Failure::failed("no such tool")], &[]);
        misspelt.misspelling = Some("`ecoh`".to_owned());
        assert_eq!(decide(&misspelt, None, false).status, Status::Failed);
        assert_eq!(decide(&misspelt, None, true).status, Status::Error);
    }

    #[test]
    fn a_stored_trial_gets_the_same_verdict() {
        let played = trial(&[Failure::failed("called it")], &[HoldReason::Forbidden]);
        let stored: Trial = serde_json::from_str(&serde_json::to_string(&played).unwrap()).unwrap();
        let verdict = decide(&stored, None, false);
        assert_eq!(verdict.message, decide(&played, None, false).message);
        assert_eq!(verdict.cause.unwrap().kind, CauseKind::WrongTool);
    }
}
