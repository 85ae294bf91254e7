//! A run that has ended and is stored.

use std::io;
use std::path::PathBuf;

use super::error::RunError;
use crate::record::{CaseResult, Comparison, Run, Summary};
use crate::store::{Baseline, Journal, StoredResults};

/// A stored run, without its secrets.
pub struct RunOutcome {
    /// Everything but the results: `run.summary` has the counts.
    pub run: Run,
    /// The run's JSON file.
    pub path: PathBuf,
    /// The file with every frame, if those were kept.
    pub(crate) frames: Option<PathBuf>,
    results: StoredResults,
}

impl RunOutcome {
    /// Sums up the journal, compares it with the baseline, and writes the run's file.
    pub(crate) fn store(mut run: Run, mut journal: Journal, baseline: Option<&Baseline>) -> Result<Self, RunError> {
        run.summary = Summary {
            duration_seconds: run.summary.duration_seconds,
            ..journal.summary()?
        };
        if let Some(outcomes) = &journal.outcomes {
            run.compare_wordings(outcomes);
        }
        run.comparison = match (baseline, journal.outcomes.take()) {
            (Some(baseline), Some(outcomes)) => Some(Comparison::of(baseline, &run, &outcomes)),
            _ => None,
        };
        let run = run.redacted()?;
        let path = journal.beside("json");
        let results = journal.store(&run)?;
        Ok(Self {
            run,
            path,
            frames: None,
            results,
        })
    }

    /// What `mcp-t run` would exit with: 0 for a pass, 1 for a failure, 2 for an error, and 130 once cancelled.
    pub fn exit_code(&self) -> u8 {
        self.run.exit_code()
    }

    /// Reads the results back in order, one in memory at a time.
    pub fn each_result(&self, each: impl FnMut(&CaseResult) -> io::Result<()>) -> io::Result<()> {
        self.results.each(each)
    }
}
