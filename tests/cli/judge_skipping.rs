//! The judge of a trial that has already failed a check: not asked, or asked without a say.

use serde_json::{Value, json};

use crate::support::model::*;
use crate::support::*;

const CRITERION: &str = "It is done";
const MISSED_CALL: &str = "no successful call of `echo`";

/// The agent only answers, so the case fails unless it calls `echo`.
fn project(model: &Model) -> Project {
    let project = Project::new().with(model);
    project.case(&format!(
        "user_message: Hi, max_turns: 1, expect_tools: {{called: [echo]}}, \
         success_criteria: {{text: {CRITERION}, kind: words}}"
    ));
    project
}

fn judge_that_says(verdict: &str) -> Model {
    Model::new().judge([say(&verdicts(&[(verdict, "All done.")]))])
}

fn verdict_of(ran: &Ran) -> [Value; 3] {
    ["status", "message", "cause"].map(|key| ran.trial()[key].clone())
}

#[test]
fn after_a_failed_check_every_report_says_that_the_judge_was_not_asked() {
    let model = Model::new();
    let project = project(&model);
    let ran = project.run("").failed(MISSED_CALL);
    assert_eq!(ran.trial()["judge_not_asked"], true);
    assert!(ran.trial()["evaluation"].is_null());
    let not_judged = format!("not judged: {CRITERION}");
    assert_has(&project.mcp_t("show run latest --case c").stdout, &not_judged);
    assert_has_all(
        &project.all_text("test_results", ".md"),
        &["The judge was not asked", &format!("- Not judged: {CRITERION}")],
    );
    let watched = project.mcp_t("run s fx --verbose").exits(1);
    assert_has(&watched.stderr, &not_judged);
    assert_has(&watched.stdout, "judge: not asked, since a check did not hold");
    assert!(model.seen("judge").is_empty());
}

#[test]
fn where_all_checks_hold_the_judge_decides_with_or_without_the_flag() {
    let model = judge_that_says("fail").agent([from(|body| match body["messages"].as_array().unwrap().len() {
        2 => call("echo", json!({"text": "x"})),
        _ => say("All done."),
    })]);
    let project = project(&model);
    for flags in ["", "--judge-failures"] {
        let ran = project.run(flags).failed("not met");
        assert!(ran.trial()["judge_not_asked"].is_null());
        assert!(ran.trial()["evaluation"]["advisory"].is_null());
    }
    assert_eq!(model.seen("judge").len(), 2);
}

#[test]
fn the_flag_asks_the_judge_whose_word_changes_no_verdict_or_comparison() {
    for verdict in ["pass", "fail", "unsure"] {
        let model = judge_that_says(verdict);
        let project = project(&model);
        let unjudged = project.run("").failed(MISSED_CALL);
        let judged = project.run("--judge-failures").failed(MISSED_CALL);
        assert_eq!(verdict_of(&judged), verdict_of(&unjudged));
        let trial = judged.trial();
        assert_eq!(trial["evaluation"]["criteria"][0]["verdict"], verdict);
        assert_eq!(trial["evaluation"]["advisory"], true);
        assert!(trial["judge_not_asked"].is_null());
        assert_eq!(judged.json["summary"]["usage"]["judge"]["requests"], 1);
        assert_has(&project.all_text("test_results", ".md"), "so it decides nothing");
        project.mcp_t("compare previous latest").passed();
    }
    let model = Model::new();
    let shown = project(&model).mcp_t("run s fx --judge-failures").exits(1).stdout;
    assert_has(&shown, "criteria met: 1 of 1");
}

#[test]
fn a_judge_without_an_answer_leaves_the_failure_and_a_warning() {
    let model = Model::new().judge([say("No idea.")]);
    let ran = project(&model).run("--judge-failures").failed(MISSED_CALL);
    assert_has(&ran.warnings(), "--judge-failures got no verdict");
}

#[test]
fn judging_again_never_turns_a_failed_check_into_a_pass() {
    let model = Model::new();
    let project = project(&model);
    let first = project.run("").failed(MISSED_CALL);
    let judged = project
        .mcp_t("judge --judge-failures --criteria 'It is polite' --json")
        .failed(MISSED_CALL);
    assert_eq!(verdict_of(&judged), verdict_of(&first));
    let criterion = &judged.trial()["evaluation"]["criteria"][0];
    assert_eq!(
        [&criterion["criterion"], &criterion["verdict"]],
        ["It is polite", "pass"]
    );

    let again = project.mcp_t("judge --json").failed(MISSED_CALL);
    assert_eq!(again.trial()["judge_not_asked"], true);
    assert!(again.trial()["evaluation"].is_null());
    assert!(again.trial()["usage"]["judge"].is_null());
    assert_eq!(model.seen("judge").len(), 1);
}

#[test]
fn a_conversation_that_was_not_judged_can_be_labelled_and_calibrates_a_judge() {
    let model = Model::new();
    let project = project(&model);
    project.run("").failed(MISSED_CALL);
    project.mcp_t("label latest c pass").passed();
    project.mcp_t("calibrate");
    assert_has(&model.told("judge"), CRITERION);
}

#[test]
fn a_recording_plays_whether_or_not_its_judge_is_asked() {
    let model = Model::new();
    let project = project(&model);
    project.run("--judge-failures --record tapes").failed(MISSED_CALL);
    project.run("--replay tapes").failed(MISSED_CALL);
    project
        .mcp_t("run s fx --replay tapes --judge-failures")
        .refused("cannot be used with");

    // This recording holds a verdict, which the added check leaves unused.
    let criteria = format!("user_message: Hi, max_turns: 1, success_criteria: {{text: {CRITERION}, kind: words}}");
    project.case(&criteria).run("--record tapes").passed();
    assert_has(&project.read("tapes/s/c.json"), r#""role": "judge""#);
    project.case(&format!("{criteria}, expect_tools: {{called: [echo]}}"));
    let replayed = project.run("--replay tapes").failed(MISSED_CALL);
    assert_eq!(replayed.trial()["judge_not_asked"], true);
    assert!(replayed.trial()["stale"].is_null());
}
