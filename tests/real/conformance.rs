//! The official conformance suite in client mode.

use serde_json::Value;

use crate::installed;
use crate::support::*;

/// The client scenarios that a revision requires.
fn required(revision: &str) -> Vec<String> {
    let listed = Ran::of(
        Project::empty()
            .command(
                &installed("conformance/node_modules/.bin/conformance"),
                &format!("list --requirements {revision}"),
            )
            .spawn()
            .unwrap(),
    )
    .stdout;
    let lines = listed
        .lines()
        .skip_while(|line| !line.starts_with("Client scenarios"))
        .skip(1);
    lines
        .map_while(|line| line.trim().strip_prefix("- "))
        .map(str::to_owned)
        .collect()
}

/// Runs each scenario, and returns the number of checks that succeeded. A scenario without any has shown nothing.
fn run(scenarios: &[String], revision: &str) -> usize {
    let mut succeeded = 0;
    let mut faults = Vec::new();
    for scenario in scenarios {
        let project = Project::empty()
            .env("MCP_T", BINARY)
            .env("BROWSER", &format!("{} --browse", example("fixture")));
        let line = format!(
            "client --command '{}' --scenario {scenario} --spec-version {revision} --force -o out",
            example("conformance_client")
        );
        let ran = Ran::of(
            project
                .command(&installed("conformance/node_modules/.bin/conformance"), &line)
                .spawn()
                .unwrap(),
        );
        let written = |ending| {
            project
                .files("out", ending)
                .iter()
                .map(|file| project.read(file))
                .collect::<String>()
        };
        let checks: Vec<Value> = serde_json::from_str(&written("checks.json")).unwrap_or_default();
        let bad: Vec<_> = checks
            .iter()
            .filter(|check| check["status"] == "FAILURE" || check["status"] == "WARNING")
            .collect();
        let good = checks.iter().filter(|check| check["status"] == "SUCCESS").count();
        if ran.code != 0 || good == 0 || !bad.is_empty() {
            faults.push(format!("{scenario}: {}\n{}", serde_json::json!(bad), written(".txt")));
        }
        succeeded += good;
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    println!(
        "conformance {revision}: {} scenarios, {succeeded} checks",
        scenarios.len()
    );
    succeeded
}

#[test]
fn every_scenario_required_for_2025_11_25_passes() {
    let scenarios = required("2025-11-25");
    assert_eq!(scenarios.len(), 18);
    assert!(run(&scenarios, "2025-11-25") >= 350);
}

#[test]
fn every_scenario_required_for_2026_07_28_passes() {
    let scenarios = required("2026-07-28");
    assert_eq!(scenarios.len(), 32);
    assert!(run(&scenarios, "2026-07-28") >= 450);
}

#[test]
fn client_credentials_pass() {
    run(&["auth/client-credentials-basic".to_owned()], "2025-11-25");
}
