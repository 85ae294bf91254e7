//! What is redacted, and what is left alone.

use serde_json::{Value, json};

use crate::support::model::*;
use crate::support::*;

/// What programs rely on: every key, the type of every value, and the words and ids.
fn structure(value: &Value, key: &str) -> Value {
    const KEPT: &str = "status state kind role speaker phase verdict completion_reason suite_id test_id tool_name \
                        suite_type transport direction method model";
    match value {
        Value::Object(fields) => {
            // A step has `action` only where its title, which is text, does not say the same.
            let fields = fields.iter().filter(|(key, _)| *key != "action");
            fields
                .map(|(key, field)| (key.clone(), structure(field, key)))
                .collect()
        }
        Value::Array(items) => items.iter().map(|item| structure(item, key)).collect(),
        Value::String(_) if KEPT.split_whitespace().any(|kept| kept == key) => value.clone(),
        Value::String(_) => json!("text"),
        Value::Number(_) => json!(0),
        _ => value.clone(),
    }
}

fn outputs(redact: &str, password: &str) -> Vec<Value> {
    let model = Model::doing([call("echo", json!({"username": "ann"}))]);
    let project = Project::new().with(&model).env("DB_PASSWORD", password);
    project.suite(&format!(
        "redact: {redact}
test_cases:
- {{test_id: user_chat, user_message: Hi, success_criteria: Fine}}
- {{test_id: user_steps, steps: [{{call: fail}}]}}"
    ));
    let mut documents = vec![project.run("-j1 --record tape").exits(1).json];
    documents[0].as_object_mut().unwrap().remove("tool_lists");
    project.mcp_t("baseline save main").passed();
    assert_eq!(
        project.run("--baseline main --replay tape").passed().json["comparison"]["forgiven"],
        1
    );
    assert_eq!(project.run("--failed").exits(1).of_cases("test_id"), ["user_steps"]);
    project.run("--resume latest").exits(1);
    project.mcp_t("show run").passed();
    for line in ["show suite s", "run s fx --dry-run", "coverage s fx", "list suites"] {
        documents.push(project.mcp_t(&format!("{line} --json")).passed().json);
    }
    documents.iter().map(|document| structure(document, "")).collect()
}

#[test]
fn no_pattern_or_password_changes_the_structure_of_a_file_or_an_output() {
    let plain = outputs("[]", "");
    for (redact, password) in [
        (r"['user\w*']", ""),
        (r"['\d+']", ""),
        ("[status, failed, suite, name, kind, agent, echo, call]", ""),
        ("[]", "call_refused"),
        ("[]", "timestamp"),
    ] {
        for (redacted, plain) in outputs(redact, password).iter().zip(&plain) {
            assert_eq!(redacted, plain, "{redact} {password}");
        }
    }
}

#[test]
fn data_is_redacted_under_any_key_and_no_member_is_lost() {
    let project = Project::new();
    let data = "{status: card-1, id: card-2, pin: 4711, card-3: a, card-4: b}";
    project.suite(&format!(
        "redact: ['card-\\d', '\\b4711\\b']\ntest_cases: [{{test_id: c, steps: [{{call: echo, with: {data}}}]}}]"
    ));
    let ran = project.run("--trace").passed();
    assert_eq!(
        ran.trial()["steps"][0]["input_params"],
        json!({
            "status": "[redacted]",
            "id": "[redacted]",
            "pin": "[redacted]",
            "[redacted]": "a",
            "[redacted] (5)": "b",
        })
    );
    assert_lacks(&project.all_text("test_results", ""), "card-");
    assert_has(&project.read("frames.jsonl"), "card-4");
}

/// Whether the agent is told a value that a step saved under this name from this field.
fn reaches_the_agent(name: &str, field: &str, value: &str) -> bool {
    let model = Model::new();
    let project = Project::new().with(&model);
    project.write("made.json", json!({field: value}).to_string());
    project.case(&format!(
        "setup: [{{run: cat made.json, save: {{{name}: $.data.{field}}}}}], user_message: 'Use ${{{name}}}', \
         success_criteria: Fine"
    ));
    project.run("").passed();
    let is_told = model.told("agent").contains(value);
    assert_eq!(project.all_text("test_results", "").contains(value), is_told, "{name}");
    is_told
}

#[test]
fn a_saved_identifier_reaches_the_agent_and_a_saved_credential_does_not() {
    let uuid = "0b9f6c1e-52a4-4c0e-9d55-7a1f3e8b2c64";
    for (name, field, value) in [
        ("ticket_key", "key", "SUPPORT-1234"),
        ("issue_key", "key", "10000042"),
        ("key", "key", "photos/2024/cat.png"),
        ("widgetKey", "id", uuid),
        ("next_page_token", "next", "CiAKGjBpNDd2Nmp2Zml2cXRwYjBpOXA"),
    ] {
        assert!(reaches_the_agent(name, field, value), "{name}");
    }
    for (name, field, value) in [
        ("api_key", "made", "SUPPORT-1234"),
        ("key", "apiKey", uuid),
        ("session_token", "made", "plain-looking"),
        ("widget_key", "made", "f3a9c1d27be84410aa93c5d7"),
        ("ticket_key", "made", "ghp_notARealOne0123456789"),
    ] {
        assert!(!reaches_the_agent(name, field, value), "{name}");
    }
}

#[test]
fn a_variable_is_a_credential_unless_it_is_clearly_an_identifier() {
    let model = Model::new();
    let project = Project::new()
        .with(&model)
        .env("JIRA_KEY", "SUPPORT-1234")
        .env("SHOP_KEY", "my-shop-123");
    let project = project
        .env("FB_PAGE_TOKEN", "for-a-page")
        .env("FLAG_KEY", "f3a9c1d27be84410aa93c5d7");
    project.case(
        "user_message: '${JIRA_KEY} ${SHOP_KEY} ${issue_key} ${FB_PAGE_TOKEN} ${FLAG_KEY}', success_criteria: Fine",
    );
    project.run("--var issue_key=10000042").passed();
    assert_has(
        &model.told("agent"),
        "SUPPORT-1234 [redacted] 10000042 [redacted] [redacted]",
    );
}

#[test]
fn a_pattern_changes_what_is_stored_and_not_what_is_tested() {
    let arguments = json!({"card": "card-4111", "pin": 98765});
    let model = Model::new().agent([call("echo", arguments.clone()), say("All done. Charged card-4111.")]);
    let project = Project::new().with(&model);
    project.suite(
        r"redact: ['card-\d+', '\b98765\b']
test_cases:
- test_id: c
  user_message: Charge card-4111 with the pin 98765.
  success_criteria: It names card-4111.
  expect_answer: [{contains: card-4111}]",
    );
    let ran = project.mcp_t("run s fx -v --trace --record test_results/tape").passed();
    for role in ["agent", "user", "judge"] {
        assert_lacks(&model.told(role), "[redacted]");
    }
    for text in [ran.stdout, ran.stderr, project.all_text("test_results", "")] {
        assert_lacks(&text, "card-4111");
    }

    project.run("--replay test_results/tape").passed();
    let frames = project.frames();
    let calls = frames.iter().filter(|frame| frame["method"] == "tools/call");
    assert_eq!(
        calls.map(|frame| &frame["params"]["arguments"]).collect::<Vec<_>>(),
        [&arguments, &arguments]
    );
}

#[test]
fn a_hidden_argument_that_the_model_made_up_is_not_replayed_as_a_mark() {
    let model = Model::doing([call("echo", json!({"card": "card-4111"}))]);
    let project = Project::new().with(&model);
    project.suite("redact: ['card-\\d+']\ntest_cases: [{test_id: c, user_message: Hi, success_criteria: Fine}]");
    project.run("--record tape").passed();
    project.run("--replay tape").erred("that the model made up");
    assert_eq!(project.calls(), ["echo"]);
}

#[test]
fn a_case_that_was_cut_off_stays_so_whatever_is_redacted() {
    let project = Project::new();
    project.suite(
        "redact: ['[a-z]{3,}']\ntest_cases: [{test_id: a, steps: [{call: fail}]}, {test_id: b, steps: [{call: echo}]}]",
    );
    project.run("-j1 --fail-fast").exits(1);
    assert_eq!(
        project.run("--failed").exits(1).of_cases("status"),
        ["failed", "passed"]
    );
}

#[test]
fn a_credential_is_found_however_a_url_encodes_it() {
    let project = Project::new().env("API_TOKEN", "wJalr/K7M+bPx~Rf*CY=");
    let encoded = "wJalr/K7M%2BbPx~Rf%2ACY%3D wJalr%2FK7M%2BbPx~Rf*CY%3D wJalr%2FK7M%2BbPx~Rf%2ACY%3D";
    let ran = project
        .steps(&format!("{{call: echo, with: {{zip: '{encoded}'}}}}"))
        .passed();
    assert_lacks(&ran.stdout, "wJalr");
}

#[test]
fn the_id_or_name_of_a_credential_is_none() {
    let saving = |name: &str| {
        let step = format!("{{call: echo, with: {{{name}: prod-db-main}}, save: {{{name}: $.data.{name}}}}}");
        Project::new().steps(&step).passed().stdout
    };
    for name in ["token_id", "api_key_id", "secret_name"] {
        assert_has(&saving(name), "prod-db-main");
    }
    assert_lacks(&saving("secret_id"), "prod-db-main");
}
