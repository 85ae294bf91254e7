//! The instructions for a coding agent in docs/recipes.md. Each command and JSON path is taken from the page.

use std::collections::VecDeque;

use serde_json::{Value, json};
use serde_json_path::JsonPath;

use crate::support::manual::{blocks, read};
use crate::support::model::*;
use crate::support::*;

const SUITE: &str = "server: fx
test_cases:
- {test_id: lists, steps: [{call: listTickets}]}
- test_id: closes
  steps:
  - {call: closeTicket, with: {ticketId: HD-100}}
  - &is_closed {call: getTicket, with: {ticketId: HD-100}, expect: [{contains: closed}]}
- {test_id: closes_by_chat, steps: [{say: Close HD-100.}], verify: [*is_closed]}";

/// What the instructions put in backticks, in order.
fn quoted() -> VecDeque<String> {
    let page = blocks(&read("docs/recipes.md"));
    let instructions = page.iter().find(|block| block.language == "markdown").unwrap();
    let parts = instructions.content.split('`');
    parts.skip(1).step_by(2).map(str::to_owned).collect()
}

fn select(path: &str, document: &Value) -> Value {
    json!(JsonPath::parse(path).unwrap().query(document).all())
}

fn help_desk(fault: &str) -> String {
    json!({"command": [example("stateful"), "helpdesk", format!("--fault={fault}")]}).to_string()
}

#[test]
fn a_coding_agent_finds_the_fault_and_confirms_its_fix() {
    let mut quoted = quoted();
    let mut next = || quoted.pop_front().unwrap();
    let agent = |body: &Value| match body["messages"].as_array().unwrap().last().unwrap()["role"].as_str() {
        Some("tool") => say("It is closed."),
        _ => call("closeTicket", json!({"ticketId": "HD-100"})),
    };
    let model = Model::new().agent([from(agent)]);
    let project = Project::empty().with(&model).server(&help_desk("close-lost"));
    project.suite(SUITE);
    let run = |command: &str| project.mcp_t(command.strip_prefix("mcp-t ").unwrap());

    let run_everything = next();
    let faulty = run(&run_everything).exits(1).json;
    let failed = next();
    let of_failed = |path: String| select(&format!("{failed}{path}"), &faulty);
    assert_eq!(of_failed(".test_id".to_owned()), json!(["closes", "closes_by_chat"]));
    assert_has_all(&of_failed(next())[0].to_string(), &["getTicket", "closed"]);
    assert_eq!(of_failed(next()), json!(["wrong_result", "false_success"]));
    assert_has_all(&of_failed(next())[0].to_string(), &["HD-100", "Printer jams"]);
    assert_has_all(&of_failed(next()).to_string(), &["closeTicket", "HD-100"]);

    let errors = next();
    let error_messages = next();
    assert_eq!(select(&errors, &faulty), json!([]));
    assert_eq!(select(&error_messages, &faulty), json!([]));

    project.write("servers/fx.yaml", help_desk("none"));
    let rerun = run(&next()).passed();
    assert_eq!(rerun.of_cases("test_id"), ["closes", "closes_by_chat"]);
    assert_eq!(run(&run_everything).passed().of_cases("status"), ["passed"; 3]);

    project.write("servers/fx.yaml", "command: no-such-program");
    let unreachable = run(&run_everything).exits(2).json;
    assert_eq!(select(&failed, &unreachable), json!([]));
    assert_has(&select(&error_messages, &unreachable).to_string(), "no-such-program");
    project.suite("paralelism: 2");
    assert_has(
        &select(&errors, &run(&run_everything).exits(2).json).to_string(),
        "parallelism",
    );

    assert!(quoted.is_empty(), "not tried: {quoted:?}");
}
