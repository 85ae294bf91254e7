//! The stored form of a run. Fields may be added, but never renamed or removed.

mod coverage;
mod journal;
mod redaction;
mod shelf;

use std::collections::BTreeMap;

pub use coverage::Coverage;
pub use journal::Journal;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
pub use shelf::Shelf;

use crate::llm::{Role, Usage};
use crate::transcript::{Probed, Status, Trial};

const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    pub format_version: u32,
    pub run_id: String,
    pub timestamp: jiff::Timestamp,
    pub mcp_t_version: String,
    pub state: State,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopped_because: Option<String>,
    /// Whether the models' replies came from a recording.
    pub replayed: bool,
    pub models: BTreeMap<Role, String>,
    pub test_suite: Value,
    pub server_config: Value,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_servers: Vec<Value>,
    /// What went wrong outside any case, such as in a suite's teardown.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<String>,
    pub summary: Summary,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// Still running, or killed.
    #[default]
    Unfinished,
    Finished,
    Interrupted,
    /// No model could be asked any more.
    Stopped,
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

    pub fn redacted(&self) -> serde_json::Result<Self> {
        serde_json::from_str(&redaction::to_line(self)?)
    }

    pub fn local_time(&self) -> jiff::ZonedDateTime {
        self.timestamp.to_zoned_datetime(jiff::tz::TimeZone::system())
    }

    pub fn exit_code(&self) -> u8 {
        let Summary { passed, failed, error, .. } = self.summary;
        match self.state {
            State::Interrupted => 130,
            _ if failed > 0 => 1,
            State::Finished if passed > 0 && error == 0 && self.errors.is_empty() => 0,
            _ => 2,
        }
    }

    pub fn suite_name(&self) -> &str {
        self.test_suite["name"].as_str().unwrap_or_default()
    }

    pub fn server_names(&self) -> String {
        std::iter::once(&self.server_config)
            .chain(&self.other_servers)
            .filter_map(|server| server["name"].as_str())
            .collect::<Vec<_>>()
            .join(", ")
    }

    pub fn has_several_suites(&self) -> bool {
        self.test_suite["suites"].is_array()
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    pub passed: usize,
    pub failed: usize,
    pub error: usize,
    pub skipped: usize,
    pub total_tests: usize,
    pub pass_rate: f64,
    pub duration_seconds: f64,
    pub flaky: usize,
    pub usage: BTreeMap<Role, Usage>,
}

impl Summary {
    fn count(&mut self, entry: &Entry) {
        *[&mut self.passed, &mut self.failed, &mut self.error, &mut self.skipped][entry.status as usize] += 1;
        self.total_tests += 1;
        self.flaky += usize::from(entry.flaky);
        self.pass_rate = self.passed as f64 / self.total_tests as f64;
        for (role, usage) in entry.trials.iter().flat_map(|trial| &trial.usage) {
            *self.usage.entry(*role).or_default() += *usage;
        }
    }
}

/// The result of one case of one suite with one model.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    pub suite_id: String,
    pub test_id: String,
    pub model: Option<String>,
    pub status: Status,
    pub success: bool,
    pub message: String,
    pub execution_time: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Map<String, Value>>,
    pub replayed: bool,
    /// It needed a retry.
    pub flaky: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub known_failure: Option<String>,
    /// The command that runs this case alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rerun: Option<String>,
    #[serde(flatten)]
    pub probed: Probed,
    pub trials: Vec<Trial>,
}

/// A run as it is in its file.
#[derive(Serialize)]
pub struct Stored<'a, Results> {
    #[serde(flatten)]
    pub run: &'a Run,
    pub results: Results,
}
