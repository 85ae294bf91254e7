//! Two wordings in one run.

use serde_json::{Value, json};

use super::{CLEAR, description_of, parcels, reader, request_in};
use crate::support::model::*;
use crate::support::*;

const BOTH: &str = "--overrides none --overrides clear.yaml";

#[test]
fn a_better_wording_is_shown_with_its_evidence() {
    let model = Model::new().agent([from(reader)]);
    let project = parcels(&model, 8, "- {test_id: no_agent, steps: [{call: fail}]}");
    let ran = project.run(BOTH).passed();
    let comparison = &ran.json["wording_comparisons"][0];
    assert_eq!(comparison["verdict"], "better");
    assert_eq!((&comparison["compared"], &comparison["gain"]), (&json!(8), &json!(1.0)));
    assert_eq!(comparison["p_value"], 2.0 / 256.0);
    assert!(comparison["gain_interval"][0].as_f64() > Some(0.0));
    assert_eq!(items(&comparison["moved"]).len(), 8);
    assert_eq!(comparison["text_changes"][0]["after"], CLEAR);
    let tokens = |side: &str| comparison[side]["definition_tokens"].as_u64().unwrap();
    assert_eq!(tokens("after") - tokens("before"), 2);
    assert_eq!(comparison["after"]["tokens_per_trial"], 110.0);
    assert_eq!(project.calls(), [""; 0]);

    let shown = [
        "better: +100 points (95% interval +",
        "+ Tells where",
        "gained",
        "the agent called `count`",
    ];
    assert_has_all(&project.mcp_t(&format!("run s fx {BOTH}")).stdout, &shown);
    assert_has_all(&project.all_text("test_results/runs", ".md"), &shown[..3]);
}

#[test]
fn a_worse_wording_fails_the_run() {
    let model = Model::new().agent([from(reader)]);
    let ran = parcels(&model, 8, "")
        .run("--overrides clear.yaml --overrides none")
        .exits(1);
    assert_eq!(ran.json["wording_comparisons"][0]["verdict"], "worse");
}

#[test]
fn a_change_that_chance_could_explain_is_not_shown_and_the_user_is_warned_first() {
    let two_readers = |body: &Value| match request_in(body).contains(['1', '2']) {
        true => reader(body),
        false => call("get_order", json!({})),
    };
    let model = Model::new().agent([from(two_readers)]);
    let ran = parcels(&model, 8, "").run(BOTH).passed();
    let comparison = &ran.json["wording_comparisons"][0];
    assert_eq!(comparison["verdict"], "not_shown");
    assert!(comparison["gain_interval"][0].as_f64() <= Some(0.0));
    assert!(comparison["cases_to_settle"].as_u64() > Some(8));
    assert!(
        ran.stderr
            .starts_with("With 8 cases, only a very large change can show: about 62 cases"),
        "{}",
        ran.stderr
    );
}

#[test]
fn trials_are_paired_and_take_turns_going_first() {
    let model = Model::new().agent([from(reader)]);
    parcels(&model, 6, "").run(&format!("{BOTH} --trials 2 -j1")).passed();
    let describe = |seen: &Seen| {
        let number = request_in(&seen.body).matches(char::is_numeric).next().unwrap();
        let wording = if description_of(&seen.body, "get_order") == CLEAR {
            "B"
        } else {
            "A"
        };
        format!("{number}{wording}")
    };
    let order: Vec<String> = model.seen("agent").iter().map(describe).collect();
    assert_eq!(order[..8], ["1A", "1B", "1B", "1A", "2B", "2A", "2A", "2B"]);
}

#[test]
fn each_agent_gets_its_own_answer() {
    let only_one_reads = |body: &Value| match body["model"] == "reader" {
        true => reader(body),
        false => call("get_order", json!({})),
    };
    let model = Model::new().agent([from(only_one_reads)]);
    let ran = parcels(&model, 6, "").run(&format!("{BOTH} --model openai/reader --model openai/knower"));
    assert_eq!(
        texts_under(&ran.json["wording_comparisons"], "verdict"),
        ["better", "not_shown"]
    );
}

#[test]
fn a_stopped_comparison_is_no_pass_and_can_be_resumed() {
    let model = Model::new().agent([from(reader)]);
    let project = parcels(&model, 6, "");
    let stopped = project.run(&format!("{BOTH} -j1 --max-tokens 550")).exits(2);
    assert_eq!(stopped.json["wording_comparisons"][0]["pairs_left_out"], 4);
    let resumed = project.mcp_t("run --resume latest --max-tokens 5000 --json").passed();
    assert_eq!(resumed.json["wording_comparisons"][0]["verdict"], "better");
    assert_eq!(model.seen("agent").len(), 12);
}

#[test]
fn nothing_is_spent_on_a_comparison_that_could_not_tell() {
    let model = Model::new();
    let project = parcels(&model, 5, "");
    project
        .run(BOTH)
        .refused("with 5 cases, no outcome could tell two wordings apart");
    for flag in [
        "--failed",
        "--fail-fast",
        "--shard 1/2",
        "--baseline main",
        "--record tapes",
    ] {
        project
            .run(&format!("{BOTH} {flag}"))
            .refused("two wordings cannot be compared with");
    }
    project
        .run("--overrides clear.yaml --overrides clear.yaml")
        .refused("given twice");
    project
        .run(&format!("{BOTH} --overrides none"))
        .refused("twice at most");
    assert_eq!(model.seen("agent").len(), 0);
}
