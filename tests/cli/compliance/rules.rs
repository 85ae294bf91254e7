//! Each rule both ways: it fires on the specimen with its fault, and holds on the specimen without.

use std::collections::BTreeSet;

use super::{Over, specimen};
use crate::support::*;

/// A rule, and the others that its fault cannot help breaking.
fn assert_each_fires(over: Over, flags: &[&str], revision: &str, rules: &str) {
    let mut wrong = Vec::new();
    for group in rules.split_whitespace() {
        let expected: BTreeSet<&str> = group.split('+').collect();
        let id = group.split('+').next().unwrap();
        // Faults of silence are waited for, so they get a short limit.
        let limit = if ["RPC-2", "STDIO-3", "SSE-1"].contains(&id) { "tool_timeout: 1.5" } else { "" };
        let token =
            if flags.contains(&"--auth=oauth") { format!("authorization_token: {ALICE}") } else { String::new() };
        let project = specimen(over, &[flags, &[&format!("--break={id}")]].concat(), &format!("{limit}{token}"));
        let ran = project.case(&format!("{EVERYTHING}, protocol_version: {revision}")).run("");
        let check = ran.checks().into_iter().find(|check| check["id"] == id);
        let is_whole = check.is_some_and(|check| {
            ["message", "fix", "spec", "level"]
                .iter()
                .all(|key| check[key].as_str().is_some_and(|text| !text.is_empty()))
        });
        if ran.breaches() != expected || !is_whole || id != "STDIO-4" && check.unwrap()["frames"][0].is_null() {
            wrong.push(format!("{id} gave {:?}: {:?}", ran.breaches(), ran.of_cases("message")));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

const EVERYTHING: &str =
    "required_capabilities: [tasks], check_categories: [handshake, capabilities, tools, resources, advanced, auth]";

const FAULTS: [(Over, &[&str], &str, &str); 12] = [
    (
        Over::Stdio,
        &[],
        "2025-11-25",
        "RPC-1 RPC-2+RES-10 RPC-3 RPC-4 RPC-5 RPC-6 RPC-7 RPC-8 RPC-9 RPC-10 RPC-12 LIFE-1 LIFE-3 LIFE-4 LIFE-5 LIFE-6 LIFE-7 STDIO-1 STDIO-2 STDIO-3",
    ),
    (
        Over::Stdio,
        &[],
        "2025-11-25",
        "REQ-1 CAP-1 CAP-2 CAP-3 CAP-4 PAGE-1 PAGE-2 PAGE-3 TOOL-1 TOOL-2 TOOL-3 TOOL-4 TOOL-5 TOOL-6 TOOL-9 TOOL-10 TOOL-11 TOOL-12 TOOL-13 TOOL-14 TOOL-15",
    ),
    (
        Over::Stdio,
        &[],
        "2025-11-25",
        "RES-1 RES-2 RES-3 RES-4 RES-5 RES-6 RES-7 RES-8 RES-10 PROMPT-1 PROMPT-2 PROMPT-3 PROMPT-4 PROMPT-5 ERR-1 ERR-2 ERR-3",
    ),
    (
        Over::Stdio,
        &[],
        "2025-11-25",
        "LOG-1 LOG-2 LOG-3 COMP-1 COMP-2 COMP-3 NOTE-1 NOTE-2 NOTE-3+RPC-7 ASK-4 TASK-1 TASK-2 PORT-1 PORT-2 PORT-3 PORT-4 PORT-5 PORT-6 PORT-7 PORT-8 PORT-9 PORT-10",
    ),
    (Over::Stdio, &[], "2025-03-26", "RPC-11 LIFE-2"),
    (
        Over::Stdio,
        &[],
        "2026-07-28",
        "RPC-13 LIFE-8 LIFE-9 LIFE-10 LIFE-11 LIFE-12 LIFE-13 STDIO-4 CAP-5 CAP-6 CACHE-1 CACHE-2 TOOL-7 TOOL-8 RES-9 ERR-4 ERR-5",
    ),
    (Over::Stdio, &[], "2026-07-28", "LOG-3 LOG-4 SUB-1 SUB-2 SUB-3 ASK-1 ASK-2 ASK-3 ASK-4 PORT-11"),
    (
        Over::Http,
        &[],
        "2025-11-25",
        "HTTP-1 HTTP-2 HTTP-3 HTTP-4 HTTP-5 HTTP-6 HTTP-7 HTTP-8 HTTP-9 HTTP-10 HTTP-11 HTTP-12 HTTP-13 HTTP-14 HTTP-15",
    ),
    (Over::Http, &[], "2026-07-28", "HTTP-15 HTTP-16 HTTP-17 HTTP-18 HTTP-19 HTTP-20 HTTP-21 HTTP-23"),
    (Over::Http, &["--only=2026-07-28"], "2026-07-28", "HTTP-22+PORT-11 LIFE-14+LIFE-9+PORT-11"),
    (Over::Sse, &[], "2024-11-05", "SSE-1 SSE-2 HTTP-15"),
    (Over::Http, &["--auth=oauth"], "2025-06-18", "OAUTH-1 OAUTH-2 OAUTH-3"),
];
const OAUTH_SCOPE: (Over, &[&str], &str, &str) = (Over::Http, &["--auth=oauth"], "2025-11-25", "OAUTH-4");

fn assert_rows_fire(rows: &[(Over, &[&str], &str, &str)]) {
    rows.iter().for_each(|(over, flags, revision, rules)| assert_each_fires(*over, flags, revision, rules));
}

#[test]
fn the_rules_on_messages_and_tools_fire() {
    assert_rows_fire(&FAULTS[..2]);
}

#[test]
fn the_rules_on_resources_prompts_and_utilities_fire() {
    assert_rows_fire(&FAULTS[2..5]);
}

#[test]
fn the_rules_of_the_newest_revision_fire() {
    assert_rows_fire(&FAULTS[5..7]);
}

#[test]
fn the_rules_on_http_and_oauth_fire() {
    assert_rows_fire(&FAULTS[7..]);
    assert_rows_fire(&[OAUTH_SCOPE]);
}

#[test]
fn every_rule_has_a_fault_and_is_seen_to_hold_without_it() {
    let (mut held, token) = (BTreeSet::new(), format!("authorization_token: {ALICE}"));
    for (over, flag) in
        [(Over::Stdio, ""), (Over::Sse, ""), (Over::Http, "--auth=oauth"), (Over::Http, "--only=2026-07-28")]
    {
        let ran =
            specimen(over, &[flag], &token).case(&format!("{EVERYTHING}, protocol_version: all")).run("").passed();
        assert_eq!(ran.breaches(), BTreeSet::from_iter(flag.contains("only").then_some("PORT-11")));
        held.extend(ran.with_status("passed").into_iter().map(str::to_owned));
    }
    let with_fault: BTreeSet<&str> = FAULTS
        .iter()
        .chain([&OAUTH_SCOPE])
        .flat_map(|row| row.3.split_whitespace())
        .map(|group| group.split('+').next().unwrap())
        .collect();
    for id in catalogue("compliance") {
        assert!(with_fault.contains(id.as_str()) && (held.contains(&id) || id.starts_with("PORT")), "{id}");
    }
}
