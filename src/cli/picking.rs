//! The arguments that pick one trial out of a stored run.

use crate::record::{CaseResult, Run, Trial};
use crate::store::RunStore;
use crate::util::text;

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
    pub fn entry(&self, store: &RunStore) -> Result<(Run, CaseResult), String> {
        let (run, mut entries) = store.open(&self.run)?;
        let (wanted, ids) = (&self.case, entries.iter().map(|entry| entry.test_id.clone()).collect::<Vec<_>>());
        entries.retain(|entry| entry.test_id == *wanted || format!("{}/{}", entry.suite_id, entry.test_id) == *wanted);
        if entries.is_empty() {
            return Err(format!(
                "that run has no case `{wanted}`; {}",
                text::suggest(wanted, ids.iter().map(String::as_str))
            ));
        }
        let names: Vec<String> = entries.iter().map(|entry| run.name_of(entry)).collect();
        entries.retain(|entry| self.model.is_none() || entry.model == self.model);
        match <[_; 1]>::try_from(entries) {
            Ok([entry]) => Ok((run, entry)),
            Err(_) => Err(format!("that run has {}; pick one with SUITE/ID or --model", names.join(", "))),
        }
    }

    /// `otherwise` chooses among several trials where --trial does not.
    pub fn trial<'a>(&self, entry: &'a CaseResult, otherwise: impl Fn(&Trial) -> bool) -> Result<&'a Trial, String> {
        let found = match (self.trial, &entry.trials[..]) {
            (_, []) => return Err(format!("`{}` did not run: {}", entry.test_id, entry.message)),
            (Some(number), all) => all.iter().find(|trial| trial.number.max(1) == number),
            (None, [only]) => Some(only),
            (None, all) => all.iter().find(|trial| otherwise(trial)),
        };
        found.ok_or_else(|| {
            format!("`{}` has {}; pick one with --trial", entry.test_id, text::count(entry.trials.len(), "trial"))
        })
    }
}
