//! Tokens, tasks, paging and streams on a connection.

use std::time::Duration;

use serde_json::json;

use crate::CHAT;
use crate::support::model::*;
use crate::support::*;

const RESEARCH: &str = r#"--tools=[{"name": "research", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": true}, "execution": {"taskSupport": "required"}}]"#;
const ACCEPTED: &str = "answer: {a: 1}, expect: [{path: $.data.result.action, equals: accept}]";

/// The fixture in both eras, on stdio and over HTTP.
fn everywhere(flags: &[&str], more: &str) -> [Project; 4] {
    let modern = [flags, &["--discover=modern"]].concat();
    [
        Project::empty().fixture(flags, more),
        Project::empty().fixture(&modern, more),
        Project::empty().http_fixture(flags, more),
        Project::empty().http_fixture(&modern, more),
    ]
}

fn was_sent(project: &Project, method: &str) -> bool {
    project.frames().iter().any(|frame| frame["method"] == method)
}

fn compliance(project: &Project) -> Ran {
    project.mcp_t("run compliance fx --json")
}

#[test]
fn a_tool_that_requires_a_task_is_called_as_one() {
    for project in everywhere(&["--tasks", RESEARCH], "") {
        let steps = [
            "{call: research, with: {a: 1}, expect: [{path: $.data.a, equals: 1}]}",
            "{call: research, with: {does: fail, code: -32000}, expect_error: -32000}",
            "{call: research, with: {does: fail}, expect_error: Out of stock}",
            &format!("{{call: research, with: {{does: ask, method: elicitation/create}}, {ACCEPTED}}}"),
        ];
        project.steps(&steps.join(", ")).passed();
        assert_has(&project.mcp_t("call fx research topic=tea").passed().stdout, "tea");
        assert!(!was_sent(&project, "tasks/cancel"));

        let model = Model::doing([call("research", json!({"does": "count"}))]);
        let ran = project.with(&model).case(CHAT).run("").passed();
        assert_eq!(
            ran.trial()["turns"][1]["tool_calls"][0]["result"]["content"][0]["text"],
            "1"
        );
    }
}

#[test]
fn a_send_step_asks_for_no_task() {
    let plain = "{send: {method: tools/call, params: {name: research}}, expect_error: -32601}";
    Project::empty()
        .fixture(&["--tasks", RESEARCH], "")
        .steps(plain)
        .passed();
}

#[test]
fn a_task_may_be_silent_but_is_cancelled_at_the_total_limit() {
    for project in everywhere(&["--tasks", RESEARCH], "tool_timeout: 1\ntool_max_timeout: 1.5") {
        project
            .steps("{call: research, with: {does: sleep}}")
            .failed("`tool_max_timeout`");
        assert!(was_sent(&project, "tasks/cancel"));
    }
}

#[test]
fn a_task_that_cannot_be_asked_for_is_not_the_servers_failure() {
    for (tasks, more) in [("--tasks=undeclared", ""), ("--tasks", "protocol_version: 2025-06-18")] {
        let project = Project::empty().fixture(&[tasks, RESEARCH], more);
        project.steps("{call: research}").erred("runs only as a task");
        project
            .steps("{call: research, expect_error: true}")
            .erred("runs only as a task");
        assert!(project.frames().iter().all(|frame| frame["params"]["task"].is_null()));
    }
    Project::empty()
        .fixture(&[RESEARCH], "")
        .steps("{call: research}")
        .passed();
}

#[test]
fn probes_judge_the_result_of_a_task() {
    let with_default = |does: &str| {
        let schema = json!({"type": "object", "required": ["does"], "properties": {"does": {"enum": [does]}}});
        RESEARCH.replace(r#"{"type": "object"}"#, &schema.to_string())
    };
    for era in ["--discover=legacy", "--discover=modern"] {
        let check = |does| compliance(&Project::empty().fixture(&["--tasks", era, &with_default(does)], ""));
        // `reply` returns its arguments, which are no tool result.
        assert_has(check("reply").check("TOOL-12")["message"].as_str().unwrap(), "research");
        let sound = check("echo");
        for id in ["TOOL-12", "RPC-2", "RPC-3"] {
            assert_lacks(sound.check(id)["message"].as_str().unwrap(), "task");
        }
        assert_eq!(sound.check("RPC-3")["status"], "passed");
    }
    let ran = compliance(&Project::empty().fixture(&["--tasks", RESEARCH], ""));
    assert_eq!(ran.check("TOOL-12")["status"], "passed");
    assert_eq!(ran.check("TASK-2")["status"], "passed");
}

#[test]
fn the_proxy_records_the_result_of_a_task() {
    for era in ["--discover=legacy", "--discover=modern"] {
        let project = Project::empty().http_fixture(&["--tasks", era, RESEARCH], "");
        project.case("steps: [{call: research, with: {does: count}}]");
        project
            .mcp_t(&format!("run s -- {BINARY} record proxy heard fx"))
            .passed();
        let recording: serde_json::Value = serde_json::from_str(&project.read("recordings/heard.json")).unwrap();
        assert_eq!(recording["steps"][0]["result"]["content"][0]["text"], "1");
    }
}

#[test]
fn an_empty_cursor_that_leads_nowhere_ends_the_list_with_a_warning() {
    for way in ["restart", "nothing", "refuse"] {
        let project = Project::empty().fixture(&[&format!("--last-cursor={way}")], "");
        let ran = project
            .steps("{list: tools, expect: [{path: $.data, length: 16}]}")
            .passed();
        assert_has(&ran.warnings(), "empty `nextCursor`");
        let ran = compliance(&project);
        assert_eq!(ran.check("PAGE-1")["status"], "warning");
        assert_eq!(ran.check("TOOL-1")["status"], "passed");
    }
    let modern = Project::empty().fixture(&["--last-cursor=restart", "--discover=modern"], "");
    assert_eq!(compliance(&modern).check("PAGE-1")["status"], "failed");
}

#[test]
fn an_empty_cursor_that_leads_on_is_followed() {
    let project = Project::empty().fixture(&["--page=6"], "");
    let ran = project
        .steps("{list: tools, expect: [{path: $.data, length: 16}]}")
        .passed();
    assert_lacks(&ran.warnings(), "nextCursor");
    assert_eq!(
        compliance(&project).check("PAGE-1")["message"],
        "`tools/list` ended after 3 pages"
    );
}

#[test]
fn a_question_is_answered_after_a_flood_of_progress() {
    let step = format!("{{call: ask, with: {{method: elicitation/create, progress_first: 1100}}, {ACCEPTED}}}");
    Project::new().steps(&step).passed();
    Project::empty().http_fixture(&[], "").steps(&step).passed();
}

#[test]
fn a_stream_is_picked_up_however_often_the_server_closes_it() {
    let asks_by_get = format!("{{call: ask, with: {{method: elicitation/create, by_get: true}}, {ACCEPTED}}}");
    for step in [asks_by_get.as_str(), "{call: echo, with: {cut: resumable}}"] {
        let project = || Project::empty().http_fixture(&["--closes=12"], "tool_timeout: 20");
        project().steps(step).passed();
        let through_proxy = format!("run s --json -- {BINARY} record proxy heard fx");
        project()
            .case(&format!("steps: [{step}]"))
            .mcp_t(&through_proxy)
            .passed();
    }
}

#[test]
fn a_probe_resumes_a_stream_however_often_the_server_closes_it() {
    let schema = json!({"type": "object", "required": ["cut"], "properties": {"cut": {"enum": ["resumable"]}}});
    let tools = json!([{"name": "polled", "inputSchema": schema, "annotations": {"readOnlyHint": true}}]);
    let project = Project::empty().http_fixture(&["--closes=12", &format!("--tools={tools}")], "tool_timeout: 20");
    // Only a tool that has answered is called again without its argument.
    assert_has(
        compliance(&project).check("TOOL-11")["message"].as_str().unwrap(),
        "`polled` without `cut`",
    );
}

#[test]
fn the_time_of_our_model_is_not_the_servers() {
    let sampling = json!({"does": "ask", "method": "sampling/createMessage", "params": {"messages": [{"role": "user", "content": {"type": "text", "text": "A word?"}}]}});
    std::thread::scope(|scope| {
        for tool in ["ask", "research"] {
            for project in everywhere(&["--tasks", RESEARCH], "tool_timeout: 2\ntool_max_timeout: 2") {
                let slow = Answer::After(Duration::from_millis(2200), Box::new(say("Orange")));
                let model = Model::doing([call(tool, sampling.clone()), slow]);
                scope.spawn(move || {
                    let ran = project.with(&model).case(CHAT).run("").passed();
                    assert_has(
                        &ran.trial()["turns"][1]["tool_calls"][0]["result"].to_string(),
                        "Orange",
                    );
                });
            }
        }
    });
}

#[test]
fn a_tool_timeout_that_equals_the_default_counts_in_probes() {
    let schema = json!({"type": "object", "required": ["ms"], "properties": {"ms": {"enum": [2200]}}});
    let tools = format!("--tools={}", json!([{"name": "slow", "inputSchema": schema}]));
    let is_cancelled = |more: &str| {
        let project = Project::empty().fixture(&[&tools], &format!("tools: {{read_only: [slow]}}\n{more}"));
        project.mcp_t("run compliance fx --json --protocol-version 2025-06-18");
        let frames = project.frames();
        let call = frames.iter().find(|frame| frame["params"]["name"] == "slow").unwrap();
        frames.iter().any(|frame| frame["params"]["requestId"] == call["id"])
    };
    assert!(is_cancelled(""));
    assert!(!is_cancelled("tool_timeout: 60"));
}

#[test]
fn an_illegal_meta_key_only_warns_where_a_vendor_chose_it() {
    for (key, status) in [
        ("openai/toolInvocation/invoking", "warning"),
        ("_fastmcp", "warning"),
        ("-mine", "failed"),
        ("io.modelcontextprotocol/a/b", "failed"),
        ("openai/outputTemplate", "passed"),
    ] {
        let tools = json!([{"name": "app", "inputSchema": {"type": "object"}, "_meta": {key: 1}}]);
        let project = Project::empty().fixture(&[&format!("--tools={tools}")], "");
        let ran = project.mcp_t("run compliance fx --json --fail-on must");
        assert_eq!(ran.check("RPC-12")["status"], status, "{key}");
    }
}

#[test]
fn a_read_step_expands_a_template() {
    let project = Project::new();
    let read = |template: &str, with: &str, uri: &str| {
        format!("{{read: '{template}', with: {with}, expect: [{{equals: '{uri}'}}]}}")
    };
    let steps = [
        read(
            "echo://{name}/v{version}",
            "{name: a b/é, version: 1.10}",
            "echo://a%20b%2F%C3%A9/v1.10",
        ),
        read(
            "echo://x/{+path}{?tag*,page}",
            "{path: a/b, tag: [c, d]}",
            "echo://x/a/b?tag=c&tag=d",
        ),
        "{call: echo, with: {id: 'x/y', uri: 'echo://{id}'}, save: {id: $.data.id, uri: $.data.uri}}".to_owned(),
        read("${uri}", "{id: '${id}'}", "echo://x%2Fy"),
    ];
    project.steps(&steps.join(", ")).passed();
    project
        .steps("{read: 'echo://{id}', with: {}}")
        .refused("no value for {id}");
    project
        .steps("{read: 'echo://{id}', with: {id: 1, di: 1}}")
        .refused("has no {di}");
    project
        .steps("{read: 'echo://{id', with: {id: 1}}")
        .refused("not a valid template");
}

#[test]
fn probes_read_through_a_template() {
    let project = Project::empty().fixture(&["--library"], "");
    compliance(&project);
    assert!(
        project
            .frames()
            .iter()
            .any(|frame| frame["params"]["uri"] == "note://1")
    );
}

#[test]
fn the_agent_reads_through_a_template_and_coverage_counts_it() {
    let is_covered = |arguments| {
        let model = Model::doing([call("mcp_read_resource", arguments)]);
        let project = Project::empty().fixture(&["--library"], "").with(&model);
        project.case(CHAT).run("").passed();
        assert_lacks(&project.read("frames.jsonl"), "{name}");
        let coverage = project.mcp_t("coverage s fx --json").json;
        coverage["resources"].as_array().unwrap().last().unwrap()["covered"] == true
    };
    assert!(is_covered(json!({"uri": "note://{name}", "name": "a"})));
    assert!(!is_covered(json!({"uri": "note://{name}"})));
    assert!(!is_covered(json!({"uri": "note://a/comments"})));
}

#[test]
fn generated_cases_read_templates_and_call_tasks() {
    let project = Project::empty().fixture(&["--library", "--tasks", RESEARCH], "");
    project.mcp_t("generate fx --id s").passed();
    assert!(
        project
            .run("")
            .passed()
            .of_cases("test_id")
            .contains(&"read_template_a")
    );
    assert_has(&project.read("suites/s.yaml"), "note://{name}");
    assert!(was_sent(&project, "tasks/result"));
}

#[test]
fn an_mxcp_test_sends_its_values_as_mxcp_reads_them() {
    let project = Project::new();
    let test = "{name: t, arguments: [{key: to, value: 'a@b c'}], result: 'echo://a@b%20c'}";
    let endpoint = format!("mxcp: 1\nresource: {{uri: 'echo://{{to}}', return: {{type: string}}, tests: [{test}]}}");
    project
        .write("mail.yml", endpoint)
        .mcp_t("run mail.yml fx --json")
        .passed();
}
