//! What is said of the criteria of a trial that a check had already decided.

use crate::record::{CaseResult, Verdict};

pub const NOT_ASKED: &str = "not asked, since a check did not hold";
pub const ADVISORY: &str = "asked after a check had failed, so it decides nothing";

/// A labelled note for the result's failure, if its judge had no part in it.
pub fn note(result: &CaseResult) -> Option<(String, String)> {
    let trial = result.representative(result.status)?;
    let said = match &trial.evaluation {
        None if trial.judge_not_asked && trial.failed_before_judge() => NOT_ASKED.to_owned(),
        Some(evaluation) if evaluation.advisory && !evaluation.criteria.is_empty() => {
            let criteria = &evaluation.criteria;
            let met = criteria.iter().filter(|judged| judged.verdict == Verdict::Pass);
            format!("{ADVISORY}; criteria met: {} of {}", met.count(), criteria.len())
        }
        _ => return None,
    };
    Some(("judge".to_owned(), said))
}
