//! How often a stdio server is started, and what each of its processes is held to.

use serde_json::{Value, json};

use super::built_in;
use crate::support::*;

/// The specimen behind a script that notes each start.
fn counted(flags: &str) -> Project {
    let project = Project::empty();
    let frames = project.frames_flag();
    let script = format!("echo $$ >> starts; exec '{}' '{frames}' {flags}", example("specimen"));
    project.write("server.sh", script);
    project.server("command: sh server.sh")
}

fn openings(project: &Project) -> Vec<Value> {
    let frames = project.frames();
    let openings = frames.iter().filter(|frame| frame["method"] == "initialize");
    openings.map(|frame| frame["params"].clone()).collect()
}

#[test]
fn five_starts_show_every_way_of_opening() {
    let project = counted("--only=2025-11-25");
    let ran = built_in(&project, "").passed();
    assert!(ran.breaches().is_empty());
    assert_eq!(project.read("starts").lines().count(), 5);

    let openings = openings(&project);
    let offering = |capabilities: Value| {
        let is_it =
            |params: &&Value| params["protocolVersion"] == "2025-11-25" && params["capabilities"] == capabilities;
        openings.iter().filter(is_it).count()
    };
    // One after a refused `server/discover`, and one as the first message.
    assert_eq!(offering(json!({})), 2);
    assert_eq!(offering(json!({"mcp-t-made-up": {}})), 1);
    assert_eq!(offering(json!({"elicitation": {"form": {}}})), 1);
    let unknown = openings.iter().find(|params| params["protocolVersion"] == "1900-01-01");
    assert!(unknown.unwrap()["capabilities"]["roots"].is_object());
}

#[test]
fn probes_that_share_a_start_each_name_their_own_fault() {
    for id in ["LIFE-3", "LIFE-4", "LIFE-5", "LIFE-7"] {
        let project = counted(&format!("--only=2025-06-18,2025-11-25,2024-11-05 --break={id}"));
        let ran = built_in(&project, "--check LIFE-3,LIFE-4,LIFE-5,LIFE-7,RPC-4");
        assert_eq!(ran.breaches(), [id].into());
        assert!(ran.with_status("error").is_empty(), "{id}");
    }
}

#[test]
fn a_version_that_was_only_offered_is_asked_for_in_a_new_process() {
    let project = counted("--only=2025-06-18");
    built_in(&project, "--check LIFE-1").passed();
    // The negotiation, the process that is surveyed, and the one beside it.
    let asked: Vec<Value> = openings(&project)
        .iter()
        .map(|params| params["protocolVersion"].clone())
        .collect();
    assert_eq!(asked, ["2025-11-25", "2025-06-18", "2025-06-18"]);
}

#[test]
fn a_server_of_which_only_one_can_run_loses_no_check() {
    for flags in ["--only=2025-11-25", "--only=2025-11-25 --crash-on=tools/call", ""] {
        let free = built_in(&counted(flags), "");
        let locking = counted(&format!("{flags} --lock=lock"));
        let locked = built_in(&locking, "");
        for status in ["passed", "failed", "error", "skipped"] {
            assert_eq!(
                locked.with_status(status),
                free.with_status(status),
                "{flags}: {status}"
            );
        }
    }
}

fn locking(when: &str) -> Project {
    let project = Project::empty();
    project.write("locking.py", include_str!("locking.py"));
    project.server(&format!("command: python3 locking.py {when}"))
}

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn the_process_that_has_called_tools_is_gone_before_another_calls_them() {
    let ran = built_in(&locking("at-first-call"), "--check TOOL-12,ASK-4,LIFE-6");
    assert_eq!(ran.with_status("passed"), ["LIFE-6", "TOOL-12"].into());
    assert!(ran.breaches().is_empty());
}

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn a_server_that_cannot_start_again_is_not_said_to_crash_on_an_opening() {
    let ran = built_in(&locking("for-good"), "--check LIFE-3,LIFE-7,TOOL-1");
    assert_eq!(ran.with_status("passed"), ["TOOL-1"].into());
    assert_eq!(ran.with_status("error"), ["LIFE-3", "LIFE-7"].into());
    assert!(ran.breaches().is_empty());
}
