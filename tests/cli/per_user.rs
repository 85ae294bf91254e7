//! The shipped per-user suite passes on a sound server, and each scenario fails on one that is broken in its way.

use crate::support::*;

fn run(fault: &str) -> Ran {
    Project::empty()
        .env("PER_USER", &example("per_user"))
        .env("FAULT", fault)
        .mcp_t(&format!("run '{ROOT}/suites/per-user-tools.yaml' --json"))
}

#[test]
fn all_scenarios_pass() {
    assert_eq!(run("").passed().of_cases("status"), ["passed"; 8]);
}

#[test]
fn each_scenario_catches_its_fault() {
    for (fault, case) in [
        ("all-fields", "user_a_gets_own_fields"),
        ("shared-cache", "user_b_gets_other_fields"),
        ("no-cache", "second_list_is_cached"),
        ("slow-cache", "second_list_is_cached"),
        ("drops-arguments", "dynamic_tool_runs"),
        ("no-fallback", "falls_back_when_upstream_is_down"),
        ("default-user", "bad_auth_gets_static_tools"),
        ("no-required", "required_field_is_enforced"),
        ("no-enum", "enum_is_enforced"),
    ] {
        let ran = run(fault).exits(1);
        let index = ran.of_cases("test_id").iter().position(|id| *id == case).unwrap();
        assert_eq!(ran.of_cases("status")[index], "failed", "{fault}");
    }
}
