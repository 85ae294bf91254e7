//! The history of one case.

use serde_json::{Value, json};

use super::{Ui, id_of};
use crate::support::model::*;
use crate::support::*;

fn history(ui: &Ui, run: &str, body: Value) -> Value {
    ui.api(&format!("runs/{run}/history"), body)
}

/// Each as "area: text".
fn changes(of: &Value) -> Vec<String> {
    let found = of["changes"]["found"].as_array().unwrap();
    let line = |change: &Value| {
        format!(
            "{}: {}",
            change["area"].as_str().unwrap(),
            change["text"].as_str().unwrap()
        )
    };
    found.iter().map(line).collect()
}

#[test]
fn it_tells_when_a_case_began_to_fail_and_what_changed_since_it_last_passed() {
    let project = Project::new();
    let run = |own: &str, other: &str| {
        let cases = format!("[{{test_id: c, {own}}}, {{test_id: other, steps: [{{call: {other}}}]}}]");
        id_of(&project.suite(&format!("test_cases: {cases}")).run(""))
    };
    let passing = "steps: [{call: echo}]";
    let failing = "steps: [{call: fail}]";
    let ui = Ui::start(&project, "");
    let oldest = run(failing, "echo");
    assert_eq!(history(&ui, &oldest, json!({"name": "other"}))["onset"], Value::Null);
    assert_eq!(
        history(&ui, &oldest, json!({"name": "c"}))["onset"]["last_pass"],
        Value::Null
    );

    let last_pass = run(passing, "echo");
    run("setup: [{call: fail}], steps: [{call: echo}]", "echo");
    let first_failure = run(failing, "count");
    run(failing, "echo");
    let told = history(&ui, &oldest, json!({"name": "c"}));
    assert_eq!(
        texts_under(&told["entries"], "status"),
        ["failed", "passed", "error", "failed", "failed"]
    );
    let onset = &told["onset"];
    assert_eq!(onset["first_failure"], first_failure);
    assert_eq!(onset["last_pass"], last_pass);
    assert_eq!(onset["failures"], 2);
    assert_eq!(onset["recovery"], Value::Null);
    assert_eq!(onset["may_be_chance"], false);
    assert_eq!(changes(onset), ["suite: the case `c` changed"]);
    assert!(changes(&told["entries"][4]).is_empty());

    let recovery = run(passing, "echo");
    assert_eq!(
        history(&ui, &oldest, json!({"name": "c"}))["onset"]["recovery"],
        recovery
    );
}

#[test]
fn changes_of_the_model_its_prompt_and_the_tools_are_named() {
    let model = Model::new().agent([call("echo", json!({})), say("All done.")]);
    let project = Project::new().with(&model);
    let program = example("fixture");
    project.write("servers/fx.yaml", "command: [sh, start.sh]");
    let run = |description: &str, settings: &str, flags: &str| {
        let tools = json!([{"name": "find", "description": description, "inputSchema": {"type": "object"}}]);
        project.write("start.sh", format!("exec '{program}' '--tools={tools}'"));
        let case = "{test_id: c, user_message: Hi, expect_tools: {called: [echo]}}";
        project.suite(&format!("{settings}\ntest_cases: [{case}]")).run(flags)
    };
    run("Finds orders", "", "").passed();
    let failed = run(
        "Finds",
        "models: {agent: {system_prompt: Be brief.}}",
        "--model openai/other",
    )
    .exits(1);

    let onset = history(&Ui::start(&project, ""), &id_of(&failed), json!({"name": "c"}))["onset"].take();
    assert_eq!(onset["may_be_chance"], true);
    assert_has_all(
        &changes(&onset).join("\n"),
        &[
            "tools: `find`: its description changed",
            "model: the agent was openai/scripted and is openai/other",
            "prompts: the agent's `system_prompt` is new",
        ],
    );
}

#[test]
fn other_servers_and_suites_stay_out_of_it_and_damage_is_told() {
    let project = Project::new();
    project.write(
        "servers/second.yaml",
        format!("command: ['{}', --lazy]", example("fixture")),
    );
    let id = id_of(&project.steps("{call: echo}").passed());
    project.write(
        "suites/t.yaml",
        "suite_id: t\nname: S\ntest_cases: [{test_id: c, steps: [{call: fail}]}]",
    );
    project.mcp_t("run s second").passed();
    project.mcp_t("run suites fx").exits(1);
    let ui = Ui::start(&project, "");

    let own = history(&ui, &id, json!({"name": "c"}));
    assert_eq!(texts_under(&own["entries"], "name"), ["c", "s/c"]);
    assert_eq!(own["on_other_servers"], 1);
    assert_eq!(own["gaps"], json!([]));
    project.write("test_results/runs/2026-01-01_00-00-00-000_lost.json", "{");
    let all = history(&ui, &id, json!({"name": "c", "on_any_server": true}));
    assert_eq!(texts_under(&all["entries"], "servers"), ["fx", "second", "fx"]);
    assert_has(
        &changes(&all["entries"][1]).join("\n"),
        "server: the server's `command` was",
    );
    assert_has(&all["gaps"].to_string(), "1 damaged run");
}
