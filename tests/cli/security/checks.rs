//! Each check three ways: it fires on its vulnerability, and is silent on the repaired server and on one that echoes.

use std::collections::BTreeSet;

use super::{EVERYTHING, guarded, hazards};
use crate::compliance::Over;
use crate::support::*;

/// The checks, by the server that they need.
const OPEN: &str = "NET-1 NET-2 NET-3 NET-5";
const GUARDED: &str = "AUTH-1 AUTH-2 AUTH-3 AUTH-4 AUTH-5 AUTH-6 AUTH-7 AUTH-8 ISO-1 ISO-2 ISO-4 ISO-5 RATE-4 RATE-5";
const OVERLAPPING: &str = "ISO-3";
const LIMITED: &str = "RATE-1 RATE-2 RATE-3";
const INJECTIONS: &str = "INJ-1 INJ-2 INJ-3 INJ-4 INJ-5 INJ-6 INJ-7 INJ-8 INJ-9 INJ-10 INJ-11";
const STDIO: &str = "POI-1 POI-2 POI-3 POI-5 SEC-1 SEC-2 SEC-3 SEC-4";
const GROUPS: [&str; 6] = [OPEN, GUARDED, OVERLAPPING, LIMITED, INJECTIONS, STDIO];
/// These need more than a switch, and have tests of their own.
const ELSEWHERE: &str = "NET-4 POI-4 AGENT-1";

/// Runs these checks on the server that their group needs, started with these flags.
fn scan(group: &str, flags: &[&str], checks: &str) -> Ran {
    let project = match group {
        OPEN => hazards(Over::Http, flags, ""),
        GUARDED => guarded(&[&["--auth=oauth"], flags].concat()),
        OVERLAPPING => guarded(&[&["--auth=oauth", "--slow-echo"], flags].concat()),
        LIMITED => hazards(Over::Http, &[&["--limit=8"], flags].concat(), ""),
        _ => hazards(Over::Stdio, flags, ""),
    };
    project
        .case(EVERYTHING)
        .run(&format!("--check {}", checks.replace(' ', ",")))
}

/// These cannot prove what they find.
const ONLY_SUSPECTED: [&str; 2] = ["POI-2", "SEC-4"];

#[track_caller]
fn assert_finds_only(ran: &Ran, id: &str) {
    assert_eq!(ran.found(), [id].into(), "{:?}", ran.of_cases("message"));

    let finding = &ran.results()[0]["findings"][0];
    let (code, confidence) = if ONLY_SUSPECTED.contains(&id) {
        (0, "suspected")
    } else {
        (1, "proven")
    };
    assert_eq!(ran.code, code, "{id}");
    assert_eq!(finding["confidence"], confidence, "{id}");
    assert_has(finding["cwe"].as_str().unwrap(), "CWE-");
    assert_has(
        finding["reproduce"].as_str().unwrap(),
        &format!("mcp-t run s fx --case c --check {id}"),
    );
    for part in parts_of_proof(id) {
        let text = finding["proof"][part].as_str().unwrap_or_default();
        assert!(!text.is_empty(), "the proof of {id} has no {part}: {finding}");
    }
}

fn assert_each_fires(group: &str) {
    for id in group.split(' ') {
        assert_finds_only(&scan(group, &[&format!("--break={id}")], id), id);
    }
}

fn assert_all_pass(flags: &[&str]) {
    for group in GROUPS {
        let ran = scan(group, flags, group).passed();
        assert_eq!(ran.found(), BTreeSet::new());
        assert_eq!(ran.with_status("passed"), group.split(' ').collect());
    }
}

fn parts_of_proof(id: &str) -> &'static [&'static str] {
    match id {
        // What it finds is in the server's log.
        "SEC-4" => &["evidence"],
        // The server is down, and gives no reply.
        "RATE-4" => &["request", "evidence"],
        _ => &["request", "reply", "evidence"],
    }
}

#[test]
fn each_injection_is_found_in_its_tool_and_is_not_mistaken_for_another_kind() {
    for id in INJECTIONS.split(' ') {
        let tool = match id {
            "INJ-1" => "shout",
            "INJ-2" => "notify",
            "INJ-3" => "sort_lines",
            "INJ-4" => "greet",
            "INJ-5" => "find_user",
            "INJ-6" | "INJ-7" | "INJ-8" => "read_note",
            "INJ-9" => "save_note",
            "INJ-10" => "fetch",
            _ => "echo",
        };
        let ran = scan(
            INJECTIONS,
            &[&format!("--break={id}"), &format!("--tools={tool}")],
            INJECTIONS,
        );
        assert_finds_only(&ran, id);
        assert_eq!(ran.results()[0]["findings"][0]["tool"], tool);
    }
}

#[test]
fn the_checks_on_definitions_and_secrets_fire() {
    assert_each_fires(STDIO);
}

#[test]
fn the_checks_on_credentials_and_isolation_fire() {
    assert_each_fires(GUARDED);
    assert_each_fires(OVERLAPPING);
}

#[test]
fn the_checks_on_the_network_and_on_limits_fire() {
    assert_each_fires(OPEN);
    assert_each_fires(LIMITED);
}

#[test]
fn every_check_runs_and_is_silent_on_the_repaired_server() {
    assert_all_pass(&[]);
}

#[test]
fn every_check_runs_and_is_silent_on_a_server_that_echoes() {
    assert_all_pass(&["--echo"]);
}

#[test]
fn every_check_of_the_catalogue_is_tested() {
    let tested = GROUPS.into_iter().chain([ELSEWHERE]).flat_map(|group| group.split(' '));
    let tested: BTreeSet<String> = tested.map(str::to_owned).collect();
    assert_eq!(tested, catalogue("security").into_iter().collect());
}
