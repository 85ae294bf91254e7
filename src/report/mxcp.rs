//! Results in the shape of `mxcp test --json-output`.

use std::path::Path;

use serde_json::{Value, json};

use crate::record::{CaseResult, Status};
use crate::store::{RunStore, StoreError};

/// `is_one_endpoint` says that one was asked for by name. A run that never began has no file.
pub fn document(run_file: Option<&Path>, exit_code: u8, is_one_endpoint: bool) -> Result<Value, StoreError> {
    let mut attempted = Vec::new();
    if let Some(path) = run_file {
        let (_, results) = RunStore::read(path)?;
        for result in results.iter() {
            let result = result?;
            if result.status != Status::Skipped {
                attempted.push(Test::of(&result));
            }
        }
    }
    let mut outcome = if is_one_endpoint {
        test_results(&attempted)
    } else {
        by_endpoint(&attempted)
    };
    // A run that was cut off, or in which nothing ran, is not ok.
    if exit_code != 0 && worst(&attempted) == TestStatus::Passed {
        outcome["status"] = "error".into();
    }
    Ok(json!({"status": "ok", "result": outcome}))
}

/// What the document needs of a result.
struct Test {
    endpoint: String,
    path: Option<String>,
    status: TestStatus,
    shown: Value,
}

impl Test {
    fn of(result: &CaseResult) -> Self {
        let status = TestStatus::of(result);
        Self {
            endpoint: metadata(result, "endpoint").unwrap_or(&result.suite_id).to_owned(),
            path: metadata(result, "path").map(str::to_owned),
            status,
            shown: without_nulls(json!({
                "name": metadata(result, "name").unwrap_or(&result.test_id),
                "description": result.description,
                "status": status,
                "error": (!result.success).then_some(&result.message),
                "time": result.execution_time,
            })),
        }
    }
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

fn worst(results: &[Test]) -> TestStatus {
    results
        .iter()
        .map(|test| test.status)
        .max()
        .unwrap_or(TestStatus::Passed)
}

fn overall_status(results: &[Test]) -> &'static str {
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

fn without_nulls(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, field| !field.is_null());
    }
    object
}

fn test_results(results: &[Test]) -> Value {
    let tests: Vec<&Value> = results.iter().map(|test| &test.shown).collect();
    json!({"status": overall_status(results), "tests_run": results.len(), "no_tests": false, "tests": tests})
}

fn by_endpoint(results: &[Test]) -> Value {
    let mut endpoints = Vec::new();
    for group in results.chunk_by(|one, next| one.endpoint == next.endpoint) {
        endpoints.push(without_nulls(json!({
            "endpoint": group[0].endpoint,
            "path": group[0].path,
            "test_results": test_results(group),
        })));
    }
    json!({"status": overall_status(results), "tests_run": results.len(), "endpoints": endpoints})
}
