//! What mcp-t adds to the time that models and servers take. Each figure is set against a baseline from the same run.
//!
//! The 10,000 calls and the compliance catalogue need `REAL_SERVERS`, the folder that `.ci/install-servers` filled.

#[path = "../tests/support/mod.rs"]
mod support;

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use support::model::*;
use support::*;

const CONVERSATIONS: u32 = 200;
const JOBS: u32 = 20;
const DELAY: Duration = Duration::from_millis(100);
/// Three turns with a tool call each, two messages of the user, and the judge.
const REQUESTS_EACH: u32 = 3 * 2 + 2 + 1;
const CALLS: usize = 10_000;
const ROUNDS: usize = 15;

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn report(what: &str, value: f64, limit: f64) -> bool {
    println!("{what}: {value:.2} (target {limit}){}", if value <= limit { "" } else { "  MISSED" });
    value <= limit
}

/// The seconds that a successful run takes, and its peak memory in MiB.
fn measure(project: &Project, line: &str) -> (f64, f64) {
    let started = Instant::now();
    let mut child = project.command(BINARY, line).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let status = format!("/proc/{}/status", child.id());
    let peak = std::thread::spawn(move || {
        let read = || {
            std::fs::read_to_string(&status)
                .ok()?
                .lines()
                .find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse::<f64>().ok())
        };
        std::iter::from_fn(read)
            .inspect(|_| std::thread::sleep(Duration::from_millis(10)))
            .last()
            .expect("Linux reports peak memory")
    });
    assert!(child.wait().unwrap().success(), "{}", project.mcp_t(line).stdout);
    (started.elapsed().as_secs_f64(), peak.join().unwrap() / 1024.0)
}

fn help() -> bool {
    let time = |program: &str| {
        let started = Instant::now();
        assert!(Command::new(program).arg("--help").output().unwrap().status.success());
        started.elapsed().as_secs_f64() * 1000.0
    };
    let (own, baseline): (Vec<_>, Vec<_>) = (0..200).map(|_| (time(BINARY), time("true"))).unzip();
    let own = median(own);
    println!("--help takes {:.1} times as long as `true --help`", own / median(baseline));
    report("--help, ms", own, 10.0)
}

fn conversations() -> bool {
    let late = |answer| [Answer::After(DELAY, Box::new(answer))];
    let agent = from(|body| match body["messages"].as_array().unwrap().last().unwrap()["role"] == "tool" {
        true => say("All done."),
        false => call("create_order", json!({"item": "tea"})),
    });
    let model = Model::new()
        .agent(late(agent))
        .user(late(say("One more.")))
        .judge(late(say(&verdicts(&[("pass", "All done.")]))));
    let project = Project::empty().with(&model);
    let cases: String = (0..CONVERSATIONS)
        .map(|n| format!("- {{test_id: c{n}, user_message: A tea., success_criteria: It is ordered., max_turns: 3}}\n"))
        .collect();
    let (seconds, memory) =
        measure(project.suite(&format!("test_cases:\n{cases}")), &format!("run s demo --jobs {JOBS}"));
    assert_eq!(
        ["agent", "user", "judge"].iter().map(|role| model.seen(role).len()).sum::<usize>(),
        (CONVERSATIONS * REQUESTS_EACH) as usize
    );
    let delays = (DELAY * REQUESTS_EACH * CONVERSATIONS / JOBS).as_secs_f64();
    report("200 conversations, times the models' delays", seconds / delays, 1.1)
        & report("200 conversations, MiB", memory, 60.0)
}

/// The least that a client can do: write each frame, and parse its reply.
fn bare_client(server: &str, calls: usize) -> f64 {
    let started = Instant::now();
    let mut child = Command::new(server)
        .arg("stdio")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let (mut input, mut lines) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    let mut exchange = |frame: Value| {
        input.write_all(format!("{frame}\n").as_bytes()).unwrap();
        frame.get("id").map(|id| {
            lines
                .by_ref()
                .map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap())
                .find(|reply| reply["id"] == *id)
                .unwrap()
        })
    };
    let greeting =
        json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "bare", "version": "1"}});
    exchange(json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": greeting}));
    exchange(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
    exchange(json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list", "params": {}}));
    for n in 0..calls {
        let params =
            json!({"name": "echo", "arguments": {"message": format!("m{n}")}, "_meta": {"progressToken": n + 2}});
        let reply = exchange(json!({"jsonrpc": "2.0", "id": n + 2, "method": "tools/call", "params": params})).unwrap();
        assert_eq!(reply["result"]["content"][0]["text"], format!("Echo: m{n}"));
    }
    drop(input);
    child.wait().unwrap();
    started.elapsed().as_secs_f64()
}

fn everything() -> String {
    std::env::var("REAL_SERVERS").expect("REAL_SERVERS is set, as in .ci/full")
        + "/npm/node_modules/.bin/mcp-server-everything"
}

fn compliance() -> bool {
    let (server, project) = (everything(), Project::empty());
    let line = format!("run compliance -- {server} stdio");
    let (starts, own): (Vec<_>, Vec<_>) = (0..5).map(|_| (bare_client(&server, 0), measure(&project, &line).0)).unzip();
    let own = median(own);
    println!("the compliance catalogue takes {:.1} times as long as one start of the server", own / median(starts));
    report("the compliance catalogue, s", own, 5.0)
}

fn calls() -> bool {
    let server = everything();
    let project = Project::empty().server(&json!({"command": [server, "stdio"]}).to_string());
    let steps: String = (0..CALLS)
        .map(|n| {
            format!("  - {{call: echo, with: {{message: m{n}}}, expect: [{{path: $.text, equals: 'Echo: m{n}'}}]}}\n")
        })
        .collect();
    project.suite(&format!("test_cases:\n- test_id: c\n  steps:\n{steps}"));
    let rounds: Vec<_> = (0..ROUNDS).map(|_| (bare_client(&server, CALLS), measure(&project, "run s fx"))).collect();
    let (bare, own) = (
        median(rounds.iter().map(|(bare, _)| *bare).collect()),
        median(rounds.iter().map(|(_, (own, _))| *own).collect()),
    );
    println!("10,000 calls take {own:.2} s, and {bare:.2} s with a bare client");
    let memory = rounds.iter().map(|(_, (_, memory))| *memory).fold(0.0, f64::max);
    report(
        "10,000 calls, times a bare client",
        median(rounds.iter().map(|(bare, (own, _))| own / bare).collect()),
        1.15,
    ) & report("10,000 calls, MiB", memory, 50.0)
}

fn main() -> ExitCode {
    let filter = std::env::args().skip(1).find(|word| !word.starts_with('-')).unwrap_or_default();
    let benchmarks = [
        ("help", help as fn() -> bool),
        ("conversations", conversations),
        ("calls", calls),
        ("compliance", compliance),
    ];
    let missed = benchmarks.into_iter().filter(|(name, _)| name.contains(&filter)).filter(|(_, run)| !run()).count();
    ExitCode::from(missed as u8)
}
