//! Words the outcome of a trial and of a case.

use super::TrialSpec;
use crate::expect::cause;
use crate::judge;
use crate::record::{CaseResult, Failure, Phase, Role, Status, StopReason, Trial};
use crate::util::{secrets, text};

pub fn conclude(trial: &mut Trial, outcome: Result<(), Failure>) {
    let noted = trial.cause.take();
    let Err(fault) = outcome else {
        trial.status = Status::Passed;
        trial.message = evidence(trial);
        return;
    };
    trial.only_teardown_failed = fault.is_of_teardown;
    trial.status = fault.status;
    trial.message = fault.message;
    if fault.status != Status::Failed {
        return;
    }
    let is_certain = fault.cause_kind.is_some() || noted.is_some();
    let obstacle = trial.holds().find(|(_, hold)| hold.is_obstacle()).map(|(tool, hold)| hold.for_user(tool));
    if let Some(obstacle) = obstacle
        && !is_certain
    {
        // With the call sent, the case might have passed.
        trial.status = Status::Error;
        trial.message = format!("{obstacle}\nwithout that call: {}", trial.message);
        return;
    }
    trial.cause = match noted {
        Some(noted) if fault.cause_kind.is_none() => Some(noted),
        _ => Some(cause::find(trial, fault.cause_kind)),
    };
    // This may be the real cause, and is the test's doing, not the server's.
    if let Some(
        ending @ (StopReason::OutOfScope | StopReason::MaxTurns | StopReason::UserGaveUp | StopReason::OutOfPatience),
    ) = trial.completion_reason
    {
        trial.message += &format!("\nthe conversation ended because {}", ending.describe());
    }
}

/// What a pass rests on.
fn evidence(trial: &Trial) -> String {
    if trial.probed.is_some() {
        return trial.message.clone();
    }
    let steps = || trial.steps.iter().filter(|step| matches!(step.phase, Phase::Steps | Phase::Verify));
    let criteria = trial.evaluation.as_ref().map_or(0, |evaluation| evaluation.criteria.len());
    let assertions = trial.assertions.len() + steps().map(|step| step.assertions.len()).sum::<usize>();
    let parts = [
        (criteria > 0)
            .then(|| if criteria == 1 { "1 criterion met".to_owned() } else { format!("{criteria} criteria met") }),
        (assertions > 0).then(|| format!("{} held", text::count(assertions, "assertion"))),
        trial.turns.last().map(|turn| text::count(turn.turn_number, "turn")),
        (!trial.turns.is_empty())
            .then(|| text::count(trial.turns.iter().map(|turn| turn.tool_calls.len()).sum(), "tool call")),
        trial.turns.is_empty().then(|| text::count(steps().count(), "step")),
        trial.evaluation.as_ref().and_then(judge::split),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn blank(trial_spec: TrialSpec) -> CaseResult {
    let TrialSpec { plan, case, role_models, .. } = trial_spec;
    let metadata = case.metadata.as_ref().map(|metadata| secrets::redacted_json((**metadata).clone().into()));
    CaseResult {
        suite_id: plan.suite.id.clone(),
        test_id: case.id.clone(),
        model: trial_spec.agent(),
        description: case.description.clone(),
        tags: case.common.tags.clone(),
        metadata: metadata.and_then(|metadata| metadata.as_object().cloned()),
        position: Some(trial_spec.position),
        line: case.at.rsplit(':').next().and_then(|line| line.parse().ok()),
        definition: Some(case.definition.clone()),
        replayed: !case.roles().is_empty() && role_models.is_replayed(),
        known_failure: case.known_failure.clone(),
        planned_trials: Some(trial_spec.of).filter(|trials| *trials > 1),
        min_pass_rate: case.common.min_pass_rate,
        ..CaseResult::default()
    }
}

pub fn not_run(trial_spec: TrialSpec, Failure { status, message, .. }: Failure) -> CaseResult {
    if trial_spec.of == 1 {
        CaseResult { status, message, ..blank(trial_spec) }
    } else {
        part(trial_spec, Trial { status, message, ..Trial::default() })
    }
}

/// The case's result with only this trial.
pub fn part(trial_spec: TrialSpec, mut trial: Trial) -> CaseResult {
    // Such a case fails whatever becomes of the fault that it is meant to track.
    if trial_spec.case.known_failure.is_some()
        && trial.status == Status::Failed
        && let Some(misspelling) = &trial.misspelling
    {
        trial.status = Status::Error;
        trial.cause = None;
        trial.message = format!("`known_failure` does not cover a typo: {misspelling}");
    }
    let mut entry = CaseResult {
        model: trial.models.get(&Role::Agent).cloned().or(trial_spec.agent()),
        probed: trial.probed.take().unwrap_or_default(),
        trials: vec![Trial { number: trial_spec.number, ..trial }],
        ..blank(trial_spec)
    };
    entry.settle();
    entry
}
