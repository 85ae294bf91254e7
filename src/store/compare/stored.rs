//! Compares two stored runs by reading them side by side. A case that passes in both is counted and forgotten.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::baseline::Baseline;
use super::cases::{key, passes_as_before};
use super::outcome::CaseOutcome;
use super::runs::is_matrix;
use crate::record::{CaseManifest, CaseResult, Comparison, Run};
use crate::store::error::StoreError;

/// A stored run whose results have not been read yet.
pub struct ComparedRun<'a> {
    /// `None` for a run that was not asked for as a baseline.
    pub name: Option<String>,
    pub run: Run,
    pub results: Box<dyn Iterator<Item = Result<CaseResult, StoreError>> + 'a>,
}

impl ComparedRun<'_> {
    pub fn into_baseline(self) -> Result<Baseline, StoreError> {
        let outcomes = self.results.map(|result| Ok(CaseOutcome::of(&result?)));
        let outcomes = outcomes.collect::<Result<_, StoreError>>()?;
        Ok(Baseline::new(self.name, self.run, outcomes))
    }

    fn next_outcome(&mut self) -> Result<Option<CaseOutcome>, StoreError> {
        Ok(self.results.next().transpose()?.as_ref().map(CaseOutcome::of))
    }
}

impl Comparison {
    /// Of two runs that the user picked. It gives back the later one.
    pub fn of_stored(mut before: ComparedRun, mut after: ComparedRun) -> Result<(Self, Run), StoreError> {
        forget_cases_with_same_gate(&mut before.run, &mut after.run);
        let is_matrix = is_matrix(&before.run, &after.run);
        let mut earlier = Kept::new(is_matrix);
        let mut later = Kept::new(is_matrix);
        let mut suite_ids = BTreeSet::new();
        let mut unchanged = 0;
        for index in 0.. {
            let old = before.next_outcome()?;
            let new = after.next_outcome()?;
            if old.is_none() && new.is_none() {
                break;
            }
            if let Some(old) = old {
                suite_ids.insert(old.suite_id.clone());
                if later.forget_twin_if(&old, |new| passes_as_before(&old, new)) {
                    unchanged += 1;
                } else {
                    earlier.add(index, old);
                }
            }
            if let Some(new) = new {
                if earlier.forget_twin_if(&new, |old| passes_as_before(old, &new)) {
                    unchanged += 1;
                } else {
                    later.add(index, new);
                }
            }
        }

        let baseline = Baseline {
            name: before.name,
            run: before.run,
            outcomes: earlier.into_outcomes(),
            suite_ids,
        };
        if baseline.name.is_some() {
            baseline.check_suites_of(&after.run)?;
        }
        let mut comparison = Self::of(&baseline, &after.run, &later.into_outcomes());
        comparison.compared += unchanged;
        comparison.unchanged += unchanged;
        if baseline.run.run_id == after.run.run_id {
            comparison.warnings.push("both sides are the same run".to_owned());
        }
        Ok((comparison, after.run))
    }
}

/// One run's cases that the other has not come to yet, or of which there is more to say than that they passed.
struct Kept {
    is_matrix: bool,
    /// By their index in the run.
    outcomes: BTreeMap<usize, CaseOutcome>,
    /// Of those that may yet be forgotten.
    indexes: HashMap<(String, String, Option<String>), usize>,
}

impl Kept {
    fn new(is_matrix: bool) -> Self {
        Self {
            is_matrix,
            outcomes: BTreeMap::new(),
            indexes: HashMap::new(),
        }
    }

    fn key_of(&self, case: &CaseOutcome) -> (String, String, Option<String>) {
        let (suite_id, test_id, model) = key(case, self.is_matrix);
        (suite_id.to_owned(), test_id.to_owned(), model.map(str::to_owned))
    }

    fn add(&mut self, index: usize, case: CaseOutcome) {
        if case.is_certain_pass() {
            self.indexes.insert(self.key_of(&case), index);
        }
        self.outcomes.insert(index, case);
    }

    /// Looks for the same case as one of the other run. Returns whether that was there, and is now forgotten.
    fn forget_twin_if(&mut self, case: &CaseOutcome, is_alike: impl Fn(&CaseOutcome) -> bool) -> bool {
        let Some(index) = self.indexes.remove(&self.key_of(case)) else {
            return false;
        };
        is_alike(&self.outcomes[&index]) && self.outcomes.remove(&index).is_some()
    }

    fn into_outcomes(self) -> Vec<CaseOutcome> {
        self.outcomes.into_values().collect()
    }
}

/// Finding the differences between two manifests takes several copies of their lists of cases.
fn forget_cases_with_same_gate(before: &mut Run, after: &mut Run) {
    let (Some(before), Some(after)) = (&mut before.manifest, &mut after.manifest) else {
        return;
    };
    for new in &mut after.suites {
        let Some(old) = before.suites.iter_mut().find(|old| old.suite_id == new.suite_id) else {
            continue;
        };
        // A case's own changes are told from its results. The manifests tell only of other trials and pass rates.
        let mut earlier = std::mem::take(&mut old.cases);
        earlier.sort_unstable_by(|one, other| one.test_id.cmp(&other.test_id));
        new.cases.retain(|case| {
            let Ok(index) = earlier.binary_search_by(|known| known.test_id.cmp(&case.test_id)) else {
                return false;
            };
            let is_unlike = gate_of(&earlier[index]) != gate_of(case);
            if is_unlike {
                old.cases.push(earlier[index].clone());
            }
            is_unlike
        });
        new.cases.shrink_to_fit();
    }
}

fn gate_of(case: &CaseManifest) -> (usize, Option<f64>) {
    (case.trials, case.min_pass_rate)
}
