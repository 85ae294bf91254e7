//! A Kubernetes Job that replays, and a CronJob that runs live.

use serde_json::{Value, json};

use super::commands::{INSTALL, Pipeline, WEEKLY};

pub(super) const JOB: &str = "mcp-t-job.yaml";
pub(super) const CRON_JOB: &str = "mcp-t-cronjob.yaml";

pub(super) fn job(pipeline: &Pipeline, image: &str) -> Value {
    let spec = match pipeline.shards {
        None => json!({"backoffLimit": 0, "template": pod(container(pipeline, image, &pipeline.script()))}),
        Some(count) => {
            let shard = pipeline.shard_command("$index", count);
            let script = format!("index=$((JOB_COMPLETION_INDEX + 1))\n{shard}");
            json!({
                "completionMode": "Indexed",
                "completions": count,
                "parallelism": count,
                "backoffLimitPerIndex": 1,
                "template": pod(container(pipeline, image, &script)),
            })
        }
    };
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "mcp-t"}, "spec": spec})
}

pub(super) fn cron_job(pipeline: &Pipeline, image: &str) -> Value {
    let mut container = container(pipeline, image, &pipeline.live_script());
    container["envFrom"] = json!([{"secretRef": {"name": "mcp-t-models"}}]);
    json!({
        "apiVersion": "batch/v1",
        "kind": "CronJob",
        "metadata": {"name": "mcp-t-live"},
        "spec": {
            "schedule": WEEKLY,
            "concurrencyPolicy": "Forbid",
            // A second try would spend the budget again.
            "jobTemplate": {"spec": {"backoffLimit": 0, "template": pod(container)}},
        },
    })
}

/// Kubernetes fills in `$(NAME)`, and takes `$$` for `$`.
fn literal(text: &str) -> String {
    text.replace("$$", "$$$$").replace("$(", "$$(")
}

fn container(pipeline: &Pipeline, image: &str, script: &str) -> Value {
    json!({
        "name": "mcp-t",
        "image": image,
        "workingDir": "/project",
        "command": ["sh", "-euc", literal(&format!("{INSTALL}{script}"))],
        "env": [{"name": "MCP_T_SOURCE", "value": literal(pipeline.source.as_deref().unwrap_or_default())}],
        "volumeMounts": [{"name": "project", "mountPath": "/project"}],
    })
}

fn pod(container: Value) -> Value {
    json!({"spec": {
        "restartPolicy": "Never",
        "containers": [container],
        "volumes": [{"name": "project", "persistentVolumeClaim": {"claimName": "mcp-t-project"}}],
    }})
}
