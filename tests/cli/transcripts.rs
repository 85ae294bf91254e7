//! Transcripts on the terminal: under `--verbose`, and from `show run`.

use serde_json::json;

use crate::support::model::*;
use crate::support::*;

fn headings(shown: &str) -> Vec<&str> {
    shown.lines().filter_map(|line| line.strip_prefix("── ")).collect()
}

#[track_caller]
fn assert_in_order(shown: &str, parts: &[&str]) {
    let mut rest = shown;
    for part in parts {
        let (_, after) = rest
            .split_once(part)
            .unwrap_or_else(|| panic!("`{part}` is missing or early in:\n{shown}"));
        rest = after;
    }
}

/// Three cases whose steps take turns when they run at once. The one that speaks first ends last.
fn overlapping_cases(project: &Project, more: &str) {
    let cases = [("a", 60), ("b", 20), ("c", 40)].map(|(id, ms)| {
        let says = |number| json!({"call": "echo", "with": {"zip": format!("{id}-{number}")}});
        let waits = json!({"call": "sleep", "with": {"ms": ms}});
        json!({"test_id": id, "steps": [says(1), waits, says(2), waits, says(3)]})
    });
    project.suite(&format!("{more}\ntest_cases: {}", json!(cases)));
}

#[test]
fn verbose_keeps_each_case_in_one_piece_with_its_verdict_below() {
    let project = Project::new();
    overlapping_cases(
        &project,
        "setup: [{call: count}, {call: count}]\nteardown: [{call: count}]",
    );
    let shown = project.mcp_t("run s fx -j3 --verbose").passed().stderr;
    let mut cases = headings(&shown);
    assert_eq!([cases.remove(0), cases.pop().unwrap()], ["s", "s"], "{shown}");
    assert_eq!(cases.len(), 3, "{shown}");
    for (id, piece) in cases.iter().zip(shown.split("── ").skip(2)) {
        assert_in_order(
            piece,
            &[
                &format!("{id}-1"),
                &format!("{id}-2"),
                &format!("{id}-3"),
                &format!("passed {id}"),
            ],
        );
    }
}

#[test]
fn verbose_keeps_each_trial_in_one_piece() {
    let project = Project::new();
    overlapping_cases(&project, "");
    let shown = project.mcp_t("run s fx -j4 --trials 2 --verbose").passed().stderr;
    assert_eq!(headings(&shown).len(), 6, "{shown}");
    assert_eq!(shown.matches("✓ passed").count(), 3, "{shown}");
}

#[cfg(unix)]
#[test]
fn verbose_shows_one_case_as_it_goes_and_loses_none_of_the_others_to_an_interrupt() {
    let project = Project::new();
    project.suite(
        "test_cases:
- {test_id: a, steps: [{call: echo, with: {zip: from-a}}, {call: sleep}]}
- {test_id: b, steps: [{call: echo, with: {zip: from-b}}, {call: sleep}]}",
    );
    let log = std::fs::File::create(project.path("log")).unwrap();
    let mut run = project
        .command(BINARY, "run s fx -j2 --verbose")
        .stderr(log)
        .spawn()
        .unwrap();
    wait_until(|| project.read_so_far("frames.jsonl").matches("\"sleep\"").count() == 2);
    assert_eq!(project.read("log").matches("from-").count(), 1);
    signal(&run, "-INT");
    run.wait().unwrap();
    let shown = project.read("log");
    assert_has_all(&shown, &["from-a", "from-b"]);
    assert_eq!(headings(&shown).len(), 2, "{shown}");
}

#[test]
fn the_counts_add_up_to_the_cases() {
    let project = Project::new();
    let suite = |tool: &str| {
        let cases = [("a", "echo"), ("b", tool), ("c", "fail")]
            .map(|(id, tool)| json!({"test_id": id, "steps": [{"call": tool}]}));
        project.suite(&format!("test_cases: {}", json!(cases)))
    };
    assert_has(
        &suite("echo").mcp_t("run s fx").exits(1).stdout,
        "\n2 passed, 1 failed in ",
    );
    project.mcp_t("baseline save main").passed();
    assert_has(
        &suite("fail").mcp_t("run s fx --baseline main").exits(1).stdout,
        "\n1 passed, 2 failed (among them 1 regression, 1 forgiven) in ",
    );
}

#[test]
fn show_run_takes_cases_by_id_row_pattern_or_suite() {
    let project = Project::new();
    project.suite(
        "test_cases:
- {test_id: orders, each: [{n: 1}, {n: 2}], steps: [{call: echo, with: {n: '${n}'}}]}
- {test_id: refunds, steps: [{call: fail}]}",
    );
    project.run("").exits(1);
    for (flags, cases) in [
        ("--case refunds", &["refunds"][..]),
        ("--case s/refunds", &["refunds"]),
        ("--case orders", &["orders[1]", "orders[2]"]),
        ("--case 'ref*' --case 'orders[2]'", &["orders[2]", "refunds"]),
    ] {
        let shown = project.mcp_t(&format!("show run --json {flags}")).passed();
        assert_eq!(shown.of_cases("test_id"), cases);
        assert_eq!(shown.json["summary"]["total_tests"], cases.len());
    }
    let shown = project.mcp_t("show run latest --case refunds").passed().stdout;
    assert_in_order(
        &shown,
        &[
            "Out of stock",
            "\n0 passed, 1 failed in ",
            "The whole run: 2 passed, 1 failed",
        ],
    );
    assert_lacks(&shown, "orders");
    project
        .mcp_t("show run --case refnuds")
        .refused("did you mean `refunds`");
}

#[test]
fn a_case_that_is_asked_for_is_shown_whole() {
    let project = Project::new();
    let text = format!("first\n{}\nlast", "x".repeat(3000));
    project
        .steps(&json!({"call": "reply", "with": {"content": [{"type": "text", "text": text}]}}).to_string())
        .passed();
    assert_lacks(&project.mcp_t("show run").passed().stdout, "last");
    let shown = project.mcp_t("show run --case c").passed().stdout;
    assert_in_order(&shown, &["with {\"content\":", " first\n", " last\n"]);
}

#[test]
fn messages_and_calls_are_shown_in_the_order_in_which_they_happened() {
    let model = Model::new().agent([say("Reply one"), say("Reply two")]);
    let project = Project::new().with(&model);
    project.case("steps: [{call: count}, {say: First}, {call: create_order}, {say: Second}, {call: echo}]");
    let order = [
        "call count",
        "user First",
        "Reply one",
        "call create_order",
        "user Second",
        "Reply two",
        "call echo",
    ];
    assert_in_order(&project.mcp_t("run s fx --verbose").passed().stderr, &order);
    assert_in_order(&project.mcp_t("show run").passed().stdout, &order);
}

#[test]
fn a_discarded_attempt_is_shown_before_its_trial_and_counted_apart() {
    let model = Model::new()
        .agent([say("Which order?"), say("Which order?"), say("All done.")])
        .user([say("It is ZX-99173."), say("The latest."), say("###STOP###")]);
    let project = Project::new().with(&model);
    project.case("user_message: Cancel it., expect_answer: [{contains: All done}], verify: [{call: count}]");
    let totals = "Discarded: 1 attempt in which the simulated user erred.\n1 passed in ";
    assert_has(&project.mcp_t("run s fx").passed().stdout, totals);
    assert_in_order(
        &project.mcp_t("show run").passed().stdout,
        &[
            "agent Which order?",
            "was discarded",
            "invented “ZX-99173”",
            "user The latest.",
            "call count",
            "end state",
            totals,
        ],
    );
}
