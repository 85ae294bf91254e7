//! How a caller follows a run.

use std::path::PathBuf;

use super::comparison_size::ComparisonSize;
use crate::record::{CaseResult, Event, Run};
use crate::store::StoreError;
use crate::util::text;

/// Follows a run as it goes. Each method does nothing by default, and `()` is the observer that ignores everything.
///
/// Events and results may still hold secrets, which are taken out only of what is stored.
pub trait Observer {
    /// Something is amiss, and the run goes on.
    fn warning(&self, _warning: &RunWarning) {}

    /// The run is planned, and its first case comes next.
    fn run_started(&self, _start: &RunStart) {}

    /// Something has happened in the trial with this label. Trials in flight take turns.
    fn event(&self, _label: &str, _event: Event) {}

    /// The trial with this label has ended, or was skipped.
    fn trial_finished(&self, _label: &str) {}

    /// All trials of a case have ended. `name` tells it from the run's other results.
    fn case_finished(&self, _name: &str, _result: &CaseResult) {}
}

impl Observer for () {}

/// A run that is about to begin.
#[non_exhaustive]
pub struct RunStart<'a> {
    /// Its description, as yet with no summary.
    pub run: &'a Run,
    /// How many trials it will make.
    pub trials: usize,
    /// The most trials that will be in flight at once.
    pub jobs: usize,
    /// How many suites wait for an earlier one, whatever `jobs` allows, since they may share its state.
    pub suites_held_by_state: usize,
    /// How many finished trials it keeps, if it resumes an earlier run.
    pub kept_trials: Option<usize>,
    /// The environment variable that chose the model, where nothing named one.
    pub model_chosen_by: Option<&'static str>,
    /// How many trials of a case replay the demo's built-in recording, if they do for lack of a model.
    pub demo_replays: Option<usize>,
    /// How many transcripts will be scored, if the run only judges an earlier one again.
    pub transcripts_to_judge: Option<usize>,
}

impl<'a> RunStart<'a> {
    pub(super) fn new(run: &'a Run, trials: usize, jobs: usize) -> Self {
        Self {
            run,
            trials,
            jobs,
            suites_held_by_state: 0,
            kept_trials: None,
            model_chosen_by: None,
            demo_replays: None,
            transcripts_to_judge: None,
        }
    }
}

/// Something that the user should know, and that does not stop the run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RunWarning {
    /// An earlier run cannot be read, so its failures are not run again.
    #[error("Left out: {0}")]
    UnreadableRun(StoreError),
    /// Two wordings are compared on cases that would miss even a large change.
    #[error("With {} cases, only a very large change can show: {}.", .0.cases, .0.advice())]
    SmallComparison(ComparisonSize),
    /// Lines of the resumed run cannot be read.
    #[error("{} has {}; those trials run again.", path.display(), text::count(*count, "damaged line"))]
    DamagedLines { path: PathBuf, count: usize },
}
