//! What a stored run says of itself, apart from its results.

use super::config::RunConfig;
use super::lineup::Lineup;
use super::plan::Plan;
use super::planner::PlannedRun;
use super::scheduler::SuiteEnd;
use super::selection::Selected;
use super::{tool_lists, wordings};
use crate::record::{Role, Run, RunSuites, ServerDescription};

/// The run before its first case.
pub(super) fn describe(config: &RunConfig, planned: &PlannedRun, selected: &Selected) -> Run {
    let plans = &planned.plans;
    let suites = plans.iter().map(|plan| plan.suite.describe()).collect();
    let mut run = Run {
        test_suite: RunSuites::new(&config.suites.join(", "), suites),
        server_argument: config.server_argument.clone(),
        arguments: config.command_line.clone(),
        shard: selected.shard.clone(),
        selected: selected.cases.clone(),
        setting: Some(selected.setting.clone()),
        manifest: Some(selected.manifest.clone()),
        wording_comparisons: wordings::planned_comparisons(plans),
        ..Run::new()
    };
    if let Some(id) = config.run_id {
        run.run_id = id.to_string();
    }
    for plan in plans {
        add_models(&mut run, plan);
    }
    run.set_servers(servers(plans, &[]));
    run
}

/// Where suites differ, the first that has a model for a role, a matrix or a panel speaks for the run.
fn add_models(run: &mut Run, plan: &Plan) {
    let first = plan.models.first();
    run.replayed |= first.is_replayed();
    for (role, model) in first.names() {
        run.models.entry(role).or_insert(model);
    }
    if let [lineup] = plan.models.lineups.as_slice()
        && !lineup.agent.is_built_in()
    {
        run.models.entry(Role::Agent).or_insert(lineup.agent.name().to_owned());
    }
    let lineups = plan.models.lineups.iter();
    let agents: Vec<String> = lineups.filter_map(Lineup::name).collect();
    if run.agents.is_empty() && agents.len() > 1 {
        run.agents = agents;
    }
    let judges = first.idle().judges();
    if run.judges.is_empty() && judges.len() > 1 {
        run.judges = judges;
    }
}

/// Adds what the suites found out about their servers, and what went wrong outside their cases.
pub(super) fn add_suite_ends(run: &mut Run, plans: &[Plan], ends: &[SuiteEnd]) {
    for end in ends {
        // A suite that was cut off has not shown that an error from before a resume is gone.
        if end.is_complete || end.teardown_failure.is_some() {
            run.replace_suite_error(&end.plan.suite.id, end.error_message());
        }
        for list in end.servers.iter().flat_map(tool_lists::of_server) {
            run.add_tool_list(list);
        }
    }
    let servers = servers(plans, ends);
    // A resumed run may have had nothing left to ask.
    if !run.has_connected() || servers.iter().any(|server| server.server_info.is_some()) {
        run.set_servers(servers);
    }
}

/// Each server once, with what it has said of itself.
fn servers(plans: &[Plan], ends: &[SuiteEnd]) -> Vec<ServerDescription> {
    let mut servers = Vec::new();
    for plan in plans {
        let end = ends.iter().find(|end| std::ptr::eq(end.plan, plan));
        for (index, entry) in plan.server_entries.iter().enumerate() {
            let server_info = end.and_then(|end| end.servers[index].summary.clone());
            let server = ServerDescription {
                server_info,
                ..entry.file.describe()
            };
            if !servers.contains(&server) {
                servers.push(server);
            }
        }
    }
    servers
}
