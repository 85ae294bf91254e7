//! A run as one side of a comparison.

use std::collections::BTreeSet;

use super::outcome::CaseOutcome;
use crate::record::{CaseResult, Run};
use crate::store::error::StoreError;

pub struct Baseline {
    /// `None` for a run that was not asked for as a baseline.
    pub name: Option<String>,
    pub run: Run,
    pub outcomes: Vec<CaseOutcome>,
    /// Of its results.
    pub(super) suite_ids: BTreeSet<String>,
}

impl Baseline {
    pub fn new(name: Option<String>, run: Run, outcomes: Vec<CaseOutcome>) -> Self {
        let suite_ids: BTreeSet<&String> = outcomes.iter().map(|case| &case.suite_id).collect();
        Self {
            name,
            run,
            suite_ids: suite_ids.into_iter().cloned().collect(),
            outcomes,
        }
    }

    /// Whether this case failed here too, and in the same way.
    pub fn forgives(&self, result: &CaseResult) -> bool {
        let later = CaseOutcome::of(result);
        self.outcomes.iter().any(|case| case.forgives(&later))
    }

    /// Refuses a baseline that has none of the run's suites, against which nothing could regress.
    pub fn check_suites_of(&self, run: &Run) -> Result<(), StoreError> {
        let ours: BTreeSet<&String> = run.suites().iter().map(|suite| &suite.suite_id).collect();
        let theirs: BTreeSet<&String> = self.suite_ids.iter().collect();
        if !ours.is_disjoint(&theirs) {
            return Ok(());
        }
        Err(StoreError::OtherSuite {
            baseline: self.name.clone().unwrap_or_else(|| self.run.short_id().to_owned()),
            theirs: theirs.into_iter().cloned().collect(),
            ours: ours.into_iter().cloned().collect(),
        })
    }
}
