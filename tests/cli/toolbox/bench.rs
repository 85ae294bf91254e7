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
