//! MXCP projects.

use serde_json::json;

use super::{assert_as_named, run_both};
use crate::compliance::{Over, specimen};
use crate::support::model::*;
use crate::support::*;

fn endpoint(project: &Project, path: &str, head: &str, tests: &[String]) {
    let tests: String = tests.iter().map(|test| format!("  - {{{test}}}\n")).collect();
    project
        .write("mxcp-site.yml", "mxcp: 1\nproject: p\npaths: {resources: things}")
        .write(path, format!("mxcp: 1\n{head}\n  tests:\n{tests}"));
}

/// Tests of a tool that returns these text blocks.
fn assert_verdicts(returns: &str, blocks: &[&str], passing: &str, failing: &str) {
    let content = json!(
        blocks
            .iter()
            .map(|text| json!({"type": "text", "text": text}))
            .collect::<Vec<_>>()
    );
    let lines = [("passed", passing), ("failed", failing)]
        .into_iter()
        .flat_map(|(status, lines)| lines.lines().map(move |line| (status, line.trim())));
    let test = |(status, line): (&str, &str)| {
        format!(
            "name: {}, arguments: [{{key: content, value: {content}}}], {line}",
            json!(format!("{line} {status}"))
        )
    };
    let project = Project::new();
    endpoint(
        &project,
        "tools/a.yml",
        &format!("tool:\n  name: reply\n  return: {returns}"),
        &lines.map(test).collect::<Vec<_>>(),
    );
    assert_as_named(&run_both(&project, ".", "fx"));
}

#[test]
fn each_assertion_passes_and_fails_on_an_object() {
    let passing = r#"result: {n: 1_000, ok: yes, deep: {b: 2, a: 1.0}}
        result_contains: {ok: true, deep: {a: 1, b: 2}}
        result_not_contains: [a, salary]
        result_contains_text: '"ok":true'
        result_contains_text: "'ok': True""#;
    let failing = "result: {n: 1000}
        result: null
        result: []
        result_contains: {deep: {a: 1}}
        result_contains: {ok: 1}
        result_not_contains: [salary, n]
        result_contains_item: {n: 1000}
        result_length: 3
        result_contains_text: OK";
    assert_verdicts(
        "{type: object}",
        &[r#"{"n": 1000, "ok": true, "deep": {"a": 1, "b": 2}}"#],
        passing,
        failing,
    );
}

#[test]
fn each_assertion_passes_and_fails_on_a_list() {
    let passing = "result: [{a: 1, b: [1, 2]}, {a: 2}]
        result_contains: {a: 2}
        result_contains_item: {a: 1, b: [1, 2]}
        result_contains_all: [{a: 2}, {a: 1}, {b: [1, 2]}]
        result_not_contains: [c], result_length: 2";
    let failing = "result: [{a: 2}, {a: 1, b: [1, 2]}]
        result_contains_item: {b: [1]}
        result_contains_all: [{a: 1}, {a: 3}]
        result_not_contains: [b]
        result_length: 1";
    assert_verdicts(
        "{type: array}",
        &[r#"{"a": 1, "b": [1, 2]}"#, r#"{"a": 2}"#],
        passing,
        failing,
    );
    assert_verdicts("null", &[r#"{"a": 1}"#], "result: [{a: 1}]", "result: {a: 1}");
    assert_verdicts(
        "{type: array, items: {type: string}}",
        &["1"],
        "result: ['1']\nresult_contains_item: '1'",
        "result: [1]\nresult_not_contains: [a]",
    );
    assert_verdicts(
        "{type: array}",
        &[],
        "result: [], result_length: 0\nresult: null",
        "result: 0",
    );
}

#[test]
fn a_plain_value_has_the_declared_type() {
    assert_verdicts(
        "{type: string}",
        &["0"],
        "result: '0'\nresult_contains_text: '0'",
        "result: 0\nresult_contains_text: '1'",
    );
    assert_verdicts("{type: string}", &["1e5"], "result: 1e5", "result: 1.0e+5");
    assert_verdicts(
        "{type: integer}",
        &["0"],
        "result: 0",
        "result: '0'\nresult: []\nresult: null\nresult: no",
    );
}

#[test]
fn resources_and_prompts_are_tested_and_chosen_by_name() {
    let project = specimen(Over::Stdio, &[], "");
    let tests = [
        "name: given, arguments: [{key: id, value: a}], result: A",
        "name: default, arguments: [], result: A",
    ];
    endpoint(
        &project,
        "things/deep/a.yml",
        "resource:\n  uri: 'notes://{id}'\n  parameters: [{name: id, default: a}]",
        &tests.map(str::to_owned),
    );
    let test = "name: t, arguments: [{key: topic, value: 1}], result_contains_item: {role: user}".to_owned();
    endpoint(
        &project,
        "prompts/b.yml",
        "prompt:\n  name: summarise",
        std::slice::from_ref(&test),
    );
    endpoint(
        &project,
        "tools/off.yml",
        "tool:\n  name: erase\n  enabled: false",
        &[test],
    );
    project
        .write("tools/bare.yml", "mxcp: 1\ntool: {name: bare}")
        .write("dbt_project.yml", "name: x");
    assert_eq!(
        run_both(&project, ".", "fx").of_cases("status"),
        ["skipped", "passed", "passed", "passed"]
    );
    assert_eq!(
        project
            .mcp_t("test resource 'notes://{id}' --server fx --json")
            .passed()
            .json["summary"]["total_tests"],
        2
    );
    project
        .mcp_t("test prompt summarize --server fx")
        .refused("did you mean `prompt/summarise`");

    let said = |role: &str, text: &str| json!({"role": role, "content": {"type": "text", "text": text}});
    let reply =
        json!({"messages": [said("assistant", "first"), said("assistant", " {\"a\": 1}\n"), said("user", "last")]});
    Project::new()
        .steps(&format!(
            "{{call: reply, with: {reply}, data_as: prompt, expect: {{path: $.data, equals: {{a: 1}}}}}}"
        ))
        .passed();
}

#[test]
fn json_output_has_their_shape() {
    let project = Project::new();
    let tests = [
        "name: a, description: First, arguments: [], result: [1]",
        "name: b, arguments: [], result: [9]",
    ];
    endpoint(
        &project,
        "tools/count.yml",
        "tool:\n  name: count",
        &tests.map(str::to_owned),
    );
    endpoint(
        &project,
        "tools/fail.yml",
        "tool:\n  name: fail",
        &["name: c, arguments: []".to_owned()],
    );
    let all = project.mcp_t("test --server fx --json-output").exits(1).json;
    let result = &all["result"];
    let first = &all["result"]["endpoints"][0];
    assert_eq!(
        json!([
            all["status"],
            result["status"],
            result["tests_run"],
            first["endpoint"],
            first["path"]
        ]),
        json!(["ok", "error", 3, "tool/count", "tools/count.yml"])
    );
    let one = project.mcp_t("test tool count --server fx --json-output").exits(1).json["result"].clone();
    let time = &one["tests"][0]["time"];
    assert_eq!(one["status"], "failed");
    assert_eq!(
        one["tests"][0],
        json!({"name": "a", "description": "First", "status": "passed", "time": time.as_f64()})
    );
    assert_has(one["tests"][1]["error"].as_str().unwrap(), "is not as expected");
    assert_eq!(
        project.mcp_t("test tool gone --json-output").exits(2).json["status"],
        "error"
    );
}

#[test]
fn a_user_context_selects_the_identity_that_declares_it() {
    let identities = "identities: {hr: {authorization_token: tok-hr-4f9a1, user_context: {role: hr}}, \
                      guest: {headers: {X-Who: guest}, user_context: {role: guest}}}";
    let project = Project::empty().http_fixture(&[], &format!("headers: {{X-Own: kept}}\n{identities}"));
    let test = |name: &str, role: &str, text: &str| {
        format!("name: {name}, arguments: [], user_context: {{role: {role}}}, result_contains_text: {text}")
    };
    endpoint(
        &project,
        "tools/a.yml",
        "tool:\n  name: whoami",
        &[
            test("passed", "hr", "tok-hr"),
            test("failed", "guest", "tok-hr"),
            test("error", "ceo", "x"),
        ],
    );
    let ran = run_both(&project, ".", "fx");
    assert_as_named(&ran);
    assert_has(ran.of_cases("message")[2], "user_context: {\"role\":\"ceo\"}}}");
    project
        .write("hr.json", "\u{feff}{\"role\": \"hr\"}")
        .mcp_t("test --server fx -u @hr.json")
        .passed();
    project
        .mcp_t("test --server fx --user-context '{role}'")
        .refused("needs a JSON object");

    let tests = [
        "name: a, arguments: [], result_contains_text: key-77e2b04d",
        "name: b, arguments: [], result_contains_text: kept",
        "name: c, arguments: [], result: 0",
    ];
    endpoint(
        &project,
        "tools/a.yml",
        "tool:\n  name: whoami",
        &tests.map(str::to_owned),
    );
    let ran = project
        .mcp_t("test --server fx --json --request-headers '{\"X-Api-Key\": \"key-77e2b04d\"}'")
        .exits(1);
    assert_eq!(ran.of_cases("status"), ["passed", "passed", "failed"]);
    assert_has(
        ran.json["results"][2]["rerun"].as_str().unwrap(),
        "mcp-t test tools/a.yml --server=fx '--request-headers=",
    );
    assert_lacks(&project.all_text("test_results", ""), "77e2b04d");
    project
        .mcp_t("test --server demo --request-headers '{\"a\": \"b\"}'")
        .refused("needs an HTTP server");
}

#[cfg(unix)]
#[test]
fn the_project_is_served_by_mxcp_with_its_flags() {
    let project = Project::empty();
    let path = format!("{}:{}", project.path("bin").display(), std::env::var("PATH").unwrap());
    let project = project.env("PATH", &path);
    std::os::unix::fs::symlink(example("fixture"), project.write("bin/.keep", "").path("bin/mxcp")).unwrap();
    let tests = ["serve", "MXCP_READONLY", "staging"]
        .map(|text| format!("name: {text}, arguments: [], result_contains_text: {text}"));
    endpoint(&project, "tools/a.yml", "tool:\n  name: whoami", &tests);
    assert_eq!(
        project.mcp_t("test --json").exits(1).of_cases("status"),
        ["passed", "failed", "failed"]
    );
    let ran = project.mcp_t("test --readonly --profile staging --debug").passed();
    assert_has_all(&ran.stderr, &["call whoami", "Frames:"]);
    project
        .mcp_t(&format!("test --readonly --server {}", closed_port()))
        .refused("runs by itself");
}

#[test]
fn evals_are_conversations_without_a_judge() {
    let last_is_result =
        |body: &serde_json::Value| body["messages"].as_array().unwrap().last().unwrap()["role"] == "tool";
    let agent = move |body: &serde_json::Value| {
        if last_is_result(body) {
            say("It costs $5.")
        } else {
            call("echo", json!({"n": 1, "deep": {"a": 1, "b": 2}}))
        }
    };
    let model = Model::new().agent([from(agent)]);
    let assertions = [
        (
            "passed",
            "must_call: [{tool: echo, args: {n: 1}}], must_not_call: [wipe]",
        ),
        ("passed", "answer_contains: [COSTS $5], answer_not_contains: [sorry]"),
        ("failed", "must_call: [{tool: echo, args: {deep: {a: 1}}}]"),
        ("failed", "must_call: [{tool: count, args: {}}]"),
        ("failed", "must_not_call: [echo]"),
        ("failed", "answer_contains: [costs, '$6']"),
        ("failed", "answer_not_contains: [IT]"),
    ];
    let tests: String = assertions
        .iter()
        .zip(1..)
        .map(|((status, keys), number)| format!("- {{name: t{number}_{status}, prompt: Hi, assertions: {{{keys}}}}}\n"))
        .collect();
    let project = Project::new().with(&model);
    project.write(
        "evals/a.yml",
        format!("mxcp: 1\nsuite: shop\nmodel: gpt-4o\ntests:\n{tests}"),
    );
    assert_as_named(&run_both(&project, "evals", "fx"));
    assert_eq!(model.last("agent")["model"], "gpt-4o");
    assert!(model.seen("judge").is_empty());
    assert!(model.seen("user").is_empty());
    project
        .write(
            "evals/a.yml",
            "mxcp: 1\nsuite: s\ntests: [{name: a, prompt: Hi, assertions: {}}]",
        )
        .mcp_t("run evals fx")
        .refused("checks nothing");
}

#[test]
fn what_would_be_ignored_is_refused() {
    let project = Project::new();
    for (head, test, cause) in [
        (
            "tool:\n  name: a",
            "name: a, arguments: [], result_contain: {a: 1}",
            "did you mean `result_contains`",
        ),
        (
            "tool:\n  name: a",
            "name: a, arguments: [], result_contains: {}",
            "checks nothing",
        ),
        ("tool:\n  name: a", "name: a, arguments: [{key: a}]", "needs `value`"),
        ("tool:\n  name: a\n  test: []", "name: a", "did you mean `tests`"),
        (
            "tool:\n  name: a\n  parameters: [{name: id}]",
            "name: a, arguments: [{key: ib, value: 1}]",
            "no parameter",
        ),
        (
            "resource:\n  uri: 'a://{id}'",
            "name: a, arguments: []",
            "no value for {id}",
        ),
        (
            "resource:\n  uri: 'a://b'",
            "name: a, arguments: [{key: id, value: 1}]",
            "the URI has no {id}",
        ),
    ] {
        endpoint(&project, "tools/a.yml", head, &[test.to_owned()]);
        project.mcp_t("test --server fx").refused(cause);
    }
    project
        .write("tools/a.yml", "mxcp: 1\ntool: {name: a}")
        .mcp_t("test --server fx")
        .refused("nothing to run");
}
