//! Overrides and first-call cases, with a program as the agent.

use serde_json::json;

use super::{seen, with_script};
use crate::support::model::*;
use crate::support::*;

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn a_program_reads_the_overrides_and_is_stopped_at_its_first_call() {
    let project = Project::new();
    project.write(
        "new.yaml",
        "instructions: New advice\ntools: {echo: {name: repeat, description: Says it again, arguments: {zip: A postcode}}}",
    );
    with_script(
        &project,
        json!({"turns": [[{"call": "repeat"}, {"call": "count"}]]}),
        "",
    );
    project.case("user_message: Hi, expect_first_call: echo");
    project.run("--agent scripted --overrides new.yaml").passed();

    assert_has(&seen(&project, "initialize").pop().unwrap().to_string(), "New advice");
    let tool = &seen(&project, "tools/list")[0]["result"]["tools"][0];
    assert_eq!([&tool["name"], &tool["description"]], ["repeat", "Says it again"]);
    assert_eq!(tool["inputSchema"]["properties"]["zip"]["description"], "A postcode");
    assert_eq!(project.calls(), [""; 0]);
}

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn optimize_runs_a_program_with_tools_of_its_own_only_when_allowed() {
    let model = Model::new();
    let project = Project::new().with(&model);
    with_script(&project, json!({}), "");
    let profile = project.read("agents/scripted.yaml").replace("own_tools_off: true", "");
    let rows: Vec<_> = (0..11).map(|number| json!({"n": number})).collect();
    project.write("agents/scripted.yaml", profile);
    project.case(&format!(
        "user_message: 'Hi ${{n}}', expect_first_call: none, each: {}",
        json!(rows)
    ));

    let line = "optimize s fx --agent scripted --json";
    project.mcp_t(line).refused("--allow-agent-tools");
    let found = project.mcp_t(&format!("{line} --allow-agent-tools")).passed().json;
    assert_eq!(found["conclusion"], "nothing_failed");
    assert_eq!(model.seen("agent").len(), 0);
}
