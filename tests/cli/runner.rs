//! Choosing, scheduling and repeating cases.

mod early;
mod folders;

use crate::support::*;

const THREE: &str = "test_cases:
- {test_id: a, tags: [smoke], steps: [{call: echo}]}
- {test_id: b, metadata: {priority: high}, steps: [{call: fail}]}
- {test_id: c, tags: slow, steps: [{call: echo}]}";

/// Two cases, each of which waits to see the other start.
fn meeting(more: &str, limit: &str) -> String {
    let case = |own, other| {
        format!(
            "- {{test_id: {own}, {more} steps: [{{run: touch {own}}}, {{run: test -e {other}, eventually: {limit}}}]}}"
        )
    };
    format!("test_cases:\n{}\n{}", case("a", "b"), case("b", "a"))
}

#[test]
fn filters_choose_cases_and_one_that_matches_nothing_is_an_error() {
    let project = Project::new();
    project.suite(THREE);
    assert_eq!(
        project.run("--case c --case a").passed().of_cases("test_id"),
        ["a", "c"]
    );
    assert_eq!(
        project
            .run("--tag priority=high --tag smoke")
            .exits(1)
            .of_cases("test_id"),
        ["a", "b"]
    );
    project.run("--case aa").refused("choose from a, b, c");
    project.run("--tag smok").refused("did you mean `smoke`?");
    project.run("--tag smoke --case c").refused("no case matches all of");
    project.suite("test_cases: []").run("").refused("nothing to run");
}

#[test]
fn cases_overlap_unless_jobs_parallelism_or_a_lock_forbids_it() {
    Project::new().suite(&meeting("", "60")).run("").passed();
    Project::new()
        .suite(&format!("parallelism: 1\n{}", meeting("", "60")))
        .run("--jobs 2")
        .passed();
    for (suite, flags) in [
        (meeting("", "300ms"), "--jobs 1"),
        (format!("parallelism: 1\n{}", meeting("", "300ms")), ""),
        (meeting("lock: db,", "300ms"), ""),
    ] {
        assert_eq!(
            Project::new().suite(&suite).run(flags).exits(1).of_cases("status"),
            ["failed", "passed"]
        );
    }
}

#[test]
fn results_are_in_file_order_whichever_finishes_first() {
    let ran = Project::new()
        .suite(
            "test_cases:\n\
             - {test_id: a, steps: [{run: test -e b, eventually: 60}, {wait: 300ms}]}\n\
             - {test_id: b, steps: [{run: touch b}]}",
        )
        .run("")
        .passed();
    assert_eq!(ran.of_cases("test_id"), ["a", "b"]);
}

#[test]
fn fail_fast_skips_what_has_not_started() {
    assert_eq!(
        Project::new()
            .suite(THREE)
            .run("--fail-fast -j1")
            .exits(1)
            .of_cases("status"),
        ["passed", "failed", "skipped"]
    );
}

#[test]
fn a_skipped_case_shows_its_reason_and_alone_is_no_success() {
    let project = Project::new();
    let ran = project
        .case("skip: needs a database, steps: [{call: echo}]")
        .run("")
        .exits(2);
    assert_eq!(ran.of_cases("status"), ["skipped"]);
    assert_eq!(ran.of_cases("message"), ["needs a database"]);
    assert_eq!(project.frames(), Vec::<serde_json::Value>::new());
    project.case("skip: '${WHY:-}', steps: [{call: echo}]").run("").passed();
}

#[test]
fn a_known_failure_does_not_gate_and_is_reported_once_it_passes() {
    let suite = |tool| {
        format!(
            "test_cases:\n\
             - {{test_id: a, known_failure: bug 12, steps: [{{{tool}}}]}}\n\
             - {{test_id: b, steps: [{{call: echo}}]}}"
        )
    };
    let project = Project::new();
    let ran = project.suite(&suite("call: fail")).run("").passed();
    assert_eq!(ran.of_cases("status"), ["skipped", "passed"]);
    assert_has(ran.of_cases("message")[0], "known failure: bug 12\nstep 1, call fail");
    assert_has(
        &project.suite(&suite("call: echo")).mcp_t("run s fx").passed().stdout,
        "`a` passes now; remove its `known_failure`",
    );
    project
        .suite(&suite("run: no-such-program-x"))
        .run("")
        .erred("not found");
    project
        .case("known_failure: bug 12, steps: [{call: fail}], teardown: [{call: fail}]")
        .run("")
        .erred("teardown step 1");
}

#[test]
fn retries_repeat_errors_only_and_mark_the_case_flaky() {
    let shaky = "setup: [{run: [sh, -c, 'test -e once || ! touch once']}], steps: [{call: echo}]";
    Project::new().case(shaky).run("").erred("setup step 1");
    for (key, flag) in [("retries: 1,", ""), ("", "--retries 1")] {
        let ran = Project::new().case(&format!("{key} {shaky}")).run(flag).passed();
        assert_eq!(ran.json["results"][0]["flaky"], true);
        assert_eq!(ran.json["summary"]["flaky"], 1);
    }
    let project = Project::new();
    assert_eq!(
        project.case("retries: 3, steps: [{call: fail}]").run("").exits(1).json["results"][0]["flaky"],
        false
    );
    assert_eq!(project.calls(), ["fail"]);
}

#[test]
fn a_folder_runs_all_of_its_suites() {
    let project = Project::new();
    project.case("steps: [{call: echo}]").write(
        "suites/more/t.json",
        r#"{"suite_id": "t", "name": "T", "test_cases": [{"test_id": "c", "steps": [{"call": "fail"}]}]}"#,
    );
    let ran = project.mcp_t("run suites fx --json").exits(1);
    assert_eq!(ran.of_cases("suite_id"), ["t", "s"]);
    assert_eq!(
        ran.json["results"][0]["rerun"],
        "mcp-t run suites/more/t.json fx --case c --verbose"
    );
}
