//! Has a judge read labelled transcripts, and decides whether it can be trusted.

use std::fmt::Display;
use std::path::Path;

use futures_util::{StreamExt, stream};
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use crate::judge::calibration;
use crate::judge::calibration::{Agreement, Example, Reading, Trust};
use crate::llm::{Halt, Models};
use crate::record::{Emit, Event, Status};
use crate::run::JudgePanel;
use crate::store::{Label, RunStore};
use crate::suite::file::{Problem, Problems};

pub enum ExampleSource<'a> {
    File(&'a Path),
    BuiltIn,
    /// What `mcp-t label` stored.
    Labels(RunStore),
}

impl ExampleSource<'_> {
    pub fn load(&self) -> Result<Vec<Example>, Problems> {
        let examples: Vec<Example> = match self {
            Self::File(path) => calibration::read_file(path)?,
            Self::BuiltIn => calibration::built_in(),
            Self::Labels(store) => store.labels()?.into_iter().map(example_of_label).collect(),
        };
        if examples.is_empty() {
            let help = "label some with `mcp-t label RUN CASE pass|fail`, name a file that has some, or pass --builtin";
            return Err(Problem::new("there are no labelled transcripts").help(help).into());
        }
        Ok(examples)
    }
}

fn example_of_label(stored: Label) -> Example {
    let run: String = stored.run_id.chars().take(8).collect();
    let id = format!("{}, trial {} of run {run}", stored.test_id, stored.trial.number.max(1));
    Example {
        id,
        label: stored.label,
        trial: stored.trial,
    }
}

/// Why not every example was judged.
pub enum EarlyStop {
    Halted(Halt),
    Interrupted { judged: usize, planned: usize },
}

impl Display for EarlyStop {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Halted(halt) => halt.fmt(formatter),
            Self::Interrupted { judged, planned } => write!(formatter, "interrupted after {judged} of {planned}"),
        }
    }
}

impl Serialize for EarlyStop {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[derive(Serialize)]
pub struct CalibrationReport {
    #[serde(flatten)]
    pub agreement: Agreement,
    pub judges: Vec<String>,
    pub stopped_because: Option<EarlyStop>,
    pub trust: Trust,
    #[serde(skip)]
    pub status: Status,
    #[serde(skip)]
    pub was_interrupted: bool,
}

pub struct Calibrator<'a> {
    pub panel: &'a JudgePanel,
    pub models: &'a Models,
    pub jobs: usize,
    /// The user's gate, as a percentage of the failures.
    pub max_false_pass: Option<f64>,
    /// Gets the id of the example that the event is of.
    pub on_event: &'a dyn Fn(&str, Event),
    pub on_reading: &'a dyn Fn(&Reading),
}

impl Calibrator<'_> {
    pub async fn run(&self, examples: Vec<Example>, cancel: &CancellationToken) -> CalibrationReport {
        let planned = examples.len();
        let readings = stream::iter(examples)
            .map(|example| self.judge(example))
            .buffered(self.jobs);
        let agreement = Agreement::of(readings.take_until(cancel.cancelled()).collect().await);
        let stopped_because = match self.models.halt.get() {
            Some(halt) => Some(EarlyStop::Halted(halt.clone())),
            None if cancel.is_cancelled() => Some(EarlyStop::Interrupted {
                judged: agreement.total,
                planned,
            }),
            None => None,
        };
        let trust = Trust::of(&agreement);
        let gate = match (self.max_false_pass, agreement.false_pass_rate) {
            (Some(max_percent), Some(rate)) if rate * 100.0 > max_percent => Gate::Missed,
            (Some(_), Some(_)) => Gate::Met,
            _ => Gate::Undecided,
        };
        CalibrationReport {
            status: status(trust, gate, stopped_because.is_some()),
            agreement,
            judges: self.panel.role_models.idle().judges(),
            stopped_because,
            trust,
            was_interrupted: cancel.is_cancelled(),
        }
    }

    async fn judge(&self, example: Example) -> Reading {
        let id = example.id.clone();
        let emit: Emit = &|event| (self.on_event)(&id, event);
        emit(Event::Started);
        let on_notice = |notice: String| emit(Event::Notice(&notice));
        let reading = example
            .judged(&self.panel.role_models.live(&on_notice), &self.panel.prompts)
            .await;
        (self.on_reading)(&reading);
        reading
    }
}

/// What became of the user's limit on false passes.
#[derive(Clone, Copy, PartialEq)]
enum Gate {
    Met,
    Missed,
    /// There is none, or no failure got a verdict.
    Undecided,
}

fn status(trust: Trust, gate: Gate, stopped_early: bool) -> Status {
    if gate == Gate::Missed {
        return Status::Failed;
    }
    if stopped_early {
        return Status::Error;
    }
    match trust {
        Trust::Disagrees => Status::Failed,
        Trust::Agrees | Trust::AgreesWithFalsePasses => Status::Passed,
        // The user's own gate holds, and the judge is not known to be bad.
        Trust::TooFewLabels | Trust::OneSidedLabels if gate == Gate::Met => Status::Passed,
        _ => Status::Error,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_met_gate_makes_up_for_few_labels_and_for_nothing_else() {
        assert_eq!(status(Trust::TooFewLabels, Gate::Met, false), Status::Passed);
        assert_eq!(status(Trust::TooFewLabels, Gate::Undecided, false), Status::Error);
        assert_eq!(status(Trust::Disagrees, Gate::Met, false), Status::Failed);
        assert_eq!(status(Trust::Agrees, Gate::Met, true), Status::Error);
        assert_eq!(status(Trust::Agrees, Gate::Missed, true), Status::Failed);
    }
}
