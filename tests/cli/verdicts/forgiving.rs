//! Which failures a baseline forgives.

use serde_json::json;

use super::baselines::{ids, switches};
use crate::support::model::*;
use crate::support::*;

#[test]
fn a_case_that_failed_before_is_not_forgiven_a_new_fault() {
    let project = Project::new();
    project
        .case("steps: [{call: echo, with: {zip: '${first:-on}'}, expect: [{contains: 'on'}]}, {call: fail}]")
        .run("")
        .exits(1);
    project.mcp_t("baseline save main").passed();
    project.run("--baseline main").passed();
    assert_has(
        &project.run("--baseline main --var first=x").exits(1).stdout,
        "it now also fails with a wrong result at step 1",
    );

    let checked = |faults: &str| {
        project.mcp_t(&format!(
            "run compliance --json --fail-on should --baseline checks -- {} {faults}",
            example("specimen")
        ))
    };
    let ids = ["TOOL-6", "TOOL-5"];
    project
        .mcp_t(&format!(
            "run compliance --fail-on should -- {} --break={}",
            example("specimen"),
            ids[1]
        ))
        .exits(1);
    project.mcp_t("baseline save checks").passed();
    checked(&format!("--break={}", ids[1])).passed();
    assert_has(
        &checked(&format!("--break={}", ids[0])).exits(1).stdout,
        "it now also fails",
    );
}

#[test]
fn a_forgiven_failure_hides_no_regression_behind_fail_fast() {
    let project = Project::new();
    switches(&project, "old new").run("--var old=off").exits(1);
    project.mcp_t("baseline save main").passed();
    let both = "-j1 --fail-fast --var old=off --var new=off";
    assert_eq!(
        ids(&project.run(&format!("{both} --baseline main")).exits(1).json["comparison"]["regressions"]),
        ["new"]
    );
    project.run(&format!("{both} --shard 1/1")).exits(1);
    assert_eq!(
        project.mcp_t("compare --baseline main --json").exits(2).json["cut_off"],
        1
    );
    assert_has(
        &project
            .mcp_t("merge latest --baseline main --reporter tap")
            .exits(2)
            .stdout,
        "some cases were not run",
    );
}

#[test]
fn a_step_that_failed_before_is_forgiven_only_if_it_gets_no_worse() {
    let project = Project::new();
    project
        .case(
            "steps: [{call: '${TOOL:-echo}', with: {zip: '${ZIP:-a}'}, \
             expect: [{contains: never}, {path: $.data.zip, equals: a}]}]",
        )
        .run("")
        .exits(1);
    project.mcp_t("baseline save main").passed();
    for (flags, code) in [("", 0), ("--var ZIP=b", 1), ("--var TOOL=fail", 1)] {
        project.run(&format!("--baseline main {flags}")).exits(code);
    }
}

#[test]
fn a_crash_is_not_forgiven_for_another_failure() {
    for (steps, new_failure) in [
        ("steps: [{call: '${FIRST:-fail}'}]", "server crash"),
        (
            "steps: [{call: '${FIRST:-echo}', expect: [{contains: never}]}]",
            "server crash",
        ),
        (
            "steps: [{call: fail}], teardown: [{call: '${FIRST:-echo}'}]",
            "teardown step 1",
        ),
    ] {
        let project = Project::new();
        project.case(steps).run("").exits(1);
        project.mcp_t("baseline save main").passed();
        project.run("--baseline main").passed();
        let comparison = &project.run("--baseline main --var FIRST=crash").exits(1).json["comparison"];
        assert_eq!(comparison["forgiven"], 0);
        assert_has(comparison["regressions"][0]["reason"].as_str().unwrap(), new_failure);
    }
}

#[test]
fn a_conversation_is_forgiven_only_the_same_failure() {
    let model = Model::new().agent([say("no"), say("nope"), say("no, sorry"), call("crash", json!({}))]);
    let project = Project::new().with(&model);
    project.case("user_message: Hi, max_turns: 1, expect_answer: [{equals: 'yes'}, {not_contains: sorry}]");
    project.run("").exits(1);
    project.mcp_t("baseline save main").passed();
    project.run("--baseline main").passed();
    assert_eq!(
        ids(&project.run("--baseline main").exits(1).json["comparison"]["unsettled"]),
        ["c"]
    );
    assert_eq!(
        ids(&project.run("--baseline main").exits(1).json["comparison"]["regressions"]),
        ["c"]
    );
}

#[test]
fn the_same_failure_is_forgiven_with_other_ids_and_after_an_edit() {
    let project = Project::new();
    let failing = "{call: echo, with: {id: '${UNIQUE}'}, expect: [{contains: 'no ${UNIQUE}'}]}";
    project.steps(failing).exits(1);
    project.mcp_t("baseline save main").passed();
    project.run("--baseline main").passed();

    project.steps("{call: fail}").exits(1);
    project.mcp_t("baseline save main").passed();
    project
        .case("steps: [{call: count}, {call: fail}]")
        .run("--baseline main")
        .passed();
    project
        .case("steps: [{call: crash}, {call: fail}]")
        .run("--baseline main")
        .exits(1);
}

#[test]
fn a_new_failure_of_a_known_case_sets_off_fail_fast() {
    let project = Project::new();
    project.suite("test_cases: [{test_id: a, steps: [{call: '${TOOL:-fail}'}]}, {test_id: b, steps: [{call: echo}]}]");
    project.run("").exits(1);
    project.mcp_t("baseline save main").passed();
    let ran = project.run("-j1 --fail-fast --baseline main --var TOOL=crash").exits(1);
    assert_eq!(ran.of_cases("status"), ["failed", "skipped"]);
}
