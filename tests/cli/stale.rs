//! A replay after ordinary work on the server: what keeps playing, what fails, and what is stale.

use serde_json::{Value, json};

use crate::support::model::*;
use crate::support::*;

const CALLS: &str = "user_message: Order and cancel, expect_tools: {called: [cancel_order]}";
const VERIFY: &str = "verify: [{call: get_order, with: {id: 7}, expect: {contains: cancelled}}]";
const JUDGED: &str = "user_message: Order, success_criteria: An order is placed";

fn ordering() -> Vec<Answer> {
    vec![
        call("create_order", json!({})),
        call("cancel_order", json!({"id": 7})),
        say("Cancelled, and it was 4."),
    ]
}

fn lookup_tool(description: &str, argument: &str) -> String {
    let schema = json!({"type": "object", "properties": {argument: {"type": "string"}}, "required": [argument]});
    let tools = json!([{"name": "lookup", "description": description, "inputSchema": schema}]);
    format!("--tools={tools}")
}

fn with_flags(project: Project, flags: &[&str]) -> Project {
    project.fixture(&[&["--next-id=7"], flags].concat(), "")
}

/// The model stays within reach, so that a test can see that it is not asked.
fn recorded(model: &Model, flags: &[&str], case: &str) -> Project {
    let project = with_flags(Project::empty(), flags).with(model);
    project.case(case).run("--record tape");
    project
}

#[track_caller]
fn assert_stale(ran: Ran, why: &str) {
    let ran = ran.erred("stale recording: ").erred(why).erred("--record-stale");
    assert_eq!(ran.trial()["stale"], true);
    assert_eq!(ran.json["summary"]["stale"], 1);
}

#[test]
fn a_tool_that_nobody_called_may_change_come_and_go() {
    let model = Model::new().agent(ordering());
    let mut project = recorded(&model, &[&lookup_tool("Finds things", "q")], CALLS);
    assert_lacks(&project.run("--replay tape").passed().warnings(), "uncalled");
    let added = r#"--tools=[{"name":"zap","inputSchema":{"type":"object"}}]"#;
    for flags in [&[lookup_tool("Finds stuff", "q").as_str()][..], &[], &[added]] {
        project = with_flags(project, flags);
        let ran = project.run("--replay tape").passed();
        assert_has(&ran.warnings(), "the uncalled tool `lookup`");
    }
    assert_eq!(model.seen("agent").len(), 3);
}

#[test]
fn a_changed_result_that_breaks_a_check_fails_with_the_difference_and_is_a_regression() {
    let model = Model::new().agent(ordering());
    let project = recorded(&model, &[], CALLS);
    project.mcp_t("baseline save main").exits(0);
    let project = with_flags(project, &["--refuse=cancel_order"]);
    let ran = project
        .run("--replay tape --baseline main")
        .failed("the result of `cancel_order` differs from the recording")
        .failed("+ Error: Not today");
    assert_eq!(ran.json["comparison"]["regressions"].as_array().unwrap().len(), 1);
    assert_eq!(model.seen("agent").len(), 3);
}

#[test]
fn a_write_that_is_lost_fails_although_a_description_changed_too() {
    let model = Model::new().agent(ordering());
    let project = recorded(&model, &[], &format!("{CALLS}, {VERIFY}"));
    let project = with_flags(project, &["--lazy", "--instructions=New rules"]);
    project.run("--replay tape").failed("cancelled");
}

#[test]
fn an_error_in_place_of_the_judge_s_evidence_fails() {
    let quoting = |quote: &str| {
        let agent = [
            call("echo", json!({"zip": "elsewhere"})),
            call("create_order", json!({})),
            say("Done"),
        ];
        Model::new().agent(agent).judge([say(&verdicts(&[("pass", quote)]))])
    };
    let model = quoting(r#""status":"open""#);
    let project = with_flags(recorded(&model, &[], JUDGED), &["--refuse=create_order"]);
    project
        .run("--replay tape")
        .failed("`create_order` now gives an error, and a criterion rested on its result");

    let project = with_flags(project, &["--refuse=echo"]);
    assert_stale(project.run("--replay tape"), "the result of `echo` differs");
}

#[test]
fn a_recorded_answer_neither_passes_nor_fails_on_a_changed_result() {
    let model = Model::new().agent(ordering());
    let expecting = |price: u32| format!("{CALLS}, expect_answer: {{contains: 'it was {price}'}}");
    let project = recorded(&model, &["--price=4"], &expecting(4));
    project.run("--replay tape").passed();
    let project = with_flags(project, &["--price=9"]);
    for price in [4, 9] {
        assert_stale(project.case(&expecting(price)).run("--replay tape"), "\"price\":\"9\"");
    }
}

#[test]
fn a_call_that_its_schema_has_outgrown_is_stale_and_a_tool_that_is_gone_fails() {
    let model = Model::doing([call("lookup", json!({"q": "tea"}))]);
    let expecting = |tool: &str| format!("user_message: Find tea, expect_tools: {{called: [{tool}]}}");
    let project = recorded(&model, &[&lookup_tool("Finds things", "q")], &expecting("lookup"));

    let project = with_flags(project, &[&lookup_tool("Finds things", "query"), "--refuse=lookup"]);
    assert_stale(project.run("--replay tape"), "the tool `lookup` differs");

    let project = with_flags(project, &[]);
    project.run("--replay tape").failed("no longer offered");
    assert_stale(
        project.case(&expecting("echo")).run("--replay tape"),
        "no longer offered",
    );
}

#[test]
fn a_recorded_failure_stands_until_something_changes() {
    let model = Model::doing([call("lookup", json!({"q": "tea"}))]);
    let project = recorded(&model, &[&lookup_tool("Does orders", "q")], CALLS);
    project.run("--replay tape").failed("cancel_order");
    let project = with_flags(project, &[&lookup_tool("Finds things", "q")]);
    assert_stale(project.run("--replay tape"), "+ lookup: Finds things");
}

#[test]
fn one_flag_records_only_the_stale_and_the_new_cases() {
    let echo_or_end = |body: &Value| match body["messages"].as_array().unwrap().last().unwrap() {
        last if last["role"] == "tool" => say("Done"),
        last => call("echo", json!({"zip": last["content"]})),
    };
    let model = Model::new().agent((0..8).map(|_| from(echo_or_end)));
    let project = Project::new().with(&model);
    let suite = |messages: &[&str]| {
        let case = |(id, message)| {
            format!("{{test_id: c{id}, user_message: {message}, max_turns: 1, expect_tools: {{called: [echo]}}}}")
        };
        let cases: Vec<String> = (1..).zip(messages).map(case).collect();
        format!("test_cases: [{}]", cases.join(", "))
    };
    project.suite(&suite(&["one", "two"])).run("--record tape").exits(0);
    let untouched = project.read("tape/s/c1.json");

    project.suite(&suite(&["one", "deux", "three"]));
    let shown = project.mcp_t("run s fx --replay tape --retries 2").exits(2).stdout;
    assert_has(&shown, "error (stale)");
    assert_has(&shown, "Stale: 2 cases");
    assert_eq!(model.seen("agent").len(), 4);

    let ran = project.run("--replay tape --record-stale").exits(0);
    let replayed: Vec<&Value> = ran.results().iter().map(|result| &result["replayed"]).collect();
    assert_eq!(replayed, [true, false, false]);
    assert_eq!(ran.json["summary"]["recorded_again"], 2);
    assert_eq!(project.read("tape/s/c1.json"), untouched);

    project.run("--replay tape").exits(0);
    assert_eq!(model.seen("agent").len(), 8);
}

#[test]
fn a_damaged_recording_is_not_replaced() {
    let model = Model::new().agent(ordering());
    let project = recorded(&model, &[], CALLS);
    project.write("tape/s/c.json", "<<<<<<< HEAD");
    project.run("--replay tape --record-stale").erred("cannot replay");
    assert_eq!(project.read("tape/s/c.json"), "<<<<<<< HEAD");
}

#[test]
fn a_verdict_does_not_outlive_the_end_state_that_the_judge_saw() {
    let model = Model::new()
        .agent(ordering())
        .judge([say(&verdicts(&[("pass", r#""price":"4""#)]))]);
    let case = format!("{CALLS}, success_criteria: Cancelled, verify: [{{call: get_order, with: {{id: 7}}}}]");
    let project = recorded(&model, &["--price=4"], &case);
    project.run("--replay tape").passed();
    let project = with_flags(project, &["--price=4", "--lazy"]);
    assert_stale(project.run("--replay tape"), r#"+ {"id":7,"status":"open"}"#);
    project
        .case(&format!("{case}, mask: status"))
        .run("--replay tape")
        .passed();
}
