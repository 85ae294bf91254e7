//! Results in the shape of `mxcp test --json-output`.

use serde_json::{Value, json};

use crate::record::{CaseResult, Status};

fn noted<'a>(entry: &'a CaseResult, key: &str) -> Option<&'a str> {
    entry.metadata.as_ref()?.get(key)?.as_str()
}

/// To MXCP, an endpoint that raises is an error and no failure.
fn status(entry: &CaseResult) -> &'static str {
    let has_raised = || entry.trials.iter().flat_map(|trial| &trial.steps).any(|step| step.error.is_some());
    match entry.status {
        Status::Passed => "passed",
        Status::Failed if !has_raised() => "failed",
        _ => "error",
    }
}

fn overall<'a>(entries: impl Iterator<Item = &'a &'a CaseResult> + Clone) -> &'static str {
    ["error", "failed"].into_iter().find(|worst| entries.clone().any(|entry| status(entry) == *worst)).unwrap_or("ok")
}

fn without_nulls(mut map: Value) -> Value {
    map.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, field| !field.is_null()));
    map
}

fn results(entries: &[&CaseResult]) -> Value {
    let test = |entry: &&CaseResult| {
        without_nulls(json!({
            "name": noted(entry, "name").unwrap_or(&entry.test_id),
            "description": entry.description,
            "status": status(entry),
            "error": (!entry.success).then_some(&entry.message),
            "time": entry.execution_time,
        }))
    };
    json!({"status": overall(entries.iter()), "tests_run": entries.len(), "no_tests": false, "tests": entries.iter().map(test).collect::<Value>()})
}

/// `is_one` says that one endpoint was asked for by name.
pub fn document(entries: &[CaseResult], exit_code: u8, is_one: bool) -> Value {
    let run: Vec<&CaseResult> = entries.iter().filter(|entry| entry.status != Status::Skipped).collect();
    let endpoint = |entry: &CaseResult| noted(entry, "endpoint").unwrap_or(&entry.suite_id).to_owned();
    let endpoints = run.chunk_by(|a, b| endpoint(a) == endpoint(b)).map(|own| {
        without_nulls(
            json!({"endpoint": endpoint(own[0]), "path": noted(own[0], "path"), "test_results": results(own)}),
        )
    });
    let mut result = match is_one {
        true => results(&run),
        false => {
            json!({"status": overall(run.iter()), "tests_run": run.len(), "endpoints": endpoints.collect::<Value>()})
        }
    };
    // A run that was cut off, or in which nothing ran, is not ok.
    if exit_code != 0 && result["status"] == "ok" {
        result["status"] = "error".into();
    }
    json!({"status": "ok", "result": result})
}
