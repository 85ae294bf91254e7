//! What a run records of its setup, and how unlike runs are told apart.

use serde_json::{Value, json};

use crate::CHAT;
use crate::support::model::*;
use crate::support::*;

const TWO_STEP_CASES: &str = "test_cases: [{test_id: a, steps: [{call: count}]}, {test_id: b, steps: [{call: count}]}]";

fn two_chats(settings: &str) -> String {
    format!("{settings}\ntest_cases: [{{test_id: a, {CHAT}}}, {{test_id: b, {CHAT}}}]")
}

fn run_shard(project: &Project, index: usize, flags: &str) {
    project
        .run(&format!(
            "--shard {index}/2 --reporter json=shards/{index}.json {flags}"
        ))
        .passed();
}

fn edit(project: &Project, file: &str, change: impl FnOnce(&mut Value)) {
    let mut run = project.read_json(file);
    change(&mut run);
    project.write(file, run.to_string());
}

fn remove_manifest(project: &Project, file: &str) {
    edit(project, file, |run| {
        assert!(run.as_object_mut().unwrap().shift_remove("manifest").is_some())
    });
}

#[test]
fn a_manifest_has_the_setup_of_the_whole_run_but_no_secret_or_long_text() {
    let model = Model::new();
    let project = Project::new().with(&model);
    project.suite(&two_chats(
        "models: {agent: {temperature: 0.5, system_prompt: Be brief.}}",
    ));
    let ran = project
        .run("--shard 1/2 --var CITY=Oslo --var API_KEY=a-long-secret")
        .passed();
    let manifest = &ran.json["manifest"];
    let suite = &manifest["suites"][0];
    assert_eq!(manifest["variables"], json!({"CITY": "Oslo"}));
    assert_eq!(suite["roles"]["agent"]["temperature"], 0.5);
    assert_eq!(suite["cases"][0]["definition"], ran.results()[0]["definition"]);
    assert_eq!(suite["cases"][1]["test_id"], "b");
    assert!(suite["prompts"]["judge"]["digest"].is_string());
    assert!(manifest["tool_catalogues"][0]["tools"]["echo"]["digest"].is_string());
    assert_lacks_all(&manifest.to_string(), &["a-long-secret", "Be brief."]);
}

#[test]
fn merge_and_resume_name_what_differs() {
    let model = Model::new();
    let project = Project::new().with(&model);
    run_shard(project.suite(&two_chats("")), 1, "");
    let both_refuse = |suite: &str, flags: &str, difference: &str| {
        run_shard(project.suite(suite), 2, flags);
        project.mcp_t("merge shards").refused(difference);
        project
            .run(&format!("--resume shards/1.json {flags}"))
            .refused(difference);
    };
    both_refuse(
        &two_chats("models: {agent: {temperature: 0.5}}"),
        "",
        "the agent's `temperature` was not set and is 0.5",
    );
    both_refuse(
        &two_chats(""),
        "--var CITY=Oslo",
        "the variable `CITY` was not set and is Oslo",
    );
    both_refuse(
        &two_chats("").replace("test_id: b,", "test_id: b, max_turns: 7,"),
        "",
        "the case `b` changed",
    );
    project.write("prompts/agent.hbs", "Use the tools.");
    both_refuse(&two_chats(""), "", "the prompt `agent` changed");
}

#[test]
fn shards_that_saw_other_tools_are_not_merged() {
    let model = Model::new();
    let project = Project::new().with(&model);
    project.suite(&two_chats(""));
    run_shard(&project, 1, "");
    run_shard(&project, 2, "");
    project.mcp_t("merge shards").passed();
    edit(&project, "shards/2.json", |run| {
        run["manifest"]["tool_catalogues"][0]["tools"]["echo"]["digest"] = "0".into()
    });
    project.mcp_t("merge shards").refused("the tool `echo` of fx changed");
}

#[test]
fn a_comparison_shows_the_other_setup_everywhere_and_does_not_fail_on_it() {
    let project = Project::new();
    project.suite(TWO_STEP_CASES).run("--var CITY=Oslo").passed();
    project.mcp_t("baseline save main").passed();
    project
        .run("--var CITY=Rome --baseline main --reporter html=page.html")
        .passed();

    let message = "the variable `CITY` was Oslo and is Rome";
    let change = json!({"what": "variable", "name": "CITY", "before": "Oslo", "after": "Rome", "message": message});
    assert_eq!(
        project.mcp_t("compare --json").passed().json["setup_changes"],
        json!([change])
    );
    assert_has(&project.mcp_t("compare").passed().stdout, message);
    assert_has(&project.read("page.html"), message);
    assert_has(
        &project.mcp_t("report --reporter markdown").passed().stdout,
        &message.replace('`', "\\`"),
    );
}

#[test]
fn runs_without_a_manifest_are_resumed_merged_and_compared() {
    let project = Project::new();
    project.suite(TWO_STEP_CASES);
    run_shard(&project, 1, "");
    run_shard(&project, 2, "");
    remove_manifest(&project, "shards/1.json");
    assert_eq!(
        project.mcp_t("merge shards --json").passed().of_cases("test_id"),
        ["a", "b"]
    );
    project
        .run("--resume shards/1.json --var CITY=Oslo")
        .refused("have changed since");
    project.run("--resume shards/1.json").passed();

    project.run("--var CITY=Oslo").passed();
    let compared = project.mcp_t("compare shards/1.json latest --json").passed();
    assert_eq!(compared.json["compared"], 1);
    assert_eq!(compared.json["setup_changes"], json!([]));

    run_shard(&project, 2, "--var CITY=Oslo");
    project.mcp_t("merge shards").refused("shards of different runs");
}

#[test]
fn shards_with_other_suite_settings_or_flags_are_not_merged() {
    let merged = |timeout: u32, flags: &str| {
        let project = Project::new();
        let cases = "test_cases: [{test_id: a, steps: [{call: echo}]}, {test_id: b, steps: [{call: echo}]}]";
        project
            .suite(&format!("timeout_seconds: 100\n{cases}"))
            .run("--shard 1/2")
            .passed();
        project
            .suite(&format!("timeout_seconds: {timeout}\n{cases}"))
            .run(&format!("--shard 2/2 {flags}"))
            .passed();
        project.mcp_t("merge latest previous")
    };
    merged(100, "").passed();
    merged(200, "").refused("the suite's own settings");
    merged(100, "--allow-tool wipe").refused("--allow-tool");
}
