//! Calls of tools from the page.

use serde_json::{Value, json};

use super::Ui;
use crate::support::*;

impl Ui {
    fn call(&self, tool: &str, arguments: &str) -> Value {
        self.api("tools", json!({"server": "fx", "tool": tool, "arguments": arguments}))
    }
}

#[test]
fn tools_are_called_on_one_connection_until_the_server_dies() {
    let project = Project::new().fixture(&[], "tools: {deny: [wipe]}\nenv: {API_KEY: a-long-secret-value}");
    let ui = Ui::start(&project, "");
    assert_eq!(ui.api("tools", json!({"server": "fx"}))["tools"][0]["name"], "echo");
    for (tool, answer) in [
        ("count", "\"1\""),
        ("count", "\"2\""),
        ("wipe", "tools.deny"),
        ("whoami", "[redacted]"),
        ("crash", "exited with status 3"),
        ("count", "\"1\""),
    ] {
        assert_has(&ui.call(tool, "{}").to_string(), answer);
    }
}

#[test]
fn a_tool_that_is_denied_while_the_page_is_open_is_refused() {
    let project = Project::new();
    let open = project.read("servers/fx.yaml");
    let ui = Ui::start(&project, "");
    assert_eq!(ui.call("count", "{}")["sent"], true);
    assert_eq!(ui.api("tools", json!({"server": "fx"}))["denied"], json!([]));

    for (policy, refusal) in [
        ("{deny: [wipe]}", "tools.deny"),
        ("{denny: [wipe]}", "did you mean `deny`"),
    ] {
        project.write("servers/fx.yaml", format!("{open}\ntools: {policy}"));
        assert_has(ui.call("wipe", "{}")["error"].as_str().unwrap(), refusal);
    }
    project.write("servers/fx.yaml", format!("{open}\ntools: {{deny: [wipe]}}"));
    assert_eq!(ui.api("tools", json!({"server": "fx"}))["denied"], json!(["wipe"]));
    assert!(!project.was_called("wipe"));

    project.write("servers/fx.yaml", open);
    assert_eq!(ui.call("wipe", "{}")["sent"], true);
}

#[test]
fn a_slow_call_holds_up_no_other_and_is_cancelled_when_the_page_stops_waiting() {
    let project = Project::new();
    let ui = Ui::start(&project, "");
    let slow = ui.post("tools", json!({"server": "fx", "tool": "sleep"}));
    wait_until(|| project.read_so_far("frames.jsonl").contains("tools/call"));
    assert_eq!(ui.api("tools", json!({"server": "fx"}))["tools"][0]["name"], "echo");
    assert_has(&ui.call("count", "{}").to_string(), "\"1\"");
    assert_lacks(&project.read("frames.jsonl"), "notifications/cancelled");
    drop(slow);
    wait_until(|| project.read_so_far("frames.jsonl").contains("notifications/cancelled"));
    assert_has(&ui.call("count", "{}").to_string(), "\"2\"");
}

#[test]
fn a_number_arrives_as_it_was_typed_or_not_at_all() {
    let project = Project::new();
    let ui = Ui::start(&project, "");
    for (arguments, refusal) in [
        (
            r#"{"a": {"b": [1, 123456789012345678901]}}"#,
            "`a.b[1]`: 123456789012345678901 has more digits",
        ),
        (
            r#"{"n": 0.12345678901234567890}"#,
            "`n`: 0.12345678901234567890 has more digits",
        ),
        (r#"{"n": 1e-999}"#, "`n`: 1e-999"),
        ("[1]", "not a JSON object"),
    ] {
        assert_has(ui.call("echo", arguments)["error"].as_str().unwrap(), refusal);
    }
    assert!(!project.was_called("echo"));
    let call = ui.call(
        "echo",
        r#"{"n": 9007199254740993, "price": 19.90, "big": 1e3, "zip": "123456789012345678901"}"#,
    );
    assert_eq!(call["invalid_arguments"], Value::Null);
    assert_has(&project.read("frames.jsonl"), r#""n":9007199254740993"#);
}

#[test]
fn arguments_that_break_the_schema_are_sent_and_their_field_is_named() {
    let project = Project::new();
    let call = Ui::start(&project, "").call("echo", r#"{"zip": 7}"#);
    assert_eq!(call["sent"], true);
    assert_has(call["invalid_arguments"].as_str().unwrap(), "at /zip");
}
