use serde_json::{Value, json};

use super::{YES, trials};
use crate::CHAT;
use crate::support::model::*;
use crate::support::*;

fn run(pattern: &str, keys: &str, flags: &str) -> Ran {
    Project::new()
        .with(&trials(pattern))
        .case(&format!("{YES}, {keys}"))
        .run(&format!("-j1 {flags}"))
}

#[test]
fn a_case_gets_its_rate_interval_and_pass_k_and_is_flaky() {
    let ran = run("+-++", "trials: 2", "--trials 4").failed("that was trial 2; 3 of 4 trials passed, and it takes 4");
    let result = &ran.json["results"][0];
    assert_eq!(result["pass_rate"], 0.75);
    assert_eq!(result["flaky"], true);
    assert_eq!(ran.json["summary"]["flaky"], 1);
    assert_eq!(result["pass_hat_k"][1], 0.5);
    assert_eq!(result["pass_at_k"][1], 1.0);
    let interval = items(&result["pass_rate_interval"])
        .iter()
        .map(|bound| format!("{:.3}", bound.as_f64().unwrap()));
    assert_eq!(Vec::from_iter(interval), ["0.301", "0.954"]);
    let numbers: Vec<&Value> = items(&result["trials"]).iter().map(|trial| &trial["number"]).collect();
    assert_eq!(numbers, [1, 2, 3, 4]);
    assert_has(result["rerun"].as_str().unwrap(), "--trials 4");
    assert_eq!(ran.json["summary"]["total_tests"], 1);
    assert_eq!(run("++", "trials: 2", "").passed().json["results"][0]["flaky"], false);
}

#[test]
fn the_gate_is_decided_only_where_errors_could_not_change_it() {
    run("+++++++---", "trials: 10, min_pass_rate: 0.7", "").passed();
    run("++++++----", "trials: 10, min_pass_rate: '70%'", "").failed("it takes 7");
    run("+-", "trials: 2, min_pass_rate: 1", "--min-pass-rate 0.5").passed();
    let ran = run("++?", "trials: 3", "").erred("2 of 3 trials passed, 1 with no verdict");
    assert_eq!(
        ran.json["results"][0]["trial_counts"],
        json!({"passed": 2, "failed": 0, "error": 1, "skipped": 0})
    );
    run("+-??", "trials: 4, min_pass_rate: 0.5", "").erred("1 of 4");
    run("+-?", "trials: 3", "").failed("1 of 3");
    run("???", "trials: 3, min_pass_rate: 0.1", "").erred("0 of 3");
    run("+", "min_pass_rate: 0", "").refused("could never fail");
    run("+", "min_pass_rate: 80", "").refused("0.8, or a percentage, 80%");
}

#[test]
fn trials_have_their_own_values_and_keep_their_locks() {
    let project = Project::new();
    project.suite(
        "trials: 3\n\
         isolation: suite\n\
         test_cases:\n\
         - {test_id: a, lock: l, \
         steps: [{call: count, save: {n: $.data}}, {call: echo, with: {zip: '${UNIQUE}'}}, \
         {call: count, expect: [{expression: data == n + 1}]}]}\n\
         - {test_id: b, skip: later, steps: [{call: count}]}",
    );
    assert_eq!(project.run("").passed().of_cases("status"), ["passed", "skipped"]);
    let unique: std::collections::HashSet<_> = project
        .frames()
        .iter()
        .filter_map(|frame| frame["params"]["arguments"].get("zip").cloned())
        .collect();
    assert_eq!(unique.len(), 3);
    let shown = project.mcp_t("show run latest").passed().stdout;
    assert_has(&shown, "trial 3 passed");
    assert_has(&shown, "100% (44% to 100%)");
    assert_has(
        &project.all_text("test_results", ".md"),
        "| a | 3 of 3 | 100% (44% to 100%) | 2 | 100% | 100% |",
    );
}

#[test]
fn fail_fast_waits_until_a_case_can_no_longer_pass() {
    let run = |pattern| {
        let cases =
            format!("trials: 2\nmin_pass_rate: 0.5\ntest_cases: [{{test_id: a, {YES}}}, {{test_id: b, {YES}}}]");
        Project::new()
            .with(&trials(pattern))
            .suite(&cases)
            .run("-j1 --fail-fast")
    };
    assert_eq!(run("-+++").passed().of_cases("status"), ["passed", "passed"]);
    assert_eq!(run("--++").exits(1).of_cases("status"), ["failed", "skipped"]);
}

#[test]
fn a_matrix_changes_only_the_agent_and_runs_steps_once() {
    let model = Model::new().agent([from(|body| {
        say(if body["model"] == "good" {
            "All done."
        } else {
            "Never. All done."
        })
    })]);
    let project = Project::new().with(&model);
    project.suite(&format!(
        "test_cases: [{{test_id: a, {CHAT}, expect_answer: [{{not_contains: Never}}]}}, \
         {{test_id: b, steps: [{{call: count}}]}}]"
    ));
    let flags = "--model openai/good --model openai/bad --trials 2 --price openai/good=1/1";
    let ran = project.run(flags).exits(1);
    let rows: Value = ran
        .results()
        .iter()
        .map(|result| json!([result["test_id"], result["model"], result["status"]]))
        .collect();
    assert_eq!(
        rows,
        json!([
            ["a", "openai/good", "passed"],
            ["a", "openai/bad", "failed"],
            ["b", null, "passed"]
        ])
    );
    for role in ["user", "judge"] {
        let requests = model.seen(role);
        assert!(!requests.is_empty(), "{role}");
        assert!(requests.iter().all(|request| request.body["model"] == "good"), "{role}");
    }
    assert_eq!(model.seen("user").len(), 4);
    assert_has(
        ran.json["results"][1]["rerun"].as_str().unwrap(),
        "--model openai/bad --user-model openai/good --judge-model openai/good",
    );
    let shown = project.mcp_t("show run latest").passed().stdout;
    let by_agent = r"Case +│ openai/good +│ openai/bad .*\n.*\n│ a +│ passed \(2 of 2\) +│ failed \(0 of 2\) .*\n.*0 calls, 110 tokens";
    assert!(regex::Regex::new(by_agent).unwrap().is_match(&shown), "{shown}");
    assert_has(
        &project.all_text("test_results", ".md"),
        "| a | passed (2 of 2): 0 calls, 110 tokens (40% cached), ",
    );
    assert!(
        regex::Regex::new(
            r"openai/good +│ 1 of 1 +│ 100% .* 110 \(40% cached\) +│ \$0.0001 .*\n.*openai/bad +│ 0 of 1 +│ 0% "
        )
        .unwrap()
        .is_match(&shown),
        "{shown}"
    );
    assert_eq!(
        project.run(&format!("{flags} --dry-run")).passed().json["max_model_calls"],
        4 * project.run("--dry-run").passed().json["max_model_calls"]
            .as_u64()
            .unwrap()
    );
    project.run("--model openai/a --model openai/a").refused("given twice");
}

#[test]
fn each_trial_and_agent_has_its_own_recording() {
    let model = trials("+--+");
    let project = Project::new().with(&model);
    let flags = "-j1 --trials 2 --model openai/a --model openai/b";
    let statuses = |ran: Ran| -> Value {
        ran.assert_code_follows_statuses();
        ran.results()
            .iter()
            .flat_map(|result| texts_under(&result["trials"], "status"))
            .collect()
    };
    let recorded = statuses(project.case(YES).run(&format!("{flags} --record tape")));
    assert_eq!(recorded, json!(["passed", "failed", "failed", "passed"]));
    assert_eq!(statuses(project.run(&format!("{flags} --replay tape"))), recorded);
    assert_eq!(
        statuses(project.run("--trials 3 --model openai/b --replay tape")),
        json!(["failed", "passed", "error"])
    );
    assert_eq!(model.seen("agent").len(), 4);
}
