//! The memory that it takes to read a large stored run.

use crate::measure::{self, at_most};
use crate::server;
use crate::support::Project;

const LIMIT_MIB: f64 = 64.0;
const USUAL_CASES: usize = 10_000;
/// With what else is stored of a case, the usual number of them makes 144 MB.
const RESULT_BYTES: usize = 13_000;
/// One run is listed sooner than its memory can be sampled.
const COPIES_LISTED: usize = 20;

/// A project with the runs `before.json` and `after.json`. Both are the one shard of their run, for `merge`.
fn project_with_runs(cases: usize) -> Project {
    let project = server::project(1);
    let step = format!("{{call: echo, with: {{bytes: {RESULT_BYTES}}}, expect: [{{contains: Echo}}]}}");
    let cases: String = (0..cases)
        .map(|n| format!("- {{test_id: c{n}, steps: [{step}]}}\n"))
        .collect();
    project.suite(&format!("isolation: suite\ntest_cases:\n{cases}"));
    measure::mcp_t(&project, "run s fx --shard 1/1");

    let file = project.path(&project.files("test_results/runs", ".json")[0]);
    println!("  a run of {} MB", file.metadata().unwrap().len() / 1_000_000);
    for copy in 1..COPIES_LISTED {
        std::fs::hard_link(&file, project.path(&format!("test_results/runs/{copy}.json"))).unwrap();
    }
    for name in ["before.json", "after.json"] {
        std::fs::hard_link(&file, project.path(name)).unwrap();
    }
    project
}

fn stay_within_limit(cases: usize, lines: &[&str]) -> bool {
    let project = project_with_runs(cases);
    let mut are_within = true;
    for line in lines {
        let cost = measure::mcp_t(&project, line);
        are_within &= at_most(&format!("`{line}` ({:.1} s), MiB", cost.seconds), cost.mib, LIMIT_MIB);
    }
    are_within
}

pub fn usual() -> bool {
    let lines = [
        "list runs",
        "report after.json --reporter html",
        "report after.json --reporter markdown",
        "report after.json --reporter json",
        "report after.json --reporter junit",
        "report after.json --reporter sarif",
        "report after.json --reporter tap",
        "report after.json --reporter github",
        "report after.json --reporter otlp",
        "compare before.json after.json",
        "show run after.json",
        "show run after.json --json",
        "merge after.json",
    ];
    stay_within_limit(USUAL_CASES, &lines)
}

pub fn tenfold() -> bool {
    let lines = [
        "list runs",
        "report after.json --reporter html=page.html --reporter junit=junit.xml --reporter sarif=scan.sarif",
        "compare before.json after.json",
    ];
    stay_within_limit(10 * USUAL_CASES, &lines)
}
