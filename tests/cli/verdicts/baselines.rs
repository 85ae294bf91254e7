use serde_json::{Value, json};

use super::{YES, trials};
use crate::support::model::{Model, call, say};
use crate::support::*;

fn ids(list: &Value) -> Vec<&str> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|change| change["test_id"].as_str().unwrap())
        .collect()
}

/// A case for each word, which passes if the variable of its name is unset.
fn switches<'a>(project: &'a Project, names: &str) -> &'a Project {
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
fn changes_in_tool_definitions_are_shown_and_breaking_ones_marked() {
    let input = |properties: Value, required: Value| {
        json!({
            "inputSchema": {"type": "object", "properties": properties, "required": required},
        })
    };
    let one = |schema: Value| input(json!({"a": schema}), json!([]));
    let output = |schema: Value| {
        json!({
            "inputSchema": {},
            "outputSchema": {"$defs": {"A": schema}, "properties": {"a": {"$ref": "#/$defs/A"}}},
        })
    };
    let text = json!({"type": "string"});
    let number = json!({"type": "number"});
    let changes = [
        (one(text.clone()), Value::Null, "removed", true),
        (Value::Null, one(text.clone()), "added", false),
        (
            input(json!({}), json!([])),
            one(text.clone()),
            "the argument `a` is new",
            false,
        ),
        (
            input(json!({}), json!([])),
            input(json!({"a": text}), json!(["a"])),
            "is new and required",
            true,
        ),
        (
            one(text.clone()),
            input(json!({"a": text}), json!(["a"])),
            "is required now",
            true,
        ),
        (
            input(json!({"a": text}), json!(["a"])),
            one(text.clone()),
            "is no longer required",
            false,
        ),
        (one(text.clone()), input(json!({}), json!([])), "is gone", true),
        (
            one(text.clone()),
            one(number.clone()),
            "was string, and is number",
            true,
        ),
        (
            one(json!({"type": "integer"})),
            one(number.clone()),
            "was integer, and is number",
            false,
        ),
        (
            one(text.clone()),
            one(json!({"anyOf": [text, {"type": "null"}]})),
            "is null or string",
            false,
        ),
        (
            one(json!({"enum": [1, 2]})),
            one(json!({"enum": [1]})),
            "was 1 or 2, and is 1",
            true,
        ),
        (
            one(json!({"enum": [1]})),
            one(json!({"enum": [1, 2]})),
            "and is 1 or 2",
            false,
        ),
        (
            one(json!({"items": {"maximum": 9}})),
            one(json!({"items": {"maximum": 5}})),
            "`a[]` had the maximum 9, and has 5",
            true,
        ),
        (
            one(json!({"minLength": 9})),
            one(json!({"minLength": 5})),
            "minLength 9",
            false,
        ),
        (
            output(text.clone()),
            output(json!({"type": ["string", "null"]})),
            "the result's `a` was string",
            true,
        ),
        (
            output(number),
            output(json!({"type": "integer"})),
            "the result's `a` was number",
            false,
        ),
        (
            json!({"inputSchema": {}, "description": "Old"}),
            json!({"inputSchema": {}, "description": "New"}),
            "its description changed",
            false,
        ),
        (
            json!({"inputSchema": {}, "annotations": {"readOnlyHint": true}}),
            json!({"inputSchema": {}}),
            "no longer marked read-only",
            true,
        ),
    ];
    let mut project = Project::new();
    let before: Vec<&Value> = changes.iter().map(|(old, ..)| old).collect();
    let after: Vec<&Value> = changes.iter().map(|(_, new, ..)| new).collect();
    for definitions in [before, after] {
        let mut tools = Vec::new();
        for (index, definition) in definitions.into_iter().enumerate() {
            if !definition.is_null() {
                let mut tool = definition.clone();
                tool["name"] = json!(format!("t{index}"));
                tools.push(tool);
            }
        }
        project = project.fixture(&[&format!("--tools={}", json!(tools))], "");
        switches(&project, "a").run("").passed();
    }
    let found = project.mcp_t("compare --json").passed().json["tool_changes"]
        .as_array()
        .unwrap()
        .clone();
    for (index, (.., words, is_breaking)) in changes.iter().enumerate() {
        let change = found
            .iter()
            .find(|change| change["tool"] == format!("t{index}"))
            .expect(words);
        assert_has(change["change"].as_str().unwrap(), words);
        assert_eq!(change["breaking"], *is_breaking, "{words}");
    }
    assert_eq!(found.len(), changes.len());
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
