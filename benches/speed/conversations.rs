//! Three-turn conversations with the demo server and models that take a fixed time.

use std::io::{BufRead, BufReader};
use std::time::Duration;

use serde_json::json;

use crate::measure::{self, Cost, at_most};
use crate::support::model::*;
use crate::support::{Project, ROOT};

/// Three turns with a tool call each, two messages of the user, and the judge.
const REQUESTS_EACH: usize = 3 * 2 + 2 + 1;

/// The agent answers each message with one call and then with words. The user never stops.
pub fn models(delay: Duration, acting: Answer) -> Model {
    let late = |answer| [Answer::After(delay, Box::new(answer))];
    let agent = from(
        move |body| match body["messages"].as_array().unwrap().last().unwrap()["role"] == "tool" {
            true => say("All done."),
            false => acting.clone(),
        },
    );
    let judge = say(&verdicts(&[("pass", "All done.")]));
    Model::new()
        .agent(late(agent))
        .user(late(say("One more.")))
        .judge(late(judge))
}

pub fn suite(cases: usize, turns: usize) -> String {
    let case = |n| {
        format!("- {{test_id: c{n}, user_message: A tea., success_criteria: It is ordered., max_turns: {turns}}}\n")
    };
    format!("test_cases:\n{}", (0..cases).map(case).collect::<String>())
}

/// What `run` costs, once it is seen to have made every request.
fn hold(conversations: usize, delay: Duration, run: impl FnOnce(&Project) -> Cost) -> Cost {
    let model = models(delay, call("create_order", json!({"item": "green tea"})));
    let cost = run(Project::empty().with(&model).suite(&suite(conversations, 3)));
    let asked: usize = ["agent", "user", "judge"]
        .iter()
        .map(|role| model.seen(role).len())
        .sum();
    assert_eq!(asked, conversations * REQUESTS_EACH);
    cost
}

/// Each job holds ten conversations in a row, each with a server of its own. Also returns the models' own time.
fn in_rows(conversations: usize, run: impl FnOnce(&Project, usize) -> Cost) -> (Cost, f64) {
    let in_a_row = 10;
    let delay = Duration::from_millis(100);
    let cost = hold(conversations, delay, |project| run(project, conversations / in_a_row));
    (cost, delay.as_secs_f64() * (REQUESTS_EACH * in_a_row) as f64)
}

fn with_mcp_t(project: &Project, jobs: usize) -> Cost {
    measure::mcp_t(project, &format!("run s demo --jobs {jobs}"))
}

/// At a tenth of the size too. At ten times, starting the servers is more work than two cores do in the time.
pub fn two_hundred() -> bool {
    let mut is_met = true;
    for conversations in [20, 200] {
        let (own, delays) = in_rows(conversations, with_mcp_t);
        println!("  {conversations} conversations, {:.2} s of CPU", own.cpu_seconds);
        is_met &= at_most("times the delays", own.seconds / delays, 1.05) & at_most("MiB", own.mib, 50.0);
    }
    is_met
}

pub fn beside_inspect_ai() -> bool {
    let conversations = 200;
    let (own, _) = in_rows(conversations, with_mcp_t);
    let (peer, delays) = in_rows(conversations, |project, jobs| {
        let binary = measure::binary();
        let line = format!("{ROOT}/benches/speed/with_inspect_ai.py {conversations} {jobs} {binary} demo-server");
        measure::cost(project.command(&measure::installed("inspect/bin/python"), &line))
    });
    println!(
        "  inspect_ai: {:.1} times the delays, {:.1} s of CPU, {:.0} MiB",
        peer.seconds / delays,
        peer.cpu_seconds,
        peer.mib
    );
    at_most("share of inspect_ai's CPU", own.cpu_seconds / peer.cpu_seconds, 0.05)
}

/// At a tenth of the size too, since `--jobs` ends at 1,000.
pub fn a_thousand_in_flight() -> bool {
    in_flight(100) & in_flight(1000)
}

fn in_flight(conversations: usize) -> bool {
    let delay = Duration::from_secs(1);
    let own = hold(conversations, delay, |project| {
        let mut server = project.start("demo-server --http 0");
        let said = BufReader::new(server.stderr.as_mut().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap();
        let url = said.rsplit(' ').next().unwrap();
        let cost = std::panic::catch_unwind(|| measure::mcp_t(project, &format!("run s {url} --jobs {conversations}")));
        server.kill().and_then(|()| server.wait()).unwrap();
        cost.unwrap()
    });
    println!("  {conversations} conversations, {:.2} s of CPU", own.cpu_seconds);
    let delays = delay.as_secs_f64() * REQUESTS_EACH as f64;
    at_most("times the delays", own.seconds / delays, 1.10) & at_most("MiB", own.mib, 150.0)
}
