//! A GitLab pipeline.

use serde_json::{Value, json};

use super::commands::{IMAGE_WITH_RUST, INSTALL, INSTALLED, Pipeline, REPORTS, SHARDS};

pub(super) const PIPELINE: &str = ".gitlab-ci.yml";
/// The hidden job that the others extend.
const SHARED: &str = ".mcp-t";

pub(super) fn jobs(pipeline: &Pipeline, image: &str) -> Value {
    let mut jobs = json!({SHARED: shared(pipeline, image)});
    jobs["mcp-t"] = json!({"extends": SHARED, "script": [pipeline.script()]});
    if let Some(count) = pipeline.shards {
        jobs["mcp-t"]["needs"] = json!(["mcp-t-shard"]);
        jobs["mcp-t-shard"] = json!({
            "extends": SHARED,
            "parallel": count,
            "script": [pipeline.shard_command("$CI_NODE_INDEX", count)],
            "artifacts": {"paths": [SHARDS]},
        });
    }
    if pipeline.runs_suite() {
        jobs["mcp-t-live"] = json!({
            "extends": SHARED,
            "rules": [{"if": r#"$CI_PIPELINE_SOURCE == "schedule""#}],
            // Keys that are scoped to it reach no other job.
            "environment": {"name": "mcp-t-live", "action": "access"},
            "script": [pipeline.live_script()],
        });
    }
    jobs
}

fn setup(pipeline: &Pipeline, image: &str) -> Vec<String> {
    let mut scripts = vec![INSTALL.to_owned()];
    if let Some(dependencies) = &pipeline.dependencies {
        if image == IMAGE_WITH_RUST {
            scripts.push("apt-get -qq update".to_owned());
            scripts.push(format!(
                "apt-get -qq install --no-install-recommends {}",
                dependencies.debian_package
            ));
        }
        scripts.push(dependencies.script(|folder| format!("export PATH=\"{folder}:$PATH\"\n")));
    }
    scripts
}

fn shared(pipeline: &Pipeline, image: &str) -> Value {
    let mut job = json!({
        "image": image,
        "stage": "test",
        "rules": [
            {"if": r#"$CI_PIPELINE_SOURCE == "merge_request_event""#},
            {"if": "$CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH"},
        ],
        "cache": {"key": "mcp-t", "paths": [INSTALLED], "when": "always"},
        "before_script": setup(pipeline, image),
        "artifacts": {"when": "always", "paths": [REPORTS], "reports": {"junit": format!("{REPORTS}/*.xml")}},
    });
    if let Some(source) = &pipeline.source {
        job["variables"] = json!({"MCP_T_SOURCE": source.replace('$', "$$")});
    }
    job
}
