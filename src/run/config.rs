//! Everything that a caller can ask of a run.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::rc::Rc;

use super::model_choice::ModelChoice;
use super::overrides::Overrides;
use crate::expect::ToolNames;
use crate::llm::{Budget, Models, Price, ReplayMode, RetryPolicy, Spent};
use crate::mcp::Login;
use crate::store::{RunStore, StoreError};
use crate::suite::ProbeFlags;

/// Where suites are looked for when none is named.
pub const USUAL_SUITES: [&str; 4] = ["mcpspec.yaml", "mcpspec.yml", "testdata", "suites"];

/// What to run, and how. Each public field stands for an argument or a flag of `mcp-t run`.
///
/// Relative paths, ids and `.env` are looked up from the current folder. Models are those that the suite names, or
/// else the default for the keys in the environment.
#[derive(Default)]
pub struct RunConfig {
    /// Ids, files or folders of suites.
    pub suites: Vec<String>,
    /// A server's id, a file, a URL or a command line, in place of the one that the suite names.
    pub server: Option<String>,
    /// The server as a program and its arguments, in place of `server`.
    pub command: Vec<String>,
    /// Run only the cases with these ids; `*` matches any text.
    pub cases: Vec<String>,
    /// Run only the cases with one of these tags.
    pub tags: Vec<String>,
    /// Names and values of variables.
    pub variables: Vec<(String, String)>,
    /// One of the suite's `environments`.
    pub environment: Option<String>,
    /// The identity for the cases that name none.
    pub identity: Option<String>,
    /// How many cases run at once, in place of the suite's `parallelism`.
    pub jobs: Option<usize>,
    /// How often each case runs, in place of its `trials`.
    pub trials: Option<usize>,
    /// The share of a case's trials that have to pass, in place of its `min_pass_rate`.
    pub min_pass_rate: Option<f64>,
    /// How often a case runs again after an error, in place of its `retries`.
    pub retries: Option<usize>,
    /// Start no more cases once one has failed or erred.
    pub fail_fast: bool,
    /// Send a model's calls only to tools that are marked read-only.
    pub read_only: bool,
    /// Write snapshots that are missing or differ.
    pub update_snapshots: bool,
    /// The name of a baseline, or a run's file, to compare with.
    pub baseline: Option<String>,
    /// Where runs are kept, in place of `test_results`.
    pub results_folder: Option<PathBuf>,

    pub(crate) overrides: Overrides,
    /// The files of `--overrides`. Two are compared.
    pub(crate) wordings: Vec<String>,
    pub(crate) selection: Selection,
    pub(crate) probing: ProbeFlags,
    pub(crate) allowed_tools: ToolNames,
    /// What `--agent` names. None means the built-in one.
    pub(crate) agents: Vec<String>,
    /// An agent program may run although its shell, file and web tools are on.
    pub(crate) allows_agent_tools: bool,
    pub(crate) models: ModelChoice,
    pub(crate) model_limits: ModelLimits,
    pub(crate) replay_mode: ReplayMode,
    /// In a replay, live models play the trials whose recordings are stale, and make new ones.
    pub(crate) record_stale: bool,
    /// A recording may replace a file that mcp-t did not write.
    pub(crate) force: bool,
    /// Ask a model for its opinion on each failure.
    pub(crate) explain: bool,
    /// Ask the judge also where a check has failed.
    pub(crate) judge_failures: bool,
    pub(crate) login: Login,
    /// Store every frame beside the results.
    pub(crate) store_frames: bool,
    /// Give the server a trace context with each request.
    pub(crate) send_trace_context: bool,
    /// In place of a random one.
    pub(crate) run_id: Option<uuid::Uuid>,
    /// The words after `mcp-t`, from which `--resume` and `--failed` start the run again.
    pub(crate) command_line: Vec<String>,
    /// The server as a suite could name it, if one was given.
    pub(crate) server_argument: Option<String>,
    /// The flags that only `mcp-t test` takes, as written, for the command that runs a case again.
    pub(crate) flags_of_test: Vec<String>,
}

impl RunConfig {
    /// Runs all of one suite, or of a folder of suites, with the defaults of `mcp-t run`.
    pub fn new(suite: impl Into<String>) -> Self {
        Self {
            suites: vec![suite.into()],
            ..Self::default()
        }
    }

    pub(crate) fn store(&self) -> Result<RunStore, StoreError> {
        match &self.results_folder {
            Some(folder) => Ok(RunStore::at(folder.clone())),
            None => RunStore::new(false),
        }
    }
}

/// Which of the planned trials a run makes.
#[derive(Default)]
pub struct Selection {
    /// Only the cases that failed, erred or were cut off when they last ran.
    pub only_failed: bool,
    /// Only what this earlier run left unfinished.
    pub resume: Option<String>,
    pub shard: Option<ShardChoice>,
    /// Leave out the rate-limit checks, which flood the server.
    pub skip_floods: bool,
    /// Only these, each as the ids of its suite and its case.
    pub only_cases: Option<HashSet<(String, String)>>,
}

/// Part `index` of `count`, from 1.
#[derive(Clone, Copy)]
pub struct ShardChoice {
    pub index: usize,
    pub count: usize,
}

/// How long models may take, and how much they may cost.
#[derive(Default)]
pub struct ModelLimits {
    pub retry_policy: RetryPolicy,
    pub max_tokens: Option<u64>,
    pub max_cost: Option<f64>,
    pub prices: HashMap<String, Price>,
    pub spent: Spent,
}

impl ModelLimits {
    /// The models of one run, which share these limits.
    pub fn models(&self) -> Rc<Models> {
        Models::new(
            self.retry_policy,
            Budget::new(self.max_tokens, self.max_cost, self.spent.clone()),
            self.prices.clone(),
        )
    }
}
