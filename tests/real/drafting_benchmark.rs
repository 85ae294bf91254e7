//! How good the suites are that `generate` writes without a model. `.ci/full` runs it, and shows its figures.

use serde_json::{Value, json};

use crate::installed;
use crate::support::*;

const LEAST_VALID_SHARE: f64 = 0.9;
const LEAST_MUTATION_SCORE: u8 = 80;

fn stateful(name: &str) -> Project {
    let command = json!([
        example("stateful"),
        name,
        "--state=state.json",
        "--fault=${FAULT:-none}"
    ]);
    Project::empty().server(&json!({"command": command}).to_string())
}

fn generate(project: &Project) -> Value {
    project
        .mcp_t("generate fx --id s --no-model --include-writes --force --json")
        .passed()
        .json
}

/// The calls of the valid cases, apart from those that are to be refused, as after a deletion.
fn valid_calls(ran: &Ran) -> Vec<&Value> {
    let valid = ran.results().iter().filter(|result| result["tags"][0] == "valid");
    let steps = valid.flat_map(|result| result["trials"][0]["steps"].as_array().into_iter().flatten());
    let is_to_succeed = |step: &&Value| step["error"].is_null() || step["unexpected_error"] == true;
    steps
        .filter(|step| step["kind"] == "call" && step["phase"] != "teardown")
        .filter(is_to_succeed)
        .collect()
}

/// `uncovered` are the tools for which no case can be drafted that touches only what it has made.
fn measure(name: &str, project: &Project, uncovered: &[&str]) {
    let generated = generate(project);
    let summary = &generated["summary"];
    let first = project.run("").passed();
    project.run("").passed();
    let calls = valid_calls(&first);
    let succeeded = calls.iter().filter(|step| step["status"] == "passed").count();
    // A draft that was dropped counts as a call that failed, so that dropping cannot raise the share.
    let attempted = calls.len() + summary["dropped"].as_array().unwrap().len();
    let mutated = project.mcp_t(&format!("mutate s --json --min-score {LEAST_MUTATION_SCORE}"));
    println!(
        "{name}: {} cases, {} skipped; {succeeded} of {attempted} valid calls succeed; mutate {}; {summary}",
        generated["cases"], generated["skipped"], mutated.json["summary"]
    );
    assert!(succeeded as f64 >= LEAST_VALID_SHARE * attempted as f64 && succeeded > 0);
    assert_eq!(summary["uncovered"], json!(uncovered));
    assert_eq!(summary["faults"], json!([]));
    mutated.passed();
}

#[test]
fn filesystem() {
    measure("filesystem", &crate::checks::project("filesystem"), &[]);
}

#[test]
fn git() {
    measure(
        "git",
        &crate::checks::project("git"),
        &["git_commit", "git_add", "git_reset", "git_checkout"],
    );
}

#[test]
fn memory() {
    measure("memory", &crate::checks::project("memory"), &[]);
}

#[test]
fn time() {
    measure("time", &crate::checks::project("time"), &[]);
}

#[test]
fn sqlite() {
    let command = json!([installed("sqlite/bin/mcp-server-sqlite"), "--db-path", "data.db"]);
    measure(
        "sqlite",
        &Project::empty().server(&json!({"command": command}).to_string()),
        &[],
    );
}

#[test]
fn own_helpdesk() {
    measure("helpdesk", &stateful("helpdesk"), &["getInvoice", "removeAgent"]);
}

#[test]
fn own_library() {
    measure("library", &stateful("library"), &["delete_member"]);
}

/// Each fault fails a suite that was drafted before it, and one that is drafted while it is there.
fn assert_caught(server: &str, faults: &[&str]) {
    for fault in faults {
        let earlier = stateful(server);
        generate(&earlier);
        earlier.run(&format!("--var FAULT={fault}")).exits(1);

        let faulty = stateful(server).env("FAULT", fault);
        let found = generate(&faulty)["summary"]["faults"].clone();
        println!("{server} with {fault}: {found}");
        assert_ne!(found, json!([]), "{fault}");
        faulty.run("").exits(1);
    }
}

#[test]
fn own_servers_writes_that_are_not_kept_are_caught() {
    assert_caught(
        "helpdesk",
        &["create-lost", "assignment-lost", "comment-lost", "close-lost"],
    );
    assert_caught("library", &["loan-lost", "delete-lost"]);
}

#[test]
fn own_servers_changes_to_the_wrong_record_are_caught() {
    assert_caught("helpdesk", &["updates-first", "closes-all"]);
    assert_caught("library", &["renames-last", "deletes-first"]);
}

#[test]
fn own_servers_filters_that_are_ignored_are_caught() {
    assert_caught("helpdesk", &["status-ignored", "query-ignored"]);
    assert_caught("library", &["genre-ignored"]);
}
