//! The stored result of a case, as far as one trial makes it.

use super::trial_spec::TrialSpec;
use crate::expect::verdict;
use crate::record::{CaseResult, Failure, FailureOrigin, Role, Status, Trial};
use crate::util::secrets;

fn blank(spec: TrialSpec) -> CaseResult {
    let TrialSpec { plan, case, .. } = spec;
    let metadata = case
        .metadata
        .as_ref()
        .map(|metadata| secrets::redacted_json((**metadata).clone().into()));
    CaseResult {
        suite_id: plan.suite.id.clone(),
        test_id: case.id.clone(),
        model: spec.agent(),
        description: case.description.clone(),
        tags: case.common.tags.clone(),
        metadata: metadata.and_then(|metadata| metadata.as_object().cloned()),
        position: Some(spec.position),
        line: Some(case.line),
        definition: Some(case.definition.clone()),
        replayed: spec.is_replayed(),
        known_failure: case.known_failure.clone(),
        known_cause: case.known_cause,
        planned_trials: (spec.of > 1).then_some(spec.of),
        min_pass_rate: case.common.min_pass_rate,
        ..CaseResult::default()
    }
}

pub fn not_run(spec: TrialSpec, reason: Failure) -> CaseResult {
    let mut trial = Trial {
        failures: vec![reason],
        ..Trial::default()
    };
    verdict::decide(&trial, None, false).store_in(&mut trial);
    if spec.of > 1 {
        return of_trial(spec, trial);
    }
    CaseResult {
        cut_off: cut_off(&trial),
        status: trial.status,
        message: trial.message,
        ..blank(spec)
    }
}

/// The case's result with only this trial.
pub fn of_trial(spec: TrialSpec, mut trial: Trial) -> CaseResult {
    let mut result = CaseResult {
        model: spec.agent().or(trial.models.get(&Role::Agent).cloned()),
        probed: trial.probed.take().unwrap_or_default(),
        cut_off: cut_off(&trial),
        replayed: spec.is_replayed() && !trial.recorded_again,
        trials: vec![Trial {
            number: spec.number,
            ..trial
        }],
        ..blank(spec)
    };
    result.settle();
    result
}

fn cut_off(trial: &Trial) -> Option<bool> {
    let was_stopped = trial
        .failures
        .iter()
        .any(|failure| failure.origin == FailureOrigin::RunStopped);
    (trial.status == Status::Skipped).then_some(was_stopped)
}
