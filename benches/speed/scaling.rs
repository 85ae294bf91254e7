//! Ten times the cases, turns, tools or result size.

use std::time::Duration;

use serde_json::{Value, json};

use crate::measure::{self, Cost, at_most, median};
use crate::support::items;
use crate::support::model::{Model, call, from};
use crate::{conversations, server};

const MIB: f64 = (1 << 20) as f64;
const ROUNDS: usize = 5;

fn run(tools: usize, model: &Model, suite: &str) -> Cost {
    let project = server::project(tools).with(model);
    let costs: Vec<Cost> = (0..ROUNDS)
        .map(|_| measure::mcp_t(project.suite(suite), "run s fx"))
        .collect();
    Cost {
        seconds: median(costs.iter().map(|cost| cost.seconds)),
        ..costs[0]
    }
}

fn calls(cases: usize, bytes: usize) -> String {
    let step = format!("{{call: echo, with: {{bytes: {bytes}}}, expect: [{{contains: Echo}}]}}");
    let cases: String = (0..cases)
        .map(|n| format!("- {{test_id: c{n}, steps: [{step}]}}\n"))
        .collect();
    format!("isolation: suite\ntest_cases:\n{cases}")
}

fn table(rows: usize) -> String {
    let rows: Value = (0..rows).map(|n| json!({"n": n})).collect();
    let case = format!("{{test_id: c, each: {rows}, steps: [{{call: echo, with: {{message: 'm${{n}}'}}}}]}}");
    format!("isolation: suite\ntest_cases: [{case}]")
}

fn grows_in_step(what: &str, usual: usize, cost: impl Fn(usize) -> Cost) -> (bool, f64) {
    let small = cost(usual);
    let large = cost(10 * usual);
    let what = format!("{} {what} beside {usual}, times {:.2} s", 10 * usual, small.seconds);
    (
        at_most(&what, large.seconds / small.seconds, 11.0),
        large.mib - small.mib,
    )
}

/// The two sizes take turns, since the machine's speed drifts.
fn ten_times_the_cases(usual: usize, rounds: usize) -> bool {
    let [small, large] = [usual, 10 * usual].map(|cases| {
        let project = server::project(1);
        project.suite(&calls(cases, 0));
        project
    });
    let seconds = |project| measure::mcp_t(project, "run s fx").seconds;
    let pairs: Vec<_> = (0..rounds).map(|_| (seconds(&small), seconds(&large))).collect();
    let what = format!(
        "{} cases beside {usual}, times {:.2} s",
        10 * usual,
        median(pairs.iter().map(|(small, _)| *small))
    );
    at_most(&what, median(pairs.iter().map(|(small, large)| large / small)), 10.5)
}

/// A suite of 200,000 such cases would be larger than a file may be.
pub fn of_cases() -> bool {
    ten_times_the_cases(2000, 7) & ten_times_the_cases(10_000, 3)
}

fn with_turns(model: &Model, turns: usize) -> Cost {
    let cases = 5;
    let asked_before = model.seen("user").len();
    let cost = run(1, model, &conversations::suite(cases, turns));
    assert_eq!(model.seen("user").len() - asked_before, ROUNDS * cases * (turns - 1));
    cost
}

pub fn of_all_else() -> bool {
    // Every request holds the conversation so far, so only the models' delay grows in step with the turns.
    // Each call is new, or the user would lose patience.
    let new_call = from(|body| call("echo", json!({"message": items(&body["messages"]).len().to_string()})));
    let model = conversations::models(Duration::from_millis(50), new_call);
    let (rows, _) = grows_in_step("rows of a table", 1000, |rows| run(1, &model, &table(rows)));
    let (turns, _) = grows_in_step("turns", 5, |turns| with_turns(&model, turns));
    let (tools, _) = grows_in_step("tools", 100, |tools| run(tools, &model, &conversations::suite(10, 1)));
    let (size, _) = grows_in_step("bytes in a result", 100_000, |bytes| run(1, &model, &calls(100, bytes)));
    let (large, added) = grows_in_step("cases of 100 kB", 200, |cases| run(1, &model, &calls(cases, 100_000)));
    let kept = at_most(
        "share of the further transcripts that stays in memory",
        added / (1800.0 * 1e5 / MIB),
        0.05,
    );
    rows & turns & tools & size & large & kept
}
