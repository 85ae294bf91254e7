//! Each "Next:" hint is a command that works as it stands.

use serde_json::json;

use crate::support::model::*;
use crate::support::*;

/// Runs the command and then its hint, which it returns.
#[track_caller]
fn follow(project: &Project, line: &str) -> String {
    let printed = project.mcp_t(line).passed().stdout;
    let hint = printed
        .lines()
        .find_map(|line| line.strip_prefix("Next: "))
        .expect(&printed);
    let ran = project.shell(&hint.replace("mcp-t ", &format!("'{BINARY}' ")));
    assert_eq!(ran.code, 0, "`{hint}` after `{line}`:\n{}\n{}", ran.stdout, ran.stderr);
    hint.to_owned()
}

#[test]
fn a_suite_is_run_as_far_as_the_project_allows() {
    let project = Project::empty();
    assert_eq!(
        follow(&project, "create suite --template deterministic --id a"),
        "mcp-t validate a"
    );
    assert_eq!(
        follow(&project, "create test-case --suite-id a --call list_orders"),
        "mcp-t validate a"
    );
    assert_eq!(
        follow(&project, "create conversational demo --id b"),
        "mcp-t run b --dry-run"
    );
    follow(&project, &format!("create server --id shop -- {BINARY} demo-server"));
    assert_eq!(follow(&project, "create compliance --id c"), "mcp-t run c shop");
    assert_eq!(
        follow(
            &project,
            "create test-case --suite-id b --id 'a call' --call list_orders"
        ),
        "mcp-t run b --case 'a call'"
    );
}

#[test]
fn new_projects_drafts_and_conversions_can_be_tried_at_once() {
    let project = Project::empty();
    follow(&project, "init 'my project' --template minimal");
    follow(&project, "generate demo --no-model --count 2");
    let secret = format!("generate --id s --no-model --count 1 -- env API_KEY=key-77e2b04d {BINARY} demo-server");
    assert_eq!(follow(&project, &secret), "mcp-t validate s");
    let collection = json!({"name": "t", "server": format!("{BINARY} demo-server"), "tests": [{"name": "a", "call": "list_orders"}]});
    follow(
        project.write("mcpspec.yaml", collection.to_string()),
        "convert mcpspec.yaml",
    );
}

#[test]
fn what_is_made_from_a_run_can_be_tried_at_once() {
    let model = Model::doing([call("list_orders", json!({}))]);
    let project = Project::empty();
    let address = format!("OPENAI_BASE_URL={}/v1", model.url);
    let case = "user_message: Hi, success_criteria: [{text: It answers., kind: words}]";
    project.case(case);
    project
        .shell(&format!("{address} '{BINARY}' run s demo --model openai/scripted"))
        .passed();
    assert_has(&follow(&project, "label latest c pass"), "mcp-t show run");
    follow(&project, "baseline save main");
    follow(&project, "pin latest c");

    let global = Project::empty();
    global
        .case("steps: [{list: tools}]")
        .mcp_t("run s demo --global")
        .passed();
    assert_eq!(
        follow(&global, "baseline save main --global"),
        "mcp-t compare --baseline main --global"
    );
}
