//! The suites of a folder in one pool: which overlap, and which take turns.

use crate::support::*;

const BOARD: &str = include_str!("board.py");
const ONE: &str = "server: {command: python3 one.py}";
const OTHER: &str = "server: {command: python3 other.py}";
const INDEPENDENT: &str = "server: {command: python3 one.py}\nindependent: true";
/// How long a case waits for another that is to come, and for one that is not.
const PATIENTLY: &str = "60";
const BRIEFLY: &str = "700ms";

/// A case that signs the board, and passes once all of `awaited` have.
fn signing(id: &str, name: &str, awaited: &str, limit: &str) -> String {
    let seen: Vec<String> = awaited
        .chars()
        .map(|other| format!("{{path: $.text, contains: {other}}}"))
        .collect();
    format!(
        "- {{test_id: {id}, steps: [{{call: arrive, with: {{name: {name}}}}}, \
         {{call: look, expect: [{}], eventually: {limit}}}]}}\n",
        seen.join(", ")
    )
}

fn write_suite(project: &Project, id: &str, keys: &str, cases: &str) {
    project.write(
        &format!("suites/{id}.yaml"),
        format!("suite_id: {id}\nname: {id}\n{keys}\ntest_cases:\n{cases}"),
    );
}

fn with_boards() -> Project {
    let project = Project::empty();
    project.write("one.py", BOARD).write("other.py", BOARD);
    project
}

/// The suites `a` and `b` with these keys, each of which waits to see the other.
fn meeting([of_a, of_b]: [&str; 2], limit: &str) -> Project {
    let project = with_boards();
    write_suite(&project, "a", of_a, &signing("c", "a", "b", limit));
    write_suite(&project, "b", of_b, &signing("c", "b", "a", limit));
    project
}

#[track_caller]
fn assert_overlap(keys: [&str; 2]) {
    let ran = meeting(keys, PATIENTLY).mcp_t("run suites --json --jobs 2").passed();
    assert_eq!(ran.of_cases("suite_id"), ["a", "b"]);
    assert_lacks(&ran.stderr, "will wait");
}

#[track_caller]
fn assert_turns(keys: [&str; 2], flags: &str) -> Ran {
    let ran = meeting(keys, BRIEFLY).mcp_t(&format!("run suites --json {flags}"));
    assert_eq!(ran.of_cases("status"), ["failed", "passed"], "{keys:?} {flags}");
    ran
}

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn suites_on_different_servers_overlap_only_under_jobs() {
    assert_overlap([ONE, OTHER]);
    assert_turns([ONE, OTHER], "");
    assert_turns([ONE, OTHER], "--jobs 1");
}

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn suites_on_one_server_take_turns_unless_both_are_independent() {
    let ran = assert_turns([ONE, ONE], "--jobs 2");
    assert_has_all(&ran.stderr, &["1 suite will wait", "`independent: true`"]);
    assert_turns([INDEPENDENT, ONE], "--jobs 2");
    assert_turns([ONE, INDEPENDENT], "--jobs 2");
    assert_overlap([INDEPENDENT, INDEPENDENT]);
}

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn different_servers_take_turns_where_they_name_the_same_data() {
    let writer = "server: {command: python3 one.py --db=./data/shop.db}";
    for other in [
        "server: {command: python3 other.py data/shop.db}",
        "server: {command: python3 other.py, env: {FOLDER: data}}",
        "server: {command: python3 other.py}\nsetup: [{run: rm -f data/shop.db}]",
    ] {
        assert_turns([writer, other], "--jobs 2");
    }
    assert_overlap([writer, "server: {command: python3 other.py --db=data/other.db}"]);
}

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn suites_with_commands_of_their_own_take_turns() {
    let with_command = |keys: &str, word: &str| format!("{keys}\nsetup: [{{run: [{word}]}}]");
    assert_turns([&with_command(ONE, "pwd"), &with_command(OTHER, "date")], "--jobs 2");
    assert_overlap([&with_command(ONE, "pwd"), OTHER]);
    assert_overlap([&with_command(INDEPENDENT, "pwd"), &with_command(INDEPENDENT, "pwd")]);
}

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn suites_that_only_read_overlap_if_their_server_can_run_twice() {
    let reading = "server: {command: python3 one.py --all-read-only}";
    assert_overlap([reading, reading]);
    let said_to_read = "server: {command: python3 one.py, tools: {read_only: [arrive]}}";
    assert_overlap([said_to_read, said_to_read]);
    assert_turns([said_to_read, ONE], "--jobs 2");
    assert_turns([reading, &format!("{reading}\nisolation: suite")], "--jobs 2");
    let locking = "server: {command: python3 one.py --all-read-only --alone}";
    assert_turns([locking, locking], "--jobs 2");
}

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn a_lock_or_a_fixed_port_keeps_even_independent_suites_apart() {
    let locked = |name: &str| format!("{INDEPENDENT}\nlock: {name}");
    assert_turns([&locked("db"), &locked("db")], "--jobs 2");
    assert_overlap([&locked("db"), &locked("mail")]);

    let with_service = |port: &str| {
        let command = format!("['{}', '--http={port}']", example("fixture"));
        format!("{INDEPENDENT}\nservices: {{api: {{command: {command}, url: 'http://127.0.0.1:{port}/mcp'}}}}")
    };
    let port = url::Url::parse(&closed_port()).unwrap().port().unwrap().to_string();
    assert_turns([&with_service(&port), &with_service(&port)], "--jobs 2");
    assert_overlap([&with_service("${PORT}"), &with_service("${PORT}")]);
}

#[test]
fn the_next_suite_at_an_address_begins_after_the_teardown_of_the_last() {
    let site = Site::start(&[]);
    let project = site.project("");
    let count = |number: usize| format!("{{call: count, expect: [{{path: $.text, equals: '{number}'}}]}}");
    for (id, first) in [("a", 1), ("b", 4)] {
        let fixtures = format!(
            "setup: [{}]\nteardown: [{{wait: 200ms}}, {}]",
            count(first),
            count(first + 2)
        );
        write_suite(
            &project,
            id,
            &fixtures,
            &format!("- {{test_id: c, steps: [{}]}}", count(first + 1)),
        );
    }
    project.mcp_t("run suites fx --json --jobs 4").passed();
}

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn jobs_limit_the_trials_of_all_suites_together() {
    let four_meeting = |limit: &str| {
        let project = with_boards();
        for (suite, names) in [("a", ["p", "q"]), ("b", ["r", "s"])] {
            let cases = names.map(|name| signing(name, name, "pqrs", limit));
            write_suite(&project, suite, INDEPENDENT, &cases.concat());
        }
        project
    };
    four_meeting(PATIENTLY).mcp_t("run suites --json --jobs 4").passed();
    let ran = four_meeting("2").mcp_t("run suites --json --jobs 3").exits(1);
    assert_eq!(ran.of_cases("status")[3], "passed");
}

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn a_suite_passes_one_that_waits_and_the_results_stay_in_file_order() {
    let project = with_boards();
    write_suite(&project, "a", ONE, &signing("c", "a", "z", PATIENTLY));
    write_suite(&project, "b", ONE, &signing("c", "b", "b", PATIENTLY));
    write_suite(&project, "z", OTHER, &signing("c", "z", "z", PATIENTLY));
    let ran = project.mcp_t("run suites --json --jobs 2 --verbose --trace").passed();
    assert_eq!(ran.of_cases("suite_id"), ["a", "b", "z"]);
    assert!(project.read("board.txt").ends_with('b'));
    // Cases of one id are told apart.
    assert_has_all(&ran.stderr, &["── a/c", "── b/c", "── z/c"]);
    assert_has(
        &project.all_text("test_results", ".trace.jsonl"),
        r#""suite_id":"z","test_id":"c""#,
    );
}

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn a_security_suite_runs_alone() {
    let project = with_boards();
    write_suite(&project, "a", INDEPENDENT, &signing("c", "a", "b", "2"));
    let keys = format!("{OTHER}\nsetup: [{{call: arrive, with: {{name: b}}}}]");
    let scan = "- {test_id: scan, auth_method: none, vulnerability_checks: [poisoning]}";
    write_suite(&project, "b", &keys, scan);
    let ran = project.mcp_t("run suites --json --jobs 2");
    assert_eq!(ran.of_cases("status"), ["failed", "passed"]);

    write_suite(&project, "b", INDEPENDENT, scan);
    project
        .mcp_t("run suites --json")
        .refused("a security suite always runs alone");
}
