//! 10,000 deterministic calls, and ten times as many, over one stdio connection, each with an assertion.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use serde_json::{Value, json};

use crate::measure::{self, at_most, median};
use crate::support::Project;

#[derive(Clone, Copy)]
struct Size {
    calls: usize,
    rounds: usize,
    /// The target for peak memory, where there is one.
    mib: Option<f64>,
}

const USUAL: Size = Size {
    calls: 10_000,
    rounds: 11,
    mib: Some(40.0),
};
const TENFOLD: Size = Size {
    calls: 100_000,
    rounds: 3,
    mib: None,
};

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

fn project(server: &[String], calls: usize) -> Project {
    let project = Project::empty().server(&json!({"command": server}).to_string());
    let step =
        |n| format!("  - {{call: echo, with: {{message: m{n}}}, expect: [{{path: $.text, equals: 'Echo: m{n}'}}]}}\n");
    project.suite(&format!(
        "test_cases:\n- test_id: c\n  steps:\n{}",
        (0..calls).map(step).collect::<String>()
    ));
    project
}

/// The same calls and comparisons as a file of mcp-autotest.
fn peer(project: &Project, server: &[String], calls: usize) -> f64 {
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
        opening + &(0..calls).map(case).collect::<String>(),
    );
    measure::cost(project.command(&measure::autotest(), &format!("run peer -- {}", server.join(" ")))).seconds
}

/// Also gives the seconds of mcp-t.
fn beside_a_bare_client(project: &Project, server: &[String], size: Size, limit: f64) -> (bool, f64) {
    let round = |_| (bare_client(server, size.calls), measure::mcp_t(project, "run s fx"));
    let rounds: Vec<_> = (0..size.rounds).map(round).collect();
    let own = median(rounds.iter().map(|(_, own)| own.seconds));
    let bare = median(rounds.iter().map(|(bare, _)| *bare));
    let mib = rounds.iter().map(|(_, own)| own.mib).fold(0.0, f64::max);
    println!(
        "  {} calls: {own:.3} s and {mib:.0} MiB; {bare:.3} s with a bare client",
        size.calls
    );
    let ratio = median(rounds.iter().map(|(bare, own)| own.seconds / bare));
    let is_met = at_most("times a bare client", ratio, limit) & size.mib.is_none_or(|limit| at_most("MiB", mib, limit));
    (is_met, own)
}

fn everything(size: Size, rounds_of_peer: usize) -> bool {
    let server = measure::everything();
    let project = project(&server, size.calls);
    let (is_met, own) = beside_a_bare_client(&project, &server, size, 1.15);
    let of_peer = median((0..rounds_of_peer).map(|_| peer(&project, &server, size.calls)));
    is_met & at_most("times mcp-autotest", own / of_peer, 0.6)
}

pub fn to_everything() -> bool {
    everything(USUAL, 3)
}

pub fn tenfold_to_everything() -> bool {
    everything(TENFOLD, 1)
}

fn instant_server(limit: f64) -> bool {
    let server = crate::server::command(1);
    let is_met = |size: Size| beside_a_bare_client(&project(&server, size.calls), &server, size, limit).0;
    is_met(USUAL) & is_met(TENFOLD)
}

pub fn to_an_instant_server() -> bool {
    instant_server(1.8)
}

/// Other work takes all cores but one, for the bare client as for mcp-t.
pub fn beside_busy_cores() -> bool {
    static IS_OVER: AtomicBool = AtomicBool::new(false);
    let work = || {
        let mut sum = 0_u64;
        while !IS_OVER.load(Ordering::Relaxed) {
            sum = std::hint::black_box(sum.wrapping_add(1));
        }
    };
    let cores = std::thread::available_parallelism().unwrap().get();
    let workers: Vec<_> = (1..cores).map(|_| std::thread::spawn(work)).collect();
    let is_met = instant_server(2.0);
    IS_OVER.store(true, Ordering::Relaxed);
    for worker in workers {
        worker.join().unwrap();
    }
    is_met
}
