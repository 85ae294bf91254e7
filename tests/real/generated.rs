//! `generate`, then `run`, on servers that others wrote.

use crate::checks::project;
use crate::live_model::MODEL;
use crate::setting;
use crate::support::*;

#[test]
fn cases_from_the_schemas_pass_on_healthy_servers() {
    for name in [
        "everything",
        "everything-http",
        "filesystem",
        "memory",
        "time",
        "git",
        "mxcp",
        "ts",
        "mcp-http",
        "fastmcp-http",
    ] {
        let project = project(name);
        project.mcp_t("generate fx --id s --no-model").passed();
        let ran = project.run("").passed();
        println!("{name}: {}", ran.json["summary"]);
        assert!(ran.json["summary"]["passed"].as_u64() > Some(2), "{name}");
        assert!(project.mcp_t("coverage s --json").json["summary"]["tools"]["covered"].as_u64() > Some(0));
    }
}

/// The model is too small to draft or judge well, so only the wiring is asserted.
#[test]
#[ignore = "takes minutes; .ci/full runs it"]
fn a_real_model_drafts_a_conversation_that_runs() {
    let _alone = MODEL.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
    let project = project("time")
        .env("LLAMACPP_BASE_URL", &setting("LOCAL_LLM_URL"))
        .env("MCP_T_MODEL", "llamacpp/smollm3");
    // Its drafts are often dropped, rightly, so it gets several ways of being asked.
    let draft = |focus| project.mcp_t(&format!("generate fx --id s --count 1 --focus '{focus}'"));
    let mut attempts = ["the current time in Tokyo", "the current time in Paris", "current time"]
        .into_iter()
        .map(draft);
    assert!(attempts.any(|ran| {
        println!("{}{}", ran.stdout, ran.stderr);
        ran.code == 0
    }));
    let suite = project.read("suites/s.yaml");
    println!("{suite}");
    assert_has(&suite, "expect_tools");
    let ran = project
        .write("suites/s.yaml", suite + "\nmax_turns: 1\ntimeout_seconds: 600\n")
        .run("");
    println!("{:?}", ran.of_cases("message"));
    assert!(
        ran.trial()["usage"]["agent"]["output_tokens"].as_u64() > Some(0),
        "{}",
        ran.stderr
    );
}
