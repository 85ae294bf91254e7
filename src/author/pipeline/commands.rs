//! What a pipeline runs, as shell commands that are the same on every platform.

use super::dependencies::Dependencies;
use crate::util::text;

pub(super) const REPORTS: &str = "mcp-t-reports";
pub(super) const SHARDS: &str = "mcp-t-shards";
pub(super) const IMAGE_WITH_RUST: &str = concat!("rust:", env!("CARGO_PKG_RUST_VERSION"));
/// Where `INSTALL` puts the program.
pub(super) const INSTALLED: &str = ".mcp-t-install";
pub(super) const BASELINE: &str = "test_results/baselines/main.json";
/// Puts on the `PATH` the mcp-t that `MCP_T_SOURCE` names.
pub(super) const INSTALL: &str = include_str!("install.sh");
/// Names the reports of the run with real models.
pub(super) const LIVE: &str = "live";
/// Mondays, and not on the hour, when schedulers are busiest.
pub(super) const WEEKLY: &str = "17 5 * * 1";
const WITH_BASELINE: &str = r#"${baseline:+--baseline "$baseline"}"#;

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
    /// The folder that is replayed.
    pub recordings: &'static str,
    /// In US dollars, for one live run.
    pub max_cost: f64,
    pub fail_on: String,
    pub min_score: Option<f64>,
    /// Where mcp-t is installed from.
    pub source: Option<String>,
    pub shards: Option<u16>,
    /// Only where each job starts from a fresh checkout.
    pub dependencies: Option<Dependencies>,
    /// Whether results also become GitHub's annotations.
    pub annotates: bool,
}

/// A baseline forgives known failures, so a run without one is only stricter.
fn find_baseline() -> String {
    format!(
        "baseline={BASELINE}\n\
         [ -f \"$baseline\" ] || {{ echo \"There is no $baseline, so every failure counts.\" >&2; baseline=; }}\n"
    )
}

impl Pipeline {
    pub(super) fn runs_suite(&self) -> bool {
        self.checks.contains(&PipelineCheck::Test)
    }

    pub(super) fn run_suite(&self) -> String {
        text::shell_line(
            ["mcp-t", "run", &self.suite]
                .into_iter()
                .chain(self.server_of_test.as_deref()),
        )
    }

    /// Asks no model. A conversation with no recording is an error.
    fn replay_suite(&self) -> String {
        format!("{} --replay {}", self.run_suite(), self.recordings)
    }

    /// Flags on lines of their own, for reports of this name.
    fn reporters(&self, name: &str) -> String {
        let mut flags = String::new();
        for (kind, ending) in [("html", "html"), ("junit", "xml"), ("sarif", "sarif")] {
            flags += &format!(" \\\n  --reporter {kind}={REPORTS}/{name}.{ending}");
        }
        if self.annotates {
            flags += " \\\n  --reporter github";
        }
        flags
    }

    /// Lines of which the last command gives a check's verdict.
    pub(super) fn command(&self, check: PipelineCheck) -> String {
        let server = text::shell_line(self.server.as_deref());
        let reporters = self.reporters(&check.to_string());
        match check {
            PipelineCheck::Test => {
                let run = match self.shards {
                    Some(_) => format!("mcp-t merge {SHARDS}"),
                    None => self.replay_suite(),
                };
                format!("{}{run} {WITH_BASELINE}{reporters}", find_baseline())
            }
            PipelineCheck::Compliance => format!("mcp-t run built-in:compliance {server}{reporters}"),
            PipelineCheck::Audit => format!("mcp-t audit {server} --fail-on {}{reporters}", self.fail_on),
            PipelineCheck::Score => {
                let gate = self
                    .min_score
                    .map(|least| format!(" --min-score {least}"))
                    .unwrap_or_default();
                format!("mcp-t score {server} --badge {REPORTS}/score.svg{gate}")
            }
        }
    }

    /// The suite with real models. It is never sharded, so that one budget covers it all.
    pub(super) fn live_script(&self) -> String {
        format!(
            "{}{} --max-cost {} {WITH_BASELINE}{}\n",
            find_baseline(),
            self.run_suite(),
            self.max_cost,
            self.reporters(LIVE)
        )
    }

    /// The verdict is the merged run's, so a shard fails only if it could not run at all.
    pub(super) fn shard_command(&self, index: &str, count: u16) -> String {
        let file = format!("\"{SHARDS}/shard-{index}.json\"");
        let run = format!(
            "{} --shard \"{index}/{count}\" --reporter json={file}",
            self.replay_suite()
        );
        // A volume may hold the file of an earlier run.
        format!("rm -f {file}\n{run} ||\n  test -s {file}\n")
    }

    /// Runs each check, whatever became of the others, and ends as the first that did not pass.
    pub(super) fn script(&self) -> String {
        let mut script = "status=\n".to_owned();
        for check in &self.checks {
            script += &format!("{} || status=${{status:-$?}}\n", self.command(*check));
        }
        script + "exit \"${status:-0}\"\n"
    }

    pub(super) fn pre_commit_hook(&self) -> String {
        let comment = "# Runs the suite before each commit. `git commit --no-verify` skips it.";
        format!(
            "#!/bin/sh\n{comment}\n{}exec {} {WITH_BASELINE} --fail-fast\n",
            find_baseline(),
            self.replay_suite()
        )
    }
}
