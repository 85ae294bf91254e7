//! The arguments that pick one trial out of a stored run.

use crate::record::{CaseResult, Run, Trial};
use crate::store::{PickError, RunStore, pick_result, pick_trial};
use crate::suite::file::Problems;

#[derive(clap::Args)]
pub struct Picking {
    /// `latest`, the start of a run's id, or a file
    run: String,
    /// A case's id, or SUITE/ID
    case: String,
    /// Which of the case's trials, from 1
    #[arg(long, value_name = "N")]
    trial: Option<usize>,
    /// Which of the run's agents
    #[arg(long, value_name = "PROVIDER/NAME")]
    model: Option<String>,
}

impl Picking {
    pub fn result(&self, store: &RunStore) -> Result<(Run, CaseResult), Problems> {
        let (run, results) = store.open(&self.run)?;
        let result = pick_result(&run, &results, &self.case, self.model.as_deref())?;
        Ok((run, result))
    }

    /// `is_preferred` chooses among several trials where --trial does not.
    pub fn trial<'a>(
        &self,
        result: &'a CaseResult,
        is_preferred: impl Fn(&Trial) -> bool,
    ) -> Result<&'a Trial, PickError> {
        pick_trial(result, self.trial, is_preferred)
    }
}
