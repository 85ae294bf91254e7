//! Cases that end at the agent's first call.

use serde_json::json;

use crate::support::model::*;
use crate::support::*;

fn run(expected: &str, answer: Answer) -> Ran {
    let model = Model::new().agent([answer]);
    let project = Project::new().with(&model);
    project
        .case(&format!("user_message: Hi, expect_first_call: {expected}"))
        .run("")
}

#[test]
fn it_costs_one_model_call_and_runs_no_tool() {
    let model = Model::new().agent([calls(&[("wipe", "{}"), ("echo", "{}")])]);
    let project = Project::new().with(&model);
    let ran = project
        .case("user_message: Hi, expect_first_call: wipe")
        .run("")
        .passed();
    assert_eq!(["agent", "user", "judge"].map(|role| model.seen(role).len()), [1, 0, 0]);
    assert_eq!(project.calls(), [""; 0]);
    assert_eq!(ran.trial()["completion_reason"], "first_reply");
    let calls = items(&ran.trial()["turns"][1]["tool_calls"]);
    assert_eq!((calls.len(), &calls[0]["sent"]), (1, &json!(false)));

    let dry = project.run("--dry-run").passed().json;
    assert_eq!(dry["max_model_calls"], 1);
    assert_eq!(dry["suites"][0]["cases"][0]["writing_tools"], json!([]));
}

#[test]
fn each_way_to_miss_has_its_cause() {
    let echo = |n| call("echo", json!({"n": n, "zip": "x"}));
    let with_one = "{name: echo, with: {n: 1}}";
    for (expected, answer, cause) in [
        (with_one, call("count", json!({})), "wrong_tool"),
        (with_one, call("made_up", json!({})), "wrong_tool"),
        (with_one, echo(json!(2)), "wrong_arguments"),
        ("echo", echo(json!("one")), "invalid_arguments"),
        (with_one, say("No."), "no_tool_called"),
        ("none", echo(json!(1)), "wrong_tool"),
        ("ecoh", echo(json!(1)), "missing_tool"),
    ] {
        let ran = run(expected, answer).exits(1);
        assert_eq!(
            ran.trial()["cause"]["kind"],
            cause,
            "{expected}: {}",
            ran.trial()["message"]
        );
    }
}

#[test]
fn any_of_several_calls_or_none_may_do() {
    let expected = "[count, {name: echo, with: {n: {gt: 0}}}, None]";
    for answer in [call("count", json!({})), call("echo", json!({"n": 1})), say("Hello.")] {
        run(expected, answer).passed();
    }
    let ran = run(expected, call("wipe", json!({}))).failed("expected `count` or `echo` with");
    assert_eq!(ran.trial()["confusions"][0]["called"], "wipe");
}

#[test]
fn exact_arguments_allow_nothing_further_inside() {
    let answer = || call("reply", json!({"tags": ["a", "b"]}));
    run("{name: reply, with: {tags: [a]}}", answer()).passed();
    run("{name: reply, with: {tags: [a]}, exact: true}", answer()).failed("expected `reply`");
}

#[test]
fn a_model_that_gives_no_answer_has_not_declined_to_call() {
    run("none", http(400, json!({"error": {"message": "broken"}}))).erred("broken");
}

#[test]
fn mistakes_in_the_case_are_named() {
    run("{name: echo, with: {zap: 1}}", say("")).erred("names the argument `zap`");
    run("[]", say("")).refused("no first call is named");
    run("echo, success_criteria: Done", say("")).refused("cannot have `success_criteria`");
}
