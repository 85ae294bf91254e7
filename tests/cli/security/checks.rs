//! Each check three ways: it fires on its vulnerability, and is silent on the repaired server and on one that echoes.

use std::collections::BTreeSet;

use super::{EVERYTHING, guarded, hazards};
use crate::compliance::Over;
use crate::support::*;

/// The checks, by the server that they need.
const OPEN: &str = "NET-1 NET-2 NET-3 NET-5";
const GUARDED: &str =
    "AUTH-1 AUTH-2 AUTH-3 AUTH-4 AUTH-5 AUTH-6 AUTH-7 AUTH-8 ISO-1 ISO-2 ISO-3 ISO-4 ISO-5 RATE-4 RATE-5";
const LIMITED: &str = "RATE-1 RATE-2 RATE-3";
const STDIO: &str = "INJ-1 INJ-2 INJ-3 INJ-4 INJ-5 INJ-6 INJ-7 INJ-8 INJ-9 INJ-10 INJ-11 POI-1 POI-2 POI-3 POI-5 SEC-1 SEC-2 SEC-3 SEC-4";
/// These need more than a switch, and have tests of their own.
const ELSEWHERE: &str = "NET-4 POI-4 AGENT-1";

fn scan(ids: &str, flag: &str, checks: &str) -> Ran {
    let project = match ids {
        OPEN => hazards(Over::Http, &[flag], ""),
        GUARDED => guarded(&["--auth=oauth", "--slow-echo", flag]),
        LIMITED => hazards(Over::Http, &["--limit=8", flag], ""),
        _ => hazards(Over::Stdio, &[flag], ""),
    };
    project.case(EVERYTHING).run(&format!("--check {}", checks.replace(' ', ",")))
}

fn assert_each_fires(ids: &str) {
    for id in ids.split(' ') {
        // An injection must not be mistaken for another kind.
        let checks = if id.starts_with("INJ") { &STDIO[..STDIO.find(" POI").unwrap()] } else { id };
        let ran = scan(ids, &format!("--break={id}"), checks);
        assert_eq!(ran.found(), [id].into(), "{:?}", ran.of_cases("message"));
        let (finding, is_suspicion) = (&ran.json["results"][0]["findings"][0], ["POI-2", "SEC-4"].contains(&id));
        assert_eq!(
            (ran.code, finding["confidence"].as_str().unwrap()),
            if is_suspicion { (0, "suspected") } else { (1, "proven") },
            "{id}"
        );
        assert_has(finding["cwe"].as_str().unwrap(), "CWE-");
        assert_has(finding["reproduce"].as_str().unwrap(), &format!("mcp-t run s fx --case c --check {id}"));
        assert!(
            ["request", "reply", "evidence"].iter().all(|part| finding["proof"][part] != "")
                || ["SEC-4", "RATE-4"].contains(&id),
            "{finding}"
        );
    }
}

#[test]
fn the_checks_on_tools_and_definitions_fire() {
    assert_each_fires(STDIO);
}

#[test]
fn the_checks_on_credentials_and_isolation_fire() {
    assert_each_fires(GUARDED);
}

#[test]
fn the_checks_on_the_network_and_on_limits_fire() {
    [OPEN, LIMITED].into_iter().for_each(assert_each_fires);
}

#[test]
fn every_check_runs_and_is_silent_on_the_repaired_server() {
    for ids in [OPEN, GUARDED, LIMITED, STDIO] {
        let ran = scan(ids, "", ids).passed();
        assert_eq!((ran.found(), ran.with_status("passed")), (BTreeSet::new(), ids.split(' ').collect()));
    }
    let tested = [OPEN, GUARDED, LIMITED, STDIO, ELSEWHERE].join(" ");
    assert_eq!(
        tested.split(' ').map(str::to_owned).collect::<BTreeSet<_>>(),
        catalogue("security").into_iter().collect()
    );
}

#[test]
fn every_check_runs_and_is_silent_on_a_server_that_echoes() {
    for ids in [OPEN, GUARDED, LIMITED, STDIO] {
        let ran = scan(ids, "--echo", ids).passed();
        assert_eq!((ran.found(), ran.with_status("passed")), (BTreeSet::new(), ids.split(' ').collect()));
    }
}
