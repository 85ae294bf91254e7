//! The demo, `list`, `show` and `doctor`.

use serde_json::json;

use crate::support::model::*;
use crate::support::*;

#[test]
fn the_demo_replays_in_an_empty_folder_and_says_so() {
    let project = Project::empty();
    let ran = project.mcp_t("run demo demo --verbose").passed();
    ["No model is configured", "Replayed", "export OPENAI_API_KEY", "judge pass", "call "]
        .iter()
        .for_each(|text| assert_has(&ran.stderr, text));
    let stored = project.mcp_t("show run latest --json");
    assert!(stored.json["replayed"] == true && stored.json["results"][1]["trials"][0]["turns"][5]["turn_number"] == 3);
    project.mcp_t(&format!("run '{ROOT}/suites/demo.yaml'")).passed();
}

#[test]
fn the_demo_runs_live_once_a_model_is_configured() {
    let model = Model::new();
    let ran = Project::empty().with(&model).mcp_t("run demo --json").failed("no successful call");
    assert!(ran.json["replayed"] == false && model.told("agent").contains("tea shop"));
}

#[test]
fn the_demo_server_speaks_http_in_both_eras() {
    for pin in ["2025-06-18", "2026-07-28"] {
        let project = Project::empty().server(&format!("command: ['{BINARY}', demo-server, --http, '${{PORT}}']\nurl: http://127.0.0.1:${{PORT}}/mcp\nprotocol_version: {pin}"));
        project.mcp_t("run demo fx --case create_then_read").passed();
    }
}

#[test]
fn list_shows_every_file_and_what_is_wrong_with_broken_ones() {
    let project = Project::new();
    project
        .case("steps: [{call: '${UNSET}'}]")
        .write("suites/broken.yaml", "name: [")
        .write("home/.config/mcp-t/servers/far.json", r#"{"url": "${URL}"}"#);
    let ids = |line: &str, key: &str| {
        project.mcp_t(line).passed().json[key]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| row["id"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(ids("list --json", "suites"), ["broken", "s", "demo", "compliance", "security"]);
    assert_eq!(ids("list servers --json", "servers"), ["fx", "far", "demo"]);
    assert_eq!(ids("list servers --global --json", "servers"), ["far"]);
    let shown = project.mcp_t("list").passed().stdout;
    ["suites/broken.yaml:", "${URL}", "There are no runs"].iter().for_each(|text| assert_has(&shown, text));
}

#[test]
fn show_gives_settings_with_their_defaults() {
    let project = Project::empty().fixture(&[], "description: For tests");
    project.suite("description: About it\nmetadata: {team: core}\ntest_cases: [{test_id: c, description: One, user_message: Hi, success_criteria: Fine}]");
    let suite = project.mcp_t("show suite s --json").passed().json;
    let case = ["max_turns", "timeout_seconds", "context_persistence", "user_patience_level", "conversation_style"]
        .map(|key| suite["test_cases"][0][key].clone());
    assert_eq!(
        json!([case, suite["parallelism"], suite["metadata"]]),
        json!([[10, 300.0, true, "medium", "natural"], 5, {"team": "core"}])
    );
    let server = project.mcp_t("show server fx --json").passed().json;
    assert_eq!(
        json!([server["tool_timeout"], server["connection_timeout"], server["description"]]),
        json!([60.0, 30.0, "For tests"])
    );
    assert_has(&project.mcp_t("show suite s").stdout, "About it");
    project.mcp_t("show suite t").refused("there is no suite `t`");
}

#[test]
fn version_and_usage_errors() {
    let project = Project::empty();
    assert_eq!(project.mcp_t("--version").passed().stdout, format!("mcp-t {}\n", env!("CARGO_PKG_VERSION")));
    assert_has(&project.mcp_t("run demo --json --jobs 0").exits(2).json["errors"].to_string(), "--jobs");
}

#[test]
fn doctor_checks_models_and_the_server_and_says_what_to_fix() {
    let model = Model::new().agent([call("get_weather", json!({"city": "Oslo"}))]);
    let project =
        Project::empty().fixture(&[r#"--tools=[{"name":"a.b","inputSchema":{"type":"object"}}]"#], "").with(&model);
    let shown = project.mcp_t("doctor fx").passed().stdout;
    ["with a tool call", "fixture 1 speaks 2025-11-25 over stdio and has 17 tools", "offered as `a_b`"]
        .iter()
        .for_each(|text| assert_has(&shown, text));
    assert!(project.calls().is_empty());
    let model = Model::new().agent([http(401, json!({}))]);
    let ran = Project::empty()
        .with(&model)
        .mcp_t(&format!("doctor --json -- {} --exit-at-start", example("fixture")))
        .exits(2);
    ["check the key in OPENAI_API_KEY", "SHOP_DB is not set"]
        .iter()
        .for_each(|text| assert_has(&ran.json["checks"].to_string(), text));
    assert_has(&Project::empty().mcp_t("doctor").exits(2).stdout, "OPENAI_API_KEY");
    Project::empty().mcp_t("doctor demo").passed();
}
