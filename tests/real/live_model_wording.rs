//! `optimize` on a server with vague descriptions. It reports what it finds, so no gain is asserted.

use crate::live_model::MODEL;
use crate::support::*;
use crate::{python, setting};

fn vague_shop() -> (Project, String) {
    let server = format!(
        "command: ['{}', '{ROOT}/tests/real/servers/vague_server.py']",
        python("python")
    );
    (
        Project::empty().server(&server),
        format!("{ROOT}/tests/real/servers/vague_suite.yaml"),
    )
}

#[test]
#[ignore = "takes minutes; .ci/full runs it"]
fn a_real_model_rewrites_vague_descriptions() {
    let _alone = MODEL.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
    let (project, suite) = vague_shop();
    let project = project.env("LLAMACPP_BASE_URL", &format!("{}/v1", setting("LOCAL_LLM_URL")));
    let ran = project.mcp_t(&format!(
        "optimize '{suite}' fx --model llamacpp/smollm3 --rewrites 2 --json"
    ));
    println!("{}\n{:#}", ran.stderr, ran.json);
    let found = ran.passed().json;
    let held_out = &found["held_out"];
    println!(
        "{}; held-out accuracy: {} before, {} after",
        found["conclusion"], held_out["before"]["pass_rate"], held_out["after"]["pass_rate"]
    );
    assert!(
        found["training_pass_rate"].as_f64() < Some(1.0),
        "the descriptions are not vague enough"
    );
    assert_eq!(project.path("overrides.yaml").exists(), held_out["verdict"] == "better");
}
