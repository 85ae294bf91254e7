//! A run, apart from its results.

use std::collections::BTreeMap;
use std::io;

use serde::{Deserialize, Serialize};

use super::case_result::CaseResult;
use super::comparison::Comparison;
use super::manifest::{Differences, RunManifest, ToolCatalogue};
use super::server_and_suite::{RunSuites, ServerDescription, SuiteDescription, ToolList};
use super::totals::Summary;
use super::wording::NamedWording;
use super::wording_comparison::{WordingComparison, WordingVerdict};
use super::{Role, Status, redaction};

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
    /// A hash of the servers, variables and models, by which a run without a `manifest` is resumed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub setting: Option<String>,
    /// The words after `mcp-t`, for `--resume` and `--failed`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub arguments: Vec<String>,
    pub test_suite: RunSuites,
    /// SERVER as a suite could name it, if one was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server_argument: Option<String>,
    pub server_config: Option<ServerDescription>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_servers: Vec<ServerDescription>,
    /// What went wrong outside any case, such as in a suite's teardown.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<String>,
    /// Those of `errors` that running a suite again puts to the test again.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub suite_errors: Vec<SuiteError>,
    pub summary: Summary,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub comparison: Option<Comparison>,
    /// One for each agent, in a run with two wordings.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub wording_comparisons: Vec<WordingComparison>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tool_lists: Vec<ToolList>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manifest: Option<RunManifest>,
}

impl Run {
    pub fn new() -> Self {
        Self {
            format_version: FORMAT_VERSION,
            run_id: uuid::Uuid::new_v4().to_string(),
            timestamp: jiff::Timestamp::now(),
            mcp_t_version: env!("CARGO_PKG_VERSION").to_owned(),
            ..Self::default()
        }
    }

    /// `halt` is why no model could be asked any more.
    pub fn end(&mut self, is_interrupted: bool, halt: Option<&String>, took: std::time::Duration) {
        self.state = if is_interrupted {
            RunState::Interrupted
        } else if halt.is_some() {
            RunState::Stopped
        } else {
            RunState::Finished
        };
        self.stopped_because = halt.cloned();
        self.summary.duration_seconds = took.as_secs_f64();
    }

    /// Adds the list, also to the manifest, unless the run has one of that server and identity.
    pub fn add_tool_list(&mut self, list: ToolList) {
        if self
            .tool_lists
            .iter()
            .any(|known| known.is_of(&list.server_name, list.identity.as_deref()))
        {
            return;
        }
        if let Some(manifest) = &mut self.manifest {
            manifest.tool_catalogues.push(ToolCatalogue::of(&list));
        }
        self.tool_lists.push(list);
    }

    /// What is different in the manifest of `later`; nothing if either run has none.
    pub fn differences(&self, later: &Self) -> Differences {
        match (&self.manifest, &later.manifest) {
            (Some(before), Some(after)) => before.differences(after),
            _ => Differences::default(),
        }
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
            self.suite_errors.push(SuiteError {
                suite_id: suite_id.to_owned(),
                message,
            });
        }
    }

    pub fn redacted(&self) -> serde_json::Result<Self> {
        redaction::copy(self)
    }

    /// The run's JSON document, whose list of results is written by `results`.
    pub fn write_around(
        &self,
        out: &mut dyn io::Write,
        results: impl FnOnce(&mut dyn io::Write) -> io::Result<()>,
    ) -> io::Result<()> {
        let head = serde_json::to_string_pretty(self)?;
        write!(
            out,
            "{},\n  \"results\": [",
            head.strip_suffix('}').unwrap_or(&head).trim_end()
        )?;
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
        if self.state == RunState::Interrupted {
            130
        } else if self.has_failed() {
            1
        } else if self.is_whole() && !self.could_hide_regression() && self.has_shown_something() {
            0
        } else {
            2
        }
    }

    /// How many of the failed cases had failed in the baseline too.
    fn forgiven(&self) -> usize {
        self.comparison.as_ref().map_or(0, |comparison| comparison.forgiven)
    }

    /// The one wording that all its agents got in place of the server's own.
    pub fn overrides(&self) -> Option<&NamedWording> {
        match &self.manifest.as_ref()?.overrides[..] {
            [only] if !only.wording.is_empty() => Some(only),
            _ => None,
        }
    }

    fn has_failed(&self) -> bool {
        // Cases are meant to fail in a comparison of wordings, or there would be nothing to gain.
        if !self.wording_comparisons.is_empty() {
            let is_worse = |comparison: &WordingComparison| comparison.verdict == WordingVerdict::Worse;
            return self.wording_comparisons.iter().any(is_worse);
        }
        let has_regressed = self
            .comparison
            .as_ref()
            .is_some_and(|comparison| !comparison.regressions.is_empty());
        has_regressed || self.summary.failed > self.forgiven()
    }

    fn could_hide_regression(&self) -> bool {
        self.comparison
            .as_ref()
            .is_some_and(|comparison| comparison.cut_off > 0)
    }

    /// A run in which nothing passed is no pass, but a shard may have been dealt nothing.
    fn has_shown_something(&self) -> bool {
        let has_compared = self.wording_comparisons.iter().any(|wordings| wordings.compared > 0);
        self.summary.passed + self.forgiven() > 0 || self.shard.is_some() || has_compared
    }

    /// Why the run as a whole is no pass, whatever its cases say.
    pub fn troubles(&self) -> Vec<(Status, String)> {
        let mut troubles = Vec::new();
        for error in self.stopped_because.iter().chain(&self.errors) {
            troubles.push((Status::Error, error.clone()));
        }
        if let Some(why) = self.why_inconclusive() {
            troubles.push((Status::Error, why.to_owned()));
        }
        for change in self.comparison.iter().flat_map(|comparison| &comparison.regressions) {
            // A case that failed speaks for itself.
            if change.after.is_some_and(|after| after.status != Status::Failed) {
                let why = format!(
                    "`{}` passes significantly fewer of its trials than in the baseline",
                    change.test_id
                );
                troubles.push((Status::Failed, why));
            }
        }
        troubles
    }

    /// The reason for a lack of a verdict that no error gives.
    fn why_inconclusive(&self) -> Option<&'static str> {
        if matches!(self.state, RunState::Interrupted | RunState::Unfinished) {
            Some("the run did not finish")
        } else if !self.is_whole() || self.has_failed() {
            None
        } else if self.could_hide_regression() {
            Some("some cases were not run")
        } else if !self.has_shown_something() {
            Some("no case passed")
        } else {
            None
        }
    }

    /// The troubles that no case's error already shows.
    pub fn further_troubles(&self) -> impl Iterator<Item = (Status, String)> + use<'_> {
        self.troubles()
            .into_iter()
            .filter(|(status, _)| *status == Status::Failed || self.summary.error == 0)
    }

    /// Enough of the id to find the run by.
    pub fn short_id(&self) -> &str {
        self.run_id.get(..8).unwrap_or(&self.run_id)
    }

    pub fn suites(&self) -> &[SuiteDescription] {
        self.test_suite.all()
    }

    pub fn suite_name(&self) -> &str {
        self.test_suite.name()
    }

    pub fn has_several_suites(&self) -> bool {
        matches!(self.test_suite, RunSuites::Several { .. })
    }

    pub fn suite_path(&self, suite_id: &str) -> Option<&str> {
        let suite = self.suites().iter().find(|suite| suite.suite_id == suite_id)?;
        Some(&suite.path)
    }

    /// What tells a result from the run's others.
    pub fn name_of(&self, result: &CaseResult) -> String {
        self.with_suite(result, self.name_in_suite(result))
    }

    /// The same for each agent that played the case.
    pub fn case_name_of(&self, result: &CaseResult) -> String {
        self.with_suite(result, result.test_id.clone())
    }

    fn with_suite(&self, result: &CaseResult, name: String) -> String {
        if self.has_several_suites() {
            format!("{}/{name}", result.suite_id)
        } else {
            name
        }
    }

    pub fn name_in_suite(&self, result: &CaseResult) -> String {
        match &result.model {
            Some(model) if !self.agents.is_empty() => format!("{} with {model}", result.test_id),
            _ => result.test_id.clone(),
        }
    }

    pub fn servers(&self) -> impl Iterator<Item = &ServerDescription> {
        self.server_config.iter().chain(&self.other_servers)
    }

    pub fn set_servers(&mut self, servers: Vec<ServerDescription>) {
        let mut servers = servers.into_iter();
        self.server_config = servers.next();
        self.other_servers = servers.collect();
    }

    /// Whether its first server has said who it is.
    pub fn has_connected(&self) -> bool {
        self.server_config
            .as_ref()
            .is_some_and(|server| server.server_info.is_some())
    }

    pub fn server_names(&self) -> String {
        let mut names: Vec<&str> = self.servers().map(|server| server.name.as_str()).collect();
        names.dedup();
        names.join(", ")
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
