//! Words the outcome of a trial and of a case.

use std::time::Duration;

use super::Plan;
use crate::conversation::Scene;
use crate::llm::Role;
use crate::results::Entry;
use crate::suite::Case;
use crate::transcript::{Ending, Fault, Phase, Status, StepRecord, Trial};
use crate::{secrets, text};

pub fn conclude(trial: &mut Trial, outcome: Result<(), Fault>) {
    let Err(Fault { status, message }) = outcome else {
        (trial.status, trial.message) = (Status::Passed, evidence(trial));
        return;
    };
    // These may be the real cause, and are the test's doing, not the server's.
    let ending = trial.completion_reason.filter(|ending| {
        matches!(ending, Ending::OutOfScope | Ending::MaxTurns | Ending::UserGaveUp | Ending::OutOfPatience)
    });
    let held_back = trial.warnings.iter().filter(|warning| warning.starts_with(Scene::HELD_BACK)).cloned();
    let notes = held_back.chain(ending.map(|ending| format!("the conversation ended because {}", ending.describe())));
    trial.message =
        std::iter::once(message).chain(notes.filter(|_| status == Status::Failed)).collect::<Vec<_>>().join("\n");
    trial.status = status;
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
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

pub fn blank_entry(plan: &Plan, case: &Case) -> Entry {
    let uses_models = !case.roles().is_empty();
    let metadata = case.metadata.as_ref().map(|metadata| secrets::redacted_json((**metadata).clone().into()));
    Entry {
        suite_id: plan.suite.id.clone(),
        test_id: case.id.clone(),
        model: plan.cast.names().remove(&Role::Agent).filter(|_| uses_models),
        description: case.description.clone(),
        tags: case.common.tags.clone(),
        metadata: metadata.and_then(|metadata| metadata.as_object().cloned()),
        replayed: uses_models && plan.cast.is_replayed(),
        known_failure: case.known_failure.clone(),
        ..Entry::default()
    }
}

pub fn entry(plan: &Plan, case: &Case, mut trial: Trial, took: Duration) -> Entry {
    let is_failed_teardown =
        |step: &StepRecord| step.phase == Phase::Teardown && matches!(step.status, Status::Failed | Status::Error);
    let (status, message) = match (&case.known_failure, trial.status) {
        (Some(_), Status::Failed) if trial.steps.iter().any(is_failed_teardown) => {
            (Status::Error, trial.message.clone())
        }
        (Some(reason), Status::Failed) => (Status::Skipped, format!("known failure: {reason}\n{}", trial.message)),
        (Some(reason), Status::Passed) => {
            trial.warn(format!("`{}` passes now; remove its `known_failure` ({reason})", case.id));
            (Status::Passed, format!("passes now, though marked as a known failure; {}", trial.message))
        }
        _ => (trial.status, trial.message.clone()),
    };
    let blank = blank_entry(plan, case);
    Entry {
        model: trial.models.get(&Role::Agent).cloned().or(blank.model.clone()),
        success: status == Status::Passed,
        execution_time: if trial.earlier_errors.is_empty() { trial.execution_time } else { took.as_secs_f64() },
        flaky: !trial.earlier_errors.is_empty() && trial.status != Status::Error,
        status,
        message,
        probed: trial.probed.take().unwrap_or_default(),
        trials: vec![trial],
        ..blank
    }
}
