use serde_json::json;

use crate::support::model::*;
use crate::support::*;

/// A pass, a failure, an error and a skip, whose names and replies are hostile.
fn mixed() -> Project {
    let hostile = HOSTILE.replace("${", "$${");
    let cases = json!([
        {"test_id": "good", "steps": [{"call": "echo"}]},
        {
            "test_id": "bad # SKIP <b>",
            "steps": [{"call": "reply", "with": {"isError": true, "content": [{"type": "text", "text": hostile}]}}],
        },
        {"test_id": "unsure", "setup": [{"call": "fail"}], "steps": [{"call": "echo"}]},
        {"test_id": "later", "skip": hostile, "steps": [{"call": "echo"}]},
    ]);
    let project = Project::new();
    project.write(
        "suites/s.json",
        format!("{:#}", json!({"suite_id": "s", "name": "S", "test_cases": cases})),
    );
    project
}

#[test]
fn junit_keeps_failures_and_errors_apart_and_is_valid_xml() {
    let project = mixed();
    let written = project.mcp_t("run s fx --reporter junit").exits(1).stdout;
    let document = roxmltree::Document::parse(&written).unwrap();
    assert_eq!(
        ["tests", "failures", "errors"].map(|key| document.root_element().attribute(key).unwrap()),
        ["4", "1", "1"]
    );
    let of = |tag| document.descendants().find(|node| node.has_tag_name(tag)).unwrap();
    assert_eq!(
        ["failure", "error", "skipped"].map(|tag| of(tag).parent().unwrap().attribute("name").unwrap()),
        ["bad # SKIP <b>", "unsure", "later"]
    );
    assert_has(of("failure").text().unwrap(), "]]>\\u{1b}[2J");
    assert_has(of("failure").text().unwrap(), "likely cause: call refused");
    assert_has(
        &project.mcp_t("run s fx --case later --reporter junit").exits(2).stdout,
        "<error message=\"no case passed\"",
    );
}

#[test]
fn tap_has_a_plan_and_no_name_can_skip_a_failure() {
    let written = mixed().mcp_t("run s fx --reporter TAP").exits(1).stdout;
    let points: Vec<&str> = written
        .lines()
        .filter(|line| !line.starts_with(' '))
        .map(|line| line.split(" </script>").next().unwrap())
        .collect();
    assert_eq!(
        points[..6],
        [
            "TAP version 13",
            "1..4",
            "ok 1 - good",
            "not ok 2 - bad \\# SKIP <b>",
            "not ok 3 - unsure",
            "ok 4 - later # SKIP"
        ]
    );
    assert_has(&written, "  status: error");
}

#[test]
fn github_gets_annotations_at_the_line_a_summary_and_no_planted_command() {
    let project = mixed()
        .env("GITHUB_ACTIONS", "true")
        .env("GITHUB_STEP_SUMMARY", "summary.md");
    let ran = project
        .write("summary.md", "earlier\n")
        .mcp_t("run s fx -v --reporter github --reporter junit --output j.xml")
        .exits(1);
    let commands: Vec<&str> = ran
        .stdout
        .lines()
        .chain(ran.stderr.lines())
        .filter(|line| line.trim_start().starts_with("::"))
        .collect();
    let line = project
        .read("suites/s.json")
        .lines()
        .position(|line| line.contains("\"reply\""))
        .unwrap();
    assert_eq!(commands.len(), 2, "{commands:?}");
    assert_has(
        commands[0],
        &format!("::error file=suites/s.json,line={line},title=bad # SKIP <b> failed::step 1"),
    );
    assert!(project.read("summary.md").starts_with("earlier\n# S"));
    assert!(project.read("j.xml").starts_with("<?xml"));
    assert_has(&project.read("summary.md"), "| unsure | error |");
}

#[test]
fn several_reports_are_written_at_once_and_again_afterwards() {
    let project = mixed();
    let flags = |folder: &str| {
        ["junit", "json", "markdown", "html", "tap", "sarif", "github", "otlp"]
            .map(|kind| format!("--reporter {kind}={folder}/{kind}"))
            .join(" ")
    };
    let ran = project.run(&format!("{} --reporter console", flags("first"))).exits(1);
    let again = project
        .mcp_t(&format!("report latest --json {}", flags("again")))
        .passed();
    assert_eq!(items(&again.json["files"]).len(), 8);
    for kind in ["junit", "json", "markdown", "html", "tap", "sarif", "github", "otlp"] {
        assert!(project.read(&format!("first/{kind}")).len() > 100, "{kind}");
        assert_eq!(
            project.read(&format!("first/{kind}")),
            project.read(&format!("again/{kind}")),
            "{kind}"
        );
    }
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&project.read("first/json")).unwrap(),
        ran.json
    );
    let page = project.mcp_t("report").passed().stdout;
    // The rows, the page's own script, and one for each case.
    assert_eq!(page.matches("</script").count(), 2 + 4);
    assert_eq!(page.matches("<img src=x").count(), 0);
    project.mcp_t("report -o by-name.xml").passed();
    assert_eq!(project.read("by-name.xml"), project.read("first/junit"));
    project.mcp_t("report --open").refused("--open needs a file");
}

#[test]
fn a_report_that_could_not_be_written_is_refused_before_the_run() {
    let project = mixed();
    project.write("file", "");
    for (flags, why) in [
        ("--reporter junit", "cannot share stdout"),
        ("--reporter junit --reporter tap --output o", "cannot share o"),
        ("--reporter junit=file/below.xml", "cannot write file/below.xml"),
        ("--reporter jnuit", "did you mean `junit`"),
        ("--otlp", "needs a URL"),
    ] {
        project.run(flags).refused(why);
    }
    assert!(project.calls().is_empty());
}

#[test]
fn a_replayed_run_says_so_in_every_report() {
    let project = Project::empty();
    project.mcp_t("run demo").passed();
    for kind in ["junit", "markdown", "html", "tap", "otlp"] {
        assert_has(
            &project
                .mcp_t(&format!("report --reporter {kind}"))
                .passed()
                .stdout
                .to_lowercase(),
            "replayed",
        );
    }
}

#[test]
fn traces_reach_the_collector_and_the_server_gets_their_context() {
    let model = Model::doing([call("whoami", json!({}))]);
    let collector = Model::new();
    let project = Project::empty()
        .http_fixture(&[], "")
        .with(&model)
        .env("OTEL_EXPORTER_OTLP_HEADERS", "x-api-key=collector%20key");
    let ran = project
        .case(&format!(
            "{}, verify: [{{call: fail, expect_error: true}}]",
            crate::CHAT
        ))
        .run(&format!("--otlp {}", collector.url))
        .passed();
    let sent = collector.seen("agent").remove(0);
    assert_eq!(sent.path.as_str(), "/v1/traces");
    assert_eq!(sent.headers["x-api-key"].to_str().unwrap(), "collector key");
    let spans = sent.body["resourceSpans"][0]["scopeSpans"][0]["spans"]
        .as_array()
        .unwrap();
    let names: Vec<&str> = spans.iter().map(|span| span["name"].as_str().unwrap()).collect();
    assert_eq!(
        names,
        [
            "c",
            "tools/call fail",
            "tools/call whoami",
            "chat scripted",
            "chat scripted",
            "chat scripted",
            "chat scripted"
        ]
    );
    for span in &spans[1..] {
        assert_eq!(span["parentSpanId"], spans[0]["spanId"].as_str().unwrap());
        assert_eq!(span["traceId"], spans[0]["traceId"].as_str().unwrap());
    }
    assert_has(&spans[1].to_string(), "tool_error");
    assert_has(
        &spans[3].to_string(),
        r#"{"key":"gen_ai.usage.input_tokens","value":{"intValue":"100"}}"#,
    );
    let context = format!(
        "00-{}-{}-01",
        spans[2]["traceId"].as_str().unwrap(),
        spans[2]["spanId"].as_str().unwrap()
    );
    assert_has(
        &ran.trial()["turns"][1]["tool_calls"][0]["result"].to_string(),
        &context,
    );
    assert_has(&project.read("frames.jsonl"), &format!("\"traceparent\":\"{context}\""));

    project.write("frames.jsonl", "").steps("{call: echo}").passed();
    assert_lacks(&project.read("frames.jsonl"), "traceparent");
    assert_has(
        &project
            .env("OTEL_EXPORTER_OTLP_ENDPOINT", &closed_port())
            .run("--otlp")
            .exits(2)
            .stderr,
        "cannot send traces",
    );
}

#[test]
fn a_secret_in_the_collectors_address_is_sent_whole_and_not_stored() {
    let collector = Model::new();
    let project = Project::new();
    project
        .case("steps: [{call: echo}]")
        .run(&format!("--otlp {}?api_key=a-long-secret", collector.url))
        .passed();
    assert_has(&collector.seen("agent")[0].path, "/v1/traces");
    assert_lacks(&project.all_text("test_results", ""), "a-long-secret");
}

#[cfg(unix)]
#[test]
fn a_report_goes_through_a_link_and_into_a_pipe() {
    let project = Project::new();
    project.case("steps: [{call: echo}]").write("real.xml", "");
    std::os::unix::fs::symlink("real.xml", project.path("link.xml")).unwrap();
    assert!(project.command("mkfifo", "pipe").status().unwrap().success());
    let pipe = project.path("pipe");
    let reader = std::thread::spawn(move || std::fs::read_to_string(pipe).unwrap());
    project.run("--reporter junit=link.xml --reporter tap=pipe").passed();
    assert!(project.path("link.xml").is_symlink());
    assert!(!project.path("pipe").is_file());
    assert_has(&project.read("real.xml"), "<testsuites");
    assert_has(&reader.join().unwrap(), "ok 1");
}
