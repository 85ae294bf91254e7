//! The criteria by which a stored trial is judged again.

use std::collections::HashMap;

use crate::record::{CaseResult, Status, SuccessCriterion, Trial};
use crate::suite::file::Problems;
use crate::suite::{Body, Expectations, Suite};
use crate::util::UserError;

/// Where the criteria come from.
pub(super) enum Criteria<'a> {
    Given(&'a [String]),
    /// Those in these suites for a case that has been edited, and otherwise the stored ones.
    Edited(&'a HashMap<String, Suite>),
}

#[derive(Debug, thiserror::Error)]
#[error("this criterion of `{test_id}` has a variable with no value; give it one with --var: {criterion}")]
struct UnboundCriterion {
    test_id: String,
    criterion: String,
}

impl UserError for UnboundCriterion {}

/// Whether all but the judge had held.
fn has_reached_judge(trial: &Trial) -> bool {
    let passed_without_criteria = trial.status == Status::Passed && !trial.turns.is_empty();
    trial.deciding_evaluation().is_some() || passed_without_criteria
}

pub(super) fn needs_judge(trial: &Trial) -> bool {
    has_reached_judge(trial) && !trial.success_criteria.is_empty()
}

impl Criteria<'_> {
    /// Gives the result's trials their new criteria. `with_failures` includes those that failed a check.
    pub fn apply(&self, result: &mut CaseResult, with_failures: bool) -> Result<(), Problems> {
        let edited = self.edited_expectations(result);
        let is_judged = |trial: &&mut Trial| has_reached_judge(trial) || with_failures && trial.failed_before_judge();
        for trial in result.trials.iter_mut().filter(is_judged) {
            let criteria = match (self, edited) {
                (Self::Given(texts), _) => texts.iter().map(|text| with_stored_kind(text, trial)).collect(),
                (Self::Edited(_), Some((suite, expectations))) => {
                    let values = trial.values.as_object().cloned().unwrap_or_default();
                    expectations
                        .criteria
                        .bind(&suite.variables.with_values(values))?
                        .to_vec()
                }
                (Self::Edited(_), None) => continue,
            };
            let is_unbound = |new: &&SuccessCriterion| has_placeholder(&new.text) && stored(&new.text, trial).is_none();
            if let Some(criterion) = criteria.iter().find(is_unbound) {
                return Err(UnboundCriterion {
                    test_id: result.test_id.clone(),
                    criterion: criterion.text.clone(),
                }
                .into());
            }
            if !criteria.is_empty() {
                trial.success_criteria = criteria.iter().map(SuccessCriterion::without_credentials).collect();
            }
        }
        Ok(())
    }

    /// What the case expects now, if it has been edited since the run.
    fn edited_expectations(&self, result: &CaseResult) -> Option<(&Suite, &Expectations)> {
        let Self::Edited(suites) = self else { return None };
        let suite = suites.get(&result.suite_id)?;
        let case = suite.cases.iter().find(|case| case.id == result.test_id)?;
        if result.definition.as_ref() == Some(&case.definition) {
            return None;
        }
        let Body::Conversational(body) = &case.body else {
            return None;
        };
        Some((suite, body.expectations.as_ref()?))
    }
}

fn stored<'a>(text: &str, trial: &'a Trial) -> Option<&'a SuccessCriterion> {
    trial.success_criteria.iter().find(|criterion| criterion.text == text)
}

/// A flag has no place for a kind, so naming one of the case's own criteria does not take its kind away.
fn with_stored_kind(text: &str, trial: &Trial) -> SuccessCriterion {
    stored(text, trial)
        .cloned()
        .unwrap_or_else(|| SuccessCriterion::plain(text))
}

fn has_placeholder(criterion: &str) -> bool {
    criterion.contains("${") || criterion.contains("$<")
}
