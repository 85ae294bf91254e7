//! The test files of mcpspec and mcp-autotest as their authors published them, and an MXCP project on the real `mxcp`.

use serde_json::{Value, json};

use crate::support::*;
use crate::{installed, npm, setting};

fn published(path: &str) -> String {
    format!("{}/{path}", setting("PEER_FILES"))
}

/// The ids of the cases that did not pass, and how many did. The converted suite must agree.
fn verdicts(project: &Project, path: &str, rest: &str) -> (Vec<String>, u64) {
    project
        .mcp_t(&format!("convert {path} --id converted --force"))
        .passed();
    let [ran, again] = [path, "converted"].map(|suite| project.mcp_t(&format!("run {suite} --json {rest}")));
    println!("{path}: {:?}\n{}", ran.of_cases("message"), ran.stderr);
    assert_eq!(ran.of_cases("status"), again.of_cases("status"));
    assert_eq!(ran.json["summary"]["error"], 0);
    let failed = ran
        .of_cases("test_id")
        .into_iter()
        .zip(ran.of_cases("status"))
        .filter(|(_, status)| *status != "passed");
    (
        failed.map(|(id, _)| id.to_owned()).collect(),
        ran.json["summary"]["passed"].as_u64().unwrap(),
    )
}

/// A project in which `npx` finds the servers, and never asks a registry.
fn with_packages() -> Project {
    let project = Project::empty().env("npm_config_offline", "true");
    std::os::unix::fs::symlink(
        installed("npm/node_modules"),
        project.write("package.json", "{}").path("node_modules"),
    )
    .unwrap();
    project
}

#[test]
fn mcpspecs_collections_run() {
    let failing = ["resource-reference-text", "structured-content"]
        .map(str::to_owned)
        .to_vec();
    assert_eq!(
        verdicts(&with_packages(), &published("mcpspec/servers/everything.yaml"), ""),
        (failing, 9)
    );
    // These files read and write the system's temporary folder, so a private one takes its place in the text.
    let project = with_packages();
    let private = project.write("private/.keep", "").path("private").display().to_string();
    for name in ["simple", "with-environments", "servers/filesystem"] {
        let text = std::fs::read_to_string(published(&format!("mcpspec/{name}.yaml"))).unwrap();
        project.write(&format!("theirs/{name}.yaml"), text.replace("/tmp", &private));
    }
    assert_eq!(
        verdicts(&project, "theirs/simple.yaml", ""),
        (vec!["Read a test file".to_owned()], 2)
    );
    project.write("private/mcpspec-test.txt", "a");
    for (name, count) in [("simple", 3), ("with-environments", 2), ("servers/filesystem", 12)] {
        assert_eq!(
            verdicts(&project, &format!("theirs/{name}.yaml"), ""),
            (Vec::new(), count)
        );
    }
}

#[test]
fn mcp_autotests_folders_run() {
    let project = Project::empty();
    let postgres = format!("-- {} postgresql://127.0.0.1:1/none", npm("mcp-server-postgres"));
    assert_eq!(
        verdicts(&project, &published("mcp-autotest/postgres"), &postgres),
        (Vec::new(), 2)
    );
    // The Go servers of the other folders have no package, so a script gives their answers.
    let script = format!("-- node {ROOT}/tests/real/servers/foxy.mts");
    let of = |name: &str| {
        verdicts(
            &project,
            &published(&format!("mcp-autotest/foxy-contexts/{name}")),
            &format!("{script} {name}"),
        )
    };
    assert_eq!(of("k8s_contexts_resources"), (Vec::new(), 1));
    assert_eq!(of("hello_world_resource"), (Vec::new(), 2));
    assert_eq!(
        of("simple_great_tool"),
        (vec!["list_tools_and_promts: Empty tools list".to_owned()], 1)
    );
}

#[test]
fn an_mxcp_project_gets_the_verdicts_of_mxcp_itself_except_where_documented() {
    let path = format!("{}:{}", installed("mxcp/bin"), std::env::var("PATH").unwrap());
    let project = Project::empty()
        .env("PATH", &path)
        .env("MXCP_DISABLE_ANALYTICS", "1")
        .env("DO_NOT_TRACK", "1");
    Ran::of(
        project
            .command("cp", &format!("-r {ROOT}/tests/real/mxcp/. ."))
            .spawn()
            .unwrap(),
    )
    .passed();
    let statuses = |ran: Ran| -> Value {
        let endpoints = ran.json["result"]["endpoints"]
            .as_array()
            .unwrap_or_else(|| panic!("{ran:?}"))
            .clone();
        let tests = endpoints
            .iter()
            .flat_map(|endpoint| endpoint["test_results"]["tests"].as_array().unwrap());
        println!("{}", ran.stdout);
        tests
            .map(|test| (test["name"].as_str().unwrap(), test["status"].clone()))
            .collect()
    };
    let theirs = statuses(Ran::of(
        project
            .command(&installed("mxcp/bin/mxcp"), "test --json-output")
            .spawn()
            .unwrap(),
    ));
    let ours = statuses(project.mcp_t("test --json-output --readonly").exits(1));
    let differences: Value = theirs
        .as_object()
        .unwrap()
        .iter()
        .filter(|(name, status)| ours[name] != **status)
        .map(|(name, status)| (name, json!([status, ours[name]])))
        .collect();
    assert_eq!(
        differences,
        json!({
            "zero": ["failed", "passed"],
            "zero_is_no_list": ["passed", "failed"],
            "one_is_not_null": ["passed", "failed"],
            "no_row_has_a_price": ["failed", "passed"],
            "greets": ["passed", "error"],
        })
    );
    assert_eq!(ours.as_object().unwrap().len(), 17);
}
