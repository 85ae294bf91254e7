//! The facts that qualify a verdict have their place in the report.

use serde_json::json;

use super::browse_report;
use crate::support::model::*;
use crate::support::*;

#[test]
fn a_pass_against_a_baseline_says_which_failures_it_forgives() {
    let project = Project::new();
    project.suite("test_cases: [{test_id: works, steps: [{call: echo}]}, {test_id: broken, steps: [{call: fail}]}]");
    project.run("").exits(1);
    project.mcp_t("baseline save main").passed();
    project.run("--baseline main").passed();
    browse_report("facts.mts", "baseline", &project);
}

#[test]
fn agents_stand_side_by_side_and_an_overruled_pass_says_so() {
    let agent = from(
        |body| match (body["model"].as_str(), body["messages"].as_array().unwrap().len()) {
            (Some("doer"), 2) => call("create_order", json!({})),
            _ => say("All done."),
        },
    );
    let judge = from(|body| {
        let has_ordered = body["messages"].to_string().contains("A-1042");
        say(&verdicts(&[("pass", if has_ordered { "A-1042" } else { "All done." })]))
    });
    let model = Model::new().agent([agent]).judge([judge]);
    let project = Project::empty().fixture(&["--next-id=A-1042"], "").with(&model);
    project.suite(
        "test_cases: [{test_id: orders, user_message: Order a tea., success_criteria: [{text: It is ordered., kind: action}]}]",
    );
    project.run("--model openai/doer --model openai/talker").exits(1);
    browse_report("facts.mts", "matrix", &project);
}

#[test]
fn a_stale_recording_is_named_with_what_changed() {
    let model = Model::doing([call("create_order", json!({}))]);
    let project = Project::empty().fixture(&["--next-id=1", "--price=8"], "").with(&model);
    project.suite(
        "test_cases: [{test_id: orders, steps: [{say: Order a tea., expect: [{contains: done}]}]}, {test_id: lists, steps: [{list: tools}]}]",
    );
    project.run("--record tape").passed();
    let project = project.fixture(&["--next-id=1", "--price=9"], "");
    project.run("--replay tape").exits(2);
    browse_report("facts.mts", "stale", &project);
}

#[test]
fn two_wordings_are_compared_word_by_word() {
    let agent = from(|body| {
        let is_clear = body["tools"].to_string().contains("purchase");
        call(if is_clear { "get_order" } else { "count" }, json!({}))
    });
    let model = Model::new().agent([agent]);
    let project = Project::new().with(&model);
    let rows: Vec<_> = (1..=8).map(|number| json!({"n": number})).collect();
    project.suite(&format!(
        "isolation: suite
test_cases: [{{test_id: parcel, user_message: 'Where is parcel ${{n}}?', expect_first_call: get_order, each: {}}}]",
        json!(rows)
    ));
    project.write(
        "clear.yaml",
        "tools: {get_order: {description: The <b>purchase</b> tool}}",
    );
    project.run("--overrides none --overrides clear.yaml").passed();
    browse_report("facts.mts", "wordings", &project);
}

#[test]
fn a_discarded_attempt_is_counted_and_can_be_read() {
    let model = Model::new()
        .agent(["Which order?", "Which order?", "All done."].map(say))
        .user(["It is ZX-99173.", "The latest.", "###STOP###"].map(say));
    let project = Project::new().with(&model);
    project.suite(
        "test_cases: [{test_id: cancels, user_message: Cancel it., expect_answer: [{contains: All done}], verify: [{call: count}]}]",
    );
    project.run("").passed();
    browse_report("facts.mts", "discarded", &project);
}
