//! `mcp-t ui` in a browser.

use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use crate::browser::browse;
use crate::support::model::*;
use crate::support::*;
use crate::viewer::shop;

/// Plays a scene on the project's page. The address also tells the scene where the project's files are.
fn browse_ui(project: &Project, script: &str, scene: &str) {
    let mut ui = project.start("ui");
    let url = BufReader::new(ui.stdout.as_mut().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap();
    let address = format!("{url}&project={}", project.path("").display());
    let browsed = std::panic::catch_unwind(|| browse(script, scene, &address));
    signal(&ui, "-INT");
    assert!(ui.wait().unwrap().success());
    assert!(browsed.is_ok());
}

#[test]
fn runs_are_listed_plotted_compared_and_labelled() {
    let (project, _model) = shop();
    project.write(
        "suites/twin.yaml",
        "suite_id: twin\nname: S\ntest_cases: [{test_id: c, steps: [{call: echo}]}]",
    );
    project.mcp_t("run twin fx").passed();
    for flags in ["--trials 1", "--trials 2"] {
        project.run(flags).exits(1);
    }
    project.write(
        "suites/twin.yaml",
        "suite_id: twin\nname: S\ntest_cases:
- {test_id: c, steps: [{call: echo}]}
- {test_id: d, setup: [{call: fail}], steps: [{call: echo}]}",
    );
    project.mcp_t("run twin fx").exits(2);
    project.write(
        "test_results/runs/2026-01-01_00-00-00-000_lost.json",
        "{\"format_version\": 1, \"run",
    );
    browse_ui(&project, "ui.mts", "runs");
}

#[test]
fn a_case_has_a_history() {
    let model = Model::new().agent([
        call("find", json!({})),
        say("Found."),
        call("find", json!({})),
        say("Found."),
        say("I cannot find it."),
    ]);
    let project = Project::new().with(&model);
    project.write("servers/fx.yaml", "command: [sh, start.sh]");
    project.case("user_message: Find my order., expect_tools: {called: [find]}");
    let clear = "Finds an order by its id";
    for (description, code) in [(clear, 0), (clear, 0), ("Finds an item", 1), ("Finds an item", 1)] {
        let tools = json!([{"name": "find", "description": description, "inputSchema": {"type": "object"}}]);
        project.write("start.sh", format!("exec '{}' '--tools={tools}'", example("fixture")));
        project.run("").exits(code);
    }
    browse_ui(&project, "ui.mts", "history");
}

#[test]
fn a_run_is_started_followed_and_stopped() {
    let project = Project::new();
    project.suite(
        "server: fx
parallelism: 1
test_cases:
- test_id: slow
  trials: 2
  steps: [{run: [sh, -c, 'if test -e once; then touch twice; sleep 600; fi; touch once']}]
teardown: [{run: [sh, -c, 'until test -e go; do sleep 0.05; done; rm go once twice']}]",
    );
    browse_ui(&project, "ui.mts", "launch");
}

/// Tools that answer with their arguments.
fn project_with_forms() -> Project {
    let plain = json!({
        "type": "object",
        "required": ["text"],
        "properties": {
            "text": {"type": "string", "description": "What to write down"},
            "note": {"anyOf": [{"type": "string"}, {"type": "null"}], "default": null},
            "count": {"type": "integer"},
            "price": {"type": "number"},
            "size": {"type": ["string", "null"], "enum": ["small", "null", null]},
            "gift": {"type": "boolean"},
            "tags": {"type": "array", "items": {"type": "string"}},
            "__proto__": {"type": "string"},
        },
    });
    let nested = json!({
        "type": "object",
        "$ref": "#/$defs/Order",
        "$defs": {
            "Order": {
                "allOf": [{"properties": {"to": {"$ref": "#/$defs/Address"}}, "required": ["to"]}],
                "properties": {"next": {"$ref": "#/$defs/Order"}, "loop": {"$ref": "#/$defs/Order/properties/next"}},
            },
            "Address": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
        },
    });
    let either = json!({
        "type": "object",
        "oneOf": [
            {"properties": {"kind": {"const": "card"}, "digits": {"type": "string"}}, "required": ["kind", "digits"]},
            {"properties": {"kind": {"const": "cash"}, "cents": {"type": "integer"}}, "required": ["kind", "cents"]},
        ],
    });
    let tools: Value = [("plain", plain), ("nested", nested), ("either", either)]
        .map(|(name, schema)| json!({"name": name, "description": "<img src=x> Writes", "inputSchema": schema}))
        .into_iter()
        .collect();
    let refusal = r#""error":{"code":-32602,"message":"Invalid params","data":{"field":"sku","price":19.90}}"#;
    let project = Project::empty();
    let command = json!([
        example("fixture"),
        project.frames_flag(),
        format!("--tools={tools}"),
        format!("--reply={refusal}")
    ]);
    project.server(&format!("command: {command}\n"))
}

#[test]
fn awkward_values_reach_the_server_as_they_were_typed() {
    let project = project_with_forms();
    browse_ui(&project, "tool_form.mts", "values");
    assert!(project.was_called("plain"));
}

#[test]
fn a_call_can_be_slow_refused_or_denied_while_the_page_is_open() {
    let project = project_with_forms();
    browse_ui(&project, "tool_form.mts", "calls");
    assert_has(&project.read("frames.jsonl"), "notifications/cancelled");
}
