//! What `--dry-run` says that a run is likely to use, held against what runs then use.

use serde_json::{Value, json};

use crate::CHAT;
use crate::support::model::*;
use crate::support::*;

const PRICE: &str = "--price openai/scripted=1000/2000/100";

/// Calls `count` three times in each conversation, which no case here gives away.
fn busy_agent() -> Model {
    Model::new().agent([from(|body| match body["messages"].as_array().unwrap().len() {
        ..8 => call("count", json!({})),
        _ => say("All done."),
    })])
}

fn forecast(project: &Project, flags: &str) -> Value {
    project.run(&format!("--dry-run {flags}")).passed().json
}

fn basis(project: &Project, flags: &str) -> Value {
    forecast(project, flags)["suites"][0]["cases"][0]["basis"].clone()
}

fn used(ran: &Ran, key: &str) -> f64 {
    let by_role = ran.json["summary"]["usage"].as_object().unwrap();
    by_role.values().map(|usage| usage[key].as_f64().unwrap()).sum()
}

#[track_caller]
fn assert_foretells(dry: &Value, ran: &Ran) {
    let likely = |key: &str| dry["likely"][key].as_f64().expect(key);
    assert_eq!(likely("model_calls"), used(ran, "requests"));
    assert_eq!(likely("tokens"), used(ran, "input_tokens") + used(ran, "output_tokens"));
    assert!((likely("cost_usd") - used(ran, "cost_usd")).abs() < 1e-9, "{dry}");
}

#[test]
fn an_earlier_run_foretells_the_next_with_its_trials_judges_and_prices() {
    let model = busy_agent();
    let project = Project::new().with(&model);
    project.case(CHAT).run("").passed();
    let panel = "--judge-model openai/scripted --judge-model openai/second --price openai/second=5/5";
    for flags in ["", "--trials 3", panel, ""] {
        let flags = format!("{PRICE} {flags}");
        let dry = forecast(&project, &flags);
        assert_eq!(dry["suites"][0]["cases"][0]["basis"], "earlier_runs");
        assert_foretells(&dry, &project.run(&flags).passed());
    }
    let shown = project
        .mcp_t(&format!("run s fx --dry-run {PRICE} --max-cost 2"))
        .passed();
    assert_has_all(
        &shown.stdout,
        &[
            "Likely 6 model calls, about 660 tokens and $0.5040.",
            "At most 897 model calls",
            "The run stops at $2.0000.",
            "For 1 case, the likely figure is the mean of earlier runs.",
        ],
    );
}

#[test]
fn runs_that_would_mislead_are_left_out() {
    let broken = Model::new().agent([call("count", json!({})), http(400, json!({"error": {"message": "No"}}))]);
    let project = Project::new().with(&broken);
    project.case(CHAT).run("").erred("No");
    assert_eq!(basis(&project, ""), "shape");

    let model = busy_agent();
    let project = project.with(&model);
    project.run("--record tapes").passed();
    std::fs::remove_dir_all(project.path("test_results")).unwrap();
    project.run("--replay tapes").passed();
    project.mcp_t("judge").passed();
    project.write("test_results/runs/2026-01-01_00-00-00-000_damaged.json", "{");
    assert_eq!(basis(&project, ""), "shape");

    project.run("").passed();
    assert_eq!(basis(&project, ""), "earlier_runs");
    assert_eq!(basis(&project, "--model openai/another"), "other_model");
    project.case(&format!("{CHAT}, user_follow_up: And again"));
    assert_eq!(basis(&project, ""), "shape");
    project.case(CHAT);
    assert_eq!(
        basis(&project.fixture(&["--instructions=Another server"], ""), ""),
        "shape"
    );
}

#[test]
fn a_failure_that_was_not_judged_foretells_no_run_that_judges_it() {
    let model = Model::new();
    let project = Project::new().with(&model);
    project.case(&format!("{CHAT}, expect_tools: {{called: [echo]}}"));
    for flags in [PRICE.to_owned(), format!("{PRICE} --judge-failures")] {
        assert_eq!(basis(&project, &flags), "shape");
        let ran = project.run(&flags).exits(1);
        assert_foretells(&forecast(&project, &flags), &ran);
    }
}

#[test]
fn the_shape_gives_the_calls_of_a_case_that_goes_as_written() {
    let count = || call("count", json!({}));
    let done = || say("All done.");
    let stop = || say("###STOP###");
    let twice = "expect_tools: {called: [{name: count, times: 2}]}";
    for (keys, agent, user) in [
        (format!("{CHAT}, {twice}"), vec![count(), count(), done()], vec![stop()]),
        (format!("{CHAT}, max_turns: 1"), vec![count(), done()], vec![stop()]),
        (
            format!("{CHAT}, user_facts: It is tea"),
            vec![say("Which?"), count(), done()],
            vec![say("Tea."), stop()],
        ),
        (
            format!("steps: [{{say: One}}, {{say: Two}}], {twice}"),
            vec![count(), done(), count(), done()],
            vec![stop()],
        ),
        (
            "user_message: Hi, expect_first_call: count".to_owned(),
            vec![count()],
            vec![stop()],
        ),
    ] {
        let model = Model::new().agent(agent).user(user);
        let project = Project::new().with(&model);
        let dry = forecast(project.case(&keys), "");
        assert_eq!(dry["suites"][0]["cases"][0]["basis"], "shape");
        let ran = project.run("").passed();
        assert_eq!(
            dry["likely"]["model_calls"].as_f64(),
            Some(used(&ran, "requests")),
            "{keys}"
        );
    }
}

#[test]
fn the_shape_of_the_demo_is_near_what_its_recorded_model_counted() {
    let recording = std::fs::read_to_string(format!("{ROOT}/suites/recordings/demo/order_by_chat.json")).unwrap();
    let recording: Value = serde_json::from_str(&recording).unwrap();
    let exchanges = items(&recording["exchanges"]);
    let tokens: f64 = exchanges
        .iter()
        .map(|exchange| exchange["tokens"].as_f64().unwrap())
        .sum();

    // A list price is known without a key.
    let dry = Project::empty().mcp_t("run demo --dry-run --json --model openai/gpt-6.1-terra");
    let likely = &dry.passed().json["likely"];
    assert!(
        likely["model_calls"].as_u64().unwrap().abs_diff(exchanges.len() as u64) <= 1,
        "{likely}"
    );
    assert!(
        (0.7..1.4).contains(&(likely["tokens"].as_f64().unwrap() / tokens)),
        "{likely}"
    );
    assert!(likely["cost_usd"].as_f64() > Some(0.0));
}

#[test]
fn the_guess_grows_with_the_tools_which_later_cases_find_in_the_cache() {
    let model = Model::new();
    let cases = "test_cases: [{test_id: c, each: [{n: 1}, {n: 2}], user_message: Hi, expect_first_call: t}]";
    let cases_with = |description: String| {
        let tools = json!([{"name": "t", "description": description, "inputSchema": {"type": "object"}}]);
        let project = Project::empty().fixture(&[&format!("--tools={tools}")], "tools: {include: [t]}");
        forecast(project.with(&model).suite(cases), &format!("{PRICE} -j1"))["suites"][0]["cases"].clone()
    };
    let [short, long] = [String::new(), "word".repeat(5000)].map(cases_with);
    let figure = |case: &Value, key: &str| case["likely"][key].as_f64().unwrap();
    assert_eq!(figure(&long[0], "tokens") - figure(&short[0], "tokens"), 5000.0);
    assert_eq!(figure(&short[1], "cost_usd"), figure(&short[0], "cost_usd"));
    assert!(figure(&long[1], "cost_usd") < figure(&long[0], "cost_usd") / 5.0);
}

#[test]
fn what_is_unknown_stays_unknown_and_a_replay_costs_nothing() {
    let uncounted = json!({"choices": [{"finish_reason": "stop", "message": {"content": "All done."}}]});
    let model = Model::new().agent([http(200, uncounted)]);
    let project = Project::new().with(&model);
    let without_price = forecast(project.case(CHAT), "");
    assert!(without_price["likely"]["tokens"].is_u64());
    assert!(without_price["likely"]["cost_usd"].is_null());
    assert_has(&project.mcp_t("run s fx --dry-run").stdout, "unknown without a price");
    assert!(forecast(&project, "--agent codex")["likely"]["tokens"].is_null());

    project.run("--record tapes").passed();
    let unknown = json!({"model_calls": 3, "tokens": null, "cost_usd": null});
    assert_eq!(forecast(&project, PRICE)["likely"], unknown);
    assert_eq!(forecast(&project, "--replay tapes --record-stale")["likely"], unknown);
    let nothing = json!({"model_calls": 0, "tokens": 0, "cost_usd": 0.0});
    assert_eq!(forecast(&project, "--replay tapes")["likely"], nothing);
}
