//! `generate` and `quickstart`.

use serde_json::{Value, json};

use super::{assert_valid, cases};
use crate::compliance::{Over, specimen};
use crate::support::*;

fn ids(project: &Project) -> Vec<String> {
    cases(project)
        .iter()
        .map(|case| case["test_id"].as_str().unwrap().to_owned())
        .collect()
}

/// The fixture with one more tool, which has this schema and takes anything.
fn with_tool(schema: Value) -> Project {
    let tool = json!([{"name": "plan", "inputSchema": schema, "annotations": {"readOnlyHint": true}}]);
    Project::empty().fixture(&[&format!("--tools={tool}")], "")
}

#[test]
fn without_a_model_the_schemas_give_the_cases_and_nothing_is_called() {
    let properties =
        json!({"size": {"enum": ["s", "m", "l"]}, "days": {"type": "integer", "minimum": 1, "maximum": 7}});
    let project = with_tool(json!({"type": "object", "properties": properties, "required": ["size"]}));
    assert_has(
        &project.mcp_t("generate --id s --focus plan --no-calls").passed().stderr,
        "No model is configured",
    );
    assert!(project.calls().is_empty());
    let drafted = cases(&project);
    for (id, with, is_refused) in [
        ("plan_valid", json!({"size": "s"}), false),
        ("plan_without_size", Value::Null, true),
        (
            "plan_days_wrong_type",
            json!({"size": "s", "days": {"wrong": "type"}}),
            true,
        ),
        ("plan_size_last_choice", json!({"size": "l"}), false),
        ("plan_size_not_a_choice", json!({"size": "mcp-t-made-up"}), true),
        ("plan_days_at_maximum", json!({"size": "s", "days": 7}), false),
        ("plan_days_above_maximum", json!({"size": "s", "days": 8}), true),
        ("plan_days_below_minimum", json!({"size": "s", "days": 0}), true),
    ] {
        let case = drafted.iter().find(|case| case["test_id"] == id).expect(id);
        let step = &case["steps"][0];
        assert_eq!(step["with"], with, "{id}");
        assert_eq!(step["expect_error"].is_object(), is_refused, "{id}");
    }
    project.mcp_t("run s --tag valid").passed();
    for status in project.mcp_t("run s --tag invalid --json").exits(1).of_cases("status") {
        assert_eq!(status, "failed");
    }
    project
        .mcp_t("generate --id t --focus zebra")
        .refused("matches --focus");
}

#[test]
fn a_healthy_server_passes_and_tools_that_write_wait_for_the_user() {
    let project = specimen(
        Over::Stdio,
        &["--hazards", "--tools=echo,get_order,save_note,shout"],
        "",
    );
    let generated = project.mcp_t("generate fx --id s --no-model --json").passed().json;
    assert_eq!(generated["summary"]["uncovered"], json!(["get_order", "save_note"]));
    let ran = project.run("").passed();
    assert!(ran.of_cases("test_id").contains(&"read_profile"));
    assert!(!project.was_called("save_note"));
    project.mcp_t("generate fx --id s --force --include-writes").passed();
    project.run("").passed();
    assert!(project.was_called("save_note"));
    project.mcp_t("generate fx --id s --force --count 3").passed();
    assert_eq!(ids(&project), ["echo_valid", "shout_valid", "read_profile"]);
}

#[test]
fn an_allowed_error_is_no_crash_and_no_broken_result() {
    let project = Project::new();
    project
        .steps(
            "{call: fail, allow_error: true}, {call: fail, with: {code: -32602}, allow_error: true}, \
             {call: echo, allow_error: true}",
        )
        .passed();
    project
        .steps("{call: crash, allow_error: true}")
        .failed("exited with status 3");
    project.steps("{call: sleep, timeout: 0.1, allow_error: true}").exits(1);
    project
        .steps("{call: reply, with: {content: [{type: bogus}]}, allow_error: true}")
        .failed("content");
    project
        .steps("{call: typed, with: {data: {}}, allow_error: true}")
        .failed("total");
    project.steps("{call: gone, allow_error: true}").failed("gone");
    project
        .steps("{call: fail, with: {code: -32603}, allow_error: true}")
        .failed("-32603");
    let invalid = |call: &str| project.steps(&format!("{{call: {call}, expect_error: {{invalid_input: true}}}}"));
    invalid("fail").passed();
    for (call, cause) in [
        ("gone", "no tool `gone`"),
        ("fail, with: {code: -32601}", "-32601"),
        ("reply, with: {isError: true, content: oops}", "content"),
    ] {
        invalid(call).failed(cause);
    }
    project
        .steps("{call: fail, allow_error: true, expect_error: true}")
        .refused("goes with neither");
}

#[test]
fn an_update_adds_only_what_is_not_covered() {
    let project = Project::empty();
    project
        .mcp_t("generate demo --id s --update")
        .refused("no suite `s` to update");
    project.mcp_t("generate demo --id s --focus list").passed();
    let edited = project
        .read("suites/s.yaml")
        .replace("list_orders_valid", "get_order_valid # mine");
    project
        .write("suites/s.yaml", &edited)
        .mcp_t("generate --id s --update")
        .passed();
    let updated = project.read("suites/s.yaml");
    let ids = ids(&project);
    assert!(updated.starts_with(&edited), "{updated}");
    assert_eq!(updated.matches("call: list_orders").count(), 1, "{updated}");
    assert!(ids.contains(&"get_order_valid_2".to_owned()));
    assert!(ids.contains(&"create_order_valid".to_owned()));
    assert_has(
        &project.mcp_t("generate --id s --update").passed().stdout,
        "already has a case",
    );
    assert_eq!(project.read("suites/s.yaml"), updated);
}

#[test]
fn what_a_server_wrote_stays_text_in_a_draft() {
    let choice = "${HOME} $<file> {{x}}\n- a: b";
    let project = Project::empty();
    let tool = json!([
        {
            "name": "plan",
            "inputSchema": {"type": "object", "properties": {"a": {"enum": [choice]}}, "required": ["a"]},
            "annotations": {"readOnlyHint": true},
        },
    ]);
    let project = project.fixture(&[&format!("--tools={tool}").replace('$', "\\u0024")], "");
    project.mcp_t("generate fx --id s --focus plan --count 1").passed();
    project.run("").passed();
    assert_eq!(
        project
            .frames()
            .iter()
            .rfind(|frame| frame["params"]["name"] == "plan")
            .unwrap()["params"]["arguments"]["a"],
        choice
    );
}

#[test]
fn an_identity_sees_its_own_tools() {
    let identities = format!(
        "authorization_token: {}\nidentities: {{alice: {{authorization_token: {ALICE}}}}}",
        ALICE.replace("alice", "bob")
    );
    let project = specimen(
        Over::Http,
        &["--hazards", "--auth=bearer", "--tools=audit,status"],
        &identities,
    );
    project
        .mcp_t("generate fx --id s --focus audit")
        .refused("matches --focus");
    project
        .mcp_t("generate fx --id s --focus audit --identity alice")
        .passed();
    project.run("").passed();
    assert_eq!(
        project.mcp_t("coverage s --identity alice --json").passed().json["summary"]["tools"],
        json!({"covered": 1, "total": 2})
    );
}

#[test]
fn quickstart_gives_a_first_result_with_no_key_and_calls_no_tool_that_writes() {
    let project = specimen(
        Over::Stdio,
        &["--hazards", "--break=${FAULT:-none}"],
        "tools: {allow: [save_note]}",
    );
    let ran = project.mcp_t("quickstart").passed();
    assert_has_all(
        &ran.stdout,
        &[
            "It offers 15 tools (14 read-only)",
            "Wrote suites/fx-quickstart.yaml with 12 cases",
            "test_results/runs",
        ],
    );
    assert!(project.was_called("greet"));
    assert!(!project.was_called("save_note"));
    assert_valid(&project, "suites/fx-quickstart.yaml");
    let edited = project.read("suites/fx-quickstart.yaml") + "# mine\n";
    let again = project
        .write("suites/fx-quickstart.yaml", &edited)
        .mcp_t("quickstart fx --json --var FAULT=RPC-4")
        .exits(1)
        .json;
    assert_eq!(again["runs"][0]["exit_code"], 1);
    assert_eq!(again["runs"][1]["exit_code"], 0);
    assert_eq!(project.read("suites/fx-quickstart.yaml"), edited);
}

#[test]
fn quickstart_stays_read_only_and_checks_the_protocol_whatever_the_project_holds() {
    let project = Project::empty();
    project.mcp_t("init").passed();
    project
        .mcp_t("create suite --template deterministic --id compliance")
        .passed();
    project
        .mcp_t("generate demo --id demo-quickstart --include-writes")
        .passed();
    let runs = project.mcp_t("quickstart --json").passed().json["runs"].clone();
    assert_eq!(runs[0]["summary"]["total_tests"], 1);
    assert_eq!(runs[1]["summary"]["skipped"], 3);
}

#[test]
fn quickstart_says_when_it_has_no_server_or_cannot_reach_it() {
    let project = Project::empty();
    project.write(
        "home/.claude.json",
        r#"{"mcpServers": {"mine": {"command": "touch started"}}}"#,
    );
    assert_has(&project.mcp_t("quickstart").passed().stdout, "uses the built-in demo");
    assert!(!project.path("started").exists());
    project
        .mcp_t(&format!("quickstart {}", closed_port()))
        .refused("cannot connect");
    project.write(
        ".mcp.json",
        r#"{"mcpServers": {"a": {"command": "x"}, "b": {"command": "y"}}}"#,
    );
    project.mcp_t("quickstart").refused(".mcp.json#a");
}
