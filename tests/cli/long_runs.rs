//! Resuming, shards, and runs that share or lose their folder.

use serde_json::{Value, json};

use crate::CHAT;
use crate::support::model::*;
use crate::support::*;

const LONG: std::time::Duration = std::time::Duration::from_secs(600);

#[test]
fn a_run_that_was_cut_off_is_finished_without_paying_twice() {
    for cut in ["-INT", "-KILL"] {
        let done = || say("All done.");
        let model = Model::new().agent([done(), done(), done(), Answer::After(LONG, done().into()), done()]);
        let project = Project::new().with(&model);
        project.suite(&format!(
            "test_cases: [{{test_id: a, {CHAT}}}, {{test_id: b, {CHAT}}}, {{test_id: c, {CHAT}}}]"
        ));
        let running = project.start("run s fx -j1 --trials 2 --json");
        wait_until(|| model.seen("agent").len() == 4);
        project.mcp_t("run --resume latest").refused("still going on");
        signal(&running, cut);
        Ran::of(running);
        let id = project.mcp_t("show run --json").passed().json["run_id"]
            .as_str()
            .unwrap()
            .to_owned();
        let ran = project.mcp_t("run --resume latest --json").passed();
        assert_eq!(ran.json["run_id"], json!(id));
        assert_eq!(ran.json["summary"]["passed"], 3);
        assert_eq!(ran.json["summary"]["usage"]["judge"]["requests"], 6);
        assert_eq!(model.seen("agent").len(), 7);
        assert_eq!(std::fs::read_dir(project.path("test_results/runs")).unwrap().count(), 2);
        project.mcp_t("run --resume latest").passed();
        assert_eq!(model.seen("agent").len(), 7);
    }
}

#[test]
fn a_spent_budget_is_resumed_with_a_larger_one_but_not_with_an_edited_case() {
    let model = Model::new();
    let project = Project::new().with(&model);
    let with = |first: &str| {
        project.suite(&format!(
            "test_cases: [{{test_id: a, {first}}}, {{test_id: b, {CHAT}}}]"
        ))
    };
    assert_eq!(
        with(CHAT)
            .run("-j1 --max-tokens 330 --var API_KEY=a-long-secret")
            .exits(2)
            .of_cases("status"),
        ["passed", "error"]
    );
    project.mcp_t("run --resume latest").refused("held a secret");
    with(&CHAT.replace("Hi", "Ho"))
        .run("--resume latest")
        .refused("have changed since");
    with(CHAT).run("--resume latest --max-tokens 1").exits(2);
    project.mcp_t("run --resume latest --max-tokens 1000").passed();
    assert_eq!(model.seen("judge").len(), 2);
}

/// Without what differs between any two runs.
fn essence(value: &Value) -> Value {
    let differs = |key: &str| {
        ["run_id", "arguments", "UNIQUE"].contains(&key)
            || ["time", "seconds", "_ms"].iter().any(|part| key.contains(part))
    };
    match value {
        Value::Object(fields) => fields
            .iter()
            .filter(|(key, _)| !differs(key))
            .map(|(key, field)| (key.clone(), essence(field)))
            .collect(),
        Value::Array(items) => items.iter().map(essence).collect(),
        other => other.clone(),
    }
}

#[test]
fn merged_shards_equal_the_unsharded_run() {
    let model = Model::new();
    let project = Project::new().with(&model);
    project.suite(&format!(
        "trials: 2\n\
         test_cases: [{{test_id: a, {CHAT}}}, {{test_id: b, steps: [{{call: fail}}]}}, \
         {{test_id: c, skip: later, {CHAT}}}, {{test_id: d, trials: 1, steps: [{{call: count}}]}}]"
    ));
    let whole = project.run("").exits(1).json;
    for (index, code) in (1..=7).zip([0, 0, 1, 1, 0, 0, 0]) {
        project
            .run(&format!("--shard {index}/7 --reporter json=shards/{index}.json"))
            .exits(code);
    }
    assert_eq!(model.seen("agent").len(), 4);
    assert_eq!(
        essence(&project.mcp_t("merge shards --json").exits(1).json),
        essence(&whole)
    );
    project.mcp_t("baseline save main").passed();
    project.mcp_t("merge shards --baseline main").passed();

    project
        .mcp_t("merge shards shards/2.json")
        .refused("shard 2 is there twice");
    project
        .mcp_t("merge shards/1.json shards/3.json")
        .refused("missing: 2, 4, 5, 6, 7");
    project.mcp_t("merge latest").refused("is no shard");
    project
        .run("--shard 1/7 --trials 3 --reporter json=shards/1.json")
        .passed();
    project.mcp_t("merge shards").refused("shards of different runs");
    project.run("--shard 0/2").refused("from 1 to N");
    project.run("--shard 1/2 --tag none").refused("matches no case");
}

#[test]
fn runs_in_one_folder_do_not_collide() {
    let project = Project::new();
    project.case("steps: [{call: count}]");
    let running: Vec<_> = (0..6).map(|_| project.start("run s fx --json")).collect();
    let ids: std::collections::HashSet<_> = running
        .into_iter()
        .map(|child| Ran::of(child).passed().json["run_id"].to_string())
        .collect();
    assert_eq!(ids.len(), 6);
    assert_eq!(
        project.mcp_t("list runs --json").passed().json["runs"]
            .as_array()
            .unwrap()
            .len(),
        6
    );
}

/// A limit on the size of files stands in for a disk that fills up.
#[cfg(unix)]
#[test]
fn a_full_disk_stops_the_run_early_and_leaves_earlier_results_whole() {
    let model = Model::new();
    let project = Project::empty().with(&model);
    project.case(CHAT).mcp_t("run s demo").passed();
    let earlier = project.all_text("test_results", ".json");
    let limited = |blocks: usize| {
        project.under(
            &format!("trap '' XFSZ; ulimit -f {blocks}"),
            "run s demo -j1 --trials 50",
        )
    };
    limited(0).refused("cannot write");
    assert_eq!(model.seen("agent").len(), 1);
    limited(20).refused("mcp-t run --resume");
    assert!(model.seen("agent").len() < 12);
    assert_eq!(project.all_text("test_results", ".json"), earlier);
    project.mcp_t("run --resume latest").passed();
    assert!(model.seen("agent").len() <= 52);

    let blocked = Project::empty().with(&model);
    blocked
        .write("test_results", "")
        .case(CHAT)
        .mcp_t("run s demo")
        .refused("cannot make the folder");
    blocked
        .write("tape", "")
        .mcp_t("run s demo --global --record tape")
        .refused("cannot write tape");
}

#[test]
fn a_run_is_neither_resumed_nor_merged_across_servers_variables_or_judges() {
    let model = Model::new();
    let project = Project::new().with(&model);
    project.write("servers/other.yaml", format!("command: {} --lazy", example("fixture")));
    project.suite(&format!("test_cases: [{{test_id: a, {CHAT}}}, {{test_id: b, {CHAT}}}]"));
    project
        .mcp_t("run s fx --shard 1/2 --reporter json=shards/1.json")
        .passed();
    for other in ["other", "fx --var A=1", "fx --judge-model openai/other"] {
        project
            .mcp_t(&format!("run s {other} --resume shards/1.json"))
            .refused("have changed since");
        project
            .mcp_t(&format!("run s {other} --shard 2/2 --reporter json=shards/2.json"))
            .passed();
        project.mcp_t("merge shards").refused("shards of different runs");
    }
}

#[test]
fn resuming_loses_no_error_and_no_file_of_the_user() {
    let project = Project::new();
    project.suite("teardown: [{call: fail}]\ntest_cases: [{test_id: a, steps: [{call: echo}]}]");
    let first = project.run("").exits(2).json;
    assert_has(&first["errors"].to_string(), "teardown step 1");
    assert!(first["server_config"].is_object());
    project.write("kept.json", first.to_string()).write("kept.md", "mine");
    for run in ["latest", "kept.json"] {
        let again = project.run(&format!("--resume {run}")).exits(2).json;
        assert_eq!(again["errors"], first["errors"]);
        assert_eq!(again["server_config"], first["server_config"]);
    }
    assert_eq!(project.read("kept.md").as_str(), "mine");
    assert_eq!(project.read("kept.json"), first.to_string());
}
