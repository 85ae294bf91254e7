//! Start-up, the compliance catalogue and `mcp-t bench`.

use std::process::Command;
use std::time::Instant;

use crate::measure::{self, at_most, median};
use crate::support::Project;
use crate::{calls, server};

pub fn start_up() -> bool {
    let time = |program: &str| {
        let started = Instant::now();
        assert!(Command::new(program).arg("--help").output().unwrap().status.success());
        started.elapsed().as_secs_f64() * 1000.0
    };
    let peer = measure::autotest();
    let (own, peer): (Vec<_>, Vec<_>) = (0..300).map(|_| (time(&measure::binary()), time(&peer))).unzip();
    let own = median(own);
    at_most("--help, ms", own, 10.0) & at_most("times mcp-autotest", own / median(peer), 1.0)
}

pub fn compliance() -> bool {
    let server = measure::everything();
    let project = Project::empty();
    let line = format!("run compliance -- {}", server.join(" "));
    let round = |_| (calls::bare_client(&server, 0), measure::mcp_t(&project, &line).seconds);
    let (starts, own): (Vec<_>, Vec<_>) = (0..5).map(round).unzip();
    let own = median(own);
    println!("  {:.1} times one start of the server", own / median(starts));
    at_most("seconds", own, 3.3)
}

pub fn known_delay() -> bool {
    let found = server::project(1)
        .mcp_t("bench fx --tool echo --args '{\"ms\": 20}' -n 100 --json")
        .passed()
        .json;
    at_most(
        "the median's distance from a delay of 20 ms, as a share",
        (found["latency_ms"]["p50"].as_f64().unwrap() / 20.0 - 1.0).abs(),
        0.05,
    )
}
