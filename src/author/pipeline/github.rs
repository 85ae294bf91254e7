//! A GitHub workflow, and the action that sets up each of its jobs.

use serde_json::{Value, json};

use super::commands::{INSTALL, INSTALLED, LIVE, Pipeline, PipelineCheck, REPORTS, SHARDS, WEEKLY};
use super::git;

pub(super) const WORKFLOW: &str = ".github/workflows/mcp-t.yml";
pub(super) const ACTION: &str = ".github/actions/mcp-t/action.yml";
const UNLESS_CANCELLED: &str = "${{ !cancelled() }}";
const ONCE_SET_UP: &str = "${{ !cancelled() && steps.setup.outcome == 'success' }}";
/// The keys that choose a model by themselves.
const KEYS: [&str; 4] = [
    "OPENAI_API_KEY",
    "ANTHROPIC_API_KEY",
    "GEMINI_API_KEY",
    "OPENROUTER_API_KEY",
];

pub(super) fn workflow(pipeline: &Pipeline) -> Value {
    // Only the default branch's caches and alerts are shared with pull requests.
    let branches = git::default_branch().map_or(json!(["main", "master"]), |branch| json!([branch]));
    let mut triggers = json!({"pull_request": {}, "push": {"branches": branches}, "workflow_dispatch": {}});
    let mut jobs = json!({});
    if let Some(count) = pipeline.shards {
        jobs["shard"] = shard_job(pipeline, count);
    }
    jobs["mcp-t"] = checks_job(pipeline);
    if pipeline.runs_suite() {
        triggers["schedule"] = json!([{"cron": WEEKLY}]);
        jobs[LIVE] = live_job(pipeline);
    }
    let source = match &pipeline.source {
        Some(source) => format!("${{{{ vars.MCP_T_SOURCE || '{}' }}}}", source.replace('\'', "''")),
        None => "${{ vars.MCP_T_SOURCE }}".to_owned(),
    };
    json!({
        "name": "mcp-t",
        "on": triggers,
        "permissions": {"contents": "read", "actions": "read", "security-events": "write"},
        "concurrency": {
            "group": "mcp-t-${{ github.event_name }}-${{ github.ref }}",
            "cancel-in-progress": "${{ github.event_name == 'pull_request' }}",
        },
        "env": {"MCP_T_SOURCE": source},
        "jobs": jobs,
    })
}

/// The build is saved at once, and not at the job's end, which a failed case would prevent.
pub(super) fn action(pipeline: &Pipeline) -> Value {
    let prefix = "mcp-t-${{ runner.os }}-${{ runner.arch }}-";
    let stamp = format!("hashFiles('{INSTALLED}/built-from')");
    let restore = json!({
        "id": "cached",
        "uses": "actions/cache/restore@v6",
        "with": {"path": INSTALLED, "key": prefix, "restore-keys": prefix},
    });
    let install = json!({
        "name": "Install mcp-t",
        "shell": "bash",
        "run": format!("{INSTALL}dirname \"$(command -v mcp-t)\" >>\"$GITHUB_PATH\"\n"),
    });
    let save = json!({
        "if": format!("${{{{ !endsWith(steps.cached.outputs.cache-matched-key, {stamp}) }}}}"),
        "uses": "actions/cache/save@v6",
        "with": {"path": INSTALLED, "key": format!("{prefix}${{{{ github.run_id }}}}-${{{{ {stamp} }}}}")},
    });
    let mut steps = vec![restore, install, save];
    if let Some(dependencies) = &pipeline.dependencies {
        steps.push(json!({
            "name": "Install the server's dependencies",
            "shell": "bash",
            "run": dependencies.script(|folder| format!("echo \"{folder}\" >>\"$GITHUB_PATH\"\n")),
        }));
    }
    json!({
        "name": "Set up mcp-t",
        "description": "Installs mcp-t from MCP_T_SOURCE. A build is cached until its source changes.",
        "runs": {"using": "composite", "steps": steps},
    })
}

/// `settings` are the job's own keys, and `steps` follow its setup.
fn job(mut settings: Value, steps: Vec<Value>) -> Value {
    let setup = [
        json!({"uses": "actions/checkout@v7", "with": {"persist-credentials": false}}),
        json!({"id": "setup", "uses": "./.github/actions/mcp-t"}),
    ];
    settings["runs-on"] = "ubuntu-latest".into();
    settings["timeout-minutes"] = 60.into();
    settings["steps"] = setup.into_iter().chain(steps).collect();
    settings
}

/// It runs on every event, since GitHub counts a required job that was skipped as passed.
fn checks_job(pipeline: &Pipeline) -> Value {
    let mut settings = json!({});
    let mut steps = Vec::new();
    if pipeline.shards.is_some() {
        settings = json!({"needs": "shard", "if": UNLESS_CANCELLED});
        steps.push(json!({
            "uses": "actions/download-artifact@v8",
            "with": {"pattern": "mcp-t-shard-*", "path": SHARDS, "merge-multiple": true},
        }));
    }
    for check in &pipeline.checks {
        steps.push(json!({"name": check.to_string(), "if": ONCE_SET_UP, "run": pipeline.command(*check) + "\n"}));
    }
    steps.push(upload(REPORTS, REPORTS));
    for check in &pipeline.checks {
        if *check != PipelineCheck::Score {
            steps.push(upload_sarif(&check.to_string()));
        }
    }
    job(settings, steps)
}

fn shard_job(pipeline: &Pipeline, count: u16) -> Value {
    let settings = json!({"strategy": {"fail-fast": false, "matrix": {"shard": Vec::from_iter(1..=count)}}});
    let run = json!({"run": pipeline.shard_command("$SHARD", count), "env": {"SHARD": "${{ matrix.shard }}"}});
    job(settings, vec![run, upload("mcp-t-shard-${{ matrix.shard }}", SHARDS)])
}

fn live_job(pipeline: &Pipeline) -> Value {
    let mut env = json!({"MCP_T_MODEL": "${{ vars.MCP_T_MODEL }}"});
    for key in KEYS {
        env[key] = format!("${{{{ secrets.{key} }}}}").into();
    }
    let steps = vec![
        json!({"name": LIVE, "env": env, "run": pipeline.live_script()}),
        upload("mcp-t-live-reports", REPORTS),
        upload_sarif(LIVE),
    ];
    let when = "github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'";
    job(json!({"if": when}), steps)
}

fn upload(name: &str, path: &str) -> Value {
    json!({"uses": "actions/upload-artifact@v7", "if": UNLESS_CANCELLED, "with": {"name": name, "path": path}})
}

/// Code scanning takes one run for each category, and a private repository may not have it at all.
fn upload_sarif(name: &str) -> Value {
    let file = format!("{REPORTS}/{name}.sarif");
    json!({
        "uses": "github/codeql-action/upload-sarif@v4",
        "if": format!("${{{{ !cancelled() && hashFiles('{file}') }}}}"),
        "continue-on-error": true,
        "with": {"sarif_file": file, "category": format!("mcp-t-{name}")},
    })
}
