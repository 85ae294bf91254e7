//! `run::execute`: from a program that uses the library, and where a run spans servers or is resumed.

use crate::CHAT;
use crate::support::model::*;
use crate::support::*;

fn run_example(project: &Project, line: &str) -> Ran {
    Ran::of(project.command(&example("run_suite"), line).spawn().unwrap())
}

#[test]
fn the_example_runs_a_suite_and_only_it_prints() {
    let source = std::fs::read_to_string(format!("{ROOT}/examples/run_suite.rs")).unwrap();
    assert!(source.lines().count() < 20);

    let project = Project::new();
    project.suite("test_cases: [{test_id: a, steps: [{call: echo}]}, {test_id: b, steps: [{call: fail}]}]");
    let ran = run_example(&project, "s fx");
    assert_eq!(ran.code, 1);
    assert_eq!(ran.stderr, "");
    assert_eq!(ran.stdout.lines().count(), 1);
    assert_has(&ran.stdout, "1 passed, 1 failed");
    assert_eq!(
        project.mcp_t("show run --json").of_cases("status"),
        ["passed", "failed"]
    );
}

/// If the example were started again, as a watchdog or a server, it would take its argument for a suite and run it.
#[test]
fn the_host_program_is_never_started_again() {
    let project = Project::new().env("PATH", &path_with_binary());
    project.write(
        "suites/demo-server.yaml",
        "suite_id: d\nname: D\nserver: fx\ntest_cases: [{test_id: a, steps: [{call: echo}]}]",
    );
    project.case("steps: [{list: tools}]");
    assert_eq!(run_example(&project, "s demo").code, 0);
    assert!(!project.was_called("echo"));

    if cfg!(target_os = "linux") {
        // A step's command is a child of the host, as a watchdog would be.
        project.write(
            "children.sh",
            "for child in $(cat /proc/$PPID/task/*/children); do readlink /proc/$child/exe; done > children.txt; true",
        );
        project.case("steps: [{call: echo}, {run: sh children.sh}]");
        assert_eq!(run_example(&project, "s fx").code, 0);
        let children = project.read("children.txt");
        assert_has(&children, "fixture");
        assert_lacks(&children, "run_suite");
    }
}

#[test]
fn an_allowed_tool_may_be_of_another_suites_server_but_not_a_typo() {
    let model = Model::new();
    let project = Project::new().with(&model);
    project.write(
        "both/a.yaml",
        format!("suite_id: a\nname: A\nserver: fx\ntest_cases: [{{test_id: a, {CHAT}}}]"),
    );
    let failing = "{test_id: c, steps: [{call: no_such_tool}]}";
    project.write(
        "both/b.yaml",
        format!("suite_id: b\nname: B\nserver: demo\ntest_cases: [{{test_id: b, {CHAT}}}, {failing}]"),
    );

    let ran = project.mcp_t("run both --allow-tool wipe --json");
    assert_eq!(ran.of_cases("status")[..2], ["passed", "passed"]);
    // By itself that suite would refuse the flag.
    assert_lacks(ran.results()[2]["rerun"].as_str().unwrap(), "--allow-tool");

    let ran = project.mcp_t("run both --allow-tool wpie --json");
    assert_eq!(ran.of_cases("status")[0], "error");
    assert_has(ran.of_cases("message")[0], "did you mean `wipe`?");

    let ran = project.mcp_t("run both/b.yaml --case b --allow-tool wipe --json");
    ran.erred("--allow-tool names `wipe`");
}

#[test]
fn a_resumed_run_has_to_find_the_same_tools() {
    let project = Project::empty().server("command: [sh, serve.sh]");
    let serve = |command: &str| project.write("serve.sh", format!("exec {command}"));
    let erring = "{test_id: b, steps: [{run: no-such-command}]}";
    project.suite(&format!(
        "test_cases: [{{test_id: a, steps: [{{call: echo}}]}}, {erring}]"
    ));
    assert_eq!(
        serve(&example("fixture")).run("").exits(2).of_cases("status"),
        ["passed", "error"]
    );

    let refused = serve(&format!("{BINARY} demo-server"))
        .run("--resume latest")
        .refused("cannot be resumed");
    assert_has(&refused.stderr, "the tool `");
    assert_eq!(
        serve(&example("fixture"))
            .run("--resume latest")
            .exits(2)
            .of_cases("status"),
        ["passed", "error"]
    );
}
