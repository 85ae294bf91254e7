//! A user's words decide nothing, even where they read like mcp-t's own.

use serde_json::{Value, json};

use crate::support::*;

/// Reasons to skip a case. All but the first read like those of a case that was cut off.
const REASONS: [&str; 4] = [
    "later",
    "interrupted by the move to v2",
    "interrupted",
    "not run, because of --fail-fast",
];

/// The case `on` calls `echo`, or the tool in the variable `TOOL`. The case `off` is skipped.
fn with_skipped_case(reason: &str) -> Project {
    let project = Project::new();
    let on = json!({"test_id": "on", "steps": [{"call": "${TOOL:-echo}"}]});
    let off = json!({"test_id": "off", "skip": reason, "steps": [{"call": "count"}]});
    project.suite(&format!("test_cases: [{on}, {off}]"));
    project
}

#[test]
fn a_skip_is_ordinary_whatever_its_reason_says() {
    for reason in REASONS {
        let project = with_skipped_case(reason);
        let ran = project.run("").passed();
        assert_eq!(ran.of_cases("status"), ["passed", "skipped"]);
        assert_eq!(ran.of_cases("message")[1], reason);
        project.mcp_t("show run latest").passed();
        project.mcp_t("run --resume latest").passed();
        assert_eq!(project.calls(), ["echo"]);
    }
}

#[test]
fn such_a_skip_does_not_leave_a_comparison_with_a_baseline_open() {
    for reason in REASONS {
        let project = with_skipped_case(reason);
        project.run("--var TOOL=fail").exits(1);
        project.mcp_t("baseline save main").passed();
        let ran = project.run("--var TOOL=fail --baseline main").passed();
        assert_eq!(ran.json["comparison"]["forgiven"], 1, "{reason}");
        assert_eq!(
            project.mcp_t("compare --baseline main --json").passed().json["cut_off"],
            0,
            "{reason}"
        );
    }
}

#[test]
fn such_a_skip_is_not_among_the_failures_to_run_again() {
    for reason in REASONS {
        let project = with_skipped_case(reason);
        project.run("--var TOOL=fail").exits(1);
        assert_eq!(project.run("--failed").passed().of_cases("test_id"), ["on"], "{reason}");
        project.run("--failed").refused("nothing to run again");
    }
}

/// A stored run of three commands that are named like requests, and of one real request.
fn with_misleading_names() -> Project {
    let project = Project::new();
    let steps = [
        "{run: echo from the command, name: 'read note://a'}",
        "{run: echo from the command, name: call count}",
        "{run: echo from the command, name: prompt a}",
        "{call: echo, name: read it back, with: {n: 1}}",
    ];
    project.steps(&steps.join(", ")).passed();
    project
}

#[test]
fn a_command_that_is_named_like_a_request_is_not_replayed() {
    let project = with_misleading_names();
    project.write("frames.jsonl", "");
    let replayed = project.mcp_t("record replay latest fx --json").passed().json;
    assert_eq!(replayed["summary"], json!({"matched": 1, "changed": 0, "error": 0}));
    assert_eq!(project.calls(), ["echo"]);
    assert_lacks_all(&project.read("frames.jsonl"), &["resources/read", "prompts/get"]);
}

#[test]
fn a_command_that_is_named_like_a_request_is_not_mocked() {
    let project = with_misleading_names();
    let script = ".call echo n=1\n.read note://a\n.call count\n.prompt a";
    let session = project.piped(&format!("inspect --json -- {BINARY} mock latest"), script);
    let commands = session.json["commands"].as_array().unwrap();
    let is_error: Vec<&Value> = commands.iter().map(|command| &command["output"]["is_error"]).collect();
    assert_eq!(is_error, [false, true, true, true], "{}", session.stdout);
    assert_lacks(&session.stdout, "from the command");

    project.mcp_t("mock latest --generate mock.js").passed();
    assert_lacks_all(&project.read("mock.js"), &["note://a", "from the command"]);
}
