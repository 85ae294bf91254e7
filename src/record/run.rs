//! A run, apart from its results.

use std::collections::BTreeMap;
use std::io;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::case_result::CaseResult;
use super::totals::Summary;
use super::{Role, Status};

pub const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    pub format_version: u32,
    pub run_id: String,
    pub timestamp: jiff::Timestamp,
    pub mcp_t_version: String,
    pub state: RunState,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopped_because: Option<String>,
    /// Whether the models' replies came from a recording.
    pub replayed: bool,
    pub models: BTreeMap<Role, String>,
    /// The agents of a matrix.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub agents: Vec<String>,
    /// The judges of a panel.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub judges: Vec<String>,
    /// The run whose transcripts this one scores again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub judged_from: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    /// The cases to which flags narrowed the run. A resumed run keeps to them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selected: Option<Vec<CaseId>>,
    /// A hash of the servers, variables and models, which the rest of a resumed run has to share.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub setting: Option<String>,
    /// The words after `mcp-t`, for `--resume` and `--failed`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub arguments: Vec<String>,
    pub test_suite: Value,
    /// SERVER as a suite could name it, if one was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server_argument: Option<String>,
    pub server_config: Value,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_servers: Vec<Value>,
    /// What went wrong outside any case, such as in a suite's teardown.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<String>,
    /// Those of `errors` that running a suite again puts to the test again.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub suite_errors: Vec<SuiteError>,
    pub summary: Summary,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub comparison: Option<super::Comparison>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tool_lists: Vec<ToolList>,
}

impl Run {
    pub fn new() -> Self {
        let mcp_t_version = env!("CARGO_PKG_VERSION").to_owned();
        Self {
            format_version: FORMAT_VERSION,
            run_id: uuid::Uuid::new_v4().to_string(),
            timestamp: jiff::Timestamp::now(),
            mcp_t_version,
            ..Self::default()
        }
    }

    /// `halt` is why no model could be asked any more.
    pub fn end(&mut self, is_interrupted: bool, halt: Option<&String>, took: std::time::Duration) {
        self.state = match halt {
            _ if is_interrupted => RunState::Interrupted,
            Some(_) => RunState::Stopped,
            None => RunState::Finished,
        };
        (self.stopped_because, self.summary.duration_seconds) = (halt.cloned(), took.as_secs_f64());
    }

    /// Puts the error of a suite that has just run, or its lack of one, in the place of that from before a resume.
    pub fn replace_suite_error(&mut self, suite_id: &str, message: Option<String>) {
        for earlier in self.suite_errors.extract_if(.., |error| error.suite_id == suite_id) {
            self.errors.retain(|message| *message != earlier.message);
        }
        if let Some(message) = message {
            if !self.errors.contains(&message) {
                self.errors.push(message.clone());
            }
            self.suite_errors.push(SuiteError { suite_id: suite_id.to_owned(), message });
        }
    }

    pub fn redacted(&self) -> serde_json::Result<Self> {
        serde_json::from_str(&super::redaction::to_line(self)?)
    }

    /// The run's JSON document, whose list of results is written by `results`.
    pub fn write_around(
        &self,
        out: &mut dyn io::Write,
        results: impl FnOnce(&mut dyn io::Write) -> io::Result<()>,
    ) -> io::Result<()> {
        let head = serde_json::to_string_pretty(self)?;
        write!(out, "{},\n  \"results\": [", head.strip_suffix('}').unwrap_or(&head).trim_end())?;
        results(out)?;
        writeln!(out, "\n  ]\n}}")
    }

    pub fn local_time(&self) -> jiff::ZonedDateTime {
        self.timestamp.to_zoned_datetime(jiff::tz::TimeZone::system())
    }

    /// Whether it finished, with no error in a case or outside one.
    pub fn is_whole(&self) -> bool {
        self.state == RunState::Finished && self.summary.error == 0 && self.errors.is_empty()
    }

    pub fn exit_code(&self) -> u8 {
        let Summary { passed, failed, .. } = self.summary;
        let (regressions, forgiven, cut_off) = self
            .comparison
            .as_ref()
            .map_or((0, 0, 0), |found| (found.regressions.len(), found.forgiven, found.cut_off));
        match self.state {
            RunState::Interrupted => 130,
            _ if failed > forgiven || regressions > 0 => 1,
            _ if self.is_whole() && cut_off == 0 && (passed + forgiven > 0 || self.shard.is_some()) => 0,
            _ => 2,
        }
    }

    /// Why the run as a whole is no pass, whatever its cases say.
    pub fn troubles(&self) -> Vec<(Status, String)> {
        let state = match self.state {
            RunState::Interrupted | RunState::Unfinished => Some("the run did not finish"),
            _ if self.exit_code() != 2 || !self.is_whole() => None,
            _ if self.comparison.as_ref().is_some_and(|found| found.cut_off > 0) => Some("some cases were not run"),
            _ => Some("no case passed"),
        };
        let errors = self.stopped_because.iter().chain(&self.errors).cloned().chain(state.map(str::to_owned));
        let regressions = self.comparison.iter().flat_map(|found| &found.regressions);
        let unseen = regressions.filter(|change| change.after.is_some_and(|after| after.status != Status::Failed));
        let words = |change: &super::Change| {
            format!("`{}` passes significantly fewer of its trials than in the baseline", change.test_id)
        };
        errors.map(|why| (Status::Error, why)).chain(unseen.map(|change| (Status::Failed, words(change)))).collect()
    }

    /// The troubles that no case's error already shows.
    pub fn further_troubles(&self) -> impl Iterator<Item = (Status, String)> + use<'_> {
        self.troubles().into_iter().filter(|(status, _)| *status == Status::Failed || self.summary.error == 0)
    }

    /// Enough of the id to find the run by.
    pub fn short_id(&self) -> &str {
        self.run_id.get(..8).unwrap_or(&self.run_id)
    }

    /// The description of each of its suites.
    pub fn suites(&self) -> &[Value] {
        self.test_suite["suites"].as_array().map_or(std::slice::from_ref(&self.test_suite), Vec::as_slice)
    }

    pub fn suite_path(&self, suite_id: &str) -> Option<&str> {
        self.suites().iter().find(|suite| suite["suite_id"] == suite_id)?["path"].as_str()
    }

    /// What tells a result from the run's others.
    pub fn name_of(&self, entry: &CaseResult) -> String {
        let suite = if self.has_several_suites() { format!("{}/", entry.suite_id) } else { String::new() };
        suite + &self.name_in_suite(entry)
    }

    pub fn name_in_suite(&self, entry: &CaseResult) -> String {
        entry
            .model
            .as_ref()
            .filter(|_| !self.agents.is_empty())
            .map_or(entry.test_id.clone(), |model| format!("{} with {model}", entry.test_id))
    }

    pub fn suite_name(&self) -> &str {
        self.test_suite["name"].as_str().unwrap_or_default()
    }

    pub fn server_names(&self) -> String {
        let servers = std::iter::once(&self.server_config).chain(&self.other_servers);
        let mut names: Vec<&str> = servers.filter_map(|server| server["name"].as_str()).collect();
        names.dedup();
        names.join(", ")
    }

    pub fn has_several_suites(&self) -> bool {
        self.test_suite["suites"].is_array()
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Shard {
    /// From 1.
    pub index: usize,
    pub count: usize,
    /// A hash of the trials of all shards.
    pub plan: String,
}

/// The tools that a server first listed to one identity.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolList {
    pub server_name: String,
    pub identity: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instructions: Option<String>,
    pub tools: Vec<Value>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunState {
    /// Still running, or killed.
    #[default]
    Unfinished,
    Finished,
    Interrupted,
    /// No model could be asked any more.
    Stopped,
}

/// A run as it is in its file.
#[derive(Serialize)]
pub struct StoredRun<'a, Results> {
    #[serde(flatten)]
    pub run: &'a Run,
    pub results: Results,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CaseId {
    pub suite_id: String,
    pub test_id: String,
    /// The agent, in a matrix.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SuiteError {
    pub suite_id: String,
    pub message: String,
}
