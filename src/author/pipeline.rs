//! CI pipelines that install mcp-t and run it.

use serde_json::{Value, json};

use crate::suite::file::to_yaml;
use crate::util::text;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Platform {
    Github,
    Gitlab,
    Shell,
    #[value(alias = "k8s")]
    Kubernetes,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Check {
    Test,
    Compliance,
    Audit,
    Score,
}

impl Check {
    pub fn word(self) -> &'static str {
        ["test", "compliance", "audit", "score"][self as usize]
    }
}

const IMAGE: &str = concat!("rust:", env!("CARGO_PKG_RUST_VERSION"));
const REPORTS: &str = "mcp-t-reports";
const INSTALL: &str = r#"case "${MCP_T_SOURCE:-}" in
  "") command -v mcp-t >/dev/null || { echo "Set MCP_T_SOURCE to mcp-t's git URL, folder or CRATE@VERSION." >&2; exit 2; } ;;
  *://*'#'*) cargo install --locked --git "${MCP_T_SOURCE%%#*}" --rev "${MCP_T_SOURCE#*#}" mcp-t ;;
  *://*) cargo install --locked --git "$MCP_T_SOURCE" mcp-t ;;
  .* | */*) cargo install --locked --path "$MCP_T_SOURCE" ;;
  *) cargo install --locked "$MCP_T_SOURCE" ;;
esac
"#;

pub struct Pipeline {
    pub checks: Vec<Check>,
    pub suite: String,
    /// For the suite, unless it names its own.
    pub server_of_test: Option<String>,
    /// For the other checks.
    pub server: Option<String>,
    pub fail_on: String,
    pub min_score: Option<f64>,
    pub source: Option<String>,
    pub shards: Option<u16>,
}

fn reports(name: &str, is_github: bool) -> String {
    format!(
        " --reporter junit={REPORTS}/{name}.xml --reporter html={REPORTS}/{name}.html{}",
        if is_github { " --reporter github" } else { "" }
    )
}

impl Pipeline {
    fn test(&self) -> String {
        text::shell_line(["mcp-t", "run", &self.suite].into_iter().chain(self.server_of_test.as_deref()))
    }

    fn command(&self, check: Check, is_github: bool) -> String {
        let (server, reports) = (text::shell_line(self.server.as_deref()), reports(check.word(), is_github));
        match check {
            Check::Test => format!("{}{reports}", self.test()),
            Check::Compliance => format!("mcp-t run built-in:compliance {server}{reports}"),
            Check::Audit => format!("mcp-t audit {server} --fail-on {}{reports}", self.fail_on),
            Check::Score => format!(
                "mcp-t score {server} --badge {REPORTS}/score.svg{}",
                self.min_score.map(|least| format!(" --min-score {least}")).unwrap_or_default()
            ),
        }
    }

    /// The verdict is the merged run's, so a shard fails only if it could not run at all. A volume may hold an older file.
    fn shard(&self, index: &str, folder: &str) -> String {
        let (count, file) = (self.shards.unwrap_or(1), format!("\"{folder}/shard-{index}.json\""));
        format!("rm -f {file}; {} --shard \"{index}/{count}\" --reporter json={file} || test -s {file}", self.test())
    }

    /// The commands of the job that gives the verdicts.
    fn commands(&self, is_github: bool) -> impl Iterator<Item = (&'static str, String)> {
        self.checks.iter().map(move |check| match check {
            Check::Test if self.shards.is_some() => {
                (check.word(), format!("mcp-t merge mcp-t-shards{}", reports("test", is_github)))
            }
            _ => (check.word(), self.command(*check, is_github)),
        })
    }

    /// Runs each, whatever became of the others, and ends as the first that did not pass.
    fn script(&self) -> String {
        let all: String =
            self.commands(false).map(|(_, command)| format!("{command} || status=${{status:-$?}}\n")).collect();
        format!("status=\n{all}exit \"${{status:-0}}\"\n")
    }

    /// The file's path and text.
    pub fn render(&self, platform: Platform) -> Result<(&'static str, String), String> {
        let (path, document) = match platform {
            Platform::Github => (".github/workflows/mcp-t.yml", self.github()),
            Platform::Gitlab => (".gitlab-ci.yml", self.gitlab()),
            Platform::Kubernetes => ("mcp-t-job.yaml", self.kubernetes()),
            Platform::Shell => {
                let source = self.source.as_deref().map(|source| {
                    format!("[ -n \"${{MCP_T_SOURCE:-}}\" ] || MCP_T_SOURCE={}\n", text::shell_line([source]))
                });
                return Ok((
                    "mcp-t-ci.sh",
                    format!(
                        "#!/bin/sh\n# Tests the MCP server. Reports go to {REPORTS}/.\nset -eu\n{}{INSTALL}{}",
                        source.unwrap_or_default(),
                        self.script()
                    ),
                ));
            }
        };
        Ok((
            path,
            format!(
                "# Tests the MCP server. Add what it needs in order to start, and the keys of any models.\n{}",
                to_yaml(&document)?
            ),
        ))
    }

    fn github(&self) -> Value {
        let unless_cancelled = "${{ !cancelled() }}";
        let opening = [json!({"uses": "actions/checkout@v5"}), json!({"name": "Install mcp-t", "run": INSTALL})];
        let upload = |name: &str, path: &str| json!({"uses": "actions/upload-artifact@v4", "if": unless_cancelled, "with": {"name": name, "path": path}});
        let (mut jobs, mut steps) = (json!({}), opening.to_vec());
        let mut verdicts = json!({"runs-on": "ubuntu-latest"});
        if let Some(count) = self.shards {
            let own = [
                json!({"run": self.shard("$SHARD", "mcp-t-shards"), "env": {"SHARD": "${{ matrix.shard }}"}}),
                upload("mcp-t-shard-${{ matrix.shard }}", "mcp-t-shards"),
            ];
            let strategy = json!({"fail-fast": false, "matrix": {"shard": Vec::from_iter(1..=count)}});
            jobs["shard"] =
                json!({"runs-on": "ubuntu-latest", "strategy": strategy, "steps": ([&opening[..], &own].concat())});
            (verdicts["needs"], verdicts["if"]) = ("shard".into(), unless_cancelled.into());
            steps.push(json!({"uses": "actions/download-artifact@v5", "with": {"pattern": "mcp-t-shard-*", "path": "mcp-t-shards"}}));
        }
        steps.extend(
            self.commands(true).map(|(name, command)| json!({"name": name, "if": unless_cancelled, "run": command})),
        );
        steps.push(upload(REPORTS, REPORTS));
        verdicts["steps"] = steps.into();
        jobs["mcp-t"] = verdicts;
        let source = self.source.as_ref().map_or("${{ vars.MCP_T_SOURCE }}".to_owned(), |source| {
            format!("${{{{ vars.MCP_T_SOURCE || '{}' }}}}", source.replace('\'', "''"))
        });
        json!({"name": "mcp-t", "on": ["push", "pull_request"], "permissions": {"contents": "read"}, "env": {"MCP_T_SOURCE": source}, "jobs": jobs})
    }

    fn gitlab(&self) -> Value {
        let job = |script: String, artifacts: Value| {
            let mut job = json!({"image": IMAGE, "stage": "test", "before_script": [INSTALL], "script": [script], "artifacts": artifacts});
            self.source.iter().for_each(|source| job["variables"] = json!({"MCP_T_SOURCE": source.replace('$', "$$")}));
            job
        };
        let mut jobs = json!({"mcp-t": job(self.script(), json!({"when": "always", "paths": [REPORTS], "reports": {"junit": format!("{REPORTS}/*.xml")}}))});
        if let Some(count) = self.shards {
            jobs["mcp-t-shard"] = job(self.shard("$CI_NODE_INDEX", "mcp-t-shards"), json!({"paths": ["mcp-t-shards"]}));
            (jobs["mcp-t-shard"]["parallel"], jobs["mcp-t"]["needs"]) = (count.into(), json!(["mcp-t-shard"]));
        }
        jobs
    }

    fn kubernetes(&self) -> Value {
        // Kubernetes fills in `$(NAME)`, and takes `$$` for `$`.
        let script = format!("{INSTALL}index=$((JOB_COMPLETION_INDEX + 1))\n{}\n", self.shard("$index", "/shards"))
            .replace("$$", "$$$$")
            .replace("$(", "$$(");
        let container = json!({
            "name": "mcp-t", "image": IMAGE, "workingDir": "/project", "command": ["sh", "-euc", script],
            "env": [{"name": "MCP_T_SOURCE", "value": self.source.as_deref().unwrap_or_default()}],
            "volumeMounts": [{"name": "project", "mountPath": "/project"}, {"name": "project", "mountPath": "/shards", "subPath": "mcp-t-shards"}],
        });
        let pod = json!({"restartPolicy": "Never", "containers": [container], "volumes": [{"name": "project", "persistentVolumeClaim": {"claimName": "mcp-t-project"}}]});
        let count = self.shards.unwrap_or(1);
        let spec = json!({"completionMode": "Indexed", "completions": count, "parallelism": count, "backoffLimitPerIndex": 1, "template": {"spec": pod}});
        json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "mcp-t"}, "spec": spec})
    }

    pub fn pre_commit_hook(&self) -> String {
        format!(
            "#!/bin/sh\n# Runs the suite before each commit. `git commit --no-verify` skips it.\nexec {} --fail-fast\n",
            self.test()
        )
    }
}
