//! What a run says of itself before its results.

use serde_json::json;

use crate::llm::Role;
use crate::report::style::{self, DIM, WARNING, paint};
use crate::report::{self, terminal};
use crate::results::{Run, ToolList};
use crate::runner::{Plan, Unit};
use crate::secrets;

pub const GO_LIVE: &str = "To run it live: export OPENAI_API_KEY=… (or ANTHROPIC_API_KEY)";

pub fn of(asked: &str, plans: &[Plan]) -> Run {
    let test_suite = match plans {
        [only] => only.suite.describe(),
        _ => {
            json!({"suite_id": asked, "name": asked, "suites": plans.iter().map(|plan| plan.suite.describe()).collect::<Vec<_>>()})
        }
    };
    let agents =
        |plan: &Plan| plan.casts.iter().filter_map(|cast| cast.names().remove(&Role::Agent)).collect::<Vec<_>>();
    let mut run = Run {
        replayed: plans.iter().any(|plan| plan.casts[0].is_replayed()),
        models: plans.iter().rev().flat_map(|plan| plan.casts[0].names()).collect(),
        agents: plans.iter().map(agents).find(|agents| agents.len() > 1).unwrap_or_default(),
        judges: plans
            .iter()
            .map(|plan| plan.casts[0].idle().judges())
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
    for venue in plans.iter().flat_map(|plan| &plan.venues) {
        let mut server = venue.file.describe();
        venue.seen.get().iter().for_each(|seen| server["server_info"] = (*seen).clone());
        if !servers.contains(&server) {
            servers.push(server);
        }
        for (identity, (tools, instructions)) in
            venue.tools.borrow().iter().filter_map(|(identity, tools)| Some((identity, tools.get()?)))
        {
            if !run.tool_lists.iter().any(|list| (&list.server_name, &list.identity) == (&venue.file.name, identity)) {
                let tools =
                    tools.iter().map(|tool| secrets::json_without_credentials(tool.definition.clone())).collect();
                run.tool_lists.push(ToolList {
                    server_name: venue.file.name.clone(),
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

pub fn announce(run: &Run, units: &[Unit]) {
    let chosen_by =
        units.iter().find_map(|unit| unit.plan.model_chosen_by).map(|variable| format!(" (chosen by {variable})"));
    style::err(&(terminal::heading(run) + &paint(DIM, &chosen_by.unwrap_or_default())));
    if let Some(trials) = units.iter().filter(|unit| unit.plan.replays_demo).map(|unit| unit.of).max() {
        let copies = if trials > 1 { " Each trial replays the same one." } else { "" };
        style::err(&paint(
            WARNING,
            &format!("No model is configured.\n{}{copies}\n{GO_LIVE}", report::replay_notice()),
        ));
    } else if run.replayed {
        style::err(&paint(WARNING, report::replay_notice()));
    }
}
