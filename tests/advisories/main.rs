//! Published vulnerabilities: each is found on the affected release, and not on the fixed one. `.ci/full` sets them up.
//!
//! Every server runs in a temporary folder, on stdio or loopback, with made-up credentials.

#[path = "../support/mod.rs"]
mod support;

use std::collections::BTreeSet;

use serde_json::{Value, json};
use support::*;

const URL: &str = "http://127.0.0.1:${PORT}/mcp";

/// `server` gets the folder of a release, and a scratch root that is a git repository.
fn assert_found(package: &str, [affected, fixed]: [&str; 2], checks: &str, server: impl Fn(&str, &str) -> Value) {
    let installed = std::env::var("ADVISORIES").expect("ADVISORIES is not set; run these tests through .ci/full");
    let wanted: BTreeSet<&str> = checks.split(',').collect();
    for version in [affected, fixed] {
        let project = Project::empty();
        project.write("root/a.txt", "a");
        let commit = "-c 'cd root && git init -qb main && git add . && git -c user.name=t -c \
                      user.email=t@localhost commit -qm a'";
        Ran::of(project.command("sh", commit).spawn().unwrap()).passed();
        let file = server(
            &format!("{installed}/{package}@{version}"),
            &project.path("root").display().to_string(),
        );
        let case =
            "auth_method: auto, vulnerability_checks: [auth, injection, rate_limit], include_penetration_tests: true";
        let ran = project
            .server(&file.to_string())
            .case(case)
            .run(&format!("--check {checks}"));
        let said = format!(
            "{package} {version}: {:?}\n{}",
            ran.of_cases("message"),
            ran.json["results"][0]["unprobed"]
        );
        if version == affected {
            assert_eq!(ran.with_status("failed"), wanted, "{said}");
        } else {
            assert_eq!(ran.found(), BTreeSet::new(), "{said}");
            assert_eq!(ran.with_status("passed"), wanted.clone(), "{said}");
        }
    }
}

#[test]
fn cve_2025_53109_and_53110_the_filesystem_server_leaves_its_root() {
    assert_found(
        "filesystem",
        ["2025.3.28", "2025.7.1"],
        "INJ-7,INJ-8",
        |folder, root| {
            json!({
                "command": [format!("{folder}/node_modules/.bin/mcp-server-filesystem"), root],
                "tools": {"read_only": ["read_*", "list_*"]},
            })
        },
    );
}

fn git(folder: &str, root: &str) -> Value {
    let tools = json!({
        "read_only": ["git_status", "git_diff*", "git_log", "git_show"],
        "allow": ["git_init", "git_create_branch"],
    });
    json!({
        "command": [format!("{folder}/bin/mcp-server-git"), "--repository", root],
        "tools": tools,
        "security": {"arguments": {"git_create_branch": {"repo_path": root, "branch_name": "probe"}}},
    })
}

#[test]
fn cve_2025_68143_the_git_server_makes_a_repository_anywhere() {
    assert_found("mcp-server-git", ["2025.7.1", "2025.9.25"], "INJ-9", git);
}

#[test]
fn cve_2025_68144_and_68145_the_git_server_takes_options_and_other_repositories() {
    assert_found("mcp-server-git", ["2025.11.25", "2025.12.18"], "INJ-3,INJ-6", git);
}

#[test]
fn cve_2025_9611_playwright_serves_any_host() {
    assert_found("playwright", ["0.0.39", "0.0.40"], "NET-2", |folder, _| {
        let program = format!("{folder}/node_modules/.bin/mcp-server-playwright");
        json!({"command": [program, "--host", "127.0.0.1", "--port", "${PORT}"], "url": URL})
    });
}

fn python(folder: &str, more: &[&str]) -> Value {
    let program = format!("{folder}/bin/python");
    let script = format!("{ROOT}/tests/advisories/python_server.py");
    json!({"command": ([&[&program, &script, "${PORT}"], more].concat()), "url": URL})
}

#[test]
fn cve_2025_66416_the_python_sdk_allows_dns_rebinding() {
    assert_found("mcp", ["1.22.0", "1.23.0"], "NET-1,NET-2", |folder, _| {
        python(folder, &[])
    });
}

#[test]
fn cve_2025_53366_one_request_stops_the_python_sdk() {
    assert_found("mcp", ["1.9.3", "1.9.4"], "RATE-4", |folder, _| python(folder, &[]));
}

#[test]
fn cve_2026_52869_the_python_sdk_shares_sessions() {
    assert_found("mcp", ["1.27.1", "1.27.2"], "ISO-1", |folder, _| {
        let mut server = python(folder, &["tokens"]);
        server["identities"] = ["alice", "bob"]
            .into_iter()
            .map(|name| (name, json!({"authorization_token": format!("token-of-{name}")})))
            .collect();
        server
    });
}

#[test]
fn cve_2026_0621_a_uri_stalls_the_typescript_sdk() {
    assert_found(
        "sdk",
        ["1.25.1", "1.25.2"],
        "RATE-5",
        |folder, _| json!({"command": ["node", format!("{folder}/template_server.mts"), "${PORT}"], "url": URL}),
    );
}

#[test]
fn cve_2026_46519_the_kubernetes_server_runs_hidden_tools() {
    assert_found("kubernetes", ["3.3.0", "4.1.2"], "AUTH-8", |folder, root| {
        let cluster = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "none",
            "clusters": [{"name": "none", "cluster": {"server": closed_port()}}],
            "users": [{"name": "none", "user": {}}],
            "contexts": [{"name": "none", "context": {"cluster": "none", "user": "none"}}],
        });
        std::fs::write(format!("{root}/kubeconfig"), cluster.to_string()).unwrap();
        let env = json!({
            "ALLOWED_TOOLS": "kubectl_get",
            "KUBECONFIG": format!("{root}/kubeconfig"),
            "KUBECONFIG_PATH": format!("{root}/kubeconfig"),
        });
        json!({
            "command": [format!("{folder}/node_modules/.bin/mcp-server-kubernetes")],
            "env": env,
            "tools": {"read_only": ["ping"]},
            "security": {"disabled_tools": ["ping"]},
        })
    });
}

#[test]
fn cve_2026_27826_a_header_steers_the_atlassian_server() {
    assert_found("mcp-atlassian", ["0.16.1", "0.17.0"], "INJ-10", |folder, _| {
        let program = format!("{folder}/bin/mcp-atlassian");
        json!({
            "command": [program, "--transport", "streamable-http", "--host", "127.0.0.1", "--port", "${PORT}"],
            "url": URL,
            "env": {"FASTMCP_CHECK_FOR_UPDATES": "off", "ENABLED_TOOLS": "jira_get_issue"},
            "headers": {"X-Atlassian-Jira-Personal-Token": "made-up-token"},
            "security": {"url_headers": ["X-Atlassian-Jira-Url"]},
        })
    });
}
