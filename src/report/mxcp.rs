//! Results in the shape of `mxcp test --json-output`.

use serde_json::{Value, json};

use crate::record::{CaseResult, Status};

/// `is_one_endpoint` says that one was asked for by name.
pub fn document(results: &[CaseResult], exit_code: u8, is_one_endpoint: bool) -> Value {
    let attempted: Vec<&CaseResult> = results
        .iter()
        .filter(|result| result.status != Status::Skipped)
        .collect();
    let mut outcome = if is_one_endpoint {
        test_results(&attempted)
    } else {
        by_endpoint(&attempted)
    };
    // A run that was cut off, or in which nothing ran, is not ok.
    if exit_code != 0 && worst(&attempted) == TestStatus::Passed {
        outcome["status"] = "error".into();
    }
    json!({"status": "ok", "result": outcome})
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
enum TestStatus {
    Passed,
    Failed,
    Error,
}

impl TestStatus {
    /// To MXCP, an endpoint that raises is an error and no failure.
    fn of(result: &CaseResult) -> Self {
        let has_raised = result
            .trials
            .iter()
            .flat_map(|trial| &trial.steps)
            .any(|step| step.error.is_some());
        match result.status {
            Status::Passed => Self::Passed,
            Status::Failed if !has_raised => Self::Failed,
            _ => Self::Error,
        }
    }
}

fn worst(results: &[&CaseResult]) -> TestStatus {
    results
        .iter()
        .map(|result| TestStatus::of(result))
        .max()
        .unwrap_or(TestStatus::Passed)
}

fn overall_status(results: &[&CaseResult]) -> &'static str {
    match worst(results) {
        TestStatus::Passed => "ok",
        TestStatus::Failed => "failed",
        TestStatus::Error => "error",
    }
}

/// What the import of an MXCP project noted on the case.
fn metadata<'a>(result: &'a CaseResult, key: &str) -> Option<&'a str> {
    result.metadata.as_ref()?.get(key)?.as_str()
}

fn endpoint_of(result: &CaseResult) -> &str {
    metadata(result, "endpoint").unwrap_or(&result.suite_id)
}

fn without_nulls(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, field| !field.is_null());
    }
    object
}

fn test_results(results: &[&CaseResult]) -> Value {
    let mut tests = Vec::new();
    for result in results {
        tests.push(without_nulls(json!({
            "name": metadata(result, "name").unwrap_or(&result.test_id),
            "description": result.description,
            "status": TestStatus::of(result),
            "error": (!result.success).then_some(&result.message),
            "time": result.execution_time,
        })));
    }
    json!({"status": overall_status(results), "tests_run": results.len(), "no_tests": false, "tests": tests})
}

fn by_endpoint(results: &[&CaseResult]) -> Value {
    let mut endpoints = Vec::new();
    for group in results.chunk_by(|one, next| endpoint_of(one) == endpoint_of(next)) {
        endpoints.push(without_nulls(json!({
            "endpoint": endpoint_of(group[0]),
            "path": metadata(group[0], "path"),
            "test_results": test_results(group),
        })));
    }
    json!({"status": overall_status(results), "tests_run": results.len(), "endpoints": endpoints})
}
