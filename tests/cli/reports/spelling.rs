//! A stored run keeps each reply as the server spelt it.

use serde_json::{Value, json};

use crate::support::model::*;
use crate::support::*;

const RESULT: &str = r#"{"content": [], "structuredContent": {"price": 19.90, "id": 123456789012345678901234, "2": 1e3, "1": "\u00e9"}}"#;

/// The records of one call by a step and of one by the agent, to a server that sends these members after the id.
fn records(members: &str, suite_keys: &str) -> (Project, [Value; 2]) {
    let model = Model::doing([call("reply", json!({}))]);
    let project = Project::empty()
        .fixture(&[&format!("--reply={members}")], "")
        .env("SHOP_TOKEN", "Zq7-secret-Zq7")
        .with(&model);
    project.suite(&format!(
        "{suite_keys}\ntest_cases: [{{test_id: c, steps: [{{say: Hi}}, {{call: reply}}]}}]"
    ));
    let ran = project.run("");
    let trial = ran.trial();
    let both = [trial["steps"][1].clone(), trial["turns"][1]["tool_calls"][0].clone()];
    (project, both)
}

#[test]
fn numbers_escapes_and_spaces_are_kept() {
    let (project, both) = records(&format!(r#""result": {RESULT}"#), "");
    for record in both {
        assert_eq!(record["reply_text"], RESULT);
    }
    let again = project.mcp_t("report --reporter json").json;
    assert_eq!(again["results"][0]["trials"][0]["steps"][1]["reply_text"], RESULT);
}

#[test]
fn a_result_that_is_spelt_as_it_is_stored_is_not_stored_twice() {
    let result = r#"{"content":[{"type":"text","text":"{\"price\": 19.90}"}],"z":1.5,"a":9223372036854775807}"#;
    let (_project, both) = records(&format!(r#""result":{result}"#), "");
    for record in both {
        assert_eq!(record["result"].to_string(), result);
        assert_eq!(record.get("reply_text"), None);
    }
}

#[test]
fn an_error_is_kept_with_its_data() {
    let error = r#"{"message": "Too dear", "code": -32602, "data": {"limit": 10.00}}"#;
    let (_project, both) = records(&format!(r#""error": {error}"#), "");
    for record in both {
        assert_eq!(record["reply_text"], error);
    }
}

#[test]
fn secrets_go_however_they_are_spelt_and_the_rest_stays() {
    let sent = r#"{"content": [], "a": "\u005aq7-secret-Zq7!", "card": 4111111111111111, "ann@example.com": 19.90}"#;
    let kept = r#"{"content": [], "a": "[redacted]!", "card": "[redacted]", "[redacted]": 19.90}"#;
    let (_project, both) = records(
        &format!(r#""result": {sent}"#),
        r"redact: ['4\d{15}', '\w+@example\.com']",
    );
    for record in both {
        assert_eq!(record["reply_text"], kept);
    }
}

#[test]
fn a_secret_that_is_learned_from_the_reply_itself_goes_too() {
    let sent = r#"{"content": [], "structuredContent": {"token": "\u0058k9-fresh-Xk9", "price": 19.90}}"#;
    let project = Project::empty().fixture(&[&format!(r#"--reply="result": {sent}"#)], "");
    let ran = project.steps("{call: reply, save: {token: $.data.token}}").passed();
    assert_eq!(
        ran.trial()["steps"][0]["reply_text"],
        r#"{"content": [], "structuredContent": {"token": "[redacted]", "price": 19.90}}"#
    );
}

#[test]
fn the_error_of_a_task_is_kept_in_both_eras() {
    for flags in [&["--tasks"][..], &["--tasks", "--discover=modern"]] {
        let tools =
            json!([{"name": "research", "inputSchema": {"type": "object"}, "execution": {"taskSupport": "required"}}]);
        let tools = format!("--tools={tools}");
        let project = Project::empty().fixture(&[flags, &[&tools]].concat(), "");
        let ran = project.steps("{call: research, with: {does: fail, code: 7}}");
        assert_eq!(
            ran.trial()["steps"][0]["reply_text"],
            r#"{"code":7,"message":"Bad things happened"}"#
        );
    }
}
