//! Picks one result out of a run, and one trial out of a result.

use crate::record::{CaseResult, Run, Trial};
use crate::util::{UserError, text};

#[derive(Debug, thiserror::Error)]
pub enum PickError {
    #[error("that run has no case `{wanted}`; {}", text::suggest(wanted, known.iter().map(String::as_str)))]
    UnknownCase { wanted: String, known: Vec<String> },
    #[error("that run has {}; pick one with SUITE/ID or --model", names.join(", "))]
    WhichResult { names: Vec<String> },
    #[error("`{test_id}` did not run: {message}")]
    NoTrials { test_id: String, message: String },
    #[error("`{test_id}` has {}; pick one with --trial", text::count(*trials, "trial"))]
    WhichTrial { test_id: String, trials: usize },
}

impl UserError for PickError {}

/// `case` is an id, or SUITE/ID.
pub fn pick_result(
    run: &Run,
    mut results: Vec<CaseResult>,
    case: &str,
    model: Option<&str>,
) -> Result<CaseResult, PickError> {
    let known = results.iter().map(|result| result.test_id.clone()).collect();
    results.retain(|result| result.test_id == case || format!("{}/{}", result.suite_id, result.test_id) == case);
    if results.is_empty() {
        return Err(PickError::UnknownCase {
            wanted: case.to_owned(),
            known,
        });
    }
    let names = results.iter().map(|result| run.name_of(result)).collect();
    if model.is_some() {
        results.retain(|result| result.model.as_deref() == model);
    }
    if results.len() != 1 {
        return Err(PickError::WhichResult { names });
    }
    Ok(results.remove(0))
}

/// Without a `number`, it is the only trial, or else the first that `is_preferred`.
pub fn pick_trial(
    result: &CaseResult,
    number: Option<usize>,
    is_preferred: impl Fn(&Trial) -> bool,
) -> Result<&Trial, PickError> {
    let test_id = result.test_id.clone();
    let found = match (number, &result.trials[..]) {
        (_, []) => {
            return Err(PickError::NoTrials {
                test_id,
                message: result.message.clone(),
            });
        }
        (Some(number), trials) => trials.iter().find(|trial| trial.number.max(1) == number),
        (None, [only]) => Some(only),
        (None, trials) => trials.iter().find(|trial| is_preferred(trial)),
    };
    found.ok_or(PickError::WhichTrial {
        test_id,
        trials: result.trials.len(),
    })
}
