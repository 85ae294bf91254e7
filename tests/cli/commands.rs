//! The demo, `list`, `show` and `doctor`.

use serde_json::json;

use crate::support::model::*;
use crate::support::*;

#[test]
fn the_demo_replays_in_an_empty_folder_and_says_so() {
    let project = Project::empty();
    let ran = project.mcp_t("run demo demo --verbose").passed();
    assert_has_all(
        &ran.stderr,
        &[
            "No model is configured",
            "Replayed",
            "export OPENAI_API_KEY",
            "judge pass",
            "(result of create_order, turn 1)",
            "call ",
        ],
    );
    let stored = project.mcp_t("show run latest --json").passed();
    assert_eq!(stored.json["replayed"], true);
    assert_eq!(stored.json["results"][1]["trials"][0]["turns"][3]["turn_number"], 2);
    project.mcp_t(&format!("run '{ROOT}/suites/demo.yaml'")).passed();
}

#[test]
fn the_demo_runs_live_once_a_model_is_configured() {
    let model = Model::new();
    let ran = Project::empty()
        .with(&model)
        .mcp_t("run demo --json")
        .failed("no successful call");
    assert_eq!(ran.json["replayed"], false);
    assert_has(&model.told("agent"), "tea shop");
}

#[test]
fn the_demo_server_speaks_http_in_both_eras() {
    for pin in ["2025-06-18", "2026-07-28"] {
        let project = Project::empty().server(&format!(
            "command: ['{BINARY}', demo-server, --http, '${{PORT}}']\n\
             url: http://127.0.0.1:${{PORT}}/mcp\n\
             protocol_version: {pin}"
        ));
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
    let list = |arguments: &str| project.mcp_t(&format!("list {arguments} --json")).passed().json;
    assert_eq!(
        texts_under(&list("")["suites"], "id"),
        ["broken", "s", "demo", "compliance", "security"]
    );
    assert_eq!(texts_under(&list("servers")["servers"], "id"), ["fx", "far", "demo"]);
    assert_eq!(texts_under(&list("servers --global")["servers"], "id"), ["far"]);
    let shown = project.mcp_t("list").passed().stdout;
    assert_has_all(&shown, &["suites/broken.yaml:", "${URL}", "There are no runs"]);
}

#[test]
fn show_gives_settings_with_their_defaults() {
    let project = Project::empty().fixture(&[], "description: For tests");
    project.suite(
        "description: About it\n\
         metadata: {team: core}\n\
         test_cases: [{test_id: c, description: One, user_message: Hi, success_criteria: Fine}]",
    );
    let suite = project.mcp_t("show suite s --json").passed().json;
    let case = [
        "max_turns",
        "timeout_seconds",
        "context_persistence",
        "user_patience_level",
        "conversation_style",
    ]
    .map(|key| suite["test_cases"][0][key].clone());
    assert_eq!(
        json!([case, suite["parallelism"], suite["metadata"]]),
        json!([[10, 300.0, true, "medium", "natural"], 5, {"team": "core"}])
    );
    let server = project.mcp_t("show server fx --json").passed().json;
    assert_eq!(
        json!([
            server["tool_timeout"],
            server["connection_timeout"],
            server["description"]
        ]),
        json!([60.0, 30.0, "For tests"])
    );
    assert_has(&project.mcp_t("show suite s").passed().stdout, "About it");
    project.mcp_t("show suite t").refused("there is no suite `t`");
}

#[test]
fn version_and_usage_errors() {
    let project = Project::empty();
    assert_eq!(
        project.mcp_t("--version").passed().stdout,
        format!("mcp-t {}\n", env!("CARGO_PKG_VERSION"))
    );
    assert_has(
        &project.mcp_t("run demo --json --jobs 0").exits(2).json["errors"].to_string(),
        "--jobs",
    );
}

#[test]
fn doctor_checks_models_and_the_server_and_says_what_to_fix() {
    let model = Model::new().agent([call("get_weather", json!({"city": "Oslo"}))]);
    let project = Project::empty()
        .fixture(&[r#"--tools=[{"name":"a.b","inputSchema":{"type":"object"}}]"#], "")
        .with(&model);
    let shown = project.mcp_t("doctor fx").passed().stdout;
    assert_has_all(
        &shown,
        &[
            "with a tool call",
            "fixture 1 speaks 2025-11-25 over stdio and has 17 tools",
            "offered as `a_b`",
        ],
    );
    assert!(project.calls().is_empty());
    let model = Model::new().agent([http(401, json!({}))]);
    let ran = Project::empty()
        .with(&model)
        .mcp_t(&format!("doctor --json -- {} --exit-at-start", example("fixture")))
        .exits(2);
    assert_has_all(
        &ran.json["checks"].to_string(),
        &["check the key in OPENAI_API_KEY", "SHOP_DB is not set"],
    );
    assert_has(&Project::empty().mcp_t("doctor").exits(2).stdout, "OPENAI_API_KEY");
    Project::empty().mcp_t("doctor demo").passed();
}

#[test]
fn the_help_starts_with_the_commands_that_a_newcomer_needs() {
    let help = Project::empty().mcp_t("--help").passed().stdout;
    let listed = help
        .lines()
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    assert_eq!(Vec::from_iter(listed.take(3)), ["run", "generate", "create"]);
}

#[test]
fn the_fine_print_of_a_command_is_in_its_help_and_in_the_man_page() {
    let project = Project::empty();
    for line in ["create --help", "man"] {
        assert_has(&project.mcp_t(line).passed().stdout, "is_for_agents");
    }
    assert_lacks(&project.mcp_t("--help").passed().stdout, "is_for_agents");
}
