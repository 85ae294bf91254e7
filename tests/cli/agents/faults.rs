//! A program that goes wrong makes an error, and leaves nothing behind.

use serde_json::{Value, json};

use super::{ONE_TURN, run_doing, seen, with_script};
use crate::support::*;

fn assert_nothing_is_left(project: &Project) {
    let is_running = |id: &Value| {
        let stat = std::fs::read_to_string(format!("/proc/{id}/stat"));
        stat.is_ok_and(|stat| !stat.contains(") Z "))
    };
    let ids = seen(project, "pid");
    assert!(!ids.is_empty());
    wait_until(|| !ids.iter().any(is_running));
}

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn a_turn_that_goes_wrong_is_an_error() {
    let faults = [
        (
            json!({"crash": "out of memory"}),
            "exited with status 1; its last lines on stderr:\n  out of memory",
        ),
        (
            json!({"error": {"code": -32603, "message": "Overloaded"}}),
            "`session/prompt` with an error: Overloaded",
        ),
        (
            json!({"error": {"code": 401, "message": "Bad key"}}),
            "asks for a login (Bad key)",
        ),
        (
            json!({"result": {"stopReason": "max_tokens"}}),
            "unfinished, with the reason `max_tokens`",
        ),
        (json!({"result": {"stopReason": "end_turn"}}), "without a word"),
        (json!({"result": {"done": true}}), "without `stopReason`"),
    ];
    in_parallel(faults, |(fault, message)| {
        let project = Project::new();
        let ran = run_doing(&project, ONE_TURN, json!([{"detach": 100}, fault])).exits(2);
        assert_eq!(ran.of_cases("status"), ["error"]);
        // A step's place follows the first line.
        for line in message.lines() {
            assert_has(ran.of_cases("message")[0], line);
        }
        assert_nothing_is_left(&project);
    });
}

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn a_start_that_goes_wrong_is_an_error() {
    let login = json!({"error": {"code": -32000, "message": "Authentication required"}});
    let faults = [
        (json!({"start": [login]}), "asks for a login"),
        (
            json!({"start": [{"print": "Log in at this page"}, {"crash": 1}]}),
            "(stdout) Log in at this page",
        ),
        (json!({"greeting": {"protocolVersion": 2}}), "speaks version 2"),
        (json!({"start": [{"result": {"id": 1}}]}), "without `sessionId`"),
    ];
    in_parallel(faults, |(script, message)| {
        let project = Project::new();
        with_script(&project, script, "").case(ONE_TURN);
        project.run("--agent scripted").erred(message);
        assert_nothing_is_left(&project);
    });
}

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn a_program_that_waits_at_its_start_runs_out_of_its_own_time() {
    let project = Project::new();
    project.write(
        "agents/mute.yaml",
        "acp: sleep 100\nown_tools_off: true\nstart_timeout: 200ms",
    );
    project.case(ONE_TURN);
    project.run("--agent mute").erred("had not answered `initialize` after");

    with_script(&project, json!({"lists_after": 100}), "start_timeout: 1500ms");
    project.run("--agent scripted").erred("(`start_timeout`)");
    assert!(seen(&project, "session/prompt").is_empty());
}

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn a_hang_is_not_blamed_on_the_server_and_its_processes_end_with_the_trial() {
    let project = Project::new();
    let script = json!({"turns": [[{"detach": 100}, {"sleep": 100}]]});
    project.write(
        "gone.sh",
        r#"for id in $(sed -n 's/^{"pid": \([0-9]*\)}/\1/p' seen.jsonl); do
            while grep -qs '^State:.[^Z]' /proc/$id/status; do sleep 0.02; done
        done"#,
    );
    with_script(&project, script, "").suite(
        "test_cases:
- {test_id: a, steps: [{say: Hi, timeout: 700ms, expect: [{contains: done}]}]}
- {test_id: b, steps: [{run: sh gone.sh}]}",
    );
    let ran = project.run("--agent scripted -j1").erred("timed out");
    assert_eq!(ran.of_cases("status"), ["error", "passed"]);
}

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn a_slow_or_dead_server_is_still_the_servers_failure() {
    let impatient = Project::empty().fixture(&[], "tool_timeout: 1s");
    let ran = run_doing(&impatient, ONE_TURN, json!([{"call": "sleep"}]));
    assert_eq!(ran.trial()["cause"]["kind"], "server_timeout");

    let ran = run_doing(&Project::new(), ONE_TURN, json!([{"call": "crash"}]));
    assert_has(ran.of_cases("message")[0], "the disk is on fire");
    assert_eq!(ran.trial()["completion_reason"], "server_error");
}

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn a_forbidden_call_fails_the_case_although_the_program_then_crashes() {
    let case = "steps: [{say: Hi}], expect_tools: {never: [count]}";
    run_doing(&Project::new(), case, json!([{"call": "count"}, {"crash": 1}])).failed("count");
}

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn a_request_for_sampling_is_an_error_since_the_programs_model_cannot_be_asked() {
    let message = json!({"role": "user", "content": {"type": "text", "text": "Hi"}});
    let request = json!({"method": "sampling/createMessage", "params": {"messages": [message], "maxTokens": 9}});
    run_doing(&Project::new(), ONE_TURN, json!([{"call": "ask", "with": request}])).erred("no model plays the agent");
}

#[test]
#[ignore = "needs Python; .ci/run runs it"]
fn ctrl_c_ends_the_program_and_deletes_its_home() {
    let project = Project::new();
    with_script(
        &project,
        json!({"turns": [[{"detach": 100}, {"call": "echo"}, {"sleep": 100}]]}),
        "",
    )
    .case(ONE_TURN);
    let running = project.start("run s fx --json --agent scripted");
    wait_until(|| project.read_so_far("seen.jsonl").contains("tools/call"));
    signal(&running, "-INT");
    assert_eq!(Ran::of(running).of_cases("message"), ["interrupted"]);
    assert_nothing_is_left(&project);
    let place = &seen(&project, "place")[0];
    assert!(!std::path::Path::new(place["env"]["HOME"].as_str().unwrap()).exists());
}
