use serde_json::json;

use crate::CHAT;
use crate::support::model::*;
use crate::support::*;

/// Each judge gives the verdict that is its name.
fn judges() -> Model {
    Model::new().judge([from(|body| {
        say(&verdicts(&[(
            &body["model"].as_str().unwrap().replace("scripted", "pass"),
            "All done.",
        )]))
    })])
}

#[test]
fn a_run_is_judged_again_without_its_server_and_stays_as_it_was() {
    let model = judges();
    let project = Project::new().with(&model);
    let first = project.case(CHAT).run("").passed().json["run_id"]
        .as_str()
        .unwrap()
        .to_owned();
    let stored = project.all_text("test_results", ".json");
    let frames = project.frames().len();
    let again = project
        .mcp_t("judge latest --judge-model openai/fail --json")
        .failed("not met: It is done");
    assert_eq!(again.json["judged_from"], json!(first));
    assert_eq!(again.json["models"]["judge"], "openai/fail");
    project.mcp_t("judge latest --json").failed("not met");
    project
        .mcp_t(&format!("judge {first} --judge-model openai/unsure --json"))
        .erred("unsure");
    assert_has(
        &project
            .mcp_t("judge latest --model openai/pass --reporter sarif")
            .passed()
            .stdout,
        "2.1.0",
    );
    assert_has(&project.mcp_t("show run").passed().stdout, "Judged again");
    assert_has(&project.all_text("test_results", ".json"), &stored);
    assert_eq!(project.frames().len(), frames);
    assert_eq!(model.seen("agent").len(), 1);
}

#[test]
fn edited_criteria_get_the_values_of_their_trial() {
    let model = judges();
    let project = Project::new().fixture(&["--next-id=order-77"], "").with(&model);
    let with = |criterion: &str| {
        project.case(&format!(
            "setup: [{{call: create_order, save: {{order: $.data.id}}}}], user_message: Hi, \
             success_criteria: '{criterion}'"
        ))
    };
    let asked = |flags: &str| {
        project.mcp_t(&format!("judge {flags} --json")).passed();
        model.last("judge").to_string()
    };
    with("Old ${WHO:-default}").run("--var WHO=given").passed();
    assert_has(&asked(""), "1. Old given");
    with("New ${order} ${WHO}")
        .mcp_t("judge")
        .refused("give it one with --var");
    assert_has(&asked("--var WHO=me"), "1. New order-77 me");
    assert_has(&asked("--criteria 'By flag' --case c"), "1. By flag");
    project.write(
        "other.yaml",
        "suite_id: o\n\
         name: O\n\
         environments: {e: {WHO: there}}\n\
         test_cases: [{test_id: c, user_message: Hi, success_criteria: 'Else ${WHO}'}]",
    );
    assert_has(&asked("--suite other.yaml --env e"), "1. Else there");
    project.mcp_t("judge --case d").refused("matches no case");
}

#[test]
fn no_judge_overturns_a_check_or_a_failed_teardown() {
    let model = judges();
    let project = Project::new().with(&model);
    project
        .case(&format!("{CHAT}, expect_tools: {{called: [echo]}}"))
        .run("")
        .exits(1);
    project.mcp_t("judge --json").failed("no successful call");
    assert!(model.seen("judge").is_empty());
    assert!(project.mcp_t("judge --json --explain").exits(1).json["results"][0]["cause"]["model_opinion"].is_object());
    project
        .case(&format!("{CHAT}, teardown: [{{call: fail}}]"))
        .run("")
        .exits(2);
    project.mcp_t("judge --json").erred("teardown step 1");
    project.steps("{call: echo}").passed();
    project.mcp_t("judge").refused("no conversation to judge");
}

#[test]
fn a_panel_needs_a_majority_and_shows_its_split() {
    let model = judges();
    let project = Project::new().with(&model);
    let panel = |votes: &str, more: &str| {
        project.case(CHAT).run(&format!(
            "{} {more}",
            votes
                .split(' ')
                .map(|vote| format!("--judge-model openai/{vote} "))
                .collect::<String>()
        ))
    };
    let ran = panel("fail pass pass", "--record tape").passed();
    assert_has(
        ran.of_cases("message")[0],
        "the panel is split: openai/fail fail, openai/pass pass, openai/pass pass",
    );
    assert_eq!(ran.trial()["evaluation"]["criteria"][0]["verdict"], "pass");
    assert_eq!(ran.trial()["usage"]["judge"]["requests"], 3);
    assert_has(
        &project.mcp_t("show run").passed().stdout,
        "the judge openai/fail votes fail. not met",
    );
    assert_eq!(
        project.run("--replay tape").passed().trial()["evaluation"]["split"],
        true
    );
    panel("fail pass", "--replay tape").erred("recorded with other judges");
    panel("pass fail fail", "").failed("the panel is split");
    panel("pass fail", "").erred("no verdict has a majority");
    panel("pass unsure unsure", "").erred("unsure");
    assert_lacks(panel("pass pass", "").passed().of_cases("message")[0], "split");
    project
        .mcp_t("judge --json --judge-model openai/pass --judge-model openai/fail")
        .erred("split");
}
