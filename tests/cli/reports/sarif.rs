//! SARIF as GitHub's code scanning needs it.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::support::*;

fn results(sarif: &Value) -> &[Value] {
    sarif["runs"][0]["results"].as_array().unwrap()
}

fn location(sarif: &Value) -> &Value {
    &results(sarif)[0]["locations"][0]["physicalLocation"]
}

fn fingerprints(sarif: &Value) -> Vec<&str> {
    results(sarif)
        .iter()
        .map(|result| {
            result["partialFingerprints"]["primaryLocationLineHash"]
                .as_str()
                .unwrap()
        })
        .collect()
}

#[track_caller]
fn assert_rules_are_described(sarif: &Value) {
    let rules = sarif["runs"][0]["tool"]["driver"]["rules"].as_array().unwrap();
    assert!(!rules.is_empty());
    for rule in rules {
        let [short, full, help] =
            ["shortDescription", "fullDescription", "help"].map(|key| rule[key]["text"].as_str().unwrap().len());
        assert!(0 < short && short < full && full <= 1024 && 0 < help, "{rule}");
    }
}

#[test]
fn a_path_counts_from_the_repositorys_root_and_a_fingerprint_outlasts_edits() {
    let project = Project::empty();
    let case = "- {test_id: c, each: [{n: 1}, {n: 2}], steps: [{call: no_such_tool}]}";
    project.write(".git/HEAD", "").write(
        "api/my tests/s.yaml",
        format!("suite_id: s\nname: S\ntest_cases:\n{case}\n"),
    );
    let run = |suite: &str| {
        project
            .under("cd api", &format!("run '{suite}' demo --reporter sarif"))
            .exits(1)
            .json
    };
    let first = run("./my tests/s.yaml");
    let region = json!({"startLine": 4, "startColumn": 1, "endLine": 4, "endColumn": case.len() + 1});
    assert_eq!(
        *location(&first),
        json!({"artifactLocation": {"uri": "api/my%20tests/s.yaml"}, "region": region})
    );
    assert_rules_are_described(&first);
    assert_eq!(HashSet::<&str>::from_iter(fingerprints(&first)).len(), 2);

    project.write(
        "api/my tests/s.yaml",
        format!("# Moved down\nsuite_id: s\nname: S\ntest_cases:\n{case}\n"),
    );
    let second = run(project.path("api/my tests/s.yaml").to_str().unwrap());
    assert_eq!(location(&second)["artifactLocation"]["uri"], "api/my%20tests/s.yaml");
    assert_eq!(fingerprints(&second), fingerprints(&first));
}

#[test]
fn a_built_in_suites_results_point_to_a_file_that_exists() {
    let command = format!("{} --hazards --break=POI-1", example("specimen"));
    let project = Project::empty().server(&format!("command: {command}"));
    project.write("package.json", "{}");
    for (server, uri) in [("fx", "servers/fx.yaml"), (&command, "package.json")] {
        let sarif = project
            .mcp_t(&format!("audit '{server}' --reporter sarif"))
            .exits(1)
            .json;
        assert_eq!(location(&sarif)["artifactLocation"]["uri"], uri);
        assert_eq!(location(&sarif)["region"]["startLine"], 1);
        assert_rules_are_described(&sarif);
    }
}
