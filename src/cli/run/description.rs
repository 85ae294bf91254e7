//! What a run says of itself before its results.

use serde_json::json;

use crate::record::{Role, Run, ToolList};
use crate::report;
use crate::report::style::{DIM, WARNING, paint};
use crate::report::{style, terminal};
use crate::run::{Plan, TrialSpec};
use crate::util::secrets;

pub const GO_LIVE: &str = "To run it live: export OPENAI_API_KEY=… (or ANTHROPIC_API_KEY)";

pub fn of(asked: &str, plans: &[Plan]) -> Run {
    let test_suite = match plans {
        [only] => only.suite.describe(),
        _ => {
            json!({"suite_id": asked, "name": asked, "suites": plans.iter().map(|plan| plan.suite.describe()).collect::<Vec<_>>()})
        }
    };
    let agents = |plan: &Plan| {
        plan.model_lineups.iter().filter_map(|role_models| role_models.names().remove(&Role::Agent)).collect::<Vec<_>>()
    };
    let mut run = Run {
        replayed: plans.iter().any(|plan| plan.model_lineups[0].is_replayed()),
        models: plans.iter().rev().flat_map(|plan| plan.model_lineups[0].names()).collect(),
        agents: plans.iter().map(agents).find(|agents| agents.len() > 1).unwrap_or_default(),
        judges: plans
            .iter()
            .map(|plan| plan.model_lineups[0].idle().judges())
            .find(|judges| judges.len() > 1)
            .unwrap_or_default(),
        test_suite,
        ..Run::new()
    };
    add_servers(&mut run, plans);
    run
}

/// With what they have said of themselves by now.
pub fn add_servers(run: &mut Run, plans: &[Plan]) {
    let mut servers = Vec::new();
    for server_entry in plans.iter().flat_map(|plan| &plan.server_entries) {
        let mut server = server_entry.file.describe();
        server_entry.seen.get().iter().for_each(|seen| server["server_info"] = (*seen).clone());
        if !servers.contains(&server) {
            servers.push(server);
        }
        for (identity, (tools, instructions)) in
            server_entry.tools.borrow().iter().filter_map(|(identity, tools)| Some((identity, tools.get()?)))
        {
            if !run
                .tool_lists
                .iter()
                .any(|list| (&list.server_name, &list.identity) == (&server_entry.file.name, identity))
            {
                let tools =
                    tools.iter().map(|tool| secrets::json_without_credentials(tool.definition.clone())).collect();
                run.tool_lists.push(ToolList {
                    server_name: server_entry.file.name.clone(),
                    identity: identity.clone(),
                    instructions: instructions.clone(),
                    tools,
                });
            }
        }
    }
    // A resumed run may have had nothing left to ask.
    if run.server_config["server_info"].is_null() || servers.iter().any(|server| !server["server_info"].is_null()) {
        let mut servers = servers.into_iter();
        (run.server_config, run.other_servers) = (servers.next().unwrap_or_default(), servers.collect());
    }
}

pub fn announce(run: &Run, trial_specs: &[TrialSpec]) {
    let chosen_by = trial_specs
        .iter()
        .find_map(|trial_spec| trial_spec.plan.model_chosen_by)
        .map(|variable| format!(" (chosen by {variable})"));
    style::err(&(terminal::heading(run) + &paint(DIM, &chosen_by.unwrap_or_default())));
    if let Some(trials) =
        trial_specs.iter().filter(|trial_spec| trial_spec.plan.replays_demo).map(|trial_spec| trial_spec.of).max()
    {
        let copies = if trials > 1 { " Each trial replays the same one." } else { "" };
        style::err(&paint(
            WARNING,
            &format!("No model is configured.\n{}{copies}\n{GO_LIVE}", report::replay_notice()),
        ));
    } else if run.replayed {
        style::err(&paint(WARNING, report::replay_notice()));
    }
}
