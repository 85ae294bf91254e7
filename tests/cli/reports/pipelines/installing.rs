//! How a pipeline gets mcp-t. A stand-in for cargo shows when it would build.

use super::{sh, with_binary_on_path};
use crate::support::*;

const COMMIT: &str = "git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m change";

/// A project with a pipeline, and with `built/mcp-t`, which says that it is the one that ran.
fn project(flags: &str) -> Project {
    let project = with_binary_on_path();
    project.write(
        "built/mcp-t",
        format!("#!/bin/sh\necho installed one\nexec '{BINARY}' \"$@\"\n"),
    );
    project
        .mcp_t(&format!("ci-init --platform shell --checks test {flags}"))
        .passed();
    project
}

/// What the pipeline asked cargo to do.
fn built_from(project: &Project, source: &str) -> Option<String> {
    let script = "cargo() { echo \"cargo $*\"; install -D built/mcp-t .mcp-t-install/bin/mcp-t; }\n. ./mcp-t-ci.sh";
    let printed = sh(project, script, &[("MCP_T_SOURCE", source)]).passed().stdout;
    assert_has(&printed, "installed one");
    printed
        .lines()
        .find(|line| line.starts_with("cargo install --locked"))
        .map(str::to_owned)
}

#[test]
fn a_folder_is_built_again_only_once_it_has_changed() {
    let project = project("--source 'vendor/mcp t'");
    project.write("vendor/mcp t/src/main.rs", "one");
    assert_has(&built_from(&project, "").unwrap(), "--path vendor/mcp t");
    project.write("vendor/mcp t/target/output", "built");
    assert_eq!(built_from(&project, ""), None);
    project.write("vendor/mcp t/src/main.rs", "two");
    assert!(built_from(&project, "").is_some());
}

#[test]
#[ignore = "needs git; .ci/run runs it"]
fn a_git_url_is_built_again_only_for_another_commit() {
    let project = project("");
    let url = format!("file://{}", project.path("origin").display());
    sh(&project, &format!("git init -q origin; cd origin; {COMMIT}"), &[]).passed();
    assert_has(&built_from(&project, &url).unwrap(), &format!("--git {url} mcp-t"));
    assert_eq!(built_from(&project, &url), None);
    sh(&project, &format!("cd origin; {COMMIT}"), &[]).passed();
    assert!(built_from(&project, &url).is_some());

    let pinned = format!("{url}#abc");
    assert_has(&built_from(&project, &pinned).unwrap(), "--rev abc mcp-t");
    assert_eq!(built_from(&project, &pinned), None);
    assert!(built_from(&project, &format!("{url}#def")).is_some());
}

#[test]
fn a_package_needs_no_build_and_is_never_taken_for_one() {
    let project = project("");
    project.write("vendor/main.rs", "one");
    assert!(built_from(&project, "vendor").is_some());
    sh(
        &project,
        "tar -czf 'mcp t.tar.gz' built; cp -r built package; tar -czf npm.tgz package",
        &[],
    )
    .passed();
    let url = format!("file://{}?signed=1", project.path("npm.tgz").display());
    for package in ["mcp t.tar.gz", "npm.tgz", &url] {
        assert_eq!(built_from(&project, package), None);
    }
    assert!(built_from(&project, "vendor").is_some());
}

#[test]
fn a_source_that_gives_no_program_fails_the_pipeline() {
    let project = project("");
    sh(&project, "tar -czf other.tgz suites", &[]).passed();
    let run = |source| sh(&project, "./mcp-t-ci.sh", &[("MCP_T_SOURCE", source)]);
    run("other.tgz").refused("without the mcp-t program");
    project.write("foreign/mcp-t", b"\x7fELF\0\0\0\0");
    sh(&project, "tar -czf foreign.tgz foreign", &[]).passed();
    run("foreign.tgz").refused("does not run on");
    run("mcp-t@0.1.0").refused("no package, git URL or folder");
    assert_ne!(run("missing.whl").code, 0);
    sh(&project, "PATH=/nowhere ./mcp-t-ci.sh", &[]).refused("Set MCP_T_SOURCE");
    assert!(!project.path("mcp-t-reports").exists());
}

#[test]
fn with_a_package_the_image_is_the_servers() {
    let project = with_binary_on_path();
    let image = |source: &str| {
        project
            .mcp_t(&format!("ci-init --force --platform gitlab --source {source}"))
            .passed();
        super::yaml(&project, ".gitlab-ci.yml")[".mcp-t"]["image"].to_string()
    };
    project.write("pyproject.toml", "");
    assert_has(&image("vendor/mcp_t.whl"), "python:");
    project.write("package.json", "{}");
    assert_has(&image("vendor/mcp-t.tar.gz"), "node:");
    assert_has(&image("vendor/mcp-t"), "rust:");
}
