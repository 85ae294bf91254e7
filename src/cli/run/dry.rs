//! `mcp-t run --dry-run`

use serde_json::{Value, json};

use crate::checks::{compliance, security};
use crate::cli::{Outcome, Output};
use crate::gateway::Guard;
use crate::mcp::McpError;
use crate::record::ToolCall;
use crate::report::style;
use crate::report::style::{BOLD, PLAIN, WARNING, paint};
use crate::report::table::table;
use crate::run::{Plan, TrialSpec, caller_for};
use crate::servers::probe::{Planned, ProbeTarget};
use crate::servers::{ConnectOptions, ServerPool};
use crate::suite::{Action, Body, Case, ProbeFlags};
use crate::util::{json, secrets, text};

pub async fn run(
    trial_specs: &[TrialSpec<'_>],
    guard: &Guard,
    flags: &ProbeFlags,
    retries: Option<usize>,
    output: Output,
) -> Outcome {
    let (mut suites, mut exit_code) = (Vec::new(), 0);
    for trial_specs in trial_specs.chunk_by(|a, b| std::ptr::eq(a.plan, b.plan)) {
        let plan = trial_specs[0].plan;
        let manner = ConnectOptions::default();
        let pool = ServerPool::new(&plan.server_entries, &manner, &plan.suite.id);
        let mut cases = Vec::new();
        for trial_specs in trial_specs.chunk_by(|a, b| std::ptr::eq(a.case, b.case)) {
            let (case, runs) = (trial_specs[0].case, trial_specs[0].case.common.skip.is_none());
            let opinions = trial_specs
                .iter()
                .filter(|trial_spec| runs && trial_spec.number == 1 && plan.explainer.is_some())
                .count();
            let requests = trial_specs.iter().map(TrialSpec::most_requests).sum::<usize>()
                * (1 + retries.unwrap_or(case.common.retries))
                + opinions;
            let reach = match &case.body {
                _ if !runs => Ok((Vec::new(), None)),
                Body::Conversational(_) => writing_tools(plan, &pool, case, guard)
                    .await
                    .map(|tools| (tools, None))
                    .map_err(|error| error.to_string()),
                _ => Box::pin(probes(plan, &pool, case, guard, flags)).await.map(|probes| {
                    let writing: std::collections::BTreeSet<_> =
                        probes.iter().filter(|probe| probe.writes).filter_map(|probe| probe.tool.clone()).collect();
                    (writing.into_iter().collect(), Some(probes))
                }),
            };
            exit_code = if reach.is_err() { 2 } else { exit_code };
            let (tools, error) = (reach.as_ref().ok().map(|(tools, _)| tools), reach.as_ref().err());
            let mut described = json!({"test_id": case.id, "skip": case.common.skip, "roles": case.roles(), "max_model_calls": requests, "writing_tools": tools, "error": error});
            if let Ok((_, Some(probes))) = &reach {
                described["probes"] = json!(probes);
            }
            cases.push(described);
        }
        pool.close().await;
        suites.push(json!({"suite_id": plan.suite.id, "models": plan.model_lineups[0].names(), "replayed": plan.model_lineups[0].is_replayed(), "cases": cases}));
    }
    let most: u64 = suites
        .iter()
        .flat_map(|suite| items(&suite["cases"]))
        .filter_map(|case| case["max_model_calls"].as_u64())
        .sum();
    if output.json {
        style::json(&secrets::redacted_document(json!({"dry_run": true, "max_model_calls": most, "suites": suites})));
    } else {
        suites.iter().for_each(show);
        style::out(&format!(
            "At most {most} model calls, apart from retries after outages and what a server asks for. No tool or model was called."
        ));
    }
    Ok(exit_code)
}

/// What a compliance or security case would send. Only the opening and the lists are sent to find out.
async fn probes(
    plan: &Plan,
    pool: &ServerPool<'_>,
    case: &Case,
    guard: &Guard,
    flags: &ProbeFlags,
) -> Result<Vec<Planned>, String> {
    let caller =
        caller_for(case, &plan.server_entries[0].file.server, case.caller.as_deref().cloned().unwrap_or_default());
    let probe_target = ProbeTarget::new(pool, caller, plan.suite.variables.for_new_trial())
        .await
        .map_err(|error| error.to_string())?;
    let planned = match &case.body {
        Body::Compliance(case) => {
            compliance::plan(&probe_target, &compliance::ComplianceOptions { case, flags, guard, auth_required: false })
                .await
        }
        Body::Security(case) => {
            security::plan(
                &probe_target,
                &security::SecurityOptions { case, flags, guard, updates_fingerprint: false, results: "".as_ref() },
            )
            .await
        }
        Body::Conversational(_) => Ok(Vec::new()),
    };
    planned.map_err(|refusal| refusal.to_string())
}

/// The tools that may write and that the case's steps or its agent could reach.
async fn writing_tools(
    plan: &Plan,
    pool: &ServerPool<'_>,
    case: &Case,
    guard: &Guard,
) -> Result<Vec<String>, McpError> {
    let Body::Conversational(body) = &case.body else { return Ok(Vec::new()) };
    let steps = || case.all_steps().chain(plan.suite.setup.iter().chain(&plan.suite.teardown).map(|step| &**step));
    let expected: Vec<_> = body
        .expectations
        .iter()
        .map(|expectations| &*expectations.tools)
        .chain(steps().filter_map(|step| step.expect_tools.as_deref()))
        .collect();
    let (variables, mut names) = (plan.suite.variables.for_new_trial(), Vec::new());
    for (index, server_entry) in plan.server_entries.iter().enumerate() {
        let knows =
            |caller: &&crate::suite::Caller| !caller.is_anonymous() && server_entry.file.server.target(caller).is_ok();
        let caller = case.caller.as_deref().filter(knows).cloned().unwrap_or_default();
        let connection = pool.connection(index, &caller, plan.client_capabilities, &variables).await?;
        let (tools, policy) = (connection.tools().await?, &connection.server.policy);
        for tool in tools.iter().filter(|tool| !policy.only_reads(tool) && !policy.deny.includes(&tool.name)) {
            let call = ToolCall {
                tool_name: tool.name.clone(),
                server_name: Some(connection.name.clone()),
                ..ToolCall::default()
            };
            let by_agent =
                body.expectations.is_some() && policy.shows(tool) && guard.may_send(tool, &call, policy, &expected);
            if by_agent
                || steps().any(|step| matches!(&step.action, Action::Call { tool: called, .. } if *called == tool.name))
            {
                names.push(if plan.server_entries.len() > 1 { call.qualified_name() } else { call.tool_name });
            }
        }
    }
    Ok(names)
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn show(suite: &Value) {
    let join = |list: &Value| items(list).map(json::as_text).collect::<Vec<_>>().join(", ");
    style::out(&paint(BOLD, &json::as_text(&suite["suite_id"])));
    let needs_models = items(&suite["cases"]).any(|case| items(&case["roles"]).next().is_some());
    match suite["models"].as_object().filter(|models| !models.is_empty()) {
        _ if suite["replayed"] == true => style::out(&paint(WARNING, "The models' replies would be replayed.")),
        Some(models) => models
            .iter()
            .for_each(|(role, model)| style::out(&paint(PLAIN, &format!("{role}: {}", json::as_text(model))))),
        None if needs_models => style::out(&paint(WARNING, "No model is configured, and a real run needs one.")),
        None => {}
    }
    let row = |case: &Value| {
        let tools = match (case["skip"].as_str(), case["error"].as_str()) {
            (Some(reason), _) => format!("skipped: {reason}"),
            (_, Some(error)) => format!("unknown: {error}"),
            _ => join(&case["writing_tools"]),
        };
        [json::as_text(&case["test_id"]).into_owned(), join(&case["roles"]), case["max_model_calls"].to_string(), tools]
            .map(|cell| paint(PLAIN, &cell))
            .to_vec()
    };
    style::out(&table(
        &["Case", "Roles", "Most model calls", "Writing tools within reach"],
        items(&suite["cases"]).map(row),
    ));
    for case in items(&suite["cases"]).filter(|case| case["probes"].is_array()) {
        style::out(&format!("\n{}", paint(BOLD, &format!("Probes of {}", json::as_text(&case["test_id"])))));
        for probe in items(&case["probes"]) {
            let said = match (probe["skipped"].as_str(), probe["tool"].as_str()) {
                (Some(reason), None) => format!("would be skipped: {reason}"),
                (Some(reason), Some(tool)) => format!("{tool} would be left alone: {reason}"),
                (None, Some(tool)) => format!("{tool} {}", text::excerpt(&probe["arguments"].to_string(), 400)),
                (None, None) => json::as_text(&probe["probe"]).into_owned(),
            };
            let style = if probe["skipped"].is_null() { PLAIN } else { style::DIM };
            style::out(&crate::report::checks::labelled(&json::as_text(&probe["id"]), style, 8, &said));
        }
    }
}
