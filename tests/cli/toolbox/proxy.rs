//! The file of `record proxy` while it grows.

use std::io::Write;
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::support::*;

const FILE: &str = "recordings/r.json";

struct Session<'a> {
    project: &'a Project,
    proxy: Child,
    requests: usize,
}

impl<'a> Session<'a> {
    fn start(project: &'a Project) -> Self {
        let mut command = project.command(BINARY, "record proxy r fx");
        let proxy = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        Self {
            project,
            proxy,
            requests: 0,
        }
    }

    fn send(&mut self, frame: Value) {
        writeln!(self.proxy.stdin.as_mut().unwrap(), "{frame}").unwrap();
    }

    fn request(&mut self, method: &str, params: Value) {
        self.requests += 1;
        self.send(json!({"jsonrpc": "2.0", "id": self.requests, "method": method, "params": params}));
    }

    /// Returns once the call is in the file.
    fn echo(&mut self, note: &str) {
        self.request("tools/call", json!({"name": "echo", "arguments": {"note": note}}));
        wait_until(|| self.project.read_so_far(FILE).contains(note));
    }

    fn end(self) {
        Ran::of(self.proxy).passed();
    }
}

fn notes(project: &Project) -> Vec<String> {
    let note = |step: &Value| step["params"]["arguments"]["note"].as_str().unwrap().to_owned();
    items(&project.read_json(FILE)["steps"]).iter().map(note).collect()
}

#[test]
fn a_killed_proxy_leaves_a_whole_file_in_the_usual_layout() {
    let project = Project::new();
    let mut session = Session::start(&project);
    session.echo("first note");
    session.request("tools/list", json!({}));
    session.echo("second note");
    session.echo("third note");
    session.proxy.kill().and_then(|()| session.proxy.wait()).unwrap();
    assert_eq!(notes(&project), ["first note", "second note", "third note"]);
    let recording = project.read_json(FILE);
    assert_eq!(recording["tools"][0]["name"], "echo");
    assert_eq!(project.read(FILE), format!("{recording:#}\n"));
}

#[test]
fn a_secret_that_is_learnt_late_leaves_the_steps_that_were_saved() {
    // The second is never answered.
    in_parallel(["echo", "sleep"], |tool| {
        let project = Project::new();
        let mut session = Session::start(&project);
        session.echo("it is hunter2hunter2");
        session.echo("another note");
        let arguments = json!({"note": "login", "password": "hunter2hunter2"});
        session.request("tools/call", json!({"name": tool, "arguments": arguments}));
        wait_until(|| !project.read(FILE).contains("hunter2"));
        session.proxy.kill().and_then(|()| session.proxy.wait()).unwrap();
        assert_eq!(notes(&project)[..2], ["it is [redacted]", "another note"]);
    });
}

#[test]
fn proxies_that_take_turns_lose_no_step() {
    let project = Project::new();
    let mut sessions = [Session::start(&project), Session::start(&project)];
    let turns = [
        (0, "note a"),
        (1, "note b"),
        (0, "note c"),
        (0, "note d"),
        (1, "note e"),
    ];
    for (session, note) in turns {
        sessions[session].echo(note);
    }
    sessions.into_iter().for_each(Session::end);
    assert_eq!(notes(&project), turns.map(|(_, note)| note));
}

#[test]
fn a_file_is_added_to_however_it_was_saved() {
    let arguments = json!({"note": "old: hunter2hunter2", "password": "hunter2hunter2"});
    let step = json!({"method": "tools/call", "params": {"name": "echo", "arguments": arguments}, "result": {}});
    let ours = json!({"steps": [step], "server_name": "shop", "format_version": 1});
    let of_mcpspec = json!({"serverName": "shop", "steps": [{"tool": "echo", "input": arguments, "output": []}]});
    let marked = format!("\u{feff}{ours:#}").replace('\n', "\r\n");
    let utf_16 = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let files: [Vec<u8>; 4] = [
        ours.to_string().into(),
        marked.into(),
        utf_16,
        of_mcpspec.to_string().into(),
    ];
    in_parallel(files, |file| {
        let project = Project::new();
        project.write(FILE, file);
        let mut session = Session::start(&project);
        session.echo("new note");
        session.end();
        assert_eq!(notes(&project), ["old: [redacted]", "new note"]);
        assert_eq!(project.read_json(FILE)["server_name"], "shop");
    });
}

#[test]
fn what_is_no_recording_is_refused_and_left_alone() {
    let project = Project::new();
    for (file, reason) in [
        (
            r#"{"format_version": 1, "steps": [], "run_id": "r"}"#,
            "is not a recording",
        ),
        (r#"{"format_version": 1, "steps": []} more"#, "it is not JSON"),
        (r#"{"format_version": 99, "steps": []}"#, "upgrade mcp-t"),
        (
            r#"{"format_version": 1, "steps": [{"params": 1}]}"#,
            "`params` of step 1",
        ),
        (r#"{"format_version": 1}"#, "it needs `steps`"),
    ] {
        project.write(FILE, file).mcp_t("record proxy r fx").refused(reason);
        assert_eq!(project.read(FILE), file);
    }
}

#[test]
fn only_the_latest_cancelled_calls_are_still_waited_for() {
    let project = Project::empty().server("command: [sh, -c, 'cat >/dev/null; cat replies']");
    let replies: String = (1..=150)
        .map(|id| format!("{}\n", json!({"id": id, "result": {}})))
        .collect();
    project.write("replies", replies);
    let mut session = Session::start(&project);
    for id in 1..=150 {
        session.request(
            "tools/call",
            json!({"name": "echo", "arguments": {"note": id.to_string()}}),
        );
        if id > 1 {
            session.send(json!({"method": "notifications/cancelled", "params": {"requestId": id}}));
        }
    }
    session.end();
    let recorded = notes(&project);
    assert_eq!(recorded[..2], ["1", "51"]);
    assert_eq!(recorded.len(), 101);
}
