//! What a person reads on the terminal, held to the files in `snapshots/`.
//!
//! After a change that is meant, `INSTA_UPDATE=always cargo test --test cli terminal` writes them again.

use serde_json::json;

use crate::compliance::{Over, specimen};
use crate::support::model::*;
use crate::support::*;

/// What differs from one run to the next, and what stands for it.
const FILTERS: [(&str, &str); 9] = [
    (r"\d{4}-\d\d-\d\d_[\d-]+_[0-9a-f-]{36}", "[RUN]"),
    (r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d(:[\d.]+Z?)?", "[DATE]"),
    // A probe sends two random numbers, and looks for their product.
    (r"\d{4,}\*\d{4,}", "[FACTORS]"),
    (r"(…|reply has )\d{7,}", "$1[PRODUCT]"),
    (r"\b[0-9a-f]{8}\b", "[ID]"),
    (r"\b\d+(\.\d+)? ?(ms|s)\b", "[TIME]"),
    (
        r#""name":"mcp-t","version":"[^"]+""#,
        r#""name":"mcp-t","version":"[VERSION]""#,
    ),
    // The width of a column follows from the times in it.
    (r" +│", " │"),
    (r"─+", "─"),
];

#[track_caller]
fn assert_shows(name: &str, project: &Project, line: &str) {
    let ran = project.mcp_t(line);
    let shown = format!(
        "$ mcp-t {line}\n--- stderr\n{}--- stdout\n{}--- exit code {}",
        ran.stderr, ran.stdout, ran.code
    );
    let mut settings = insta::Settings::clone_current();
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    for (pattern, replacement) in FILTERS {
        settings.add_filter(pattern, replacement);
    }
    settings.bind(|| insta::assert_snapshot!(name, shown));
}

#[test]
fn a_pass() {
    let project = Project::new();
    project.suite(
        "test_cases:
- test_id: counts
  steps:
  - {call: count, expect: [{equals: 1}]}
  - {call: count, expect: [{equals: 2}]}
- test_id: later
  skip: needs a database
  steps: [{call: echo}]",
    );
    assert_shows("pass", &project, "run s fx -j1");
}

#[test]
fn a_failed_step() {
    let project = Project::new();
    project.suite(
        "test_cases:
- test_id: orders_tea
  steps:
  - call: echo
    with: {item: coffee, quantity: 2}
    expect: [{path: $.data, equals: {item: tea, quantity: 2}}]",
    );
    assert_shows("failed_step", &project, "run s fx");
}

#[test]
fn a_verbose_conversation() {
    let model = Model::new()
        .agent([
            say("Which tea?"),
            call("echo", json!({"item": "sencha"})),
            say("Your sencha is ordered."),
        ])
        .user([say("Sencha, please."), say("###STOP###")])
        .judge([say(&verdicts(&[("pass", r#""item":"sencha""#)]))]);
    let project = Project::new().with(&model);
    project.case("user_message: Order a tea., success_criteria: A tea is ordered., expect_tools: {called: [echo]}");
    assert_shows("verbose_conversation", &project, "run s fx --verbose");
}

#[test]
fn a_held_back_call() {
    let model = Model::new()
        .agent([call("wipe", json!({})), say("I could not wipe it.")])
        .judge([say(&verdicts(&[("fail", "I could not wipe it.")]))]);
    let project = Project::new().with(&model);
    project.case("user_message: Wipe it all., success_criteria: It is wiped.");
    assert_shows("held_back_call", &project, "run s fx --verbose");
}

#[test]
fn a_file_with_mistakes() {
    let project = Project::new();
    project.suite(
        "paralelism: 2
test_cases:
- test_id: a
  user_message: Hi
  max_turns: many
  success_criteria: Fine
- test_id: b
  steps: [{call: echo, expect: [{containz: tea}]}]",
    );
    assert_shows("file_with_mistakes", &project, "run s fx");
}

#[test]
fn a_comparison() {
    let project = Project::new();
    let run = |cases: [(&str, &str); 4]| {
        let cases = cases.map(|(id, tool)| json!({"test_id": id, "steps": [{"call": tool}]}));
        project.suite(&format!("test_cases: {}", json!(cases))).run("").exits(1);
    };
    run([
        ("breaks", "echo"),
        ("heals", "fail"),
        ("stays", "echo"),
        ("leaves", "echo"),
    ]);
    run([
        ("breaks", "fail"),
        ("heals", "echo"),
        ("stays", "echo"),
        ("comes", "echo"),
    ]);
    assert_shows("comparison", &project, "compare");
}

#[test]
fn a_compliance_run() {
    let project = specimen(Over::Stdio, &["--break=LIFE-6,TOOL-5", "--only=2025-11-25"], "");
    assert_shows(
        "compliance",
        &project,
        "run compliance fx -j1 --check LIFE-1,LIFE-6,TOOL-5,HTTP-1",
    );
}

#[test]
fn a_security_run() {
    let project = specimen(Over::Stdio, &["--hazards", "--break=INJ-4", "--tools=greet"], "");
    assert_shows("security", &project, "run security fx -j1 --check INJ-4,POI-1,AUTH-1");
}
