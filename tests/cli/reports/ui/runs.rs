//! The list of runs, a run that goes on, and labels.

use serde_json::{Value, json};

use super::{Ui, id_of};
use crate::support::model::*;
use crate::support::*;

#[test]
fn only_a_whole_run_has_a_pass_rate() {
    let project = Project::new();
    let ui = Ui::start(&project, "");
    for (second, flags, why) in [
        ("steps: [{call: fail}]", "", Value::Null),
        ("steps: [{call: fail}]", "--case a", json!("only some cases were run")),
        (
            "setup: [{call: fail}], steps: [{call: echo}]",
            "",
            json!("the run had errors"),
        ),
    ] {
        project.suite(&format!(
            "test_cases: [{{test_id: a, steps: [{{call: echo}}]}}, {{test_id: b, {second}}}]"
        ));
        project.run(flags);
        assert_eq!(ui.get("runs")[0]["why_no_rate"], why);
        assert_eq!(ui.get("runs")[0]["suite_id"], "s");
    }
}

#[test]
fn a_case_with_trials_to_come_is_running_until_the_run_ends() {
    let project = Project::new();
    project.case("trials: 2, steps: [{run: [sh, -c, 'if test -e once; then sleep 600; fi; touch once']}]");
    let mut run = project.start("run s fx -j1");
    let ui = Ui::start(&project, "");
    wait_until(|| ui.get("runs")[0]["summary"]["total_tests"] == 1);
    let head = ui.get("runs")[0].take();
    let path = format!("runs/{}", head["id"].as_str().unwrap());
    assert_eq!(head["summary"]["running"], 1);
    assert_eq!(head["summary"]["skipped"], 0);
    assert_eq!(head["why_no_rate"], "the run did not finish");
    assert_eq!(ui.get(&path)["rows"][0]["status"], "running");
    assert_eq!(
        ui.api(&format!("{path}/case"), json!({"name": "c"}))["entry"]["status"],
        "running"
    );

    signal(&run, "-INT");
    run.wait().unwrap();
    assert_eq!(ui.get(&path)["rows"][0]["status"], "skipped");
    assert_eq!(ui.get(&path)["head"]["why_no_rate"], "the run did not finish");
}

#[test]
fn a_damaged_run_stays_in_the_list_with_its_cause() {
    let project = Project::new();
    let ran = project.steps("{call: echo}").passed();
    let file = project.files("test_results/runs", ".json").remove(0);
    let ui = Ui::start(&project, "");
    assert_eq!(ui.get("runs")[0]["damaged"], false);
    let whole = project.read(&file);
    for content in [&whole[..whole.len() / 2], ""] {
        project.write(&file, content);
        let listed = ui.get("runs")[0].take();
        assert_eq!(listed["id"], id_of(&ran));
        assert_has_all(listed["unreadable"].as_str().unwrap(), &[&file, "it is damaged"]);
    }

    let mut head = ran.json.clone();
    let results = head["results"].take();
    std::fs::remove_file(project.path(&file)).unwrap();
    project.write(&format!("{file}l"), format!("{head}\n{{\"cut\n{}\n", results[0]));
    let id = id_of(&ran);
    let run = ui.get(&format!("runs/{id}"));
    assert_eq!(ui.get("runs")[0]["damaged"], true);
    assert_eq!(run["rows"][0]["status"], "passed");
    assert_has(&run["head"]["troubles"].to_string(), "line 2 of its file is damaged");
    assert_has(&ui.get(&format!("compare/{id}/{id}")).to_string(), "cannot be compared");
}

#[test]
fn a_label_belongs_to_one_trial_keeps_its_note_and_can_be_removed() {
    let model = Model::new();
    let project = Project::new().with(&model);
    let id = id_of(&project.case(crate::CHAT).run("--trials 2").passed());
    let ui = Ui::start(&project, "");
    let ask = |action: &str, mut body: Value| {
        body["name"] = json!("c");
        ui.api(&format!("runs/{id}/label{action}"), body)
    };
    project
        .mcp_t("label latest c pass --trial 2 --note 'Read twice'")
        .passed();
    assert_eq!(ask("", json!({"trial": 1})), Value::Null);
    assert_eq!(
        ask("/save", json!({"trial": 2, "verdict": "fail"})),
        json!({"verdict": "fail", "note": "Read twice"})
    );
    project.mcp_t("label latest c fail --trial 2").passed();
    assert_eq!(ask("", json!({"trial": 2}))["note"], "Read twice");
    assert_eq!(
        ask("/save", json!({"trial": 2, "verdict": "fail", "note": ""}))["note"],
        Value::Null
    );
    assert_eq!(
        project.mcp_t("calibrate --json").exits(2).json["confusion"]["false_pass"],
        1
    );

    ask("/remove", json!({"trial": 2}));
    assert_eq!(ask("", json!({"trial": 2})), Value::Null);
    assert!(project.files("test_results/labels", ".json").is_empty());
}
