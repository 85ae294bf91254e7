//! Which of a model's calls are sent.

use serde_json::{Value, json};

use crate::CHAT;
use crate::support::model::*;
use crate::support::*;

/// What reaches the server of an agent that calls a reading, a writing and a destructive tool.
fn sent(server: &str, case: &str, flags: &str) -> Vec<String> {
    let model = Model::doing([calls(&[("echo", "{}"), ("count", "{}"), ("wipe", "{}")])]);
    let project = Project::empty().fixture(&[], server).with(&model);
    let ran = project.case(&format!("{CHAT}, {case}")).run(flags);
    assert_eq!(ran.trial()["turns"][1]["tool_calls"].as_array().unwrap().len(), 3);
    assert_eq!(
        model.last("agent").to_string().matches("was not sent").count(),
        3 - project.calls().len()
    );
    project.calls()
}

#[test]
fn a_destructive_tool_needs_leave() {
    assert_eq!(sent("", "", ""), ["echo", "count"]);
    let permissions = [
        ("tools: {allow: [wi*]}", "", ""),
        ("tools: {writes: [wipe]}", "", ""),
        ("", "expect_tools: {called: [wipe]}", ""),
        ("", "expect_tools: {in_order: [wipe]}", ""),
        ("", "", "--allow-tool wipe"),
    ];
    assert_eq!(sent("tools: {destructive: [count]}", "", ""), ["echo"]);
    for (server, case, flags) in permissions {
        assert_eq!(sent(server, case, flags), ["echo", "count", "wipe"]);
    }
}

#[test]
fn deny_never_and_read_only_hold_calls_back() {
    assert_eq!(sent("tools: {deny: [count, wipe], allow: [wipe]}", "", ""), ["echo"]);
    assert_eq!(
        sent("", "expect_tools: {never: [count]}", "--allow-tool '*'"),
        ["echo", "wipe"]
    );
    assert_eq!(sent("", "", "--read-only --allow-tool wipe"), ["echo"]);
    assert_eq!(
        sent("tools: {read_only: [count]}", "", "--read-only"),
        ["echo", "count"]
    );
}

/// The fixture with further tools, which carry no hints.
fn with_tools(tools: Value, server: &str, model: &Model) -> Project {
    Project::empty()
        .fixture(&[&format!("--tools={tools}")], server)
        .with(model)
}

fn unhinted(name: &str, description: &str, properties: Value) -> Value {
    json!({"name": name, "description": description, "inputSchema": {"type": "object", "properties": properties}})
}

#[test]
fn a_tool_without_hints_is_held_back_by_its_name_description_or_arguments() {
    let tools = json!([
        unhinted("delete_ticket", "", json!({})),
        unhinted("tickets-bulkRemove", "", json!({})),
        unhinted("finalize", "Permanently erases the draft.", json!({})),
        unhinted(
            "ticket",
            "Gets or deletes a ticket.",
            json!({"action": {"enum": ["get", "delete"]}})
        ),
        unhinted("list_deleted", "Lists deleted tickets.", json!({})),
    ]);
    let model = Model::doing([calls(&[
        ("delete_ticket", "{}"),
        ("tickets-bulkRemove", "{}"),
        ("finalize", "{}"),
        ("ticket", r#"{"action": "delete"}"#),
        ("ticket", r#"{"action": "get"}"#),
        ("list_deleted", "{}"),
    ])]);
    let project = with_tools(tools, "", &model);
    let ran = project.case(CHAT).run("").passed();
    assert_eq!(project.calls(), ["ticket", "list_deleted"]);
    assert_eq!(
        ran.trial()["turns"][1]["tool_calls"][0]["held_back"],
        json!({"reason": "not_allowed", "effect": "destroys", "basis": "name"})
    );
    assert_has(
        &ran.warnings(),
        "`finalize` was not sent: it destroys data, going by its description",
    );
}

#[test]
fn a_case_that_fails_without_a_held_call_is_an_error_with_the_line_that_allows_it() {
    let model = || Model::doing([call("wipe", json!({}))]).judge([say(&verdicts(&[("fail", "not sent")]))]);
    let ran = Project::new()
        .with(&model())
        .case(CHAT)
        .run("")
        .erred("pass --allow-tool wipe");
    assert_has(ran.of_cases("message")[0], "`expect_tools: {called: [wipe]}`");
    Project::new()
        .with(&model())
        .case(CHAT)
        .run("--read-only")
        .erred("drop --read-only");
    let forbidding = format!("{CHAT}, expect_tools: {{never: [wipe]}}");
    Project::new()
        .with(&model())
        .case(&forbidding)
        .run("")
        .failed("must never do");
}

#[test]
fn an_end_state_that_only_the_guard_kept_intact_is_no_pass() {
    let case = format!("{CHAT}, verify: [{{call: count, expect: [{{contains: '1'}}]}}]");
    let destroying = Model::doing([call("wipe", json!({}))]);
    Project::new()
        .with(&destroying)
        .case(&case)
        .run("")
        .erred("cannot show what that call would have destroyed");
    Project::new()
        .with(&Model::doing([call("echo", json!({}))]))
        .case(&case)
        .run("")
        .passed();
}

#[test]
fn expecting_one_destroying_call_does_not_allow_another() {
    let model = Model::doing([call("wipe", json!({"id": 2}))]);
    let project = Project::new().with(&model);
    let ran = project
        .case(&format!(
            "{CHAT}, expect_tools: {{called: [{{name: wipe, with: {{id: 1}}}}]}}"
        ))
        .run("");
    assert_eq!(
        ran.failed("no successful call").trial()["cause"]["kind"],
        "wrong_arguments"
    );
    assert!(project.calls().is_empty());
}

#[test]
fn a_guard_that_matches_no_tool_is_refused_before_any_call() {
    let model = Model::doing([call("count", json!({}))]);
    let project = Project::new().with(&model);
    project
        .case(CHAT)
        .run("--allow-tool nothing_like_it")
        .erred("--allow-tool names `nothing_like_it`");
    for typo in ["cuont", "COUNT", "{name: echo, with: {zpi: x}}"] {
        project
            .case(&format!("{CHAT}, expect_tools: {{never: [{typo}]}}"))
            .run("")
            .erred("did you mean");
    }
    assert!(project.calls().is_empty());
    assert!(model.seen("agent").is_empty());
}

#[test]
fn a_tool_for_an_app_alone_is_not_offered() {
    let for_audience = |name: &str, visibility: Value| {
        json!({
            "name": name,
            "inputSchema": {"type": "object"},
            "_meta": {"ui": {"visibility": visibility}},
        })
    };
    let tools = json!([
        for_audience("ui_refresh", json!(["app"])),
        for_audience("ui_chart", json!(["model", "app"]))
    ]);
    let model = Model::doing([call("ui_refresh", json!({}))]);
    let project = with_tools(tools, "tools: {include: [ui_*]}", &model);
    project.case(CHAT).run("").passed();
    assert_eq!(model.last("agent")["tools"].as_array().unwrap().len(), 1);
    assert_eq!(model.last("agent")["tools"][0]["function"]["name"], "ui_chart");
    assert!(project.calls().is_empty());
    project.steps("{call: ui_refresh}").passed();
}

#[test]
fn steps_are_sent_unless_denied() {
    Project::new().case("steps: [{call: wipe}]").run("--read-only").passed();
    let project = Project::empty().fixture(&[], "tools: {deny: wipe}");
    project.steps("{call: wipe}").erred("`tools.deny`");
    project
        .steps("{send: {method: tools/call, params: {name: wipe}}}")
        .erred("`tools.deny`");
    assert!(project.calls().is_empty());
}

#[test]
fn include_and_exclude_choose_what_the_agent_sees() {
    let model = Model::new();
    let ran = Project::empty()
        .fixture(
            &[],
            "tools: {include: ['*_order'], exclude: [cancel_order], deny: [launch]}",
        )
        .with(&model)
        .case(CHAT)
        .run("")
        .passed();
    let request = model.last("agent");
    let offered: Vec<&Value> = items(&request["tools"])
        .iter()
        .map(|tool| &tool["function"]["name"])
        .collect();
    assert_eq!(offered, ["create_order", "get_order"]);
    assert_has(&ran.warnings(), "`tools.deny` names `launch`");
}

#[test]
fn a_dry_run_lists_the_plan_and_calls_nothing() {
    let model = Model::new();
    let project = Project::empty()
        .fixture(&[], "tools: {include: [echo, count, wipe]}")
        .with(&model);
    project.suite(&format!(
        "test_cases:\n\
         - {{test_id: a, {CHAT}, max_turns: 2, max_tool_calls: 3}}\n\
         - {{test_id: b, steps: [{{call: wipe}}]}}"
    ));
    let plan = project.run("--dry-run").passed().json;
    assert_eq!(plan["max_model_calls"], 45);
    assert_eq!(plan["suites"][0]["models"]["judge"], "openai/scripted");
    assert_eq!(
        [0, 1].map(|case| plan["suites"][0]["cases"][case]["writing_tools"].clone()),
        [json!(["count"]), json!(["wipe"])]
    );
    assert_has(
        &project.mcp_t("run s fx --dry-run").passed().stdout,
        "At most 45 model calls",
    );
    assert!(project.calls().is_empty());
    assert!(model.seen("agent").is_empty());
    assert!(!project.path("test_results").exists());
}

#[test]
fn a_glob_allows_destruction_only_if_it_names_it() {
    assert_eq!(sent("", "expect_tools: {called: ['*']}", ""), ["echo", "count"]);
    assert_eq!(
        sent("", "expect_tools: {called: ['wipe*']}", ""),
        ["echo", "count", "wipe"]
    );
}
