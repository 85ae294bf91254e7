//! 10,000 deterministic calls over one stdio connection, each with an assertion.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::{Value, json};

use crate::measure::{self, at_most, median};
use crate::support::Project;

const CALLS: usize = 10_000;
const ROUNDS: usize = 11;

fn opening() -> [Value; 3] {
    let greeting =
        json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "bare", "version": "1"}});
    [
        json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": greeting}),
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
        json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list", "params": {}}),
    ]
}

fn echo(n: usize) -> Value {
    let params = json!({"name": "echo", "arguments": {"message": format!("m{n}")}, "_meta": {"progressToken": n + 2}});
    json!({"jsonrpc": "2.0", "id": n + 2, "method": "tools/call", "params": params})
}

/// The seconds that the least of clients takes: it writes each frame, parses the reply and compares its text.
pub fn bare_client(server: &[String], calls: usize) -> f64 {
    let mut command = Command::new(&server[0]);
    let started = Instant::now();
    command
        .args(&server[1..])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut child = command.spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut replies = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let mut exchange = |frame: Value| {
        input.write_all(format!("{frame}\n").as_bytes()).unwrap();
        frame
            .get("id")
            .map(|id| replies.find(|reply| reply["id"] == *id).unwrap())
    };
    for frame in opening() {
        drop(exchange(frame));
    }
    for n in 0..calls {
        assert_eq!(
            exchange(echo(n)).unwrap()["result"]["content"][0]["text"],
            format!("Echo: m{n}")
        );
    }
    drop(input);
    child.wait().unwrap();
    started.elapsed().as_secs_f64()
}

fn project(server: &[String]) -> Project {
    let project = Project::empty().server(&json!({"command": server}).to_string());
    let step =
        |n| format!("  - {{call: echo, with: {{message: m{n}}}, expect: [{{path: $.text, equals: 'Echo: m{n}'}}]}}\n");
    project.suite(&format!(
        "test_cases:\n- test_id: c\n  steps:\n{}",
        (0..CALLS).map(step).collect::<String>()
    ));
    project
}

/// The same calls and comparisons as a file of mcp-autotest.
fn peer(project: &Project, server: &[String]) -> f64 {
    let [initialize, initialized, _] = opening();
    let changed = json!({"method": "notifications/tools/list_changed"});
    let opening = format!(
        "case: open\nin: {initialize}\nout: {{\"id\": 0}}\n---\ncase: ready\nin: {initialized}\nout: {changed}\n"
    );
    let case = |n| {
        let reply = json!({"id": n + 2, "result": {"content": [{"text": format!("Echo: m{n}")}]}});
        format!("---\ncase: c{n}\nin: {}\nout: {reply}\n", echo(n))
    };
    project.write(
        "peer/calls_test.yaml",
        opening + &(0..CALLS).map(case).collect::<String>(),
    );
    measure::cost(project.command(&measure::autotest(), &format!("run peer -- {}", server.join(" ")))).seconds
}

fn beside_a_bare_client(project: &Project, server: &[String], limit: f64) -> (bool, f64) {
    let round = |_| (bare_client(server, CALLS), measure::mcp_t(project, "run s fx"));
    let rounds: Vec<_> = (0..ROUNDS).map(round).collect();
    let own = median(rounds.iter().map(|(_, own)| own.seconds));
    println!(
        "  {own:.2} s, and {:.2} s with a bare client",
        median(rounds.iter().map(|(bare, _)| *bare))
    );
    let is_met = at_most(
        "times a bare client",
        median(rounds.iter().map(|(bare, own)| own.seconds / bare)),
        limit,
    ) & at_most("MiB", rounds.iter().map(|(_, own)| own.mib).fold(0.0, f64::max), 40.0);
    (is_met, own)
}

pub fn to_everything() -> bool {
    let server = measure::everything();
    let project = project(&server);
    let (is_met, own) = beside_a_bare_client(&project, &server, 1.1);
    is_met
        & at_most(
            "times mcp-autotest",
            own / median((0..3).map(|_| peer(&project, &server))),
            1.0,
        )
}

pub fn to_an_instant_server() -> bool {
    let server = crate::server::command(1);
    beside_a_bare_client(&project(&server), &server, 2.0).0
}
