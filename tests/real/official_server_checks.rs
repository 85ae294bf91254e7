//! Where the official conformance suite checks what we check, both run on one server and must agree.

use serde_json::Value;

use crate::checks::project;
use crate::installed;
use crate::support::*;

/// Each scenario, with the start of an official check's id and our rule for the same thing.
type Scenarios = &'static [(&'static str, &'static [(&'static str, &'static str)])];

const LEGACY: Scenarios = &[
    (
        "server-initialize",
        &[
            ("server-initialize", "LIFE-1"),
            ("server-session-id", "HTTP-10"),
            ("wire-schema", "RPC-10"),
        ],
    ),
    (
        "server-session-lifecycle",
        &[
            ("server-session-initialized", "HTTP-2"),
            ("server-session-terminated", "HTTP-12"),
        ],
    ),
    ("ping", &[("ping", "LIFE-6")]),
    ("logging-set-level", &[("logging-set-level", "LOG-2")]),
    (
        "tools-list",
        &[("tools-list", "TOOL-2"), ("tools-name-format", "TOOL-5")],
    ),
    ("resources-list", &[("resources-list", "RES-1")]),
    ("prompts-list", &[("prompts-list", "PROMPT-1")]),
    ("server-sse-multiple-streams", &[("server-accepts-multiple", "RPC-2")]),
    ("dns-rebinding-protection", &[("localhost-host-rebinding", "HTTP-15")]),
];
const MODERN: Scenarios = &[
    ("caching", &[("sep-2549-tools-list", "CACHE-1")]),
    ("sep-2164-resource-not-found", &[("sep-2164-error-code", "RES-9")]),
    ("http-header-validation", &[("sep-2243-server-reject", "HTTP-17")]),
    (
        "server-stateless",
        &[
            ("sep-2575-request-meta-invalid-missing-client", "LIFE-11"),
            ("sep-2575-request-meta-client-info", "LIFE-12"),
            ("sep-2575-server-implements-discover", "LIFE-8"),
            ("sep-2575-server-identifies", "LIFE-13"),
            ("sep-2575-server-unsupported-version", "LIFE-9"),
            ("sep-2575-http-server-header-mismatch", "HTTP-16"),
            ("sep-2575-http-server-method-not-found", "HTTP-21"),
            ("sep-2575-server-sends-subscription-ack", "SUB-1"),
            ("sep-2575-server-tags-subscription", "SUB-2"),
        ],
    ),
];

/// The rules on which the two disagree, with the official suite run as a step against the server that mcp-t starts.
fn disagreements(server: &str, revision: &str, scenarios: Scenarios) -> Vec<&'static str> {
    let project = project(server);
    let program = installed("conformance/node_modules/.bin/conformance");
    let port = closed_port().rsplit(':').next().unwrap().to_owned();
    project.write(
        "servers/fx.yaml",
        project.read("servers/fx.yaml").replace("${PORT}", &port),
    );
    let official = |(scenario, _): &(&str, _)| {
        let line = format!(
            "{program} server --url http://127.0.0.1:{port}/mcp --scenario {scenario} --spec-version {revision} \
             -o out/{scenario} || true"
        );
        format!(", {{run: [sh, -c, '{line}']}}")
    };
    project
        .steps(&format!(
            "{{list: tools}}{}",
            scenarios.iter().map(official).collect::<String>()
        ))
        .passed();
    let ours = project.mcp_t(&format!("run compliance fx --json --protocol-version {revision}"));
    let mut differing = Vec::new();
    for (scenario, pairs) in scenarios {
        let checks: Vec<Value> =
            serde_json::from_str(&project.all_text(&format!("out/{scenario}"), "checks.json")).unwrap();
        for (start, id) in *pairs {
            let theirs: Vec<_> = checks
                .iter()
                .filter(|check| check["id"].as_str().unwrap().starts_with(start))
                .collect();
            let is_broken = theirs
                .iter()
                .any(|check| check["status"] == "FAILURE" || check["status"] == "WARNING");
            assert!(!theirs.is_empty(), "{start}");
            if is_broken != ours.breaches().contains(id) {
                differing.push(*id);
            }
        }
    }
    differing
}

#[test]
fn the_official_suite_disagrees_only_where_the_manual_says_why() {
    assert_eq!(disagreements("everything-http", "2025-11-25", LEGACY), [""; 0]);
    assert_eq!(disagreements("mcp-http", "2025-11-25", LEGACY), ["LOG-2"]);
    assert_eq!(disagreements("mcp-http", "2026-07-28", MODERN), ["LIFE-13"]);
}
