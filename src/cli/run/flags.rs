//! The flags that `run`, `test` and `audit` share, and the configuration that they come to.

use std::io::IsTerminal;
use std::path::PathBuf;

use super::checks::CheckFlags;
use super::presentation::Presentation;
use super::words;
use crate::author::ServerChoice;
use crate::cli::options::{BudgetFlags, ModelFlags, VariableFlags};
use crate::cli::reporters::ReporterFlags;
use crate::expect::ToolNames;
use crate::llm::ReplayMode;
use crate::mcp::Login;
use crate::run::{Overrides, RunConfig, Selection, ShardChoice};
use crate::store::{RunStore, StoreError};
use crate::suite::file::Problems;
use crate::suite::{MAX_TRIALS, parse_pass_rate};

/// What a command line asks to run. Each command fills it in its own way.
pub struct Invocation {
    pub suites: Vec<String>,
    pub server: Option<String>,
    pub command: Vec<String>,
    pub overrides: Overrides,
    /// The flags that only `test` takes, as written.
    pub flags_of_test: Vec<String>,
    /// The whole command line.
    pub words: Vec<String>,
    pub flags: RunFlags,
}

#[derive(clap::Args)]
pub struct RunFlags {
    /// Show each turn, tool call and step as it happens
    #[arg(short, long)]
    pub verbose: bool,
    /// Plain output: no colours and no progress bar
    #[arg(long)]
    ci: bool,
    /// Run only the cases with these ids; `*` matches any text
    #[arg(long = "case", value_name = "ID")]
    cases: Vec<String>,
    /// Run only the cases with one of these tags, or with KEY=VALUE in their metadata
    #[arg(long = "tag", value_name = "TAG")]
    pub tags: Vec<String>,
    #[command(flatten)]
    pub selection: SelectionFlags,
    /// Run again whenever a file of the project changes
    #[arg(long, conflicts_with_all = ["json", "resume", "dry_run"])]
    pub watch: bool,
    /// How many cases run at once, in place of the suite's `parallelism`
    #[arg(short, long, visible_alias = "parallel", value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1000))]
    jobs: Option<u16>,
    /// Run each case N times, and give its pass rate
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=MAX_TRIALS as i64))]
    trials: Option<u16>,
    /// The share of a case's trials that have to pass, such as 0.8; all by default
    #[arg(long, value_name = "SHARE", value_parser = parse_pass_rate)]
    min_pass_rate: Option<f64>,
    /// Fail on regressions from this baseline or run file, and forgive the failures that it has too
    #[arg(long, value_name = "NAME")]
    baseline: Option<String>,
    /// Give the agent this file's tool names, descriptions and instructions; give two to compare them, with `none` for the server's own
    #[arg(long = "overrides", value_name = "FILE")]
    pub wordings: Vec<String>,
    /// Start no more cases once one has failed or erred
    #[arg(long)]
    fail_fast: bool,
    /// Run a case again up to N times after an error, never after a failure
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(0..=10))]
    retries: Option<u8>,
    #[command(flatten)]
    variables: VariableFlags,
    /// Take variables from one of the suite's `environments`
    #[arg(long, value_name = "NAME")]
    env: Option<String>,
    /// Run the cases that name no identity as this one of the server's
    #[arg(long, value_name = "NAME")]
    identity: Option<String>,
    /// Write snapshots that are missing or differ, and approve changed tool definitions
    #[arg(long)]
    update_snapshots: bool,
    /// Store every frame to and from the server, redacted, beside the results
    #[arg(long)]
    pub trace: bool,
    #[command(flatten)]
    reporters: ReporterFlags,
    /// Store the results in the global folder
    #[arg(long)]
    global: bool,
    // By this `mcp-t ui` tells the run that it started from any other.
    #[arg(long, hide = true, conflicts_with_all = ["resume", "watch"])]
    run_id: Option<uuid::Uuid>,
    /// Open the browser if a server needs a login, even without a terminal
    #[arg(long)]
    login: bool,
    /// List what would run and what it is likely to cost, and call no tool or model
    #[arg(long, help_heading = "Safety")]
    pub dry_run: bool,
    /// Send a model's calls only to tools that are marked read-only
    #[arg(long, help_heading = "Safety")]
    pub read_only: bool,
    /// Let models call this destructive tool, and checks this one that writes; a name or a glob
    #[arg(long, value_name = "TOOL", help_heading = "Safety", value_parser = ToolNames::parse)]
    allow_tool: Vec<ToolNames>,
    /// Run an agent program whose own shell, file and web tools are on, and let it use them
    #[arg(long, help_heading = "Safety", requires = "agents")]
    allow_agent_tools: bool,
    /// Who talks to the server: claude-code, codex, gemini, qwen, opencode, a profile, 'acp:COMMAND',
    /// 'command:COMMAND' or a URL; repeat it to compare agents [default: model]
    #[arg(long = "agent", value_name = "AGENT", help_heading = "Models")]
    agents: Vec<String>,
    #[command(flatten)]
    models: ModelFlags,
    /// Keep the models' replies in this folder
    #[arg(long, value_name = "DIR", conflicts_with = "replay")]
    record: Option<PathBuf>,
    /// Take the models' replies from this folder; the server is still called
    #[arg(long, value_name = "DIR")]
    replay: Option<PathBuf>,
    /// With --replay, ask live models where a recording is stale or missing, and record those cases again
    #[arg(long, requires = "replay")]
    record_stale: bool,
    /// Add the judge's opinion on why each failed case failed
    #[arg(long, conflicts_with = "replay")]
    explain: bool,
    /// Ask the judge also where a check has failed; the case fails all the same
    #[arg(long, conflicts_with = "replay")]
    judge_failures: bool,
    #[command(flatten)]
    budget: BudgetFlags,
    #[command(flatten)]
    pub checks: CheckFlags,
}

#[derive(clap::Args)]
pub struct SelectionFlags {
    /// Run only the cases that failed, erred or were cut off when they last ran; with no SUITE, as the last run was made
    #[arg(long, conflicts_with_all = ["resume", "shard"])]
    pub failed: bool,
    /// Finish a run that was cut off, as it was started, and keep its finished trials
    #[arg(long, value_name = "RUN", conflicts_with = "shard")]
    pub resume: Option<String>,
    /// Run part I of N, from 1; `mcp-t merge` joins the parts
    #[arg(long, value_name = "I/N", value_parser = parse_shard, conflicts_with = "baseline")]
    shard: Option<ShardChoice>,
}

#[derive(Debug, thiserror::Error)]
#[error("write I/N with I from 1 to N, such as 2/4")]
struct NotAShard;

fn parse_shard(written: &str) -> Result<ShardChoice, NotAShard> {
    let (index, count) = written.split_once('/').ok_or(NotAShard)?;
    let index = index.trim().parse().map_err(|_| NotAShard)?;
    let count = count.trim().parse().map_err(|_| NotAShard)?;
    if (1..=count).contains(&index) {
        Ok(ShardChoice { index, count })
    } else {
        Err(NotAShard)
    }
}

/// The browser is opened only for someone at a terminal.
pub fn default_login() -> Login {
    if std::io::stdin().is_terminal() {
        Login::IfNeeded
    } else {
        Login::Never
    }
}

impl RunFlags {
    pub fn store(&self) -> Result<RunStore, StoreError> {
        RunStore::new(self.global)
    }

    pub fn presentation(&self) -> Presentation {
        Presentation {
            verbose: self.verbose,
            is_plain: self.ci,
            reports: self.reporters.options(),
        }
    }

    fn replay_mode(&self) -> ReplayMode {
        match (&self.record, &self.replay) {
            (Some(folder), _) => ReplayMode::Record(folder.clone()),
            (None, Some(folder)) => ReplayMode::Replay(folder.clone()),
            (None, None) => ReplayMode::None,
        }
    }
}

impl Invocation {
    pub fn new(suites: Vec<String>, server: Option<String>, command: Vec<String>, flags: RunFlags) -> Self {
        let words = words::of_process();
        Self {
            suites,
            server,
            command,
            overrides: Overrides::default(),
            flags_of_test: Vec::new(),
            words,
            flags,
        }
    }

    pub fn into_config(self) -> Result<RunConfig, Problems> {
        let flags = self.flags;
        let reports = flags.reporters.options();
        let has_url = self.overrides.url.is_some();
        Ok(RunConfig {
            server_argument: if has_url {
                None
            } else {
                ServerChoice::written(self.server.as_deref(), &self.command)
            },
            suites: self.suites,
            server: self.server,
            command: self.command,
            overrides: self.overrides,
            flags_of_test: self.flags_of_test,
            run_id: flags.run_id,
            command_line: words::to_store(&self.words),
            results_folder: Some(flags.store()?.folder().to_owned()),
            replay_mode: flags.replay_mode(),
            record_stale: flags.record_stale,
            agents: flags.agents,
            allows_agent_tools: flags.allow_agent_tools,
            models: flags.models.choice()?,
            model_limits: flags.models.retry.limits(&flags.budget),
            probing: flags.checks.into_probe_flags(),
            selection: Selection {
                only_failed: flags.selection.failed,
                resume: flags.selection.resume,
                shard: flags.selection.shard,
                ..Selection::default()
            },
            wordings: flags.wordings,
            cases: flags.cases,
            tags: flags.tags,
            variables: flags.variables.values,
            environment: flags.env,
            identity: flags.identity,
            jobs: flags.jobs.map(usize::from),
            trials: flags.trials.map(usize::from),
            min_pass_rate: flags.min_pass_rate,
            retries: flags.retries.map(usize::from),
            fail_fast: flags.fail_fast,
            read_only: flags.read_only,
            update_snapshots: flags.update_snapshots,
            baseline: flags.baseline,
            allowed_tools: flags.allow_tool.into_iter().collect(),
            explain: flags.explain,
            judge_failures: flags.judge_failures,
            login: if flags.login { Login::IfNeeded } else { default_login() },
            store_frames: flags.trace,
            send_trace_context: reports.wants_traces(),
            force: reports.force,
        })
    }
}
