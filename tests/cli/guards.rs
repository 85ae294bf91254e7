//! Which of a model's calls are sent.

use serde_json::json;

use crate::CHAT;
use crate::support::model::*;
use crate::support::*;

/// What reaches the server of an agent that calls a reading, a writing and a destructive tool.
fn sent(server: &str, case: &str, flags: &str) -> Vec<String> {
    let model = Model::doing([calls(&[("echo", "{}"), ("count", "{}"), ("wipe", "{}")])]);
    let project = Project::empty().fixture(&[], server).with(&model);
    let ran = project.case(&format!("{CHAT}, {case}")).run(flags);
    assert_eq!(ran.trial()["turns"][1]["tool_calls"].as_array().unwrap().len(), 3);
    assert_eq!(model.last("agent").to_string().matches("was not sent").count(), 3 - project.calls().len());
    project.calls()
}

#[test]
fn a_destructive_tool_needs_leave() {
    assert_eq!(sent("", "", ""), ["echo", "count"]);
    assert_eq!(sent("", "expect_tools: {in_order: [wipe]}", ""), ["echo", "count"]);
    for (server, case, flags) in
        [("tools: {allow: [wi*]}", "", ""), ("", "expect_tools: {called: [wipe]}", ""), ("", "", "--allow-tool wipe")]
    {
        assert_eq!(sent(server, case, flags), ["echo", "count", "wipe"]);
    }
}

#[test]
fn deny_never_and_read_only_hold_calls_back() {
    assert_eq!(sent("tools: {deny: [count, wipe], allow: [wipe]}", "", ""), ["echo"]);
    assert_eq!(sent("", "expect_tools: {never: [count]}", "--allow-tool '*'"), ["echo", "wipe"]);
    assert_eq!(sent("", "", "--read-only --allow-tool wipe"), ["echo"]);
    assert_eq!(sent("tools: {read_only: [count]}", "", "--read-only"), ["echo", "count"]);
}

#[test]
fn a_failure_after_a_held_call_says_how_to_allow_it() {
    let model = Model::doing([call("wipe", json!({}))]).judge([say(&verdicts(&[("fail", "not sent")]))]);
    Project::new().with(&model).case(CHAT).run("").failed("pass --allow-tool wipe");
}

#[test]
fn steps_are_sent_unless_denied() {
    Project::new().case("steps: [{call: wipe}]").run("--read-only").passed();
    let project = Project::empty().fixture(&[], "tools: {deny: wipe}");
    project.steps("{call: wipe}").erred("`tools.deny`");
    project.steps("{send: {method: tools/call, params: {name: wipe}}}").erred("`tools.deny`");
    assert!(project.calls().is_empty());
}

#[test]
fn include_and_exclude_choose_what_the_agent_sees() {
    let model = Model::new();
    let ran = Project::empty()
        .fixture(&[], "tools: {include: ['*_order'], exclude: [cancel_order], deny: [wpie]}")
        .with(&model)
        .case(CHAT)
        .run("")
        .passed();
    assert_eq!(
        model.last("agent")["tools"]
            .as_array()
            .unwrap()
            .iter()
            .map(|tool| &tool["function"]["name"])
            .collect::<Vec<_>>(),
        ["create_order", "get_order"]
    );
    assert_has(&ran.warnings(), "`tools.deny` names `wpie`");
}

#[test]
fn a_dry_run_lists_the_plan_and_calls_nothing() {
    let model = Model::new();
    let project = Project::empty().fixture(&[], "tools: {include: [echo, count, wipe]}").with(&model);
    project.suite(&format!("test_cases:\n- {{test_id: a, {CHAT}, max_turns: 2, max_tool_calls: 3}}\n- {{test_id: b, steps: [{{call: wipe}}]}}"));
    let plan = project.run("--dry-run").passed().json;
    assert_eq!(
        (&plan["max_model_calls"], &plan["suites"][0]["models"]["judge"]),
        (&json!(12), &json!("openai/scripted"))
    );
    assert_eq!(
        [0, 1].map(|case| plan["suites"][0]["cases"][case]["writing_tools"].clone()),
        [json!(["count"]), json!(["wipe"])]
    );
    assert_has(&project.mcp_t("run s fx --dry-run").stdout, "At most 12 model calls");
    assert!(project.calls().is_empty() && model.seen("agent").is_empty() && !project.path("test_results").exists());
}
