//! What the page's scripts are given. `types.d.ts` has the same shapes.

use serde_json::{Value, json};

use crate::record::{CaseResult, Comparison, Run};
use crate::report::sheets::Sheet;
use crate::report::{comparison, words};

/// What the list of cases shows of one.
pub fn row(run: &Run, result: &CaseResult) -> Value {
    json!({
        "name": run.name_of(result),
        "suite_id": result.suite_id,
        "test_id": result.test_id,
        "model": result.model,
        "status": result.status,
        "flaky": result.flaky,
        "seconds": result.execution_time,
        "tags": result.tags,
        "detail": words::first_line(&result.message),
        "cause": words::cause(result).first().map(|(_, cause)| cause),
        "trials": result.statistics.trial_counts,
    })
}

/// The run with the words and tables that every report has.
pub fn head(run: &Run) -> Value {
    let troubles: Vec<String> = run.troubles().into_iter().map(|(_, why)| why).collect();
    json!({
        "run_id": run.run_id,
        "timestamp": run.timestamp,
        "state": run.state,
        "summary": run.summary,
        "exit_code": run.exit_code(),
        "suite": run.suite_name(),
        "servers": run.server_names(),
        "models": words::models(run),
        "outcome": words::outcome(run),
        "replayed": run.replayed,
        "notices": words::notices(run),
        "troubles": troubles,
        "agents": Sheet::models(run),
        "tools": Sheet::tools(run),
        "comparison": run.comparison.as_ref().map(comparison),
    })
}

pub fn comparison(changes: &Comparison) -> Value {
    json!({
        "title": comparison::title(changes),
        "outcome": comparison::outcome(changes),
        "warnings": changes.warnings,
        "regressions": changes.regressions.len(),
        "cases": comparison::changed_cases(changes),
        "tools": comparison::changed_tools(changes),
        "setup": comparison::changed_setup(changes),
    })
}

/// A result with the words for its cause and for how its conversations ended.
pub fn detail(result: &CaseResult) -> Value {
    let mut endings = Vec::new();
    let mut causes = Vec::new();
    for trial in &result.trials {
        endings.push(trial.completion_reason.map(|reason| reason.describe()));
        causes.push(trial.cause.as_ref().map(|cause| cause.describe()));
    }
    json!({"entry": result, "notes": words::cause(result), "endings": endings, "causes": causes})
}
