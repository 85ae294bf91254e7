use serde_json::json;

use crate::support::*;

#[test]
fn it_calls_only_the_named_tool_as_often_as_asked() {
    let project = Project::new();
    let found = project
        .mcp_t("bench fx --tool count --iterations 20 --warmup 3 --concurrency 4 --json")
        .passed()
        .json;
    assert_eq!(found["succeeded"], 20);
    assert_eq!(project.calls(), ["count"; 23]);
    let times = ["min", "p50", "p95", "p99", "max"].map(|key| found["latency_ms"][key].as_f64().unwrap());
    assert!(times.is_sorted());
    assert!(times[0] > 0.0);
    assert!(found["cold_start_ms"].as_f64() > Some(0.0));
    assert_eq!(
        project
            .mcp_t("bench fx --tool count --duration 200ms --rate 50 --json")
            .passed()
            .json["calls"],
        10
    );
    assert_has(&project.mcp_t("bench fx --tool count").passed().stdout, "█");
    project.mcp_t("bench fx").refused("--tool");
    project.mcp_t("bench fx --tool cuont").refused("did you mean `count`");
}

#[test]
fn errors_are_counted_apart_and_gates_fail() {
    let project = Project::new();
    let found = project
        .mcp_t("bench fx --tool fail -n 5 --max-error-rate 100 --json")
        .exits(1)
        .json;
    assert_eq!(found.get("latency_ms"), Some(&json!(null)));
    assert_eq!(found["error_messages"], json!({"Out of stock": 5}));
    assert_has(
        &project
            .mcp_t("bench fx --tool sleep -n 1 --warmup 0 --timeout 20")
            .exits(1)
            .stdout,
        "no reply within 20 ms",
    );
    assert_has(
        &project.mcp_t("bench fx --tool crash").exits(1).stdout,
        "exited with status 3",
    );
    let slow = |gate: &str| {
        project.mcp_t(&format!(
            "bench fx --tool sleep --args '{{\"ms\": 20}}' -n 3 --warmup 0 {gate}"
        ))
    };
    for gate in ["--max-p50 10", "--max-p95 10ms", "--max-p99 10", "--min-throughput 100"] {
        slow(gate).exits(1);
    }
    slow("--max-p95 60s --min-throughput 0.01").passed();
}

/// Ten calls of 50 ms that are due 10 ms apart: the last has waited for all the others.
#[test]
fn at_a_fixed_rate_the_wait_behind_a_slow_call_counts() {
    let found = Project::new()
        .mcp_t("bench fx --tool sleep --args '{\"ms\": 50}' -n 10 --warmup 0 --rate 100 --json")
        .passed()
        .json;
    assert!(found["latency_ms"]["max"].as_f64() >= Some(410.0));
}

/// All 500 calls would take 50 seconds.
#[test]
fn a_backlog_ends_with_the_duration_and_is_counted() {
    let project = Project::new();
    let line = "bench fx --tool sleep --args '{\"ms\": 100}' --warmup 0 --rate 500 --duration 1s";
    let found = project.mcp_t(&format!("{line} --json")).exits(1).json;
    let count = |key: &str| found[key].as_u64().unwrap();
    assert!(count("calls") <= 13, "{found}");
    assert_eq!(count("calls"), count("succeeded") + count("unanswered"));
    assert_eq!(count("calls") + count("not_sent"), 500);
    assert_eq!(count("errors"), 0);
    assert_has(
        &found["missed_gates"].to_string(),
        "of 500 calls were due and never sent",
    );
    let allowed = project.mcp_t(&format!("{line} --max-error-rate 100")).passed();
    assert_has(&allowed.stdout, "due and never sent");
}

/// Without `ms`, the tool sleeps for ten minutes.
#[test]
fn a_server_that_never_answers_holds_up_neither_the_warm_up_nor_the_end() {
    let project = Project::new();
    let line = "bench fx --tool sleep --duration 300ms --timeout 600s -c 2";
    let found = project.mcp_t(&format!("{line} --json")).exits(2).json;
    let counts = ["warmup_calls", "succeeded", "errors", "unanswered"].map(|key| found[key].as_u64().unwrap());
    assert_eq!(counts, [0, 0, 0, 2]);
    assert_eq!(found["passed"], false);
    assert_has(found["could_not_tell"].as_str().unwrap(), "2 calls had no reply");
    assert_has_all(
        &project.mcp_t(&format!("{line} --rate 100")).exits(1).stdout,
        &[
            "2 unanswered at the end, 28 due and never sent",
            "warm-up ended after 0 of 5 calls",
        ],
    );
}

#[test]
fn a_call_that_is_merely_under_way_at_the_end_is_no_fault() {
    let line = "bench fx --tool sleep --args '{\"ms\": 1500}' --warmup 0 --duration 2s --json";
    let found = Project::new().mcp_t(line).passed().json;
    assert_eq!([&found["succeeded"], &found["unanswered"]], [1, 1]);
}

#[test]
fn the_throughput_is_never_above_the_rate() {
    for length in ["--duration 1s", "-n 2"] {
        let line = format!("bench fx --tool count --rate 2 {length} --json");
        let found = Project::new().mcp_t(&line).passed().json;
        assert_eq!([&found["succeeded"], &found["not_sent"]], [2, 0]);
        assert!(found["throughput"].as_f64() <= Some(2.0), "{found}");
    }
}

/// Every call is sent. One server works on them side by side, and the other lets one through at a time.
#[test]
fn a_backlog_inside_the_server_fails_and_mere_slowness_does_not() {
    let line = "bench fx --tool sleep --args '{\"ms\": 700}' --warmup 0 --rate 20 --duration 2s -c 100 --json";
    let found = Project::new().mcp_t(line).passed().json;
    assert!(found["unanswered"].as_u64() > Some(0), "{found}");

    let one_at_a_time = "while read -r frame; do echo \"$frame\"; case $frame in *tools/call*) sleep 0.3;; esac; done";
    let project = Project::empty().server("command: [sh, slow.sh]");
    project.write("slow.sh", format!("{one_at_a_time} | {}", example("fixture")));
    let found = project.mcp_t(line).exits(1).json;
    assert_eq!(found["not_sent"], 0);
    assert_has(&found["missed_gates"].to_string(), "of 40 calls were still unanswered");
}
