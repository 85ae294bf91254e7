use serde_json::{Value, json};

use super::{YES, trials};
use crate::support::*;

pub(super) fn ids(list: &Value) -> Vec<&str> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|change| change["test_id"].as_str().unwrap())
        .collect()
}

/// A case for each word, which passes if the variable of its name is unset.
pub(super) fn switches<'a>(project: &'a Project, names: &str) -> &'a Project {
    let case = |name| {
        format!(
            "- {{test_id: {name}, steps: [{{call: echo, with: {{zip: '${{{name}:-on}}'}}, \
             expect: [{{path: $.data.zip, equals: 'on'}}]}}]}}\n"
        )
    };
    project.suite(&format!(
        "test_cases:\n{}",
        names.split(' ').map(case).collect::<String>()
    ))
}

#[test]
fn regressions_fixes_new_and_missing_cases_are_told_apart() {
    let project = Project::new();
    switches(&project, "breaks heals stays broken leaves")
        .run("--var heals=off --var broken=off")
        .exits(1);
    project.mcp_t("baseline save main").passed();
    switches(&project, "breaks heals stays broken comes")
        .run("--var breaks=off --var broken=off")
        .exits(1);
    for line in [
        "compare --baseline main",
        "compare",
        "compare previous latest",
        "compare main latest",
    ] {
        let found = project.mcp_t(&format!("{line} --json")).exits(1).json;
        assert_eq!(
            ["regressions", "fixes", "new_cases", "missing_cases"].map(|key| ids(&found[key])),
            [["breaks"], ["heals"], ["comes"], ["leaves"]]
        );
    }
    assert_has(
        &project.mcp_t("compare").exits(1).stdout,
        "1 regression, 1 fixed, 2 unchanged, 1 new, 1 missing",
    );

    assert_has(
        &project
            .mcp_t("run s fx --baseline main --var broken=off")
            .passed()
            .stdout,
        "1 failed (among them 1 forgiven)",
    );
    assert_eq!(
        ids(&project.run("--baseline main --var stays=off").exits(1).json["comparison"]["regressions"]),
        ["stays"]
    );
    assert_has(
        &project.all_text("test_results/runs", ".md"),
        "| regression | stays | passed | failed |",
    );
    project.run("--baseline main --var comes=off").exits(1);
    project.run("--baseline mian").refused("did you mean `main`");
}

#[test]
fn baselines_are_listed_deleted_and_kept_inside_their_folder() {
    let project = Project::new();
    switches(&project, "a").run("--global").passed();
    project.mcp_t("baseline save main").refused("there are no runs");
    let file = project.mcp_t("baseline save main --global --json").passed().json["files"][0]
        .as_str()
        .unwrap()
        .to_owned();
    assert_eq!(
        project.mcp_t("baseline list --global --json").passed().json["baselines"][0]["name"],
        "main"
    );
    project.run(&format!("--baseline {file}")).passed();
    project.mcp_t("baseline save ../up").refused("letters, digits");
    project.mcp_t("baseline delete main --global").passed();
    project
        .mcp_t("baseline delete main --global")
        .refused("there is no baseline `main`");
    project.mcp_t("run s --json -- false").exits(2);
    project.mcp_t("baseline save dead").refused("no verdict");
}

#[test]
fn what_could_not_be_told_is_neither_a_regression_nor_a_pass() {
    let project = Project::new();
    switches(&project, "a").run("").passed();
    project.mcp_t("run s -- false").exits(2);
    assert_eq!(
        ids(&project.mcp_t("compare --json").exits(2).json["not_compared"]),
        ["a"]
    );
    switches(&project, "b").run("").passed();
    assert_has(
        &project.mcp_t("compare").exits(2).stdout,
        "no case has a verdict in both runs",
    );
}

#[test]
fn a_model_driven_drop_counts_only_with_enough_trials() {
    let compare = |before: &str, after: &str, cases: usize| {
        let model = trials(&[before, after].concat());
        let project = Project::new().with(&model);
        let all: String = (0..cases)
            .map(|index| format!("- {{test_id: c{index}, {YES}}}\n"))
            .collect();
        project
            .suite(&format!("trials: {}\ntest_cases:\n{all}", before.len() / cases))
            .run("-j1");
        project.mcp_t("baseline save main").passed();
        (project.run("-j1 --baseline main").code, project.mcp_t("compare --json"))
    };
    let (code, ran) = compare("+", "-", 1);
    assert_eq!(code, 1);
    assert_eq!(ran.passed().json["unsettled"][0]["trials_to_settle"], 4);
    assert_eq!(
        compare("+++++", "-----", 1).1.exits(1).json["regressions"][0]["test_id"],
        "c0"
    );
    assert_eq!(
        compare("-----", "+++++", 1).1.passed().json["fixes"][0]["test_id"],
        "c0"
    );
    let (code, ran) = compare("++++-", "++-+-", 1);
    assert_eq!(code, 0);
    assert_eq!(ran.code, 0);
    compare("+++++", "-----", 5).1.passed();
    assert_eq!(
        ids(&compare("++++++", "------", 6).1.exits(1).json["regressions"]).len(),
        6
    );
}

#[test]
fn edits_and_other_models_are_pointed_out() {
    let model = trials("+");
    let project = Project::new().with(&model);
    project.case(YES).run("").passed();
    project
        .suite(&format!(
            "# A comment is no edit.\ntest_cases: [{{test_id: c,   {YES}}}]"
        ))
        .run("--user-model openai/other")
        .passed();
    let found = project.mcp_t("compare --json").passed().json;
    assert_eq!(found["edited_cases"], json!([]));
    assert_has(
        &found["warnings"].to_string(),
        "the simulated user was openai/scripted and is openai/other",
    );
    project.case(&YES.replace("Hi", "Hello")).run("").passed();
    assert_eq!(
        ids(&project.mcp_t("compare --json").passed().json["edited_cases"]),
        ["c"]
    );
}

#[test]
fn a_row_of_a_table_is_edited_only_by_a_change_to_itself() {
    let project = Project::new();
    for rows in ["{n: 1}, {n: 2}", "{n: 1}, {n: 5}, {n: 3}"] {
        project
            .case(&format!(
                "each: [{rows}], steps: [{{call: echo, with: {{n: '${{n}}'}}}}]"
            ))
            .run("")
            .passed();
    }
    assert_eq!(
        ids(&project.mcp_t("compare --json").passed().json["edited_cases"]),
        ["c[2]"]
    );
}

#[test]
fn a_regression_of_a_case_that_still_meets_its_gate_is_red_in_every_report() {
    let model = trials("+++++++++-------");
    let project = Project::new().with(&model);
    project
        .case(&format!("trials: 8, min_pass_rate: 0.1, {YES}"))
        .run("-j1")
        .passed();
    project.mcp_t("baseline save main").passed();
    assert_eq!(
        project.run("-j1 --baseline main").exits(1).of_cases("status"),
        ["passed"]
    );
    for (kind, red) in [("junit", "failures=\"1\""), ("tap", "not ok 2"), ("github", "::error")] {
        assert_has(
            &project.mcp_t(&format!("report --reporter {kind}")).passed().stdout,
            red,
        );
    }
}

#[test]
fn another_suite_s_baseline_is_refused() {
    let project = Project::new();
    project.write(
        "suites/other.yaml",
        "suite_id: other\nname: Other\ntest_cases: [{test_id: c, steps: [{call: count}]}]",
    );
    project.mcp_t("run other fx").passed();
    project.mcp_t("baseline save main").passed();
    project
        .case("steps: [{call: echo}]")
        .run("--baseline main")
        .refused("is a run of `other`, not of `s`");
    assert_eq!(project.calls(), ["count"]);
    project.run("--shard 1/1").passed();
    for line in ["compare --baseline main", "merge latest --baseline main"] {
        project.mcp_t(line).refused("is a run of `other`");
    }
    project.mcp_t("run suites fx --baseline main").passed();
}
