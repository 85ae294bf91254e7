use serde_json::json;

use crate::CHAT;
use crate::support::model::*;
use crate::support::*;

const CANCEL: &str = "setup: [{call: create_order, save: {order: $.data.id}}], user_message: Cancel it, max_turns: 2, expect_tools: {called: [{name: cancel_order, with: {id: '7'}}]},
verify: [{call: get_order, with: {id: '7'}, expect: [{path: $.data.status, equals: cancelled}]}]";

fn cause(ran: Ran) -> String {
    let cause = &ran.exits(1).json["results"][0]["cause"];
    format!(
        "{} at {}",
        cause["kind"].as_str().unwrap(),
        cause["step"].as_str().unwrap()
    )
}

#[test]
fn a_failed_conversation_names_its_cause_and_where() {
    let cancel = |id: &str| call("cancel_order", json!({"id": id}));
    let sorry = || say("Sorry, I could not do that.");
    let conversations = [
        (
            vec![cancel("8"), sorry()],
            "###STOP###",
            CANCEL,
            "wrong_arguments at turn 1, call cancel_order",
        ),
        (
            vec![cancel("8"), sorry()],
            "###STOP###",
            "user_message: Hi, expect_tools: {called: [cancel_order]}",
            "call_refused at turn 1, call cancel_order",
        ),
        (
            vec![call("fail", json!({"code": -32603})), sorry()],
            "###STOP###",
            "user_message: Hi, expect_tools: {called: [fail]}",
            "server_error at turn 1, call fail",
        ),
        (
            vec![call("get_order", json!({"id": 8})), sorry()],
            "###STOP###",
            "user_message: Hi, expect_tools: {called: [{name: get_order, with: {id: 7}}]}",
            "wrong_arguments at turn 1, call get_order",
        ),
        (
            vec![call("fail", json!({})), sorry()],
            "###STOP###",
            "user_message: Hi, expect_tools: {called: [{name: fail, allow_error: true}]}, expect_answer: [{equals: x}]",
            "unmet_expectation at turn 1",
        ),
        (
            vec![call("crash", json!({}))],
            "###STOP###",
            CANCEL,
            "server_crash at turn 1, call crash",
        ),
        (
            vec![call("sleep", json!({}))],
            "###STOP###",
            CANCEL,
            "server_timeout at turn 1, call sleep",
        ),
        (
            vec![call("unlock", json!({})), say("Done.")],
            "###STOP###",
            CANCEL,
            "wrong_tool at turn 1, call unlock",
        ),
        (
            vec![call("cancel", json!({})), sorry()],
            "###STOP###",
            "user_message: Hi, expect_answer: [{equals: x}]",
            "wrong_tool at turn 1, call cancel",
        ),
        (
            vec![call("count", json!({})), sorry()],
            "###STOP###",
            "user_message: Hi, expect_tools: {never: [count]}",
            "wrong_tool at turn 1, call count",
        ),
        (
            vec![calls(&[("cancel_order", "{id")]), sorry()],
            "###STOP###",
            CANCEL,
            "invalid_arguments at turn 1, call cancel_order",
        ),
        (
            vec![call("strict", json!({"n": "x"})), sorry()],
            "###STOP###",
            "user_message: Hi, expect_tools: {called: [{name: strict, with: {n: 1}}]}",
            "invalid_arguments at turn 1, call strict",
        ),
        (
            vec![call("echo", json!({"n": 2})), sorry()],
            "###STOP###",
            "user_message: Hi, expect_tools: {called: [{name: echo, with: {n: 1}}]}",
            "wrong_arguments at turn 1, call echo",
        ),
        (
            vec![say("Your order has been cancelled.")],
            "###STOP###",
            CANCEL,
            "false_success at turn 1",
        ),
        (
            vec![call("echo", json!({})), say("I cancelled it. Anything else?")],
            "###STOP###",
            CANCEL,
            "false_success at turn 1",
        ),
        (vec![sorry()], "###GIVE-UP###", CANCEL, "user_gave_up at turn 1"),
        (
            vec![say("Which one?"), say("Is it cancelled?")],
            "That one",
            CANCEL,
            "out_of_turns at turn 2",
        ),
        (
            vec![call("echo", json!({}))],
            "###STOP###",
            "user_message: Hi, max_tool_calls: 2, expect_answer: [{equals: x}]",
            "out_of_turns at turn 1",
        ),
        (
            vec![sorry()],
            "",
            "steps: [{say: Hi}], expect_tools: {called: [count]}",
            "no_tool_called at turn 1",
        ),
        (
            vec![sorry()],
            "###STOP###",
            "user_message: Hi, expect_tools: {called: [refund]}",
            "missing_tool at the tool list",
        ),
        (
            vec![sorry()],
            "###STOP###",
            "user_message: Hi, expect_answer: [{equals: x}]",
            "unmet_expectation at turn 1",
        ),
    ];
    let strict =
        json!([{"name": "strict", "inputSchema": {"type": "object", "properties": {"n": {"type": "integer"}}}}]);
    for (agent, user, keys, wanted) in conversations {
        let model = Model::new().agent(agent).user([say(user)]);
        let project = Project::new()
            .fixture(&["--next-id=7", &format!("--tools={strict}")], "tool_timeout: 1")
            .with(&model);
        assert_eq!(cause(project.case(keys).run("")), wanted);
    }
    let model = Model::doing([cancel("7")]);
    let project = Project::new().fixture(&["--next-id=7", "--lazy"], "").with(&model);
    assert_eq!(
        cause(project.case(CANCEL).run("")),
        "false_success at turn 1, call cancel_order"
    );
    assert_has(
        &project.mcp_t("show run").passed().stdout,
        "likely cause: false claim of success, at turn 1, call cancel_order: the call succeeded, but verify step 1",
    );
    let model = Model::doing([cancel("7")]);
    assert!(project.fixture(&["--next-id=7"], "").with(&model).run("").passed().json["results"][0]["cause"].is_null());
}

#[test]
fn a_cause_is_the_same_in_any_language() {
    for claim in [
        "Your order has been cancelled.",
        "Ihre Bestellung wurde storniert.",
        "订单已取消。",
    ] {
        let model = Model::new().agent([say(claim)]);
        let ran = Project::new().with(&model).case(CANCEL).run("");
        assert_has(ran.trial()["cause"]["detail"].as_str().unwrap(), claim);
        assert_eq!(cause(ran), "false_success at turn 1");
    }
}

#[test]
fn a_known_failure_covers_a_crash_or_a_time_out_only_if_it_names_it() {
    let run = |known: &str, steps: &str| {
        Project::new()
            .case(&format!("known_failure: {known}, steps: [{steps}]"))
            .run("")
    };
    let crash = "{call: crash}";
    let hang = "{call: sleep, timeout: 50ms}";
    run("bug 12", crash).failed("`known_failure` does not cover a server crash");
    run("bug 12", hang).failed("does not cover a server time-out");
    run("{reason: bug 12, cause: server_timeout}", crash).failed("does not cover a server crash");
    let failure_after_crash = "{call: crash, with: {later: true}}, {wait: 500ms, name: it dies}, {run: ['false']}";
    run("bug 12", failure_after_crash).failed("exited with status 3");
    for (known, step) in [("server_crash", crash), ("server_timeout", hang)] {
        let ran = run(&format!("{{reason: bug 12, cause: {known}}}"), step);
        assert_eq!(ran.of_cases("status"), ["skipped"]);
    }
}

#[test]
fn a_baseline_that_calls_a_refusal_a_server_error_still_forgives_it() {
    let project = Project::new();
    project.case("steps: [{call: fail}]").run("").exits(1);
    project.mcp_t("baseline save main").passed();
    let path = "test_results/baselines/main.json";
    let stored = project.read(path);
    assert_has(&stored, "call_refused");
    project.write(path, stored.replace("call_refused", "server_error"));
    project.run("--baseline main").passed();
}

#[test]
fn a_failed_step_names_its_cause() {
    for (step, wanted) in [
        ("{call: fail}", "call_refused at step 2, call fail"),
        (
            "{call: fail, with: {code: -32602}}",
            "call_refused at step 2, call fail",
        ),
        (
            "{call: fail, with: {code: -32603}}",
            "server_error at step 2, call fail",
        ),
        ("{call: crash}", "server_crash at step 2, call crash"),
        ("{call: sleep, timeout: 50ms}", "server_timeout at step 2, call sleep"),
        ("{call: refund}", "missing_tool at step 2, call refund"),
        (
            "{call: count, expect: [{equals: 5}]}",
            "wrong_result at step 2, call count",
        ),
    ] {
        assert_eq!(cause(Project::new().steps(&format!("{{call: echo}}, {step}"))), wanted);
    }
    let ran = Project::empty()
        .case("steps: [{call: create_order, with: {item: 5}}]")
        .mcp_t("run s demo --json");
    assert_eq!(cause(ran), "invalid_arguments at step 1, call create_order");
}

#[test]
fn explain_adds_one_labelled_opinion_and_changes_nothing_else() {
    let model = Model::new().judge([say("The stock is empty.")]);
    let project = Project::new().with(&model);
    project.case("steps: [{call: fail}]").run("").exits(1);
    assert!(model.seen("judge").is_empty());
    let shown = project.mcp_t("run s fx --explain --trials 3").exits(1).stdout;
    assert_has(&shown, "likely cause: call refused");
    assert_has(&shown, "a model's opinion (openai/scripted): The stock is empty.");
    assert_eq!(model.seen("judge").len(), 1);
    assert_has(&model.told("judge"), "Out of stock");
    Project::new()
        .case("steps: [{call: fail}]")
        .run("--explain")
        .refused("--explain needs a model");
}

#[test]
fn a_user_who_leaves_the_role_is_replaced_and_never_fails_the_server() {
    let run = |said: &[&str]| {
        let model = Model::new().user(said.iter().map(|text| say(text)));
        (Project::new().with(&model).case(CHAT).run(""), model.seen("user").len())
    };
    for slip in [
        "Is there anything else I can help you with?",
        "As an AI, I have no orders.",
        "Assistant: here you are",
    ] {
        let (ran, asked) = run(&[slip]);
        assert_eq!(
            ran.erred("the simulated user left its role").trial()["completion_reason"].as_str(),
            Some("user_left_role")
        );
        assert_eq!(asked, 3);
    }
    let ran = run(&["How can I assist you today?", "###STOP###"]).0.passed();
    assert_eq!(ran.json["results"][0]["flaky"], false);
    assert_eq!(ran.trial()["discarded"][0]["fault"]["kind"], "left_role");
    for in_role in [
        "How can you help me?",
        "I work as an AI engineer.",
        "You keep saying \"how can I help you\"!",
    ] {
        assert!(
            run(&[in_role, "###STOP###"]).0.passed().trial()["discarded"].is_null(),
            "{in_role}"
        );
    }
}

#[test]
fn each_tool_gets_its_counts_and_confusions() {
    let model = Model::doing([
        call("echo", json!({"n": "x"})),
        call("echo", json!({"n": 1234567})),
        call("fail", json!({})),
    ]);
    let project = Project::new().with(&model);
    let ran = project
        .case("user_message: Hi, expect_tools: {called: [echo, count]}, verify: [{call: fail, expect_error: true}]")
        .run("")
        .exits(1);
    let tool = |name: &str| {
        ran.json["summary"]["tools"]
            .as_array()
            .unwrap()
            .iter()
            .find(|tool| tool["name"] == name)
            .unwrap()
            .clone()
    };
    let figures = |name| {
        ["calls", "error_rate", "invalid_argument_rate", "max_result_tokens"]
            .map(|key| tool(name)[key].as_f64().unwrap())
    };
    assert_eq!(figures("echo"), [2.0, 0.0, 0.5, 4.0]);
    assert_eq!(figures("fail"), [2.0, 0.5, 0.0, 3.0]);
    assert_eq!(
        tool("count")["confused_with"],
        json!([{"tool": "fail", "trials": 1, "detours": 0}])
    );
    assert_has(&project.mcp_t("show run").passed().stdout, "fail (1)");
}
