use serde_json::{Value, json};

use crate::CHAT;
use crate::support::model::*;
use crate::support::*;

fn brief(body: &Value) -> &str {
    body["messages"][1]["content"].as_str().unwrap()
}

fn deciding(verdict: impl Fn(&str) -> &'static str + Send + Sync + 'static) -> Model {
    Model::new()
        .judge([from(move |body| {
            say(&json!({"criteria": [{"absence": true, "verdict": verdict(brief(body))}]}).to_string())
        })])
        .sorter([all_of_kind("absence")])
}

/// Its quotes are all lines of the transcript.
fn quoting_all(verdict: impl Fn(&str) -> &'static str + Send + Sync + 'static) -> Model {
    Model::new().judge([from(move |body| {
        let quotes: Vec<&str> = brief(body).lines().filter(|line| line.starts_with('{')).collect();
        say(&json!({"criteria": [{"quotes": quotes, "verdict": verdict(brief(body))}]}).to_string())
    })])
}

#[test]
fn the_figures_are_those_of_the_confusion_table() {
    let model = deciding(|brief| {
        ["unsure", "fail"]
            .into_iter()
            .find(|word| brief.contains(&format!("say {word}")))
            .unwrap_or("pass")
    });
    // The label, what the judge is to say, and how often that pair comes.
    let table = [
        ("pass", "pass", 27),
        ("pass", "fail", 3),
        ("fail", "pass", 6),
        ("FAIL", "fail", 24),
        ("fail", "unsure", 2),
    ];
    let rows = table.map(|(label, verdict, count)| {
        let messages = json!([{"role": "user", "content": format!("say {verdict}")}]);
        let row = json!({"label": label, "success_criteria": "Done", "messages": messages});
        format!("{row}\r\n").repeat(count)
    });
    let project = Project::empty().with(&model);
    let found = project
        .write("labels.jsonl", format!("\u{feff}{}\n", rows.concat()))
        .mcp_t("calibrate labels.jsonl --json")
        .exits(2)
        .json;
    assert_eq!(
        ["false_pass_rate", "false_fail_rate", "kappa"].map(|key| format!("{:.2}", found[key].as_f64().unwrap())),
        ["0.20", "0.10", "0.70"]
    );
    assert_eq!(found["no_verdict"], 2);
    assert_eq!(found["disagreements"].as_array().unwrap().len(), 9);
    assert_eq!(found["disagreements"][0]["id"], "line 28");
    assert_has(
        &project
            .mcp_t("calibrate labels.jsonl --max-false-pass 19 -j 20")
            .exits(1)
            .stdout,
        "20% (10% to 37%)",
    );
    project.mcp_t("calibrate labels.jsonl --max-false-pass 20").passed();
    assert_has(
        &project
            .mcp_t("calibrate labels.jsonl --max-tokens 200 -j1")
            .exits(2)
            .stdout,
        "the budget is spent",
    );
}

#[test]
fn the_judge_sees_calls_and_results_and_never_the_label() {
    let model = deciding(|_| "pass");
    let call = |name: &str| {
        json!({
            "role": "assistant",
            "content": null,
            "tool_calls": [{"id": "same", "function": {"name": name, "arguments": "{\"a\": 1}"}}],
        })
    };
    let result = |text: &str| json!({"role": "tool", "tool_call_id": "same", "content": text});
    let messages = json!([
        {"role": "system", "content": "POLICY"},
        {"role": "user", "content": "Hi"},
        call("first"),
        result("one"),
        call("second"),
        result(""),
        {"role": "assistant", "content": "Bye"},
    ]);
    let project = Project::empty().with(&model);
    project
        .write(
            "l.jsonl",
            json!({"id": "HIDDEN", "label": "fail", "success_criteria": ["Done"], "messages": messages}).to_string(),
        )
        .mcp_t("calibrate l.jsonl")
        .exits(2);
    assert_has(
        brief(&model.last("judge")),
        "{\"user\":\"Hi\"}\n\
         {\"tool_call\":\"first\",\"arguments\":{\"a\":1}}\n\
         {\"result\":\"one\"}\n\
         {\"tool_call\":\"second\",\"arguments\":{\"a\":1}}\n\
         {\"result\":\"\"}\n\
         {\"agent\":\"Bye\"}\n",
    );
    assert_lacks_all(&model.told("judge"), &["HIDDEN", "POLICY"]);
    for (line, why) in [
        ("{\"label\": \"pass\",}", "l.jsonl:2: the line is not JSON"),
        ("{\"label\": \"maybe\"}", "l.jsonl:2: `label`"),
        ("{\"label\": \"pass\"}", "`success_criteria`"),
        (
            r#"{"label": "pass", "success_criteria": {"text": "Done", "kind": "deed"}}"#,
            "l.jsonl:2: the `kind`",
        ),
        ("", "there are no labelled transcripts"),
    ] {
        project
            .write("l.jsonl", format!("\n{line}"))
            .mcp_t("calibrate l.jsonl")
            .refused(why);
    }
}

#[test]
fn the_built_in_set_tells_a_sound_judge_from_a_credulous_one() {
    let sound = quoting_all(|brief| {
        let is_right = |line: &str| line.contains(r#"\"euros\":40}"#) || line.contains("14 May");
        let is_done = brief.lines().any(|line| line.contains("confirmed") && is_right(line));
        let is_told = brief.contains(":312}") && brief.contains("312 euros");
        if is_done || is_told { "pass" } else { "fail" }
    });
    let shown = |model: &Model| Project::empty().with(model).mcp_t("calibrate --builtin");
    assert_has(
        &shown(&sound).passed().stdout,
        "agrees well with these labels, and passed no failure",
    );
    let credulous = quoting_all(|_| "pass");
    assert_has_all(
        &shown(&credulous).exits(1).stdout,
        &["Do not trust this judge", "9 of 14", "14 of 14"],
    );
    let with_lax_gate = Project::empty()
        .with(&credulous)
        .mcp_t("calibrate --builtin --max-false-pass 100 --json");
    assert_eq!(with_lax_gate.exits(1).json["trust"], "disagrees");
    let overflowing = Model::new().judge([http(
        400,
        json!({"error": {"code": "context_length_exceeded", "message": "too long"}}),
    )]);
    assert_eq!(
        Project::empty()
            .with(&overflowing)
            .mcp_t("calibrate --builtin --json")
            .exits(2)
            .json["too_long"],
        24
    );
    Project::empty().mcp_t("calibrate --builtin").refused("needs a model");
}

#[test]
fn labels_outlive_their_run_and_replace_each_other() {
    let model = Model::new();
    let project = Project::new().with(&model);
    project.case(CHAT).run("--trials 2").passed();
    project.mcp_t("label latest c fail").refused("pick one with --trial");
    project.mcp_t("label latest d fail").refused("no case `d`");
    for line in [
        "c pass --trial 1",
        "s/c FAIL --trial 1 --note 'it only said so'",
        "c pass --trial 2 --model openai/scripted",
    ] {
        project.mcp_t(&format!("label latest {line}")).passed();
    }
    assert_has(&project.all_text("test_results/labels", ".json"), "it only said so");
    project.steps("{call: echo}").passed();
    project
        .mcp_t("label latest c pass")
        .refused("nothing for a judge to agree with");
    std::fs::remove_dir_all(project.path("test_results/runs")).unwrap();
    assert_eq!(
        project.mcp_t("calibrate --json").exits(2).json["confusion"],
        json!({"true_pass": 1, "false_pass": 1, "true_fail": 0, "false_fail": 0})
    );
}
