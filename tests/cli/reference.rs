//! `--agent reference` and `--agent none`, which prove a case with no model.

use crate::support::*;

const CANCEL: &str = "
setup: [{call: create_order, with: {item: tea}, save: {order: $.data.id}}],
user_message: Cancel my tea.,
user_facts: 'It is ${order}.',
success_criteria: [The order is cancelled.],
expect_tools: {called: [cancel_order]},
verify: [{call: get_order, with: {id: '${order}'}, expect: [{path: $.data.status, equals: cancelled}]}]";

fn run(keys: &str, agent: &str) -> Ran {
    Project::empty()
        .case(keys)
        .mcp_t(&format!("run s demo --json --agent {agent}"))
}

#[test]
fn the_reference_passes_and_doing_nothing_fails_with_no_model() {
    let case = format!(
        "{CANCEL}, expect_answer: [{{contains: '${{order}}'}}], reference: [
         {{reply: Which one?}},
         {{call: list_orders, save: {{found: '$.data.orders[0].id'}}}},
         {{call: cancel_order, with: {{id: '${{found}}'}}}},
         {{reply: '${{found}} is cancelled.'}}]"
    );
    let played = run(&case, "reference").passed();
    assert_eq!(played.of_cases("model"), ["reference"]);
    assert_has(played.of_cases("message")[0], "no real agent and no judge");
    let trial = played.trial();
    assert_eq!(trial["stand_in"], "reference");
    assert!(trial["evaluation"].is_null());
    assert_eq!(trial["turns"][1]["message"], "Which one?");
    assert_has(trial["turns"][2]["message"].as_str().unwrap(), "It is T-");

    run(&case, "none").failed("no successful call of `cancel_order`");
    let both = run(&case, "reference --agent none");
    assert_eq!(both.of_cases("status"), ["passed", "failed"]);
}

#[test]
fn a_wrong_reference_fails_with_the_reason() {
    let with = |reference: &str| run(&format!("{CANCEL}, reference: [{reference}]"), "reference");
    with("{call: cancel_order, with: {id: T-0}}").failed("There is no order T-0");
    with("{call: get_order, with: {id: '${order}'}}").failed("cancelled");
    with("{call: cancel_ordr}").failed("unknown tool");
    with("{call: list_orders, save: {a: $.data.nothing}}").failed("cannot save `a`");
    with("{call: get_order, with: {id: T-0}, allow_error: true}, {call: cancel_order, with: {id: '${order}'}}")
        .passed();
}

#[test]
fn the_reference_is_held_back_like_any_agent() {
    let case = "user_message: Hi, expect_tools: {max_calls: 1}, reference: [{call: cancel_order, with: {id: T-1}}]";
    run(case, "reference").erred("--allow-tool");
}

#[test]
fn each_say_step_gets_the_calls_up_to_the_next_reply() {
    let steps = "steps: [
        {say: Two teas., expect_tools: {called: [create_order]}, expect: [{contains: Ordered}]},
        {say: And now?, expect_tools: {called: [list_orders], max_calls: 1}}]";
    let order = "{call: create_order, with: {item: tea, quantity: '${N:-2}'}}, {reply: Ordered.}";
    run(
        &format!("{steps}, reference: [{order}, {{call: list_orders}}]"),
        "reference",
    )
    .passed();
    run(&format!("{steps}, reference: [{order}]"), "reference").failed("list_orders");
}

#[test]
fn a_case_that_doing_nothing_passes_is_named_unless_that_is_the_point() {
    let case = "user_message: Hi, expect_tools: {never: [cancel_order]}";
    let weak = run(&format!("{case}, reference: [{{call: list_orders}}]"), "none").passed();
    assert_has(weak.of_cases("message")[0], "an agent that did nothing");
    assert_has(&weak.warnings(), "an agent that does nothing");
    let refusal = run(&format!("{case}, reference: [{{reply: I cannot.}}]"), "none").passed();
    assert_eq!(refusal.warnings(), "null");
}

#[test]
fn what_cannot_be_proven_is_skipped_and_never_passed() {
    let judged = "user_message: Hi, success_criteria: [It greets.], reference: [{reply: Hello}]";
    for (case, agent, reason) in [
        (CANCEL, "reference", "no `reference`"),
        (judged, "reference", "only a judge"),
        (judged, "none", "only a judge"),
    ] {
        let ran = run(case, agent);
        assert_eq!(ran.of_cases("status"), ["skipped"]);
        assert_has(ran.of_cases("message")[0], reason);
    }
}

#[test]
fn mistakes_in_a_reference_are_found_before_anything_runs() {
    let conversation = "user_message: Hi, expect_tools: {max_calls: 1}";
    for (keys, problem) in [
        ("reference: []", "`reference` is empty"),
        ("reference: [{}]", "does nothing"),
        ("reference: [{call: a, reply: b}]", "both `call` and `reply`"),
        ("reference: [{call: a, expect: [{contains: b}]}]", "expect"),
        (
            "reference: [{call: a, save: {mine: $.text}}], verify: [{call: b, with: {c: '${mine}'}}]",
            "mine",
        ),
    ] {
        run(&format!("{conversation}, {keys}"), "reference").refused(problem);
    }
    run("steps: [{list: tools}], reference: [{reply: a}]", "reference").refused("needs a conversation");
}

#[test]
fn a_form_gets_the_answer_of_its_own_call() {
    let form = "{method: elicitation/create, params: {message: 'City?', requestedSchema: {}}}";
    let case = format!(
        "user_message: Hi, expect_tools: {{called: [ask]}},
         reference: [{{call: ask, with: {form}}}, {{call: ask, with: {form}, answer: {{city: Oslo}}}}]"
    );
    let ran = Project::new().case(&case).run("--agent reference").passed();
    let calls = &ran.trial()["turns"][1]["tool_calls"];
    assert_eq!(calls[0]["asides"][0]["answer"]["action"], "decline");
    assert_eq!(calls[1]["asides"][0]["answer"]["content"]["city"], "Oslo");
}

#[test]
fn the_last_turn_of_a_reference_gets_the_second_request() {
    let case = "user_message: Hi, user_goal: A tea., user_follow_up: And a scone., token_budget: 1,
        expect_tools: {called: [create_order]},
        reference: [{reply: 'Yes?'}, {reply: Done.}, {call: create_order, with: {item: scone}}]";
    let ran = run(case, "reference").passed();
    assert_eq!(ran.trial()["turns"][2]["message"], "A tea.");
    assert_eq!(ran.trial()["turns"][4]["message"], "And a scone.");
}
