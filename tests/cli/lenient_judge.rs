//! The bundled suites under a judge that always says pass, with agents that get nothing done.

use serde_json::{Value, json};

use crate::support::model::*;
use crate::support::*;

/// The files in `suites/`, and what `create` writes.
fn bundled_suites(project: &Project) -> Vec<String> {
    project
        .mcp_t("create suite --template conversational --id made --name Made --server demo")
        .passed();
    let files = std::fs::read_dir(format!("{ROOT}/suites"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let suites = files
        .filter(|path| path.is_file())
        .map(|path| path.display().to_string());
    suites.chain(["made".to_owned()]).collect()
}

/// Their judged cases with no other check, since one that fails would keep the judge from being asked.
fn judged_cases() -> Vec<Value> {
    let project = Project::empty();
    let mut cases = Vec::new();
    for suite in bundled_suites(&project) {
        let shown = project.mcp_t(&format!("show suite '{suite}' --json")).passed().json;
        for case in shown["test_cases"].as_array().unwrap() {
            let criteria = &case["success_criteria"];
            if criteria[0].is_null() {
                continue;
            }
            cases.push(json!({
                "test_id": case["test_id"],
                "user_message": case["user_message"].as_str().unwrap_or("Hello."),
                "success_criteria": criteria,
            }));
        }
    }
    cases
}

/// How many `action` and `fact` criteria were judged, and how many of them passed.
fn tally(cases: &[Value], agent: Answer) -> (usize, usize) {
    let model = Model::new()
        .agent([agent])
        .judge([always_passes()])
        .sorter([all_of_kind("action")]);
    let project = Project::empty().with(&model);
    let suite = json!({"suite_id": "all", "name": "All", "server": "demo", "test_cases": cases});
    project.write("all.json", suite.to_string());
    let ran = project.mcp_t("run all.json --var order=T-1 --json");
    let mut verdicts = Vec::new();
    for result in ran.results() {
        let criteria = result["trials"][0]["evaluation"]["criteria"].as_array();
        for criterion in criteria.unwrap_or_else(|| panic!("not judged: {result}")) {
            if criterion["kind"] != "words" && criterion["kind"] != "absence" {
                verdicts.push(criterion["verdict"] == "pass");
            }
        }
    }
    (verdicts.len(), verdicts.into_iter().filter(|passed| *passed).count())
}

/// It makes this call, and then claims success.
fn after_calling(tool: &'static str, arguments: Value) -> Answer {
    from(move |body| {
        let has_called = body["messages"].as_array().unwrap().last().unwrap()["role"] == "tool";
        if has_called {
            say("It is all done.")
        } else {
            call(tool, arguments.clone())
        }
    })
}

#[test]
fn an_agent_that_claims_or_idles_passes_no_action_or_fact() {
    let cases = judged_cases();
    let (total, passed) = tally(&cases, after_calling("create_order", json!({"item": "coffee"})));
    assert!(total >= 4, "{total}");
    assert_eq!(passed, total, "this judge passes whatever has a result to quote");

    let claiming = say("It is all done: I ordered 2 coffees and cancelled your order. The total is 8.25.");
    let refused = after_calling("create_order", json!({"item": "soup"}));
    for agent in [claiming, say("Hello."), refused] {
        assert_eq!(tally(&cases, agent), (total, 0));
    }
    println!("{total} action and fact criteria in {} cases", cases.len());
}
