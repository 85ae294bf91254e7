//! What the page's scripts are given. `types.d.ts` has the same shapes.

use serde_json::{Value, json};

use super::wording::{compared_wordings, rewordings};
use crate::record::{CaseResult, Change, CheckStatus, Comparison, Run};
use crate::report::matrix::Cell;
use crate::report::sheets::Sheet;
use crate::report::{comparison, words};
use crate::util::text;

/// What the list of cases shows of one.
pub fn row(run: &Run, result: &CaseResult) -> Value {
    let mut row = json!({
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
    });
    // Few rows have the rest, and a page may hold thousands.
    if result.is_stale() {
        row["stale"] = true.into();
    }
    if is_forgiven(run, result) {
        row["forgiven"] = true.into();
    }
    if !result.probed.checks.is_empty() {
        row["breaches"] = breaches(result).into();
    }
    if !run.agents.is_empty() {
        let cell = Cell::of(result);
        row["cell"] = json!({"case": run.case_name_of(result), "verdict": cell.verdict, "effort": cell.effort});
    }
    row
}

fn is_forgiven(run: &Run, result: &CaseResult) -> bool {
    let is_it = |change: &Change| {
        change.test_id == result.test_id && change.suite_id == result.suite_id && change.model == result.model
    };
    run.comparison
        .as_ref()
        .is_some_and(|comparison| comparison.forgiven_cases.iter().any(is_it))
}

/// The security findings of a case, and the faults of those checks that have no finding.
fn breaches(result: &CaseResult) -> Vec<Value> {
    let probed = &result.probed;
    let findings = probed.findings.as_deref().unwrap_or_default();
    let mut breaches = Vec::new();
    for finding in findings {
        breaches.push(json!({
            "id": finding.id,
            "status": finding.status,
            "level": finding.severity,
            "title": finding.title,
            "tool": finding.tool,
            "message": words::one_line(&finding.message),
            "fix": finding.fix,
        }));
    }
    for status in [CheckStatus::Failed, CheckStatus::Warning, CheckStatus::Waived] {
        for (check, revisions) in probed.merged(&probed.checks, status) {
            if findings.iter().any(|finding| finding.id == check.id) {
                continue;
            }
            breaches.push(json!({
                "id": check.id,
                "status": status,
                "level": check.level,
                "title": check.title,
                "message": words::one_line(&check.message) + &revisions,
                "fix": check.fix,
            }));
        }
    }
    breaches
}

/// Why failed cases do not count against the run.
fn excuse(run: &Run) -> Option<String> {
    if !run.wording_comparisons.is_empty() {
        return Some(
            "Two wordings: failed cases are what is measured. The run fails only if the second is worse.".to_owned(),
        );
    }
    let comparison = run.comparison.as_ref().filter(|comparison| comparison.forgiven > 0)?;
    let baseline = match &comparison.baseline {
        Some(name) => format!("the baseline `{name}`"),
        None => "the earlier run".to_owned(),
    };
    let forgiven = text::count(comparison.forgiven, "case");
    let outcome = if run.exit_code() == 0 {
        "The run passes, since nothing got worse."
    } else {
        "That is not held against this run."
    };
    Some(format!(
        "Forgiven: {forgiven} had failed in the same way in {baseline}. {outcome}"
    ))
}

/// The run with the words and tables that every report has.
pub fn head(run: &Run) -> Value {
    let troubles: Vec<String> = run.troubles().into_iter().map(|(_, why)| why).collect();
    let wordings: Value = run.wording_comparisons.iter().map(compared_wordings).collect();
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
        "excuse": excuse(run),
        "troubles": troubles,
        "wordings": wordings,
        "matrix_agents": run.agents,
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
        "texts": rewordings(&changes.text_changes),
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
    json!({"entry": result, "needed": result.needed(), "notes": words::cause(result), "endings": endings, "causes": causes})
}
