//! Makes one step's run: anew, by resuming it, or by reading it back.

use std::cell::RefCell;

use tokio_util::sync::CancellationToken;

use super::checkpoint::{Checkpoint, StepRun};
use super::search::Step;
use crate::record::{CaseResult, Event, Run, RunState, Status, Trial};
use crate::run::{Observer, RunConfig, RunError, RunStart, execute};
use crate::store::RunStore;
use crate::suite::file::{Problem, Problems};
use crate::util::text;

pub const GO_ON: &str = "what is done is kept; run the same command again to go on";

/// Why `optimize` ends with no conclusion.
pub enum Stop {
    Interrupted,
    Failed(Problems),
}

impl<T: Into<Problems>> From<T> for Stop {
    fn from(problems: T) -> Self {
        Self::Failed(problems.into())
    }
}

pub fn server_has_changed(checkpoint: &Checkpoint) -> Stop {
    checkpoint.discard();
    let problem = Problem::new("the server's tools have changed since `optimize` was stopped, so it cannot go on");
    problem.help("run it again to start anew").into()
}

pub struct StepRunner<'a> {
    pub step: Step,
    pub checkpoint: &'a mut Checkpoint,
    pub observer: &'a dyn Observer,
    pub cancel: &'a CancellationToken,
}

impl StepRunner<'_> {
    pub async fn run(self, mut config: RunConfig) -> Result<(Run, Vec<CaseResult>), Stop> {
        let store = config.store()?;
        let earlier = self.checkpoint.run_of(self.step).cloned();
        // `mcp-t clean` may have taken it.
        if let Some(earlier) = earlier.filter(|earlier| store.find(&earlier.run_id).is_ok()) {
            if earlier.is_settled {
                let (run, results) = store.open(&earlier.run_id)?;
                return Ok((run, results.iter().collect::<Result<_, _>>()?));
            }
            config.selection.resume = Some(earlier.run_id);
        }
        let noting = NotesRunId {
            step: self.step,
            checkpoint: RefCell::new(&mut *self.checkpoint),
            inner: self.observer,
        };
        let path = match Box::pin(execute(config, &noting, self.cancel.clone())).await {
            Ok(outcome) => outcome.path,
            Err(RunError::Cancelled) => return Err(Stop::Interrupted),
            Err(RunError::Resume(_)) => return Err(server_has_changed(self.checkpoint)),
            Err(error) => return Err(error.into()),
        };
        let (run, results) = RunStore::read(&path)?;
        let results = results.iter().collect::<Result<Vec<_>, _>>()?;
        check_is_usable(&run, &results)?;
        let settled = StepRun {
            run_id: run.run_id.clone(),
            is_settled: true,
        };
        self.checkpoint.set_run(self.step, settled)?;
        Ok((run, results))
    }
}

/// A run that was cut off, or in which the models or the server were mostly out of reach, says nothing of a wording.
fn check_is_usable(run: &Run, results: &[CaseResult]) -> Result<(), Stop> {
    if run.state == RunState::Interrupted {
        return Err(Stop::Interrupted);
    }
    if let Some(reason) = run.stopped_because.iter().chain(&run.errors).next() {
        return Err(Problem::new(reason).help(GO_ON).into());
    }
    let trials: Vec<&Trial> = results.iter().flat_map(|result| &result.trials).collect();
    // A call that the guards held back is the agent's doing, and so may be the wording's.
    let is_outage = |trial: &&&Trial| trial.status == Status::Error && trial.holds().next().is_none();
    let outages: Vec<&&Trial> = trials.iter().filter(is_outage).collect();
    if 2 * outages.len() <= trials.len() {
        return Ok(());
    }
    let message = format!(
        "{} of {} have no verdict, so nothing can be told from them; the first: {}",
        outages.len(),
        text::count(trials.len(), "trial"),
        outages[0].message
    );
    Err(Problem::new(message).help(GO_ON).into())
}

/// Saves the run's id as soon as it has one, so that even a killed run is resumed.
struct NotesRunId<'a> {
    step: Step,
    checkpoint: RefCell<&'a mut Checkpoint>,
    inner: &'a dyn Observer,
}

impl Observer for NotesRunId<'_> {
    fn run_started(&self, start: &RunStart) {
        let started = StepRun {
            run_id: start.run.run_id.clone(),
            is_settled: false,
        };
        // It is saved again when the run ends, and a failure is reported then.
        let _ = self.checkpoint.borrow_mut().set_run(self.step, started);
        self.inner.run_started(start);
    }

    fn event(&self, label: &str, event: Event) {
        self.inner.event(label, event);
    }

    fn trial_finished(&self, label: &str) {
        self.inner.trial_finished(label);
    }
}
