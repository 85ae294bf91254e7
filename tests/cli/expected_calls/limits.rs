//! `only`, a suite's `never`, `first`, `any_of`, `no_repeats`, `token_budget`, and detours.

use serde_json::{Value, json};

use crate::support::model::*;
use crate::support::*;

fn shop(model: &Model, flags: &[&str]) -> Project {
    let tool = |name: &str| json!({"name": name, "inputSchema": {"type": "object"}});
    let tools = format!(
        "--tools={}",
        json!([tool("zork"), tool("find_order"), tool("list_orders")])
    );
    Project::empty()
        .fixture(&[&["--next-id=7", &tools], flags].concat(), "")
        .with(model)
}

/// The agent makes these calls, each written as a tool's name and perhaps its arguments.
fn agent(made: &[&str]) -> Model {
    Model::doing(
        made.iter()
            .map(|written| calls(&[written.split_once(' ').unwrap_or((written, "{}"))])),
    )
}

fn after(made: &[&str], expected: &str) -> Ran {
    let case = format!("user_message: Hi, max_turns: 1, expect_tools: {{{expected}}}");
    shop(&agent(made), &[]).case(&case).run("")
}

fn cause(ran: &Ran) -> String {
    let cause = &ran.trial()["cause"];
    format!(
        "{} at {}",
        cause["kind"].as_str().unwrap(),
        cause["step"].as_str().unwrap()
    )
}

const GET: &str = r#"get_order {"id": 7}"#;
const CANCEL: &str = r#"cancel_order {"id": 7}"#;

#[test]
fn only_leaves_reads_free_and_allows_the_expected_and_the_listed_writes() {
    after(&["echo", "create_order", GET], "called: [create_order], only: true").passed();
    after(
        &["create_order", CANCEL],
        "called: [create_order], only: [cancel_order]",
    )
    .passed();
    after(&["create_order"], "only: false, max_calls: 1").passed();
    let ran = after(&["create_order"], "only: true").failed("a write that `only` does not allow");
    assert_eq!(cause(&ran), "unexpected_write at turn 1, call create_order");
    let twice = [r#"create_order {"item": "tea"}"#, r#"create_order {"item": "gin"}"#];
    after(&twice, "called: [{name: create_order, with: {item: tea}}], only: true").failed("gin");
    after(&[], "only: false").refused("checks nothing");
    assert_has(
        &after(&[], "only: [creat_order]").warnings(),
        "`only` names `creat_order`",
    );
}

#[test]
fn only_counts_a_write_that_was_held_back_but_not_one_that_was_refused() {
    let ran = after(&["wipe"], "only: true").failed("`wipe`");
    assert_eq!(cause(&ran), "unexpected_write at turn 1, call wipe");
    after(&["fail"], "only: true").passed();
}

#[test]
fn only_gives_no_verdict_on_a_tool_of_unknown_effect() {
    after(&["zork"], "only: true").erred("cannot tell whether `zork` writes");
    after(&["zork", "create_order"], "only: true").failed("`create_order`");
}

#[test]
fn a_case_s_only_allows_what_its_steps_expect() {
    let run = |second_step: &str| {
        let model = Model::doing([say("Well."), call("create_order", json!({}))]);
        let steps = format!("steps: [{{say: A, expect_tools: {{only: true}}}}, {second_step}]");
        shop(&model, &[])
            .case(&format!("{steps}, expect_tools: {{only: true}}"))
            .run("")
    };
    run("{say: B, expect_tools: {called: [create_order]}}").passed();
    run("{say: B}").failed("`only` does not allow");
}

#[test]
fn a_suite_s_never_holds_in_every_conversation() {
    let suite = |never: &str| {
        format!(
            "never: [{never}]\ntest_cases:\n- {{test_id: a, user_message: Hi, expect_answer: [{{contains: done}}]}}\n\
             - {{test_id: b, steps: [{{say: Hi, expect: [{{contains: done}}]}}]}}"
        )
    };
    let model = Model::new().agent([from(|body| {
        if body.to_string().contains("tool_call_id") {
            say("All done.")
        } else {
            call("count", json!({}))
        }
    })]);
    let project = shop(&model, &[]);
    let ran = project.suite(&suite("count")).run("").failed("must never do");
    assert_eq!(ran.of_cases("status"), ["failed"; 2]);
    assert!(!project.was_called("count"));
    project.suite(&suite("wipe")).run("").passed();
    project.suite(&suite("cuont")).run("").erred("did you mean `count`?");
    let at_odds = "never: [count]\ntest_cases: [{test_id: a, user_message: Hi, expect_tools: {called: [count]}}]";
    project.suite(at_odds).run("").refused("which its suite forbids");
}

#[test]
fn first_looks_at_the_call_that_the_agent_starts_with() {
    after(&["find_order", "echo"], "first: find_order").passed();
    after(&[GET], "first: [find_order, {name: get_order, with: {id: 7}}]").passed();
    after(&[], "first: none").passed();
    for (made, expected, wanted) in [
        (
            &["echo", "find_order"][..],
            "find_order",
            "wrong_tool at turn 1, call echo",
        ),
        (
            &[GET],
            "{name: get_order, with: {id: 8}}",
            "wrong_arguments at turn 1, call get_order",
        ),
        (&["wipe"], "none", "wrong_tool at turn 1, call wipe"),
        (&[], "echo", "no_tool_called at turn 1"),
        (&[], "refund", "missing_tool at turn 1"),
    ] {
        assert_eq!(cause(&after(made, &format!("first: {expected}")).exits(1)), wanted);
    }
}

#[test]
fn any_one_of_several_calls_will_do() {
    let either = "{any_of: [find_order, {name: echo, with: {n: 1}}]}";
    after(&["find_order"], &format!("called: [{either}]")).passed();
    after(&["count", r#"echo {"n": 1}"#], &format!("in_order: [count, {either}]")).passed();
    after(&[r#"echo {"n": 2}"#], &format!("called: [{either}]")).failed("`find_order` or `echo` with");
    after(
        &["find_order", "echo"],
        "called: [{any_of: [find_order, echo], times: 1}]",
    )
    .failed("2 times");
    after(&["wipe"], "called: [{any_of: [count, wipe]}]").passed();
    assert_has(
        &after(&["echo"], "called: [{any_of: [cuont, echo]}]")
            .passed()
            .warnings(),
        "`any_of` names `cuont`",
    );
    after(&[], "called: [{any_of: []}]").refused("`any_of` is empty");
}

#[test]
fn no_repeats_lets_the_agent_look_again_after_a_change() {
    let run = |made: &[&str]| after(made, "no_repeats: true, only: [cancel_order, create_order]");
    run(&[r#"echo {"n": 1}"#, r#"echo {"n": 2}"#]).passed();
    run(&[GET, "create_order", GET, CANCEL, GET]).passed();
    let ran = run(&[r#"echo {"n": 1, "on": true}"#, GET, r#"echo {"on": true, "n": 1}"#]).failed("repeated its call");
    assert_eq!(cause(&ran), "repeated_call at turn 1, call echo");
    run(&["create_order", CANCEL, "create_order"]).failed("`create_order`");
}

#[test]
fn a_token_budget_holds_the_agent_s_tokens_also_in_a_replay() {
    let suite = |of_case: &str| {
        format!(
            "token_budget: 219\ntest_cases: [{{test_id: c, user_message: Hi, {of_case} expect_tools: {{called: [create_order]}}}}]"
        )
    };
    let model = agent(&["create_order"]);
    let ran = shop(&model, &[])
        .suite(&suite(""))
        .run("")
        .failed("used 220 tokens, and `token_budget` is 219");
    assert_eq!(ran.trial()["cause"]["kind"], "too_many_tokens");

    let model = agent(&["create_order"]);
    let project = shop(&model, &[]);
    project
        .suite(&suite("token_budget: 220,"))
        .run("--record tapes")
        .passed();
    project.run("--replay tapes").passed();
    project
        .suite(&suite(""))
        .run("--replay tapes")
        .failed("used 220 tokens");
}

#[test]
fn a_result_that_has_grown_since_the_recording_breaks_the_budget() {
    let model = agent(&["create_order"]);
    let project = Project::new().with(&model);
    let case = "user_message: Hi, mask: [price, id], token_budget: 300, expect_tools: {called: [create_order]}";
    let project = project.fixture(&["--price=1"], "");
    project.case(case).run("--record tapes").passed();
    let grown = project.fixture(&[&format!("--price={}", "9".repeat(1000))], "");
    grown.run("--replay tapes").failed("`token_budget` is 300");
}

#[test]
fn a_token_budget_without_counts_gives_no_verdict() {
    let choice = json!({"message": {"role": "assistant", "content": "All done."}, "finish_reason": "stop"});
    let model = Model::new().agent([http(200, json!({"choices": [choice]}))]);
    let case = "user_message: Hi, token_budget: 500, expect_answer: [{contains: done}]";
    shop(&model, &[]).case(case).run("").erred("no token counts");
}

fn confused_with(ran: &Ran, tool: &str) -> Value {
    let mut tools = items(&ran.json["summary"]["tools"]).iter();
    tools.find(|listed| listed["name"] == tool).unwrap()["confused_with"].clone()
}

#[test]
fn a_detour_counts_as_a_confusion_though_the_case_passes() {
    let ran = after(&["list_orders", "list_orders", "find_order"], "called: [find_order]").passed();
    let detour = json!([{"tool": "list_orders", "trials": 1, "detours": 1}]);
    assert_eq!(confused_with(&ran, "find_order"), detour);
    let model = agent(&["list_orders", "find_order"]);
    let shown = shop(&model, &[])
        .case("user_message: Hi, expect_tools: {called: [find_order]}")
        .mcp_t("run s fx");
    assert_has(&shown.stdout, "list_orders (1, 1 on a detour)");
    let ran = after(&["list_orders", "find_order"], "first: find_order").exits(1);
    assert_eq!(confused_with(&ran, "find_order"), detour);
}

#[test]
fn a_call_that_the_expected_one_builds_on_or_that_follows_it_is_no_detour() {
    for (made, tool) in [
        (&["create_order", CANCEL][..], "cancel_order"),
        (&["list_orders", "create_order"], "create_order"),
        (&["find_order", "list_orders"], "find_order"),
    ] {
        let ran = after(made, &format!("called: [{tool}]")).passed();
        assert_eq!(confused_with(&ran, tool), json!([]), "{made:?}");
    }
}
