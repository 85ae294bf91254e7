//! The files of other tools. Each run is repeated on the converted suite, which must give the same verdicts.

mod autotest;
mod mcpspec;
mod mxcp;

use crate::support::*;

/// Runs `path`, with `rest` after it.
#[track_caller]
fn run_both(project: &Project, path: &str, rest: &str) -> Ran {
    let ran = project.mcp_t(&format!("run {path} --json {rest}"));
    let statuses = ran.of_cases("status");
    project
        .mcp_t(&format!("convert {path} --id converted --force"))
        .passed();
    crate::authoring::assert_valid(project, "suites/converted.yaml");
    let again = project.mcp_t(&format!("run converted --json {rest}")).exits(ran.code);
    assert_eq!(again.of_cases("test_id"), ran.of_cases("test_id"));
    assert_eq!(again.of_cases("status"), statuses);
    ran
}

/// Each case has the status that its id ends with.
#[track_caller]
fn assert_as_named(ran: &Ran) {
    for result in ran.results() {
        let id = result["test_id"].as_str().unwrap();
        let status = result["status"].as_str().unwrap();
        assert!(id.ends_with(status), "`{id}` is {status}: {}", result["message"]);
    }
    ran.assert_code_follows_statuses();
}

#[test]
fn convert_refuses_what_it_cannot_or_must_not_write() {
    let project = Project::new();
    project
        .case("steps: [{list: tools}]")
        .mcp_t("convert s")
        .refused("holds no tests of mcpspec");
    project
        .write("b.yaml", "name: A\ntests:\n\t- a")
        .mcp_t("convert b.yaml")
        .refused("not tabs");
    project
        .write("suites/a.yaml", "name: A\ntests: [{name: a, call: echo}]")
        .mcp_t("convert a")
        .refused("--force");
    project
        .mcp_t("convert a --force")
        .refused("would replace the file that is converted");
    project
        .mcp_t("create test-case --suite-id a --call echo")
        .refused("`mcp-t convert`");
    assert_eq!(project.mcp_t("list --json").passed().json["suites"][0]["cases"], 1);
    project.mcp_t("validate a").passed();
}

#[test]
fn the_keys_that_imports_need_are_checked_in_our_own_suites() {
    let project = Project::new();
    project
        .case("export: [a], steps: [{call: echo}]")
        .run("")
        .refused("no step of this case saves it");
    project
        .case("identity: a, user_context: {}, steps: [{call: echo}]")
        .run("")
        .refused("keep one of them");
    project
        .suite("default_environment: x\ntest_cases: [{test_id: c, steps: [{call: echo}]}]")
        .run("")
        .refused("no environment `x`");
    project
        .steps("{exchange: [], receive: {id: {$regex: '('}}}")
        .refused("not a valid regular expression");
    let denied = Project::empty().fixture(&[], "tools: {deny: [wipe]}");
    denied
        .steps("{exchange: {jsonrpc: '2.0', id: 1, method: tools/call, params: {name: wipe}}}")
        .erred("tools.deny");
}
