//! Starting, reading and stopping a stdio server.

use serde_json::json;

use crate::support::*;

const ECHO: &str = "{call: echo, with: {a: 1}, expect: [{path: $.data.a, equals: 1}]}";

#[test]
fn noise_on_stdout_is_skipped_with_one_warning() {
    let noisy = Project::empty().fixture(&["--banner"], "").steps(ECHO).passed();
    assert_eq!(noisy.warnings().matches("Server ready!").count(), 1);
    assert!(Project::new().steps(ECHO).passed().trial()["warnings"].is_null());
}

#[test]
fn a_flood_on_stderr_and_stray_messages_do_no_harm() {
    Project::empty()
        .fixture(&["--stderr-flood", "--strays"], "")
        .steps(ECHO)
        .passed();
}

#[test]
fn a_command_is_split_without_a_shell_and_args_are_never_split() {
    let command = format!(r#"'{}' "a b" '' C:\dir\x.js $HOME ;"#, example("fixture"));
    let project = Project::empty().server(&json!({"command": command, "args": ["c d", 5]}).to_string());
    project
        .steps(r#"{call: whoami, expect: [{path: $.data.argv, equals: [a b, "", 'C:\dir\x.js', $HOME, ;, c d, "5"]}]}"#)
        .passed();
}

#[test]
fn env_adds_to_a_short_inherited_set_without_the_model_key() {
    let project = Project::empty()
        .fixture(&[], "env: {MODE: test}")
        .env("OPENAI_API_KEY", "sk-0123456789")
        .env("OTHER", "x");
    let checks = "{path: $.data.env, contains_all: [PATH, HOME], not_contains: OPENAI_API_KEY}";
    project
        .steps(&format!(
            "{{call: whoami, expect: [{checks}, {{path: $.data.env, contains: MODE, not_contains: OTHER}}]}}"
        ))
        .passed();
    project.case(&format!(
        "steps: [{{call: whoami, expect: [{checks}, {{path: $.data.env.OTHER, equals: x}}]}}]"
    ));
    project.mcp_t(&format!("run s -- {}", example("fixture"))).passed();
    project
        .mcp_t(&format!("run s '{} --page=9'", example("fixture")))
        .passed();
}

#[test]
fn a_missing_command_and_a_missing_folder_have_different_errors() {
    Project::empty()
        .server("command: no-such-program-x --flag")
        .steps(ECHO)
        .erred("the command `no-such-program-x` was not found");
    Project::empty()
        .fixture(&[], "cwd: nowhere")
        .steps(ECHO)
        .erred("the working directory `nowhere`");
}

#[test]
fn cwd_is_relative_to_where_mcp_t_runs_and_file_dir_to_the_file() {
    let project = Project::empty().fixture(&[], "cwd: suites");
    project
        .steps("{call: whoami, expect: [{path: $.data.cwd, matches: /suites$}]}")
        .passed();
    let project = project.fixture(&[], "cwd: ${FILE_DIR}");
    project
        .case("steps: [{call: whoami, expect: [{path: $.data.cwd, matches: /servers$}]}]")
        .write("other/.keep", "");
    for (folder, line) in [
        ("", "run s fx"),
        ("servers", "run ../suites/s.yaml fx.yaml"),
        ("other", "run ../suites/s.yaml ../servers/fx.yaml"),
    ] {
        Ran::of(
            project
                .command(BINARY, line)
                .current_dir(project.path(folder))
                .spawn()
                .unwrap(),
        )
        .passed();
    }
}

#[test]
fn a_server_that_exits_at_start_is_an_error_with_its_status_and_stderr() {
    Project::empty()
        .fixture(&["--exit-at-start"], "")
        .steps(ECHO)
        .erred("exited with status 7")
        .erred("SHOP_DB is not set");
}

#[test]
fn a_crash_fails_its_case_even_if_an_error_was_expected_and_the_next_case_starts_afresh() {
    let project = Project::new();
    let cases = format!(
        "parallelism: 1\n\
         test_cases:\n\
         - {{test_id: a, steps: [{{call: crash, expect_error: true}}]}}\n\
         - {{test_id: b, steps: [{ECHO}]}}"
    );
    assert_eq!(
        project
            .suite(&cases)
            .run("")
            .failed("exited with status 3")
            .failed("the disk is on fire")
            .of_cases("status"),
        ["failed", "passed"]
    );
    assert_eq!(
        project
            .suite(&format!("isolation: suite\n{cases}"))
            .run("")
            .failed("it was gone before this case")
            .of_cases("status"),
        ["failed", "error"]
    );
}

#[test]
fn a_server_that_dies_after_its_reply_fails_the_case() {
    Project::new()
        .steps("{call: crash, with: {later: true}}, {wait: 1s}")
        .failed("exited with status 3");
}

#[test]
fn a_silent_server_hits_the_connection_timeout() {
    Project::empty()
        .fixture(&["--silent"], "connection_timeout: 300ms")
        .steps(ECHO)
        .erred("`connection_timeout`");
}

#[test]
fn every_revision_is_detected_or_can_be_pinned() {
    let revision = |flags: &[&str], more: &str| {
        Project::empty().fixture(flags, more).steps(ECHO).passed().json["server_config"]["server_info"]["protocol_version"].clone()
    };
    for version in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"] {
        assert_eq!(revision(&[&format!("--version={version}")], ""), version);
        assert_eq!(revision(&[], &format!("protocol_version: {version}")), version);
    }
    for (flag, version) in [
        ("--discover=modern", "2026-07-28"),
        ("--discover=silent", "2025-11-25"),
        ("--discover=exit", "2025-11-25"),
    ] {
        assert_eq!(revision(&[flag], ""), version);
    }
}

#[test]
fn with_no_revision_in_common_both_sides_are_listed() {
    Project::empty()
        .fixture(&["--version=1999-01-01"], "")
        .steps(ECHO)
        .erred("1999-01-01")
        .erred("2024-11-05");
    Project::empty()
        .fixture(&[], "protocol_version: 2026-07-28")
        .steps(ECHO)
        .erred("does not speak 2026-07-28");
    Project::empty()
        .fixture(&["--version=2025-03-26"], "protocol_version: 2025-06-18")
        .steps(ECHO)
        .erred("2025-03-26");
}

#[test]
fn all_four_lists_are_read_through_their_pages_and_a_loop_is_a_fault() {
    let lists = ["resources", "resource_templates", "prompts"]
        .map(|list| format!("{{list: {list}, expect: [{{path: '$.data[*].name', equals: [a, b, c]}}]}}"));
    Project::empty()
        .fixture(&["--page=1"], "")
        .steps(&format!(
            "{}, {{list: tools, expect: [{{path: $.data, length: 16}}]}}",
            lists.join(", ")
        ))
        .passed();
    Project::empty()
        .fixture(&["--page=1", "--cursor-loop"], "")
        .steps("{list: tools}")
        .failed("repeats the cursor");
}

#[test]
fn progress_extends_the_idle_limit_but_not_the_hard_one() {
    let slow = "{call: sleep, with: {ms: 100, ticks: 15}}";
    Project::empty().fixture(&[], "tool_timeout: 1").steps(slow).passed();
    Project::empty()
        .fixture(&[], "tool_timeout: 1\ntool_max_timeout: 1.1")
        .steps(slow)
        .failed("`tool_max_timeout`");
    let project = Project::empty().fixture(&[], "tool_timeout: 1");
    project.steps("{call: sleep}").failed("`tool_timeout`");
    assert_has(&project.read("frames.jsonl"), "notifications/cancelled");
}

#[test]
fn a_late_reply_is_not_given_to_the_next_call() {
    let ran = Project::new()
        .case(
            "steps: [{call: sleep, with: {ms: 300}, timeout: 50ms}], \
             teardown: [{call: sleep, with: {ms: 600}, expect: [{path: $.ms, gte: 600}]}]",
        )
        .run("");
    assert_eq!(ran.failed("`timeout`").trial()["steps"][1]["status"], "passed");
}

#[test]
fn a_result_of_ten_mebibytes_is_asserted_whole_and_shown_cut() {
    let project = Project::new();
    let ran = project
        .case("steps: [{call: big, with: {bytes: 10485760}, expect: [{path: $.text, contains: 😀END}]}]")
        .mcp_t("run s fx -v")
        .passed();
    assert!(ran.stderr.len() < 5000);
    assert!(project.all_text("test_results", ".md").len() < 50_000);
}

#[test]
fn one_malformed_tool_leaves_the_others_usable() {
    let tools = r#"--tools=[{"name":"odd","description":null,"inputSchema":7},{"name":null}]"#;
    let ran = Project::empty()
        .fixture(&[tools], "")
        .steps(&format!("{ECHO}, {{call: odd}}"))
        .passed();
    assert_has(&ran.warnings(), "$.tools[16].inputSchema");
    assert_has(&ran.warnings(), "$.tools[17].name");
}

#[cfg(unix)]
mod processes {
    use nix::sys::signal::{Signal, kill};
    use nix::unistd::Pid;

    use super::*;

    /// A server behind a shell, with a grandchild that ignores TERM and the end of its input.
    fn stubborn() -> Project {
        let script = format!(
            "trap '' TERM; sleep 600 & echo $! $$ >> pids; {} --frames=frames.jsonl; sleep 600",
            example("fixture")
        );
        Project::empty().server(&json!({"command": ["sh", "-c", script]}).to_string())
    }

    #[track_caller]
    fn assert_all_gone(project: &Project) {
        let pids: Vec<i32> = project
            .read("pids")
            .split_whitespace()
            .map(|pid| pid.parse().unwrap())
            .collect();
        assert!(pids.len() >= 2, "some of {pids:?} live");
        assert!(
            pids.iter().all(|pid| kill(Pid::from_raw(*pid), None).is_err()),
            "some of {pids:?} live"
        );
    }

    #[test]
    fn no_descendant_survives_a_pass_or_a_timeout() {
        let project = stubborn();
        project.steps(ECHO).passed();
        project
            .case("timeout_seconds: 1, steps: [{call: sleep}]")
            .run("")
            .erred("`timeout_seconds`");
        assert_all_gone(&project);
    }

    #[test]
    fn a_signal_keeps_finished_cases_runs_teardown_and_leaves_no_process() {
        in_parallel([Signal::SIGINT, Signal::SIGTERM], |signal| {
            let project = stubborn();
            project.suite(&format!(
                "parallelism: 1\n\
                 test_cases:\n\
                 - {{test_id: a, steps: [{ECHO}]}}\n\
                 - {{test_id: b, steps: [{{call: sleep}}], teardown: [{{call: wipe}}]}}\n\
                 - {{test_id: c, steps: [{ECHO}]}}"
            ));
            let child = project.command(BINARY, "run s fx --json").spawn().unwrap();
            wait_until(|| project.read_so_far("frames.jsonl").contains("sleep"));
            kill(Pid::from_raw(child.id() as i32), signal).unwrap();
            let ran = Ran::of(child).exits(130);
            assert_eq!(ran.of_cases("status"), ["passed", "skipped", "skipped"]);
            assert_eq!(project.calls(), ["echo", "sleep", "wipe"]);
            assert_eq!(
                project.mcp_t("show run latest --json").passed().json["state"],
                "interrupted"
            );
            assert_all_gone(&project);
        });
    }

    #[test]
    fn a_second_signal_skips_the_teardown() {
        let project = stubborn();
        let mut child = project
            .case("steps: [{call: sleep}], teardown: [{call: wipe}, {wait: 1h}]")
            .command(BINARY, "run s fx --json")
            .spawn()
            .unwrap();
        for tool in ["sleep", "wipe"] {
            wait_until(|| project.read_so_far("frames.jsonl").contains(tool));
            signal(&child, "-INT");
        }
        // One that comes right after the first is taken for its echo.
        while child.try_wait().unwrap().is_none() {
            signal(&child, "-INT");
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
        assert_has(&Ran::of(child).exits(130).stdout, "the teardown was cut off");
        assert_all_gone(&project);
    }

    #[test]
    fn a_signal_that_a_launcher_repeats_counts_once() {
        let project = Project::new();
        project.case("steps: [{call: sleep}], teardown: [{wait: 300ms}, {call: wipe}]");
        let child = project.start("run s fx");
        wait_until(|| project.read_so_far("frames.jsonl").contains("sleep"));
        // Two of one kind could be merged on their way.
        for name in ["-STOP", "-INT", "-TERM", "-CONT"] {
            signal(&child, name);
        }
        Ran::of(child).exits(130);
        assert!(project.was_called("wipe"));
    }

    #[test]
    fn a_killed_run_can_still_be_shown() {
        let project = Project::new();
        project.suite(&format!(
            "parallelism: 1\ntest_cases:\n- {{test_id: a, steps: [{ECHO}]}}\n- {{test_id: b, steps: [{{call: sleep}}]}}"
        ));
        let mut child = project.command(BINARY, "run s fx").spawn().unwrap();
        wait_until(|| project.read("frames.jsonl").contains("sleep"));
        child.kill().unwrap();
        child.wait().unwrap();
        assert_eq!(
            project.mcp_t("show run latest --json").passed().of_cases("status"),
            ["passed"]
        );
        assert_has(&project.mcp_t("list runs").passed().stdout, "1 passed (unfinished)");
    }
}
