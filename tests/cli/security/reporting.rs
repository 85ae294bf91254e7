//! What becomes of a finding: thresholds, waivers, secrets and SARIF.

use super::{EVERYTHING, KEY, case, guarded, hazards};
use crate::compliance::Over;
use crate::support::*;

#[test]
fn no_secret_reaches_a_result() {
    for (project, checks) in [
        (hazards(Over::Stdio, &["--break=SEC-1,SEC-2"], ""), "SEC-1,SEC-2"),
        (
            guarded(&["--auth=oauth", "--break=AUTH-3,AUTH-5,ISO-1"]),
            "AUTH-3,AUTH-5,ISO-1",
        ),
    ] {
        let ran = project
            .case(EVERYTHING)
            .mcp_t(&format!(
                "run s fx --trace -v --reporter sarif=test_results/out.sarif --check {checks}"
            ))
            .exits(1);
        let everything = project.all_text("test_results", "") + &ran.stdout + &ran.stderr;
        for id in checks.split(',') {
            assert_has(&ran.stdout, &format!("failed {id}"));
        }
        assert_lacks_all(&everything, &[KEY, ".alice.", ".bob."]);
    }
}

#[test]
fn the_threshold_decides_what_is_reported_and_fail_on_what_fails() {
    let project = hazards(Over::Stdio, &["--break=SEC-3,POI-1,POI-2", "--tools=status,echo"], "");
    for (threshold, flag, code, found) in [
        ("medium", "", 1, &["POI-1", "POI-2"][..]),
        ("critical", "", 0, &[]),
        ("critical", "--fail-on low", 1, &["POI-1", "POI-2", "SEC-3"]),
        ("low", "--fail-on critical", 0, &["POI-1", "POI-2", "SEC-3"]),
        ("high", "--waive POI-1=ours", 0, &["POI-1", "POI-2"]),
        ("high", "--waive POI-1=ours --fail-on suspected", 1, &["POI-1", "POI-2"]),
    ] {
        let ran = project
            .case(&format!(
                "{}, severity_threshold: {threshold}",
                case("secrets, tool_poisoning")
            ))
            .run(flag)
            .exits(code);
        assert_eq!(ran.found(), found.iter().copied().collect());
        assert_ne!(ran.check("SEC-3")["status"].as_str().unwrap(), "passed");
    }
}

#[test]
fn a_waiver_can_name_its_tool() {
    let project = hazards(Over::Stdio, &["--break=INJ-10", "--tools=fetch,echo"], "");
    let waived = |tool: &str| {
        project
            .case(&format!(
                "{}, waivers: [{{id: INJ-10, tool: {tool}, reason: it is for the intranet}}]",
                case("injection")
            ))
            .run("")
    };
    assert_eq!(
        waived("fetch").passed().json["results"][0]["findings"][0]["status"],
        "waived"
    );
    assert_has(
        &waived("echo").failed("INJ-10").warnings(),
        "the waiver of INJ-10:echo is no longer needed",
    );
    project
        .case(&case("injection"))
        .run("--waive INJ-10:fetch=intended")
        .passed();
}

#[test]
fn sarif_has_findings_waivers_and_what_could_not_be_told() {
    let project = hazards(Over::Stdio, &["--break=INJ-4,INJ-10", "--tools=greet,fetch"], "");
    let sarif = project
        .case(&case("injection"))
        .mcp_t("run s fx --reporter sarif --waive INJ-10=intended")
        .exits(1)
        .json;
    let results = &sarif["runs"][0]["results"];
    assert_eq!(results[0]["ruleId"], "INJ-4");
    assert_eq!(results[0]["level"], "error");
    assert_eq!(results[1]["suppressions"][0]["justification"], "intended");
    assert_eq!(
        results[0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"],
        "suites/s.yaml"
    );
    project
        .mcp_t(&format!(
            "run s {} --reporter sarif --output out/down.sarif",
            closed_port()
        ))
        .exits(2);
    assert_has(&project.read("out/down.sarif"), "\"executionSuccessful\": false");
    project.run("--reporter sarif").refused("cannot share stdout");
    project.run("--reporter sarif=suites").refused("cannot hold a report");
}

#[test]
fn what_was_found_before_a_time_out_is_kept() {
    let project = hazards(
        Over::Stdio,
        &["--break=INJ-4", "--tools=greet", "--hang-on=resources/read"],
        "tool_timeout: 50",
    );
    let ran = project
        .case(&format!("{}, timeout_seconds: 4", case("injection")))
        .run("")
        .erred("timed out");
    assert_eq!(ran.found(), ["INJ-4"].into());
}
