//! Recording the models, and replaying them against a live server.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::model::*;
use crate::support::*;

const CASE: &str = "user_message: 'Order and cancel for ${UNIQUE}', success_criteria: Cancelled, expect_tools: {called: [cancel_order]}";

/// The id in the last tool result of a request.
fn order_id(body: &Value) -> Value {
    let result = body["messages"]
        .as_array()
        .unwrap()
        .iter()
        .rfind(|message| message["role"] == "tool")
        .unwrap();
    serde_json::from_str::<Value>(result["content"].as_str().unwrap()).unwrap()["id"].clone()
}

/// A judge's answer that quotes the last tool result of the transcript.
fn pass_on_last_result(body: &Value) -> Answer {
    let brief = body["messages"][1]["content"].as_str().unwrap();
    let line = brief.lines().rfind(|line| line.starts_with("{\"result\"")).unwrap();
    let event: Value = serde_json::from_str(line).unwrap();
    say(&verdicts(&[("pass", event["result"].as_str().unwrap())]))
}

/// Records an agent that cancels the order that it created, and a judge that quotes the id. Then no model is left.
fn recorded(flags: &[&str]) -> Project {
    let agent = [
        call("create_order", json!({})),
        from(|body| call("cancel_order", json!({"id": order_id(body), "copies": 3}))),
        from(|body| say(&format!("Cancelled {}.", order_id(body)))),
    ];
    let model = Model::new().agent(agent).judge([from(pass_on_last_result)]);
    let project = Project::empty().fixture(flags, "");
    let mut command = project
        .case(CASE)
        .command(BINARY, "run s fx --json --record tape --model openai/scripted");
    assert_eq!(
        Ran::of(command.env("OPENAI_BASE_URL", &model.url).spawn().unwrap())
            .passed()
            .json["replayed"],
        false
    );
    std::fs::remove_file(project.path("frames.jsonl")).unwrap();
    project
}

#[test]
fn a_fresh_id_is_a_difference_until_it_is_masked_and_then_is_mapped() {
    let project = recorded(&[]);
    project
        .run("--replay tape")
        .erred("stale recording: the result of `create_order` differs from the recording:\n--- recorded\n+++ live\n- {\"id\"")
        .erred("`mask`");
    for mask in ["id", "$.data.id", "'[0-9a-f]{8}-[0-9a-f-]{27}'"] {
        let ran = project
            .case(&format!("{CASE}, mask: [{mask}]"))
            .run("--replay tape")
            .passed();
        let live = project.frames().pop().unwrap()["params"]["arguments"]["id"]
            .as_str()
            .unwrap()
            .to_owned();
        assert_lacks(&project.all_text("tape", ""), &live);
        assert_has(&ran.trial()["evaluation"]["criteria"][0]["quotes"].to_string(), &live);
        assert_has(&ran.trial()["turns"][1]["message"].to_string(), &live);
    }
}

#[test]
fn a_short_id_is_mapped_and_an_equal_number_is_not() {
    let project = recorded(&["--next-id=3"]).fixture(&["--next-id=14"], "");
    project.case(&format!("{CASE}, mask: id")).run("--replay tape").passed();
    assert_eq!(
        project.frames().pop().unwrap()["params"]["arguments"],
        json!({"id": 14, "copies": 3})
    );
}

#[test]
fn a_change_that_breaks_no_check_makes_the_case_stale_and_is_shown() {
    let mut project = recorded(&[]);
    project.case(&format!("{CASE}, mask: id"));
    for (flag, difference) in [
        ("--price=9", "\"price\":\"9\""),
        ("--instructions=New rules", "+ New rules"),
    ] {
        project = project.fixture(&[flag], "");
        project.run("--replay tape").erred(difference);
    }
    let project = project.fixture(&[], "");
    project
        .run("--replay tape --model openai/other")
        .erred("was recorded with openai/scripted");
    project.run("--replay elsewhere").erred("there is no recording");
    project
        .case(&format!("{}, mask: id", CASE.replace("Cancelled", "Refunded")))
        .run("--replay tape")
        .erred("+ 1. Refunded");
    project
        .case(&format!("{CASE}, mask: id, max_turns: 1"))
        .run("--replay tape")
        .erred("what the judge is given differs");
    project
        .case(&format!(
            "{}, mask: id",
            CASE.replace("success_criteria: Cancelled,", "")
        ))
        .run("--replay tape")
        .erred("ended before the recording did");
    project
        .write("tape/s/c.json", r#"{"format_version": 3}"#)
        .run("--replay tape")
        .erred("upgrade mcp-t");
}

#[test]
fn a_replayed_run_says_so_everywhere() {
    let project = recorded(&["--next-id=3"]);
    let ran = project.mcp_t("run s fx --replay tape").passed();
    let stored = project.mcp_t("show run latest --json").json;
    assert_eq!(stored["replayed"], true);
    assert_eq!(stored["results"][0]["replayed"], true);
    assert_eq!(stored["models"]["judge"], "openai/scripted");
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

const FORMATS: [u32; 2] = [1, 2];
const SUITE: &str = "suites/shop.yaml";
const RECORDING: &str = "tapes/shop/order_by_chat.json";
const REPLAY: &str = "run shop --case order_by_chat --replay tapes --json";
const STALE: &str = "stale recording: ";
const PROMPT_DIFFERS: &str = "the prompt or the server's instructions differ from the recording";

/// The conversation of `tests/stored`, as it was recorded in this format.
fn stored_project(format: u32) -> Project {
    let stored = Path::new(ROOT).join(format!("tests/stored/{format}"));
    let project = Project::empty().env("PATH", &path_with_binary());
    for file in [SUITE, RECORDING, "servers/shop.yaml"] {
        project.write(file, std::fs::read(stored.join(file)).unwrap());
    }
    assert_eq!(project.read_json(RECORDING)["format_version"], format);
    project
}

fn with_other_prompts(project: Project) -> Project {
    project.write(
        "prompts/agent.hbs",
        "Be of use. {{#each servers}}{{instructions}}{{/each}}",
    );
    project.write(
        "prompts/user.hbs",
        "Play a {{style}} customer who knows: {{facts}} You want: {{goal}}",
    );
    project.write("prompts/judge.hbs", "Grade this, and answer in JSON.");
    project
}

#[track_caller]
fn edit(project: &Project, file: &str, old: &str, new: &str) {
    let text = project.read(file);
    assert_has(&text, old);
    project.write(file, text.replacen(old, new, 1));
}

#[test]
fn each_format_plays_whatever_the_prompts_say() {
    for format in FORMATS {
        let project = stored_project(format);
        project.mcp_t(REPLAY).passed();
        let ran = with_other_prompts(project).mcp_t(REPLAY).passed();
        assert_eq!(ran.trial()["evaluation"]["overall_score"], 1.0);
    }
}

#[test]
fn the_demo_plays_whatever_the_prompts_say() {
    let ran = with_other_prompts(Project::empty())
        .mcp_t("run demo --case order_by_chat --json")
        .passed();
    assert_eq!(ran.json["replayed"], true);
}

#[test]
fn under_other_prompts_each_format_notices_a_change_in_what_a_role_is_given() {
    // The file, the text in it, what that becomes, and the error.
    let changes = [
        (SUITE, "2 lattes for me", "3 lattes for me", "+ Please order 3 lattes"),
        (
            SUITE,
            "I want to order 2 coffees",
            "I want tea",
            "+ If there is no latte, I want tea",
        ),
        (
            SUITE,
            "user_facts: If there is no latte, I want to order 2 coffees.",
            "",
            "- If there is no latte",
        ),
        (
            SUITE,
            "max_turns: 3",
            "max_turns: 3\n    conversation_style: formal",
            STALE,
        ),
        (
            SUITE,
            "max_turns: 3",
            "max_turns: 3\n    user_patience_level: high",
            STALE,
        ),
        (SUITE, "orders 2 coffees", "orders tea", "+ 1. The agent orders tea"),
        (
            RECORDING,
            "Never guess",
            "Always guess",
            "instructions differ from the recording",
        ),
        (
            RECORDING,
            "Places an order",
            "Takes an order",
            "the tool `create_order` differs",
        ),
        (
            RECORDING,
            "We do not sell latte",
            "We are out of latte",
            "the result of `create_order` differs",
        ),
    ];
    for format in FORMATS {
        for (file, old, new, error) in changes {
            let project = with_other_prompts(stored_project(format));
            edit(&project, file, old, new);
            project.mcp_t(REPLAY).erred(error);
        }
    }
}

#[test]
fn format_1_plays_under_the_project_s_own_prompt_that_it_was_recorded_with() {
    let project = stored_project(1);
    let mut recording = project.read_json(RECORDING);
    recording["exchanges"][0]["request"][0]["text"] = "Be of use.".into();
    project.write(RECORDING, recording.to_string());
    project.mcp_t(REPLAY).erred(PROMPT_DIFFERS);
    project.write("prompts/agent.hbs", "Be of use.").mcp_t(REPLAY).passed();
}

/// A model that says what one role said in a recording.
fn answers_of(recording: &Value, role: &str) -> Vec<Answer> {
    let mut answers = Vec::new();
    for exchange in recording["exchanges"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|exchange| exchange["role"] == role)
    {
        let reply = &exchange["reply"];
        answers.push(match reply["calls"].get(0) {
            Some(made) => call(made["name"].as_str().unwrap(), made["arguments"].clone()),
            None => say(reply["text"].as_str().unwrap()),
        });
    }
    answers
}

#[test]
fn the_stored_format_2_is_what_is_written() {
    let project = stored_project(2);
    let stored = project.read_json(RECORDING);
    let model = Model::new()
        .agent(answers_of(&stored, "agent"))
        .user(answers_of(&stored, "user"))
        .judge(answers_of(&stored, "judge"));
    let project = project.with(&model);
    project.mcp_t("run shop --record fresh").passed();

    let mut fresh = project.read_json("fresh/shop/order_by_chat.json");
    // The stored one is from before tokens were recorded.
    for exchange in fresh["exchanges"].as_array_mut().unwrap() {
        assert_eq!(
            exchange.as_object_mut().unwrap().shift_remove("tokens"),
            Some(110.into())
        );
    }
    let order_id = regex::Regex::new("T-[0-9A-Za-z]+").unwrap();
    let exchanges = |recording: &Value| {
        order_id
            .replace_all(&recording["exchanges"].to_string(), "ID")
            .into_owned()
    };
    assert_eq!(fresh["format_version"], 2);
    assert_eq!(exchanges(&fresh), exchanges(&stored));
}

#[test]
fn a_changed_system_prompt_of_the_suite_is_named_and_the_recording_still_plays() {
    let model = Model::new();
    let project = Project::new().with(&model);
    let suite = |prompt: &str| {
        let case = "{test_id: c, user_message: Hello, success_criteria: Done}";
        format!("models: {{agent: {{system_prompt: {prompt}}}}}\ntest_cases: [{case}]")
    };
    project.suite(&suite("Speak Latin.")).run("--record tape").passed();
    project.run("--replay tape").passed();
    let ran = project.suite(&suite("Speak Greek.")).run("--replay tape").passed();
    assert_has(&ran.trial()["warnings"].to_string(), "the agent's `system_prompt`");
}
