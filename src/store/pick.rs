//! Picks one result out of a run, and one trial out of a result.

use super::error::StoreError;
use super::reading::ResultReader;
use crate::record::{CaseResult, Run, Trial};
use crate::util::{UserError, text};

#[derive(Debug, thiserror::Error)]
pub enum PickError {
    #[error(transparent)]
    Store(#[from] StoreError),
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
    results: &ResultReader,
    case: &str,
    model: Option<&str>,
) -> Result<CaseResult, PickError> {
    let mut known = Vec::new();
    let mut names = Vec::new();
    let mut picked = None;
    let mut fitting = 0;
    for result in results.iter() {
        let result = result?;
        if result.test_id != case && format!("{}/{}", result.suite_id, result.test_id) != case {
            known.push(result.test_id);
            continue;
        }
        names.push(run.name_of(&result));
        if model.is_none() || result.model.as_deref() == model {
            fitting += 1;
            picked = Some(result);
        }
    }
    match picked {
        Some(result) if fitting == 1 => Ok(result),
        _ if names.is_empty() => Err(PickError::UnknownCase {
            wanted: case.to_owned(),
            known,
        }),
        _ => Err(PickError::WhichResult { names }),
    }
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
