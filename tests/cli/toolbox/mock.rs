use serde_json::Value;

use super::long_numbers;
use crate::support::*;

fn recorded() -> Project {
    let project = Project::new();
    project
        .piped(
            "record start fx",
            ".call count\n\
             .call echo n=1 zip=a\n\
             .call count\n\
             .call fail {\"code\": -32000}\n\
             .call sleep {\"ms\": 200}\n\
             .save r",
        )
        .passed();
    project
}

fn answers(project: &Project, flags: &str, calls: &str) -> Vec<Value> {
    let script: String = calls.split(';').map(|call| format!(".call {call}\n")).collect();
    let ran = project
        .piped(&format!("inspect --json -- {BINARY} mock r {flags}"), &script)
        .passed();
    ran.json["commands"]
        .as_array()
        .unwrap()
        .iter()
        .map(|command| command["output"].clone())
        .collect()
}

#[test]
fn each_mode_picks_its_answer_and_a_miss_is_never_a_wrong_one() {
    let project = recorded();
    let texts = |flags, calls| {
        answers(&project, flags, calls)
            .iter()
            .map(|answer| answer["text"].as_str().unwrap().chars().take(24).collect())
            .collect::<Vec<String>>()
    };
    let echo = r#"{"n":1,"zip":"a"}"#;
    let miss = "The recording has no ans";
    assert_eq!(
        texts("", "count;count;count;echo zip=a n=1;echo n=2;fail {\"code\": -32000}"),
        ["1", "2", "2", echo, miss, "JSON-RPC error -32000: B"]
    );
    assert_eq!(texts("--mode tool", "echo n=2;whoami"), [echo, miss]);
    assert_eq!(
        texts("--mode sequential", "whoami;whoami;whoami;whoami;whoami;whoami")[..2],
        ["1", echo]
    );
    assert_eq!(
        texts("--mode sequential", "count;count;count;count;count;count")[5],
        miss
    );
    let empty = answers(&project, "--on-missing empty", "echo n=2").remove(0);
    assert_eq!(empty["text"], "");
    assert_eq!(empty["is_error"], false);
    // Only lower bounds, which a slow machine cannot break.
    assert!(answers(&project, "--latency original", "sleep {\"ms\": 200}")[0]["ms"].as_f64() >= Some(200.0));
    assert!(answers(&project, "--latency 150", "count")[0]["ms"].as_f64() >= Some(150.0));
    project.mcp_t("mock none").refused("no recording or run `none`");
}

#[test]
fn a_stored_run_is_mocked_well_enough_to_pass_again() {
    let project = Project::empty();
    let id = project.mcp_t("run demo --json").passed().json["run_id"]
        .as_str()
        .unwrap()
        .to_owned();
    project.mcp_t(&format!("run demo -- {BINARY} mock {id}")).passed();
    project
        .mcp_t(&format!(
            "call list_orders -- {BINARY} mock {id} --case create_then_read"
        ))
        .exits(1);
}

#[test]
fn the_mock_passes_the_compliance_suite_on_both_transports_in_every_revision() {
    let project = Project::empty().server(&format!("command: {}", example("specimen")));
    let listed = |command: &str, key: &str| {
        project.piped("inspect fx --json", command).passed().json["commands"][0]["output"][0][key]
            .as_str()
            .unwrap()
            .to_owned()
    };
    project
        .piped(
            "record start fx",
            &format!(
                ".read {}\n.prompt {}\n.save r",
                listed(".resources", "uri"),
                listed(".prompts", "name")
            ),
        )
        .passed();
    project.write("servers/stdio.yaml", format!("command: {BINARY} mock r"));
    project.write(
        "servers/http.yaml",
        format!("command: {BINARY} mock r --http ${{PORT}}\nurl: http://127.0.0.1:${{PORT}}/mcp"),
    );
    for server in ["stdio", "http"] {
        project
            .mcp_t(&format!("run compliance {server} --protocol-version all --json"))
            .passed();
    }
}

#[test]
fn long_numbers_stay_exact_on_both_transports() {
    let project = long_numbers::recorded();
    // Adding to a recording reads and writes what it has.
    project
        .piped("record proxy r fx", r#"{"id": "list", "method": "tools/list"}"#)
        .passed();
    long_numbers::assert_are_exact(|frames| project.piped("mock r", frames).passed().stdout);
    project.write(
        "servers/http.yaml",
        format!("command: {BINARY} mock r --http ${{PORT}}\nurl: http://127.0.0.1:${{PORT}}/mcp"),
    );
    long_numbers::assert_are_exact(|frames| project.piped("record proxy other http", frames).passed().stdout);
}

#[test]
fn long_numbers_in_replies_stay_exact_from_a_run_and_a_session() {
    let data = r#""structuredContent":{"id":123456789012345678901234567890,"price":0.12345678901234567890123}"#;
    let project = Project::new().fixture(&[&format!(r#"--reply="result":{{"content":[],{data}}}"#)], "");
    let recorded = project.steps("{call: reply}").passed().json;
    let id = recorded["run_id"].as_str().unwrap();
    project.piped("record start fx", ".call reply\n.save r").passed();
    for recording in [id, "r"] {
        let ran = project
            .mcp_t(&format!("run s --json -- {BINARY} mock {recording}"))
            .passed();
        assert_has(ran.trial()["steps"][0]["reply_text"].as_str().unwrap(), data);
    }
}

#[test]
fn a_replay_sends_no_other_integer_than_the_recorded_one() {
    let step = |number: &str| {
        let params = format!(r#"{{"name": "typed", "arguments": {{"data": {{"n": {number}}}}}}}"#);
        let result = format!(r#"{{"content": [], "structuredContent": {{"n": {number}}}}}"#);
        format!(r#"{{"method": "tools/call", "params": {params}, "result": {result}, "ms": 0.10000000000000001}}"#)
    };
    let steps = ["18446744073709551615", "0.10000000000000001", "18446744073709551617"].map(step);
    let project = Project::new();
    project.write(
        "r.json",
        format!(r#"{{"format_version": 1, "steps": [{}]}}"#, steps.join(",")),
    );
    let found = project.mcp_t("record replay r.json fx --strict --json").exits(2).json;
    assert_eq!(texts_under(&found["steps"], "status"), ["passed", "passed", "error"]);
    assert_eq!(project.calls().len(), 2);
    assert_has(&project.read("frames.jsonl"), "18446744073709551615");
}
