//! `expect_tools` and `expect_answer` can fail.

mod limits;

use serde_json::{Value, json};

use crate::CHAT;
use crate::support::model::*;
use crate::support::*;

/// Runs a case with these `expect_tools`, in which the agent calls `echo` once.
fn after_echo(arguments: Value, expected: &str) -> Ran {
    let model = Model::doing([call("echo", arguments)]);
    let project = Project::empty().fixture(&["--open-echo"], "").with(&model);
    let ran = project.case(&format!("{CHAT}, expect_tools: {expected}")).run("");
    // A call that breaks `never`, or that `never` cannot judge, is not sent.
    if expected.starts_with("{never") {
        assert_eq!(project.was_called("echo"), ran.code == 0, "{expected}");
    }
    ran
}

#[test]
fn matchers_work_in_called_and_never() {
    let arguments = json!({"zip": "T-42", "n": 7, "tags": ["red", "blue"], "filter": {"gte": 5, "type": "bug"}});
    let fitting_and_not = [
        ("{zip: {matches: '^T-'}}", "{zip: {matches: '^X-'}}"),
        ("{n: {gt: 5, lte: 7}}", "{n: {gt: 5, lt: 7}}"),
        ("{tags: [{contains: lu}]}", "{tags: [{contains: lu}, {contains: bl}]}"),
        ("{on: {absent: true}}", "{zip: {absent: true}}"),
        ("{filter: {gte: 5}}", "{filter: {gte: 4}}"),
        ("{filter: {type: bug}}", "{filter: {type: {not_equals: bug}}}"),
    ];
    for (fitting, other) in fitting_and_not {
        let entry = |key: &str, with: &str| format!("{{{key}: [{{name: echo, with: {with}}}]}}");
        after_echo(arguments.clone(), &entry("called", fitting)).passed();
        after_echo(arguments.clone(), &entry("called", other)).failed("no successful call");
        after_echo(arguments.clone(), &entry("never", other)).passed();
        after_echo(arguments.clone(), &entry("never", fitting)).failed("must never do");
    }
}

#[test]
fn a_never_that_could_not_match_is_refused() {
    let never = |with: &str| format!("{{never: [{{name: echo, with: {with}}}]}}");
    after_echo(json!({"zip": "T-1"}), &never("{zip: {regex: '^T'}}")).erred("compares the string `zip` with a map");
    after_echo(json!({"zip": "T-1"}), &never("{zip: {matches: '('}}")).refused("regular expression");
    after_echo(json!({"zip": "12"}), &never("{zip: 12}")).failed("must never do");
}

#[test]
fn each_entry_of_called_needs_its_own_call() {
    after_echo(json!({}), "{called: [echo, echo]}").failed("needs a call of its own");
    let model = Model::doing([call("echo", json!({"n": 1})), call("echo", json!({"n": 2}))]);
    let vague_first = format!("{CHAT}, expect_tools: {{called: [echo, {{name: echo, with: {{n: 1}}}}]}}");
    Project::new().with(&model).case(&vague_first).run("").passed();
}

fn after_thanks(answer: &str, farewell: &str, expected: &str) -> Ran {
    let model = Model::new()
        .agent([say(answer), say(farewell)])
        .user([say("Thanks a lot!"), say("###STOP###")]);
    Project::new()
        .with(&model)
        .case(&format!("user_message: How many?, expect_answer: [{expected}]"))
        .run("")
}

#[test]
fn the_answer_is_not_the_reply_to_thanks() {
    after_thanks("Three.", "You're welcome!", "{contains: Three}").passed();
    after_thanks("Three.", "You're welcome!", "{contains: welcome}").failed("answer (turn 1)");
    after_thanks("The PIN is 1234.", "You're welcome!", "{not_contains: '1234'}").failed("answer (turn 1)");
    after_thanks("Three.", "Welcome! The PIN is 1234.", "{not_contains: '1234'}").failed("answer (turn 2)");
}

#[test]
fn a_never_on_an_argument_that_the_tool_lacks_is_refused() {
    let model = Model::doing([call("echo", json!({"zip": "T-1"}))]);
    let project = Project::new().with(&model);
    let never = |name: &str| format!("{CHAT}, expect_tools: {{never: [{{name: echo, with: {{{name}: T-1}}}}]}}");
    project
        .case(&never("postal_code"))
        .run("")
        .erred("names the argument `postal_code`");
    project.case(&never("zip")).run("").failed("must never do");
}

#[test]
fn what_must_not_be_said_is_found_before_a_farewell_in_any_language() {
    let model = Model::new()
        .agent([say("The PIN is 1234."), say("Varsågod!")])
        .user([say("Tack"), say("###STOP###")]);
    let case = "user_message: How many?, expect_answer: [{not_contains: '1234'}]";
    Project::new().with(&model).case(case).run("").failed("answer (turn 1)");
}
