//! An HTML report of 10,000 cases in Chromium.

use std::process::Command;

use serde_json::{Value, json};

use crate::measure::{at_most, median};
use crate::server;

const RESULT_BYTES: usize = 5_000;
const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/real/browser/opening.mts");

/// Medians, in seconds.
struct Waits {
    /// From the start of the navigation until the cases are shown.
    open: f64,
    /// For a word that no case holds.
    search: f64,
    /// The longest time between two frames once the cases are shown, while the page loads and searches.
    pause: f64,
}

fn waits(cases: usize) -> Waits {
    let project = server::project(1);
    let rows: Value = (0..cases).map(|n| json!({"n": n})).collect();
    let step = format!("{{call: echo, with: {{message: 'm${{n}}', bytes: {RESULT_BYTES}}}}}");
    project
        .suite(&format!(
            "isolation: suite\ntest_cases: [{{test_id: c, each: {rows}, steps: [{step}]}}]"
        ))
        .mcp_t("run s fx --reporter html=report.html")
        .passed();
    let report = project.path("report.html");

    let visit = |_| {
        let address = format!("file://{}", report.display());
        let output = Command::new("node")
            .args([SCRIPT, "opening", &address])
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    };
    let visits: Vec<Value> = (0..3).map(visit).collect();
    let seconds = |name: &str| median(visits.iter().map(|visit| visit[name].as_f64().unwrap() / 1000.0));
    let waits = Waits {
        open: seconds("open"),
        search: seconds("search"),
        pause: seconds("pause"),
    };
    let megabytes = report.metadata().unwrap().len() / 1_000_000;
    println!(
        "  {cases} cases, {megabytes} MB: shown after {:.2} s, searched in {:.2} s, longest pause {:.2} s",
        waits.open, waits.search, waits.pause
    );
    waits
}

pub fn ten_thousand_cases() -> bool {
    let usual = waits(1_000);
    let large = waits(10_000);
    at_most(
        "time until shown, times that of 1,000 cases",
        large.open / usual.open,
        2.0,
    ) & at_most(
        "longest pause, as a share of the search",
        large.pause / large.search,
        0.25,
    )
}
