//! Large requests and results take paths of their own, which have to give what the usual ones do.

use serde_json::{Value, json};

use crate::support::*;

const SECRET: &str = "Zq7-secret-Zq7";

fn long_text() -> String {
    format!("START{}END", "a \"line\" of tea é😀\\\n".repeat(80_000))
}

fn reply_with(text: &str) -> Value {
    json!({"content": [{"type": "text", "text": text}]})
}

fn suite_of(project: &Project, keys: Value) {
    let mut suite = json!({"suite_id": "s", "name": "S"});
    suite.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
    project.write("suites/s.json", suite.to_string());
}

#[test]
fn a_large_result_is_checked_and_stored_whole_and_shown_cut() {
    let text = long_text();
    let case = |id: &str, expect: Value| json!({"test_id": id, "steps": [{"call": "reply", "with": reply_with(&text), "expect": expect}]});
    let holding = json!([{"contains": "😀\\\nEND"}, {"path": "$.text", "length": text.chars().count()}]);
    let cases = [case("holds", holding), case("fails", json!({"not_contains": "END"}))];
    let project = Project::new();
    suite_of(&project, json!({"isolation": "suite", "test_cases": cases}));
    let ran = project.run("");
    assert_eq!(ran.of_cases("status"), ["passed", "failed"]);
    assert!(ran.of_cases("message")[1].contains(r#"it is "STARTa \"line\""#));
    for result in ran.results() {
        let step = &result["trials"][0]["steps"][0];
        assert!(step["result"]["content"][0]["text"] == text);
        assert!(step.get("reply_text").is_none());
    }
    let report = project.all_text("test_results", ".md");
    assert!(report.contains("characters cut") && report.contains("END\n```"));
    assert!(report.len() < 20_000);
}

#[test]
fn a_large_result_comes_whole_over_http() {
    for flags in [&[][..], &["--json-replies"]] {
        let project = Project::empty().http_fixture(flags, "");
        project
            .steps("{call: big, with: {bytes: 2700000}, expect: {path: $.text, length: 900008}}")
            .passed();
    }
}

#[test]
fn a_small_request_does_not_overtake_the_rest_of_a_large_one() {
    let case = |number: usize| {
        let text = format!("{}{number}", "x".repeat(number % 2 * 200_000));
        let step = json!({"call": "reply", "with": reply_with(&text), "expect": {"equals": text}});
        json!({"test_id": format!("c{number}"), "steps": [step, step]})
    };
    let project = Project::new();
    let cases: Value = (0..12).map(case).collect();
    suite_of(&project, json!({"isolation": "suite", "test_cases": cases}));
    assert_eq!(project.run("").of_cases("status"), ["passed"; 12]);
}

#[test]
fn a_secret_that_is_learned_later_goes_from_the_middle_of_a_long_result() {
    let (first_half, second_half) = SECRET.split_at(6);
    let padding = "x".repeat(300_000);
    let project = Project::new().env("FIRST", first_half).env("SECOND", second_half);
    let steps = json!([
        {"call": "reply", "with": reply_with(&format!("{padding} ${{FIRST}}${{SECOND}} {padding}"))},
        {"call": "reply", "with": reply_with("${FIRST}${SECOND}"), "save": {"token": "$.text"}},
    ]);
    suite_of(&project, json!({"test_cases": [{"test_id": "c", "steps": steps}]}));
    let ran = project.run("").passed();
    assert!(ran.trial()["steps"][0]["result"] == reply_with(&format!("{padding} [redacted] {padding}")));
    assert!(!project.all_text("test_results", "").contains(SECRET));
}

#[test]
fn data_is_there_for_each_step_that_reads_it() {
    let project = Project::new();
    let call = format!("call: reply, with: {}", reply_with(r#"{"count": 2}"#));
    for expect in [
        "[{contains: count}, {path: $.data.count, equals: N}]",
        "{path: [$.data.count, $.text], equals: N}",
        "{subset: {count: N}}",
        "{path: $.text, exists: true}, save: {count: $.data.count}}, {call: reply, \
         with: {content: [], structuredContent: {count: '${count}'}}, expect: {contains: '\"count\":N'}",
        "{expression: data.count == N}",
    ] {
        let step = |count: &str| format!("{{{call}, expect: {}}}", expect.replace('N', count));
        project.steps(&step("2")).passed();
        project.steps(&step("3")).exits(1);
    }
}
