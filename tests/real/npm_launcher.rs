//! The npm packages' launcher, around the binary under test. `.ci/packages` installs the packed files.

use std::io::Write;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use crate::python;
use crate::support::*;

/// Node's flags for the launcher's two ways: to become the binary, and to start it, as on Windows and before Node 22.15.
const WAYS: [&str; 2] = ["", "--require ./without_execve.js"];

fn installed() -> Project {
    let project = Project::new();
    project.write("without_execve.js", "delete process.execve;");
    let target = format!("{}-unknown-linux-musl", std::env::consts::ARCH);
    let stage = format!(
        "{} '{ROOT}/scripts/package/stage.py' {target} '{BINARY}' staged",
        python("python")
    );
    project
        .shell(&format!("{stage} && mv staged/npm node_modules && rm -r staged"))
        .passed();
    project
}

fn launcher(project: &Project, way: &str, line: &str) -> Command {
    project.command("node", &format!("{way} node_modules/mcp-t/launcher.js {line}"))
}

fn launch(project: &Project, way: &str, line: &str) -> Ran {
    Ran::of(launcher(project, way, line).spawn().unwrap())
}

#[test]
fn arguments_streams_and_exit_codes_pass_through() {
    let project = installed();
    project.case("steps: [{call: '${TOOL}', with: {text: '${TEXT:-}'}}]");
    for way in WAYS {
        // The demo's server is the binary again.
        assert_has(&launch(&project, way, "run demo demo").passed().stdout, "(replayed)");
        let ran = launch(
            &project,
            way,
            r#"run s fx --json --var TOOL=echo --var 'TEXT=a "b" $c é'"#,
        )
        .passed();
        assert_has(&ran.trial().to_string(), r#"a \"b\" $c é"#);
        launch(&project, way, "run s fx --var TOOL=fail").exits(1);
        launch(&project, way, "run missing fx").refused("missing");

        let mut server = launcher(&project, way, "demo-server")
            .stdin(Stdio::piped())
            .spawn()
            .unwrap();
        let hello = r#"{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}"#;
        writeln!(server.stdin.take().unwrap(), "{hello}").unwrap();
        assert_eq!(Ran::of(server).json["result"]["protocolVersion"], "2025-06-18");
    }
}

#[test]
fn a_signal_arrives_once_whether_the_launcher_or_its_group_gets_it() {
    let project = installed();
    project.case("steps: [{call: sleep}], teardown: [{wait: 300ms}, {call: wipe}]");
    for way in WAYS {
        for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP] {
            for is_for_group in [false, true] {
                project.write("frames.jsonl", "");
                let running = launcher(&project, way, "run s fx").process_group(0).spawn().unwrap();
                wait_until(|| project.read("frames.jsonl").contains("sleep"));
                let id = Pid::from_raw(running.id() as i32);
                let sent = if is_for_group {
                    killpg(id, signal)
                } else {
                    kill(id, signal)
                };
                sent.unwrap();
                Ran::of(running).exits(130);
                // A second signal would have cut the teardown off.
                assert!(project.was_called("wipe"), "{way} {signal} {is_for_group}");
            }
        }
    }
}

#[test]
fn a_binary_that_is_killed_or_missing_is_no_pass_and_no_failed_test() {
    let project = installed();
    let binary = "node_modules/mcp-t-linux-*/mcp-t";
    project
        .shell(&format!(r"printf '#!/bin/sh\nkill -TERM $$\n' > $(echo {binary})"))
        .passed();
    for way in WAYS {
        let status = launcher(&project, way, "").status().unwrap();
        assert_eq!(status.signal(), Some(Signal::SIGTERM as i32), "{way}");
    }
    project.shell(&format!("chmod -x {binary}")).passed();
    launch(&project, "", "").refused("is not executable");
    project.shell("rm -r node_modules/mcp-t-linux-*").passed();
    launch(&project, "", "").refused("is not installed");
}
