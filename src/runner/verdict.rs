//! Words the outcome of a trial and of a case.

use super::Unit;
use crate::conversation::Scene;
use crate::expect::cause;
use crate::llm::Role;
use crate::results::Entry;
use crate::transcript::{Ending, Fault, Phase, Status, Trial};
use crate::{judge, secrets, text};

pub fn conclude(trial: &mut Trial, outcome: Result<(), Fault>) {
    let noted = trial.cause.take();
    let Err(Fault { status, message, blame }) = outcome else {
        (trial.status, trial.message) = (Status::Passed, evidence(trial));
        return;
    };
    if status == Status::Failed {
        trial.cause = Some(noted.filter(|_| blame.is_none()).unwrap_or_else(|| cause::find(trial, blame)));
    }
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
        trial.evaluation.as_ref().and_then(judge::split),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn blank(unit: Unit) -> Entry {
    let Unit { plan, case, cast, .. } = unit;
    let metadata = case.metadata.as_ref().map(|metadata| secrets::redacted_json((**metadata).clone().into()));
    Entry {
        suite_id: plan.suite.id.clone(),
        test_id: case.id.clone(),
        model: unit.agent(),
        description: case.description.clone(),
        tags: case.common.tags.clone(),
        metadata: metadata.and_then(|metadata| metadata.as_object().cloned()),
        position: Some(unit.position),
        line: case.at.rsplit(':').next().and_then(|line| line.parse().ok()),
        definition: Some(case.definition.clone()),
        replayed: !case.roles().is_empty() && cast.is_replayed(),
        known_failure: case.known_failure.clone(),
        planned_trials: Some(unit.of).filter(|trials| *trials > 1),
        min_pass_rate: case.common.min_pass_rate,
        ..Entry::default()
    }
}

pub fn not_run(unit: Unit, Fault { status, message, .. }: Fault) -> Entry {
    if unit.of == 1 {
        Entry { status, message, ..blank(unit) }
    } else {
        part(unit, Trial { status, message, ..Trial::default() })
    }
}

/// The case's result with only this trial.
pub fn part(unit: Unit, mut trial: Trial) -> Entry {
    let mut entry = Entry {
        model: trial.models.get(&Role::Agent).cloned().or(unit.agent()),
        probed: trial.probed.take().unwrap_or_default(),
        trials: vec![Trial { number: unit.number, ..trial }],
        ..blank(unit)
    };
    entry.settle();
    entry
}
