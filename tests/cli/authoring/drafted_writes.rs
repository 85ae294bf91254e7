//! Conversations that a model drafts for servers which keep their state and give no hints.

use serde_json::{Value, json};

use crate::support::author::Author;
use crate::support::model::*;
use crate::support::*;

/// Drafts one request for each of the tools in `calls`, which are all that the agent gets.
fn drafted(server: &str, calls: Value) -> Project {
    let tools: Vec<&String> = calls.as_object().unwrap().keys().collect();
    let program = example("stateful");
    let command = [&program, server, "--state=state.json", "--fault=${FAULT:-none}"];
    let file = json!({"command": command, "tools": {"include": tools}});
    let line = format!("generate fx --id s --include-writes --json --count {}", tools.len());
    let author = Author {
        calls,
        ..Author::default()
    };
    let model = Model::new().agent([author.answer(say(""))]);
    let project = Project::empty().server(&file.to_string()).with(&model);
    let printed = project.mcp_t(&line).passed().json;
    assert_eq!(printed["summary"]["dropped"], json!([]));
    project
}

fn prove(project: &Project, fault: &str) -> Ran {
    project.run(&format!("--agent reference --jobs 1 --var FAULT={fault}"))
}

#[test]
fn the_end_state_of_a_drafted_case_catches_a_write_that_is_lost() {
    let calls = json!({
        "createTicket": {"subject": "Printer on fire"},
        "getTicket": {"ticketId": "ID"},
        "searchTickets": {"query": "Printer"},
        "assignTicket": {"ticketId": "ID", "agentId": "ag_42"},
    });
    let project = drafted("helpdesk", calls);
    prove(&project, "none").passed();
    prove(&project, "assignment-lost").failed("ag_42");
}

#[test]
fn records_with_numbers_in_sentences_are_found_again_and_removed() {
    let calls = json!({
        "add_book": {"title": "Dune", "genre": "fiction", "shelf": "east"},
        "show_book": {"id": "ID"},
        "find_books": {"keyword": "Dune"},
        "delete_book": {"id": "ID"},
    });
    let project = drafted("library", calls);
    let books = || project.read_json("state.json")["books"].as_array().unwrap().len();
    assert_eq!(books(), 2, "{}", project.read("suites/s.yaml"));
    prove(&project, "none").passed();
    assert_eq!(books(), 2);
    prove(&project, "delete-lost").failed("verify");
}
