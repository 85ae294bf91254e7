//! What a replayed trial comes to where its recording no longer fits: failed if the server broke a check, else stale.

use crate::llm::{CassetteError, Change, Fit};
use crate::record::{CauseKind, Failure, FailureOrigin, Status, Trial};

const MAX_CHANGES_SHOWN: usize = 3;

/// The trial whose recording could not be opened.
pub(super) fn unplayable(error: &CassetteError) -> Trial {
    let mut trial = Trial::default();
    if error.is_stale() {
        mark_stale(&mut trial, &error.to_string());
    } else {
        trial.failures = vec![Failure::error(error).during(FailureOrigin::Recording)];
    }
    trial
}

pub(super) fn settle(trial: &mut Trial, fit: &Fit) {
    trial.replays_a_pass = fit.had_passed == Some(true);
    if !fit.harmless_changes.is_empty() {
        let changes: Vec<String> = fit.harmless_changes.iter().map(ToString::to_string).collect();
        trial.warn(format!(
            "a replay cannot show the effect of what has changed since the recording: {}",
            changes.join(", ")
        ));
    }
    if fit.changes.is_empty() {
        return;
    }
    let mut differences = describe(&fit.changes);
    if let Some(tool) = &fit.lost_evidence {
        let lost = format!("`{tool}` now gives an error, and a criterion rested on its result\n{differences}");
        trial.failures = vec![Failure::failed(lost).caused_by(CauseKind::WrongResult)];
    } else if is_servers_failure(trial, fit) || has_other_trouble(trial, fit) {
        if let Some(last) = trial.failures.last_mut() {
            last.message += &format!("\n{differences}");
        }
    } else {
        if fit.changes.iter().any(Change::is_of_result) {
            differences += "\nif this may change from run to run, name it under `mask`";
        }
        mark_stale(trial, &differences);
    }
}

/// Whether the trial failed for what the server did, and not because the recorded calls are out of date.
fn is_servers_failure(trial: &Trial, fit: &Fit) -> bool {
    let failed = || trial.failures.iter().filter(|failure| failure.status == Status::Failed);
    if failed().any(|failure| {
        matches!(
            failure.cause_kind,
            Some(CauseKind::ServerCrash | CauseKind::ServerTimeout)
        )
    }) {
        return true;
    }
    let used_to_pass = fit.had_passed.unwrap_or_else(|| {
        let is_behaviour = |change: &Change| matches!(change, Change::Result { .. } | Change::ToolGone { .. });
        fit.changes.iter().any(is_behaviour)
    });
    failed().next().is_some() && used_to_pass && !fit.changes.iter().any(|change| outdates_calls(change, trial))
}

/// Whether a live agent would now make other calls than the recorded ones, and might pass with them.
fn outdates_calls(change: &Change, trial: &Trial) -> bool {
    match change {
        Change::Tool { tool, .. } => trial
            .calls()
            .any(|call| call.tool_name == *tool && call.invalid_arguments.is_some()),
        // The case's own expectation of a tool that is gone fails whatever an agent does.
        Change::ToolGone { .. } => trial.missed.iter().all(|missed| missed.is_offered),
        other => !other.lets_play_on(),
    }
}

/// A time-out or an interruption, say, which recording again would not cure.
fn has_other_trouble(trial: &Trial, fit: &Fit) -> bool {
    let lacks_verdict = |failure: &Failure| failure.status != Status::Failed;
    !fit.broke_off && !trial.failures.is_empty() && trial.failures.iter().all(lacks_verdict)
}

fn mark_stale(trial: &mut Trial, why: &str) {
    let message = format!("stale recording: {why}\nto record the stale cases again, add --record-stale");
    trial.failures = vec![Failure::error(message).during(FailureOrigin::Recording)];
    trial.stale = true;
    // These would hold the agent to calls that it chose under other conditions.
    trial.confusions.clear();
    trial.missed.clear();
}

fn describe(changes: &[Change]) -> String {
    let mut lines: Vec<String> = changes.iter().take(MAX_CHANGES_SHOWN).map(Change::to_string).collect();
    if changes.len() > MAX_CHANGES_SHOWN {
        lines.push(format!("and {} more", changes.len() - MAX_CHANGES_SHOWN));
    }
    lines.join("\n")
}
