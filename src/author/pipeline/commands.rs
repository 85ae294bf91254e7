//! What a pipeline runs, as shell commands that are the same on every platform.

use crate::util::text;

pub(super) const REPORTS: &str = "mcp-t-reports";
pub(super) const SHARDS: &str = "mcp-t-shards";
pub(super) const INSTALL: &str = r#"case "${MCP_T_SOURCE:-}" in
  "") command -v mcp-t >/dev/null || { echo "Set MCP_T_SOURCE to mcp-t's git URL, folder or CRATE@VERSION." >&2; exit 2; } ;;
  *://*'#'*) cargo install --locked --git "${MCP_T_SOURCE%%#*}" --rev "${MCP_T_SOURCE#*#}" mcp-t ;;
  *://*) cargo install --locked --git "$MCP_T_SOURCE" mcp-t ;;
  .* | */*) cargo install --locked --path "$MCP_T_SOURCE" ;;
  *) cargo install --locked "$MCP_T_SOURCE" ;;
esac
"#;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum PipelineCheck {
    Test,
    Compliance,
    Audit,
    Score,
}

pub struct Pipeline {
    pub checks: Vec<PipelineCheck>,
    pub suite: String,
    /// For the suite, unless it names its own.
    pub server_of_test: Option<String>,
    /// For the other checks.
    pub server: Option<String>,
    pub fail_on: String,
    pub min_score: Option<f64>,
    /// Where mcp-t is installed from.
    pub source: Option<String>,
    pub shards: Option<u16>,
}

impl Pipeline {
    fn run_suite(&self) -> String {
        text::shell_line(
            ["mcp-t", "run", &self.suite]
                .into_iter()
                .chain(self.server_of_test.as_deref()),
        )
    }

    /// The command that gives a check's verdict.
    pub(super) fn command(&self, check: PipelineCheck, is_github: bool) -> String {
        let server = text::shell_line(self.server.as_deref());
        let mut reporters = format!("--reporter junit={REPORTS}/{check}.xml --reporter html={REPORTS}/{check}.html");
        if is_github {
            reporters += " --reporter github";
        }
        match check {
            PipelineCheck::Test if self.shards.is_some() => format!("mcp-t merge {SHARDS} {reporters}"),
            PipelineCheck::Test => format!("{} {reporters}", self.run_suite()),
            PipelineCheck::Compliance => format!("mcp-t run built-in:compliance {server} {reporters}"),
            PipelineCheck::Audit => format!("mcp-t audit {server} --fail-on {} {reporters}", self.fail_on),
            PipelineCheck::Score => {
                let gate = self
                    .min_score
                    .map(|least| format!(" --min-score {least}"))
                    .unwrap_or_default();
                format!("mcp-t score {server} --badge {REPORTS}/score.svg{gate}")
            }
        }
    }

    /// The verdict is the merged run's, so a shard fails only if it could not run at all.
    pub(super) fn shard_command(&self, index: &str, folder: &str) -> String {
        let count = self.shards.unwrap_or(1);
        let file = format!("\"{folder}/shard-{index}.json\"");
        let run = format!(
            "{} --shard \"{index}/{count}\" --reporter json={file}",
            self.run_suite()
        );
        // A volume may hold the file of an earlier run.
        format!("rm -f {file}; {run} || test -s {file}")
    }

    /// Runs each check, whatever became of the others, and ends as the first that did not pass.
    pub(super) fn script(&self) -> String {
        let mut script = "status=\n".to_owned();
        for check in &self.checks {
            script += &format!("{} || status=${{status:-$?}}\n", self.command(*check, false));
        }
        script + "exit \"${status:-0}\"\n"
    }

    pub(super) fn pre_commit_hook(&self) -> String {
        let comment = "# Runs the suite before each commit. `git commit --no-verify` skips it.";
        format!("#!/bin/sh\n{comment}\nexec {} --fail-fast\n", self.run_suite())
    }
}
