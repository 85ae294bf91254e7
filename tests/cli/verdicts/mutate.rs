use serde_json::{Value, json};

use crate::support::model::*;
use crate::support::*;

fn survivors(ran: &Ran) -> Vec<String> {
    let all = ran.json["mutants"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|mutant| mutant["status"] == "survived");
    all.map(|mutant| {
        format!(
            "{} {}",
            mutant["tool"].as_str().unwrap(),
            mutant["fault"].as_str().unwrap()
        )
    })
    .collect()
}

const MAKE: &str = "setup: [{call: create_order, save: {order: $.data.id}}]";
const CANCEL: &str = "{call: cancel_order, with: {id: '${order}'}, expect: [{path: $.data.status, equals: cancelled}]}";
const LOOK: &str = "{call: get_order, with: {id: '${order}'}, expect: [{path: $.data.status, equals: cancelled}]}";

#[test]
fn a_suite_that_asserts_nothing_scores_low_even_under_output_schemas() {
    let project = Project::empty();
    let ran = project
        .case("steps: [{call: create_order, with: {item: tea}}, {call: list_orders}]")
        .mcp_t("mutate s demo --json --min-score 50")
        .exits(1);
    assert_eq!(
        ["killed", "survived", "score"].map(|key| ran.json["summary"][key].as_f64().unwrap()),
        [2.0, 6.0, 25.0]
    );
    assert_eq!(ran.json["untested_tools"], json!(["cancel_order", "get_order"]));
    let shown = project.mcp_t("mutate s demo").passed().stdout;
    assert_has(&shown, "reports success without being called");
    assert_has(&shown, "Score 25%: the cases noticed 2 of 8 faults");
}

#[test]
fn only_a_look_at_the_end_state_notices_a_call_that_was_never_made() {
    let project = Project::new();
    assert_eq!(
        survivors(
            &project
                .case(&format!("{MAKE}, steps: [{CANCEL}]"))
                .mcp_t("mutate s fx --json")
        ),
        ["cancel_order not_called"]
    );
    assert_eq!(project.calls().iter().filter(|tool| *tool == "cancel_order").count(), 3);
    project
        .case(&format!("{MAKE}, steps: [{CANCEL}], verify: [{LOOK}]"))
        .mcp_t("mutate s fx --min-score 100")
        .passed();
}

#[test]
fn only_cases_that_use_the_tool_are_rerun_and_failing_ones_are_left_out() {
    let project = Project::new();
    project.suite(
        "environments: {e: {}}\n\
         test_cases: [{test_id: a, tags: t, steps: [{call: count}]}, \
         {test_id: b, steps: [{call: echo, with: {n: '${N}'}}]}, {test_id: broken, steps: [{call: fail}]}]",
    );
    let ran = project.mcp_t("mutate s fx --json --var N=1 --env e").passed();
    assert_eq!(ran.json["left_out"][0]["test_id"], "broken");
    assert_eq!(
        ["count", "echo", "fail"].map(|tool| project.calls().iter().filter(|called| *called == tool).count()),
        [3, 3, 1]
    );
    assert_eq!(
        project.mcp_t("mutate s fx --json --var N=1 --tag t").passed().json["summary"]["total"],
        4
    );
    project
        .mcp_t("mutate s fx --var N=1 --case broken")
        .refused("nothing to break");
    project
        .mcp_t("mutate compliance fx")
        .refused("suites of steps and conversations");
}

#[test]
fn a_damaged_value_is_never_empty_and_teardown_gets_the_true_one() {
    let project = Project::new();
    project
        .case(
            "steps: [{call: reply, with: {content: [{type: text, text: folder}]}, save: {name: $.text}}, \
             {run: 'touch used-${name}'}], teardown: [{call: echo, with: {zip: '${name}'}}]",
        )
        .mcp_t("mutate s fx")
        .passed();
    assert!(project.path("used-folder").exists());
    assert!(!project.path("used-").exists());
    let cleaned: Vec<Value> = project
        .frames()
        .iter()
        .filter_map(|frame| frame["params"]["arguments"].get("zip").cloned())
        .collect();
    assert!(cleaned.len() >= 3, "{cleaned:?}");
    assert!(cleaned.iter().all(|name| name == "folder"), "{cleaned:?}");
}

#[test]
fn with_models_it_gives_the_calls_first_and_an_error_kills_nothing() {
    let agent = |body: &Value| match body["messages"].as_array().unwrap().last().unwrap() {
        last if last["role"] != "tool" => call("wipe", json!({"a": "gone"})),
        last if last["content"] == "OK" => http(400, json!({})),
        last => say(last["content"].as_str().unwrap()),
    };
    let model = Model::new().agent([from(agent)]);
    let project = Project::new().fixture(&[], "tools: {read_only: [wipe]}").with(&model);
    project.case("steps: [{say: Hi, expect: [{contains: gone}]}], max_tool_calls: 1");
    assert_has(
        &project.mcp_t("mutate s fx --dry-run").passed().stdout,
        "At most 2 model calls",
    );
    assert!(model.seen("agent").is_empty());
    let ran = project
        .mcp_t("mutate s fx --json --allow-tool wipe --min-score 100")
        .exits(2);
    assert_has(&ran.stderr, "in at most 4 reruns and 8 model calls");
    assert_eq!(ran.json["summary"]["killed"], 3);
    assert_eq!(ran.json["summary"]["unclear"], 1);
}

#[test]
fn the_shipped_suites_notice_nine_faults_in_ten() {
    assert_eq!(
        Project::empty()
            .mcp_t("mutate demo --min-score 90 --json")
            .passed()
            .json["left_out"][0]["test_id"],
        "order_by_chat"
    );
    Project::empty()
        .env("PER_USER", &example("per_user"))
        .mcp_t(&format!("mutate '{ROOT}/suites/per-user-tools.yaml' --min-score 90"))
        .passed();
}

#[test]
fn a_tool_that_gives_no_sign_of_reading_has_to_have_its_effect_checked() {
    let assign = r#"--tools=[{"name": "assign", "inputSchema": {"type": "object"}}]"#;
    let survivors_under = |server: &str| {
        let project = Project::empty().fixture(&[assign], server);
        project.case("steps: [{call: assign, with: {to: ann}, expect: [{path: $.data.to, equals: ann}]}]");
        survivors(&project.mcp_t("mutate s fx --json"))
    };
    assert_eq!(survivors_under(""), ["assign not_called"]);
    assert_eq!(survivors_under("tools: {read_only: [assign]}"), [""; 0]);
}

#[test]
fn a_failed_teardown_is_reported() {
    let project = Project::new();
    project.case("steps: [{call: count, expect: [{contains: '1'}]}], teardown: [{call: fail}]");
    let ran = project.mcp_t("mutate s fx --json").exits(2);
    assert_eq!(ran.json["failed_teardowns"][0]["test_id"], "c");
    assert_has(
        &project.mcp_t("mutate s fx").exits(2).stdout,
        "the teardown of `c` failed with no fault",
    );

    project.suite("teardown: [{call: fail}]\ntest_cases: [{test_id: c, steps: [{call: count}]}]");
    assert_has(
        &project.mcp_t("mutate s fx").exits(2).stdout,
        "the teardown of the suite failed",
    );

    project.case("steps: [{call: count}], teardown: [{call: echo}]");
    assert_eq!(
        project.mcp_t("mutate s fx --json").passed().json["failed_teardowns"],
        json!([])
    );
}
