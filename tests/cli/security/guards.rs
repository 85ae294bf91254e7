//! A guard that names no tool stops a scan before any tool is called.

use super::{case, guarded};
use crate::compliance::{Over, specimen};
use crate::support::*;

fn server(more: &str) -> Project {
    specimen(Over::Stdio, &["--hazards", "--tools=echo,read_note,save_note"], more)
}

#[track_caller]
fn assert_stops(project: &Project, command: &str, said: &str) {
    let ran = project.mcp_t(command).exits(2);
    assert_has(&format!("{}{}", ran.stdout, ran.stderr), said);
    assert_eq!(project.calls(), [""; 0], "{command}");
}

#[test]
fn each_name_in_a_flag_has_to_match() {
    let project = server("");
    for command in [
        "run security fx --json",
        "audit fx --mode active --json",
        "run compliance fx --json",
    ] {
        assert_stops(
            &project,
            &format!("{command} --exclude-tools echo,read_nte"),
            "did you mean `read_note`?",
        );
    }
    for flag in [
        "--exclude-tools zebra",
        "--tool echo --tool zebra",
        "--allow-tool zebra",
        "--waive INJ-1:zebra=ours",
    ] {
        assert_stops(&project, &format!("run security fx --json {flag}"), "names `zebra`");
    }
    assert_stops(
        &project,
        "run security fx --json --dry-run --exclude-tools zebra",
        "names `zebra`",
    );
    assert_stops(&project, "run compliance fx --json --allow-tool zebra", "names `zebra`");
    project
        .mcp_t("run security fx --case injection --exclude-tools read_note")
        .passed();
    assert!(project.calls().iter().all(|tool| tool == "echo"));
    assert!(!project.calls().is_empty());
}

#[test]
fn an_excluded_tool_is_spared_by_compliance_too() {
    let project = server("");
    project.mcp_t("run compliance fx --exclude-tools read_note").passed();
    assert!(project.was_called("echo"));
    assert!(!project.was_called("read_note"));
}

#[test]
fn a_typo_in_a_file_stops_every_kind_of_scan() {
    for command in [
        "run security fx",
        "run compliance fx",
        "audit fx --mode active",
        "score fx",
    ] {
        assert_stops(
            &server("tools: {deny: [read_nte]}"),
            &format!("{command} --json"),
            "did you mean `read_note`?",
        );
    }
    for key in [
        "security: {arguments: {readNote: {}}}",
        "security: {disabled_tools: [read_nte]}",
    ] {
        assert_stops(&server(key), "run security fx --json", "did you mean `read_note`?");
    }
    let project = server("");
    project.case(&format!(
        "{}, waivers: [{{id: INJ-6, tool: read_nte, reason: ours}}]",
        case("injection")
    ));
    assert_stops(&project, "run s fx --json", "did you mean `read_note`?");
}

#[test]
fn a_name_that_is_no_typo_may_be_for_another_version_or_identity() {
    let ran = server("tools: {deny: [drop_database]}")
        .case(&case("injection"))
        .run("")
        .passed();
    assert_has(&ran.warnings(), "`drop_database`");
    let as_bob = guarded(&["--auth=bearer", "--tools=echo,audit"]);
    as_bob
        .case(&case("injection"))
        .run("--identity bob --exclude-tools audit")
        .passed();
}

#[test]
fn the_files_classification_outranks_a_tools_hint() {
    let project = server("tools: {destructive: [read_note]}");
    project.case(&case("injection, secrets")).run("").passed();
    project.mcp_t("score fx").passed();
    assert!(project.was_called("echo"));
    assert!(!project.was_called("read_note"));
}
