//! The user's own files are replaced only with `--force`.

use crate::support::*;

const MINE: &str = "# My notes on mcp-t\n";

/// The command refuses to replace the user's file before it reaches the server, but replaces its own.
#[track_caller]
fn assert_guards(project: &Project, line: &str, path: &str) {
    project.write(path, MINE).write("frames.jsonl", "");
    project.mcp_t(line).refused("pass --force");
    assert_eq!(project.read(path), MINE);
    assert_eq!(project.read("frames.jsonl"), "");

    project.mcp_t(&format!("{line} --force")).passed();
    assert_ne!(project.read(path), MINE);
    project.mcp_t(line).passed();
}

fn with_a_run() -> Project {
    let project = Project::new();
    project.steps("{call: echo}").passed();
    project
}

#[test]
fn a_report_replaces_only_a_report() {
    let project = with_a_run();
    for kind in ["junit", "json", "markdown", "html", "tap", "sarif", "github", "otlp"] {
        assert_guards(
            &project,
            &format!("run s fx --reporter {kind}=out/{kind}"),
            &format!("out/{kind}"),
        );
    }
    assert_guards(&project, "report --output page.html", "page.html");
    project
        .mcp_t("run s fx --reporter tap=out/json")
        .refused("pass --force");
}

#[test]
fn the_reports_of_a_failed_run_are_replaced_too() {
    let project = Project::new();
    project.case("steps: [{call: echo, expect_error: true}]");
    let kinds = ["junit", "json", "markdown", "html", "tap", "sarif", "github", "otlp"];
    let flags = kinds.map(|kind| format!("--reporter {kind}=out/{kind}")).join(" ");
    project.mcp_t(&format!("run s fx {flags}")).exits(1);
    project.mcp_t(&format!("run s fx {flags}")).exits(1);
}

#[test]
fn a_file_of_the_same_format_is_still_the_users() {
    let project = with_a_run();
    for (kind, content) in [
        ("json", r#"{"format_version": 1, "suite_id": "s", "test_cases": []}"#),
        (
            "junit",
            "<?xml version=\"1.0\"?>\n<testsuites tests=\"1\">\n<testsuite name=\"pytest\"/></testsuites>",
        ),
        ("tap", "TAP version 13\n1..1\nok 1 - mine\n"),
        ("html", "<!doctype html>\n<title>mcp-t</title>\n<p>Our notes"),
    ] {
        project
            .write("mine", content)
            .mcp_t(&format!("report --reporter {kind}=mine"))
            .refused("pass --force");
    }
    project.write("mine", "").mcp_t("report --reporter tap=mine").passed();
}

#[test]
fn a_manual_or_a_mock_is_replaced_until_it_is_edited() {
    let project = with_a_run();
    for (line, path) in [
        ("docs fx --output site", "site/index.md"),
        ("docs fx --output site --format html", "site/index.html"),
        ("mock latest --generate server.js", "server.js"),
    ] {
        assert_guards(&project, line, path);
        project
            .write(path, project.read(path).replace('\n', "\r\n"))
            .mcp_t(line)
            .passed();
        project
            .write(path, project.read(path).replacen("echo", "edited", 1))
            .mcp_t(line)
            .refused("pass --force");
    }
}

#[test]
fn a_proxy_does_not_record_over_a_run() {
    let project = with_a_run();
    project.mcp_t("report --reporter json=recordings/kept.json").passed();
    project.mcp_t("record proxy kept fx").refused("is not a recording");
}

#[test]
fn a_badge_replaces_only_a_badge() {
    assert_guards(&Project::empty(), "score demo --badge logo.svg", "logo.svg");
}

#[test]
fn a_recording_replaces_only_a_recording() {
    let model = model::Model::new().agent([model::say("Hello."), model::say("Hello.")]);
    let project = Project::new().with(&model);
    project.case("user_message: Hi, max_turns: 1, expect_tools: {never: [echo]}");
    project.write("kept/s/other.json", MINE);
    assert_guards(&project, "run s fx --record kept", "kept/s/c.json");
}

#[test]
fn a_long_report_is_known_as_ours() {
    let project = Project::new();
    let cases: String = (0..1500)
        .map(|number| {
            format!(
                "- {{test_id: {}{number}, skip: later, steps: [{{call: echo}}]}}\n",
                "c".repeat(90)
            )
        })
        .collect();
    project
        .suite(&format!(
            "test_cases:\n{cases}- {{test_id: last, steps: [{{call: echo}}]}}"
        ))
        .run("")
        .passed();
    for kind in ["junit", "json", "markdown", "html", "tap", "sarif"] {
        let line = format!("report --reporter {kind}=out/{kind}");
        project.mcp_t(&line).passed();
        assert!(project.read(&format!("out/{kind}")).len() > 128 << 10, "{kind}");
        project.mcp_t(&line).passed();
    }
}

#[test]
fn a_report_does_not_replace_a_baseline() {
    let project = Project::new();
    project.steps("{call: echo}").passed();
    project.mcp_t("baseline save main").passed();
    let saved = project.read("test_results/baselines/main.json");
    project
        .run("--reporter json=test_results/baselines/main.json")
        .refused("--force");
    assert_eq!(project.read("test_results/baselines/main.json"), saved);
}
