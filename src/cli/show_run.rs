//! `mcp-t show run`

use std::path::Path;

use serde::ser::{Error, SerializeSeq};
use serde::{Serialize, Serializer};

use super::output::{ERROR, Outcome, Output, SUCCESS};
use crate::record::{CaseId, CaseResult, Run, StoredRun, Summary, Totals};
use crate::report::{stored_run, style};
use crate::store::{PickError, ResultReader, RunStore};
use crate::suite;

/// A run may be very large, so it is printed as it is read. It was redacted when it was stored.
pub fn show_run(path: &Path, cases: &[String], output: Output) -> Outcome {
    let readable = RunStore::read_despite_damage(path)?;
    let exit_code = if readable.damage.is_empty() { SUCCESS } else { ERROR };
    let (run, mut results) = readable.with_damage_as_errors();
    let part = if cases.is_empty() {
        results.check()?;
        None
    } else {
        Some(narrow(&run, &mut results, cases)?)
    };
    if output.json {
        style::json(&StoredRun {
            run: part.as_ref().unwrap_or(&run),
            results: Listed(&results),
        });
    } else if let Some(part) = &part {
        stored_run::show_part(&run, part, &results)?;
    } else {
        stored_run::show(&run, &results)?;
    }
    Ok(exit_code)
}

struct Listed<'a>(&'a ResultReader);

impl Serialize for Listed<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut list = serializer.serialize_seq(None)?;
        for result in self.0.iter() {
            list.serialize_element(&result.map_err(S::Error::custom)?)?;
        }
        list.end()
    }
}

/// Keeps the results that are named, and gives the run as if it had had only those, so that its counts are theirs.
///
/// Each of `wanted` has to name a result.
fn narrow(run: &Run, results: &mut ResultReader, wanted: &[String]) -> Result<Run, PickError> {
    let mut unused: Vec<&String> = wanted.iter().collect();
    let mut known = Vec::new();
    let mut selected = Vec::new();
    let mut totals = Totals::default();
    let mut duration_seconds = 0.0;
    results.retain(|result| {
        known.push(result.test_id.clone());
        if !wanted.iter().any(|name| is_named(result, name)) {
            return false;
        }
        unused.retain(|name| !is_named(result, name));
        selected.push(id_in(run, result));
        totals.add(result);
        duration_seconds += result.execution_time;
        true
    })?;
    if let Some(&unknown) = unused.first() {
        let wanted = unknown.clone();
        return Err(PickError::UnknownCase { wanted, known });
    }
    Ok(Run {
        summary: Summary {
            duration_seconds,
            ..totals.summary()
        },
        selected: Some(selected),
        comparison: None,
        wording_comparisons: Vec::new(),
        ..run.clone()
    })
}

/// `name` is as for `run --case`, or SUITE/ID.
fn is_named(result: &CaseResult, name: &str) -> bool {
    let ids = [
        result.test_id.clone(),
        format!("{}/{}", result.suite_id, result.test_id),
    ];
    let is_row = |id: &str| id.strip_prefix(name).is_some_and(|label| label.starts_with('['));
    ids.iter()
        .any(|id| id == name || is_row(id) || suite::fits_pattern(id, name))
}

fn id_in(run: &Run, result: &CaseResult) -> CaseId {
    CaseId {
        suite_id: result.suite_id.clone(),
        test_id: result.test_id.clone(),
        model: if run.agents.is_empty() {
            None
        } else {
            result.model.clone()
        },
    }
}
