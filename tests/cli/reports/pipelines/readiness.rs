//! What git sees of a project, and what `ci-init` says is missing.

use super::{CONVERSATIONS, sh, with_binary_on_path, yaml};
use crate::support::model::*;
use crate::support::*;

fn repository() -> Project {
    let project = with_binary_on_path();
    sh(&project, "git init -q .", &[]).passed();
    project
}

fn save_baseline(project: &Project) {
    project.run("").passed();
    project.mcp_t("baseline save main").passed();
}

/// The results that `git add .` would take.
fn results_seen_by_git(project: &Project) -> String {
    sh(project, "git ls-files --others --exclude-standard test_results", &[])
        .passed()
        .stdout
}

fn notes(project: &Project, flags: &str) -> String {
    project.mcp_t(&format!("ci-init --force --json {flags}")).passed().json["notes"].to_string()
}

const ONLY_BASELINE: &str = "test_results/baselines/main.json\n";

#[test]
#[ignore = "needs git; .ci/run runs it"]
fn git_sees_baselines_and_no_runs() {
    for first in ["validate", "init", "ci-init"] {
        let project = repository();
        project.mcp_t(first).passed();
        save_baseline(&project);
        assert_eq!(results_seen_by_git(&project), ONLY_BASELINE, "{first}");

        // As in a fresh checkout.
        sh(&project, "rm -r test_results/runs test_results/.gitignore", &[]).passed();
        project.run("").passed();
        assert_eq!(results_seen_by_git(&project), ONLY_BASELINE, "{first}");
    }
}

#[test]
#[ignore = "needs git; .ci/run runs it"]
fn rules_that_hid_all_results_get_an_exception_once() {
    for rule in ["test_results/\n", "/test_results\r\n", "**/test_results/"] {
        let project = repository();
        save_baseline(&project);
        project
            .write(".gitignore", rule)
            .write("test_results/.gitignore", "*\n");
        assert_eq!(results_seen_by_git(&project), "");
        assert_lacks(&notes(&project, ""), "Git ignores");
        assert_eq!(results_seen_by_git(&project), ONLY_BASELINE, "{rule}");
        let rules = project.read(".gitignore");
        notes(&project, "");
        assert_eq!(project.read(".gitignore"), rules);
    }
}

#[test]
#[ignore = "needs git; .ci/run runs it"]
fn the_notes_name_what_is_missing_until_it_is_there() {
    let model = Model::doing([call("list_orders", serde_json::json!({}))]);
    let project = repository().with(&model);
    project.suite(CONVERSATIONS);
    let missing = [
        "mcp-t run suites fx --record recordings",
        "baseline save main",
        "MCP_T_SOURCE",
    ];
    assert_has_all(&notes(&project, ""), &missing);

    project.run("--record suites/recordings").passed();
    project.mcp_t("baseline save main").passed();
    let made = project
        .mcp_t("ci-init --force --json --source vendor/mcp_t.whl")
        .passed()
        .json;
    assert_lacks_all(
        &made["notes"].to_string(),
        &["--record", missing[1], missing[2], "Git ignores"],
    );
    assert_has(
        &project.read(".github/workflows/mcp-t.yml"),
        "--replay suites/recordings",
    );
    let added = sh(
        &project,
        &format!("{}; git ls-files", made["next"].as_str().unwrap()),
        &[],
    )
    .passed();
    assert_has_all(
        &added.stdout,
        &["suites/recordings/s/c.json", ONLY_BASELINE, "action.yml"],
    );

    sh(&project, "git rm -qr --cached .", &[]).passed();
    project.write(".gitignore", "recordings\n*.whl\n");
    assert_has_all(
        &notes(&project, "--source vendor/mcp_t.whl"),
        &["Git ignores suites/recordings/s", "Git ignores vendor/mcp_t.whl"],
    );
    assert_has(&notes(&project, "--source ../mcp-t"), "outside the project");
    let below = sh(
        &project,
        "mkdir below; cd below; mcp-t ci-init --json --checks audit --server demo",
        &[],
    );
    assert_has(&below.passed().stdout, "repository's root");
}

#[test]
fn a_pipeline_does_not_fall_back_to_the_demo_unnoticed() {
    let project = Project::new().env("PATH", &path_with_binary());
    project.mcp_t("init --template minimal").passed();
    let flags = "--platform shell --checks test";
    assert_has(&notes(&project, flags), "would test the demo server");
    assert_has(&project.read("mcp-t-ci.sh"), "mcp-t run suites --replay");

    project.write(".env", "MCP_SERVER=fx\n");
    assert_lacks(&notes(&project, flags), "demo");
    sh(&project, "rm .env; ./mcp-t-ci.sh", &[]).passed();
    assert!(!project.frames().is_empty());
}

#[test]
#[ignore = "needs git; .ci/run runs it"]
fn pushes_count_on_the_default_branch() {
    let project = repository();
    let set_default = "git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/trunk";
    sh(&project, set_default, &[]).passed();
    project.mcp_t("ci-init").passed();
    let workflow = yaml(&project, ".github/workflows/mcp-t.yml");
    assert_eq!(workflow["on"]["push"]["branches"], serde_json::json!(["trunk"]));
}
