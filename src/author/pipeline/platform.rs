//! A pipeline's file for each platform.

use serde_json::{Value, json};

use super::commands::{INSTALL, Pipeline, REPORTS, SHARDS};
use crate::suite::file::{Problems, to_yaml};
use crate::util::text;

const IMAGE: &str = concat!("rust:", env!("CARGO_PKG_RUST_VERSION"));
const UNLESS_CANCELLED: &str = "${{ !cancelled() }}";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Platform {
    Github,
    Gitlab,
    Shell,
    #[value(alias = "k8s")]
    Kubernetes,
}

impl Platform {
    pub fn path(self) -> &'static str {
        match self {
            Self::Github => ".github/workflows/mcp-t.yml",
            Self::Gitlab => ".gitlab-ci.yml",
            Self::Shell => "mcp-t-ci.sh",
            Self::Kubernetes => "mcp-t-job.yaml",
        }
    }

    pub(super) fn render(self, pipeline: &Pipeline) -> Result<String, Problems> {
        let document = match self {
            Self::Github => github(pipeline),
            Self::Gitlab => gitlab(pipeline),
            Self::Kubernetes => kubernetes(pipeline),
            Self::Shell => return Ok(shell(pipeline)),
        };
        let comment = "# Tests the MCP server. Add what it needs in order to start, and the keys of any models.";
        Ok(format!("{comment}\n{}", to_yaml(&document)?))
    }
}

fn shell(pipeline: &Pipeline) -> String {
    let mut script = format!("#!/bin/sh\n# Tests the MCP server. Reports go to {REPORTS}/.\nset -eu\n");
    if let Some(source) = pipeline.source.as_deref() {
        script += &format!(
            "[ -n \"${{MCP_T_SOURCE:-}}\" ] || MCP_T_SOURCE={}\n",
            text::shell_line([source])
        );
    }
    script + INSTALL + &pipeline.script()
}

fn github(pipeline: &Pipeline) -> Value {
    let checkout = json!({"uses": "actions/checkout@v5"});
    let install = json!({"name": "Install mcp-t", "run": INSTALL});
    let mut jobs = json!({});
    let mut main_job = json!({"runs-on": "ubuntu-latest"});
    let mut steps = vec![checkout.clone(), install.clone()];
    if let Some(count) = pipeline.shards {
        let run = json!({"run": pipeline.shard_command("$SHARD", SHARDS), "env": {"SHARD": "${{ matrix.shard }}"}});
        jobs["shard"] = json!({
            "runs-on": "ubuntu-latest",
            "strategy": {"fail-fast": false, "matrix": {"shard": Vec::from_iter(1..=count)}},
            "steps": [checkout, install, run, github_upload("mcp-t-shard-${{ matrix.shard }}", SHARDS)],
        });
        main_job["needs"] = "shard".into();
        main_job["if"] = UNLESS_CANCELLED.into();
        steps.push(
            json!({"uses": "actions/download-artifact@v5", "with": {"pattern": "mcp-t-shard-*", "path": SHARDS}}),
        );
    }
    for check in &pipeline.checks {
        steps.push(json!({"name": check.to_string(), "if": UNLESS_CANCELLED, "run": pipeline.command(*check, true)}));
    }
    steps.push(github_upload(REPORTS, REPORTS));
    main_job["steps"] = steps.into();
    jobs["mcp-t"] = main_job;
    let source = match &pipeline.source {
        Some(source) => format!("${{{{ vars.MCP_T_SOURCE || '{}' }}}}", source.replace('\'', "''")),
        None => "${{ vars.MCP_T_SOURCE }}".to_owned(),
    };
    json!({
        "name": "mcp-t",
        "on": ["push", "pull_request"],
        "permissions": {"contents": "read"},
        "env": {"MCP_T_SOURCE": source},
        "jobs": jobs,
    })
}

fn github_upload(name: &str, path: &str) -> Value {
    json!({"uses": "actions/upload-artifact@v4", "if": UNLESS_CANCELLED, "with": {"name": name, "path": path}})
}

fn gitlab(pipeline: &Pipeline) -> Value {
    let reports = json!({"when": "always", "paths": [REPORTS], "reports": {"junit": format!("{REPORTS}/*.xml")}});
    let mut jobs = json!({"mcp-t": gitlab_job(pipeline, &pipeline.script(), reports)});
    if let Some(count) = pipeline.shards {
        let script = pipeline.shard_command("$CI_NODE_INDEX", SHARDS);
        jobs["mcp-t-shard"] = gitlab_job(pipeline, &script, json!({"paths": [SHARDS]}));
        jobs["mcp-t-shard"]["parallel"] = count.into();
        jobs["mcp-t"]["needs"] = json!(["mcp-t-shard"]);
    }
    jobs
}

fn gitlab_job(pipeline: &Pipeline, script: &str, artifacts: Value) -> Value {
    let mut job = json!({
        "image": IMAGE,
        "stage": "test",
        "before_script": [INSTALL],
        "script": [script],
        "artifacts": artifacts,
    });
    if let Some(source) = &pipeline.source {
        job["variables"] = json!({"MCP_T_SOURCE": source.replace('$', "$$")});
    }
    job
}

fn kubernetes(pipeline: &Pipeline) -> Value {
    let shard = pipeline.shard_command("$index", "/shards");
    let script = format!("{INSTALL}index=$((JOB_COMPLETION_INDEX + 1))\n{shard}\n");
    // Kubernetes fills in `$(NAME)`, and takes `$$` for `$`.
    let script = script.replace("$$", "$$$$").replace("$(", "$$(");
    let container = json!({
        "name": "mcp-t",
        "image": IMAGE,
        "workingDir": "/project",
        "command": ["sh", "-euc", script],
        "env": [{"name": "MCP_T_SOURCE", "value": pipeline.source.as_deref().unwrap_or_default()}],
        "volumeMounts": [
            {"name": "project", "mountPath": "/project"},
            {"name": "project", "mountPath": "/shards", "subPath": SHARDS},
        ],
    });
    let pod = json!({
        "restartPolicy": "Never",
        "containers": [container],
        "volumes": [{"name": "project", "persistentVolumeClaim": {"claimName": "mcp-t-project"}}],
    });
    let count = pipeline.shards.unwrap_or(1);
    json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": "mcp-t"},
        "spec": {
            "completionMode": "Indexed",
            "completions": count,
            "parallelism": count,
            "backoffLimitPerIndex": 1,
            "template": {"spec": pod},
        },
    })
}
