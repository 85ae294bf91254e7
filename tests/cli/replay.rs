//! Recording the models, and replaying them against a live server.

use serde_json::{Value, json};

use crate::support::model::*;
use crate::support::*;

const CASE: &str = "user_message: 'Order and cancel for ${UNIQUE}', success_criteria: Cancelled, expect_tools: {called: [cancel_order]}";

/// The id in the last tool result of a request.
fn order_id(body: &Value) -> Value {
    let result = body["messages"].as_array().unwrap().iter().rfind(|message| message["role"] == "tool").unwrap();
    serde_json::from_str::<Value>(result["content"].as_str().unwrap()).unwrap()["id"].clone()
}

/// Records an agent that cancels the order that it created, and a judge that quotes the id. Then no model is left.
fn recorded(flags: &[&str]) -> Project {
    let agent = [
        call("create_order", json!({})),
        from(|body| call("cancel_order", json!({"id": order_id(body), "copies": 3}))),
        from(|body| say(&format!("Cancelled {}.", order_id(body)))),
    ];
    let quote = |body: &Value| {
        let line = body["messages"][1]["content"]
            .as_str()
            .unwrap()
            .lines()
            .rfind(|line| line.starts_with("{\"result\""))
            .unwrap()
            .to_owned();
        say(&verdicts(&[("pass", serde_json::from_str::<Value>(&line).unwrap()["result"].as_str().unwrap())]))
    };
    let model = Model::new().agent(agent).judge([from(quote)]);
    let project = Project::empty().fixture(flags, "");
    let mut command = project.case(CASE).command(BINARY, "run s fx --json --record tape --model openai/scripted");
    assert_eq!(Ran::of(command.env("OPENAI_BASE_URL", &model.url).spawn().unwrap()).passed().json["replayed"], false);
    std::fs::remove_file(project.path("frames.jsonl")).unwrap();
    project
}

#[test]
fn a_fresh_id_is_a_difference_until_it_is_masked_and_then_is_mapped() {
    let project = recorded(&[]);
    project
        .run("--replay tape")
        .erred("a tool result differs from the recording:\n--- recorded\n+++ live\n- {\"id\"")
        .erred("`mask`");
    for mask in ["id", "$.data.id", "'[0-9a-f]{8}-[0-9a-f-]{27}'"] {
        let ran = project.case(&format!("{CASE}, mask: [{mask}]")).run("--replay tape").passed();
        let live = project.frames().pop().unwrap()["params"]["arguments"]["id"].as_str().unwrap().to_owned();
        assert_lacks(&project.all_text("tape", ""), &live);
        assert_has(&ran.trial()["evaluation"]["criteria"][0]["quotes"].to_string(), &live);
        assert_has(&ran.trial()["turns"][1]["message"].to_string(), &live);
    }
}

#[test]
fn a_short_id_is_mapped_and_an_equal_number_is_not() {
    let project = recorded(&["--next-id=3"]).fixture(&["--next-id=14"], "");
    project.case(&format!("{CASE}, mask: id")).run("--replay tape").passed();
    assert_eq!(project.frames().pop().unwrap()["params"]["arguments"], json!({"id": 14, "copies": 3}));
}

#[test]
fn any_other_change_is_an_error_that_shows_it() {
    let mut project = recorded(&[]);
    project.case(&format!("{CASE}, mask: id"));
    for (flag, difference) in [
        ("--price=9", "\"price\":\"9\""),
        ("--instructions=New rules", "+ New rules"),
        (r#"--tools=[{"name":"zap","inputSchema":{"type":"object"}}]"#, "tools differ"),
    ] {
        project = project.fixture(&[flag], "");
        project.run("--replay tape").erred(difference);
    }
    let project = project.fixture(&[], "");
    project.run("--replay tape --model openai/other").erred("was recorded with openai/scripted");
    project.run("--replay elsewhere").erred("there is no recording");
    project
        .case(&format!("{}, mask: id", CASE.replace("Cancelled", "Refunded")))
        .run("--replay tape")
        .erred("+ 1. Refunded");
    project.case(&format!("{CASE}, mask: id, max_turns: 1")).run("--replay tape").erred("a message differs");
    project
        .case(&format!("{}, mask: id", CASE.replace("success_criteria: Cancelled,", "")))
        .run("--replay tape")
        .erred("ended before the recording did");
    project.write("tape/s/c.json", r#"{"format_version": 2}"#).run("--replay tape").erred("upgrade mcp-t");
}

#[test]
fn a_replayed_run_says_so_everywhere() {
    let project = recorded(&["--next-id=3"]);
    let ran = project.mcp_t("run s fx --replay tape").passed();
    let stored = project.mcp_t("show run latest --json").json;
    assert!(
        stored["replayed"] == true
            && stored["results"][0]["replayed"] == true
            && stored["models"]["judge"] == "openai/scripted"
    );
    for text in [
        ran.stdout,
        ran.stderr,
        project.all_text("test_results", ".md"),
        project.mcp_t("list runs").stdout,
        project.mcp_t("show run latest").stdout,
    ] {
        assert_has(&text, "replayed");
    }
}
