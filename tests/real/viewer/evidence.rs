//! The report shows what was quoted, and what the server sent.

use serde_json::json;

use super::{browse_report, report_address};
use crate::browser::browse;
use crate::support::model::*;
use crate::support::*;

#[test]
fn every_quote_of_the_demo_leads_to_its_passage() {
    let project = Project::empty();
    project.mcp_t("run demo demo").passed();
    browse_report("evidence.mts", "demo", &project);
}

/// A conversation in which the same words come up again and again, and a judge that quotes each kind of speaker.
fn quoted() -> (Project, Model) {
    let reply = r#""result": {"content": [], "structuredContent": {"copies": 120, "price": 19.90, "left": 2}}"#;
    let noting = vec![("echo".to_owned(), r#"{"zip": "ready 42"}"#.to_owned())];
    let agent = [
        call("reply", json!({})),
        say("It is **ready** – nearly. Shall I go on?"),
        Answer::Reply("Noting it down.".to_owned(), noting),
        calls(&[("fail", "{}"), ("big", r#"{"bytes": 60000}"#)]),
        say("🙂 It is ready now."),
    ];
    let criteria = json!([
        {"quotes": ["\"price\":19.9,\"left\"", "2"], "explanation": "", "verdict": "pass"},
        {"quotes": ["It is ready - nearly", "Noting it", "ready now"], "explanation": "", "verdict": "pass"},
        {"quotes": ["Go on, please", "Out of stock", "😀END"], "explanation": "", "verdict": "pass"},
        {"quotes": ["on the shelf"], "explanation": "", "verdict": "pass"},
    ]);
    let model = Model::new()
        .agent(agent)
        .user([say("Go on, please."), say("###STOP###")])
        .judge([say(&json!({"criteria": criteria}).to_string())]);
    let project = Project::empty()
        .fixture(&[&format!("--reply={reply}")], "")
        .with(&model);
    project.suite(
        "test_cases:
- test_id: quoted
  user_message: Is it ready?
  success_criteria: [{text: Priced, kind: action}, {text: Polite, kind: words}, {text: Tried, kind: action}, Stocked]
  verify: [{call: echo, with: {zip: on the shelf}}]",
    );
    project.run("").passed();
    (project, model)
}

#[test]
fn a_quote_names_its_speaker_and_leads_to_its_own_passage() {
    let (project, _model) = quoted();
    let marked = json!([
        ["Result of reply · turn 1", "«price\": 19.90, \"left»"],
        ["Result of reply · turn 1", "\"left\": «2»"],
        ["Agent · turn 1", "«It is **ready** – nearly»"],
        ["Agent · turn 2", "«Noting it» down"],
        ["Agent · turn 2", "🙂 It is «ready now»"],
        ["User · turn 2", "«Go on, please»"],
        ["Error of fail · turn 2", "«Out of stock»"],
        ["Result of big · turn 2", "«😀END»"],
        ["End state, by call echo", "\"«on the shelf»\""],
    ]);
    project.write("marked.json", marked.to_string());
    browse_report("evidence.mts", "quotes", &project);
}

#[test]
fn a_quote_of_the_first_release_is_found_by_its_turn() {
    let project = Project::empty();
    let result = json!({"test_id": "quoted", "status": "passed", "trials": [{
        "status": "passed",
        "success_criteria": ["Ordered"],
        "turns": [
            {"turn_number": 1, "speaker": "agent", "message": "It is ordered."},
            {"turn_number": 2, "speaker": "agent", "message": "It is ordered now.", "tool_calls": [
                {"tool_name": "order", "sent": true, "input_params": {"n": 2}, "result": {"content": [{"text": "{\"id\":7}"}]}},
            ]},
        ],
        "evaluation": {"criteria": [{"criterion": "Ordered", "reasoning": "", "absence": false, "verdict": "pass", "quotes": [
            {"text": r#"{"result":"{\"id\":7}"#, "turn_number": 2},
            {"text": r#""tool_call":"order","arguments":{"n":2}"#, "turn_number": 2},
            {"text": "“it is  ordered”", "turn_number": 2},
        ]}]},
    }]});
    let run = json!({"format_version": 1, "run_id": "old", "results": [result]});
    let marked = json!([
        ["Turn 2", "«id\": 7»"],
        ["Turn 2", "«order»"],
        ["Turn 2", "«It is ordered» now"],
    ]);
    project
        .write("old.json", run.to_string())
        .write("marked.json", marked.to_string())
        .mcp_t("report old.json --output report.html")
        .passed();
    browse("evidence.mts", "quotes", &report_address(&project));
}

#[test]
fn the_page_reads_any_json_without_changing_its_spelling() {
    let script = format!("node '{ROOT}/tests/real/browser/json.mts'");
    Project::empty().shell(&script).passed();
}

#[test]
fn a_result_is_shown_as_the_server_sent_it() {
    let cases = [
        (
            "in_text",
            "result",
            r#"{"content":[{"type":"text","text":"{\"b\":19.90,\"2\":1234567890123456789,\"1\":[],\"<\":\"\\u003c\"}"}]}"#,
            vec!["{\n  \"b\": 19.90,\n  \"2\": 1234567890123456789,\n  \"1\": [],\n  \"<\": \"\\u003c\"\n}"],
        ),
        (
            "as_stored",
            "result",
            r#"{"content":[],"structuredContent":{"9":1.0,"1":9223372036854775807,"__proto__":{"a":"<b>"}}}"#,
            vec!["{\n  \"9\": 1.0,\n  \"1\": 9223372036854775807,\n  \"__proto__\": {\n    \"a\": \"<b>\"\n  }\n}"],
        ),
        (
            "structured",
            "result",
            r#"{"structuredContent": {"price": 19.90, "id": 12345678901234567890123, "a": 1, "a": 1E3, "key": "Zq7-secret-Zq7"}, "content": []}"#,
            vec![
                "{\n  \"price\": 19.90,\n  \"id\": 12345678901234567890123,\n  \"a\": 1,\n  \"a\": 1E3,\n  \"key\": \"[redacted]\"\n}",
            ],
        ),
        (
            "refusal",
            "error",
            r#"{"code": -32602, "message": "Too dear", "data": [10.00]}"#,
            vec!["JSON-RPC error -32602: Too dear", "[\n  10.00\n]"],
        ),
    ];
    let agent = from(|body| match body["messages"].as_array().unwrap().len() {
        2 => call("reply", json!({})),
        _ => say("All done."),
    });
    let model = Model::new().agent([agent]);
    let project = Project::empty().env("SHOP_TOKEN", "Zq7-secret-Zq7").with(&model);
    let mut sent = json!({});
    for (name, member, text, shown) in cases {
        let command = [example("fixture"), format!("--reply=\"{member}\": {text}")];
        let case = json!({"test_id": name, "steps": [{"say": "Hi"}, {"call": "reply"}]});
        let suite = json!({"suite_id": name, "name": name, "server": {"command": command}, "test_cases": [case]});
        project.write(&format!("all/{name}.json"), suite.to_string());
        sent[name] = json!({"raw": text.replace("Zq7-secret-Zq7", "[redacted]"), "shown": shown});
    }
    project.write("sent.json", sent.to_string()).mcp_t("run all").exits(1);
    browse_report("evidence.mts", "bytes", &project);
}
