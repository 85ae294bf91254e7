//! Scores a stored result again. Checks without a model stand as they were, since the server is not asked.

use std::collections::HashMap;

use crate::expect::verdict;
use crate::judge;
use crate::llm::RoleModels;
use crate::llm::prompts::Prompts;
use crate::record::{CaseResult, Failure, FailureOrigin, Role, Status, Trial};
use crate::suite::{Body, Suite};
use crate::util::secrets;

/// Where the criteria come from.
pub enum Criteria<'a> {
    Given(&'a [String]),
    /// Those in these suites for a case that has been edited, and otherwise the stored ones.
    Edited(&'a HashMap<String, Suite>),
}

/// Whether all but the judge had held.
fn awaits_judge(trial: &Trial) -> bool {
    trial.evaluation.is_some() || trial.status == Status::Passed && !trial.turns.is_empty()
}

impl Criteria<'_> {
    /// Gives the result's trials their criteria, and says how many of them a judge is to score.
    pub fn apply(&self, entry: &mut CaseResult) -> Result<usize, String> {
        let suite = if let Self::Edited(suites) = self { suites.get(&entry.suite_id) } else { None };
        let case = suite.and_then(|suite| suite.cases.iter().find(|case| case.id == entry.test_id));
        let case = case.filter(|case| entry.definition.as_ref() != Some(&case.definition));
        let edited =
            case.and_then(
                |case| if let Body::Conversational(body) = &case.body { body.expectations.as_ref() } else { None },
            );
        for trial in entry.trials.iter_mut().filter(|trial| awaits_judge(trial)) {
            let criteria = match (self, suite.zip(edited)) {
                (Self::Given(criteria), _) => criteria.to_vec(),
                (_, Some((suite, edited))) => {
                    let values = trial.values.as_object().cloned().unwrap_or_default();
                    edited
                        .criteria
                        .bind(&suite.variables.with_values(values))
                        .map_err(|problems| problems.to_string())?
                        .to_vec()
                }
                _ => continue,
            };
            if let Some(open) =
                criteria.iter().find(|new| has_placeholder(new) && !trial.success_criteria.contains(new))
            {
                return Err(format!(
                    "this criterion of `{}` has a variable with no value; give it one with --var: {open}",
                    entry.test_id
                ));
            }
            if !criteria.is_empty() {
                trial.success_criteria =
                    criteria.iter().map(|criterion| secrets::without_credentials(criterion).into_owned()).collect();
            }
        }
        Ok(entry.trials.iter().filter(|trial| awaits_judge(trial) && !trial.success_criteria.is_empty()).count())
    }
}

fn has_placeholder(criterion: &str) -> bool {
    criterion.contains("${") || criterion.contains("$<")
}

/// The judges of one suite.
pub struct JudgePanel {
    pub role_models: RoleModels,
    pub explains: bool,
    pub prompts: Prompts,
}

impl JudgePanel {
    pub async fn judge(&self, entry: &mut CaseResult, on_notice: &dyn Fn(String)) {
        for trial in entry.trials.iter_mut().filter(|trial| awaits_judge(trial) && !trial.success_criteria.is_empty()) {
            let session = self.role_models.live(on_notice);
            let outcome = judge::judge(trial, &session, &self.prompts).await;
            trial.usage.remove(&Role::Judge);
            trial.usage.extend(session.usage());
            trial.model_requests.retain(|asked| asked.role != Role::Judge);
            trial.models.extend(session.names());
            // All else had held, or no judge would have been asked.
            trial.failures.clear();
            trial.failures.extend(outcome.err().map(|failure| failure.during(FailureOrigin::Judge)));
            let teardown = trial.failed_teardown().map(|step| Failure::error(&step.message).within(&step.title()));
            trial.failures.extend(teardown.map(|failure| failure.during(FailureOrigin::Teardown)));
            verdict::decide(trial, None, entry.known_failure.is_some()).store_in(trial);
        }
        if let Some(trial) = entry.trials.iter_mut().find(|trial| self.explains && trial.cause.is_some()) {
            judge::explain(trial, &self.role_models, &self.prompts, on_notice).await;
        }
        entry.flaky &= entry.trials.iter().any(|trial| !trial.earlier_errors.is_empty());
        entry.settle();
    }
}
