//! What has changed between two runs.

use serde::{Deserialize, Serialize};

use super::Status;
use super::case_result::Tally;
use super::manifest::ManifestDifference;
use super::wording::TextChange;

#[derive(Clone, Serialize, Deserialize)]
pub struct ToolChange {
    pub tool: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub identity: Option<String>,
    pub change: String,
    /// A client that worked before may fail now.
    pub breaking: bool,
}

/// A difference between two manifests, with its words for programs that only show it.
#[derive(Clone, Serialize, Deserialize)]
pub struct SetupChange {
    #[serde(flatten)]
    pub difference: ManifestDifference,
    pub message: String,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Comparison {
    pub baseline: Option<String>,
    pub before_run_id: String,
    pub after_run_id: String,
    pub replayed: bool,
    /// The cases that have a verdict in both runs.
    pub compared: usize,
    pub unchanged: usize,
    /// The failed cases that had failed before in the same way.
    pub forgiven: usize,
    /// Which they are. Absent in runs of the first release.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub forgiven_cases: Vec<Change>,
    /// The cases that the later run did not get to.
    pub cut_off: usize,
    pub regressions: Vec<Change>,
    pub fixes: Vec<Change>,
    /// Changes that chance could explain.
    pub unsettled: Vec<Change>,
    /// Cases that lack a verdict in one of the runs.
    pub not_compared: Vec<Change>,
    pub new_cases: Vec<Change>,
    pub missing_cases: Vec<Change>,
    /// The edited cases that are in no other list.
    pub edited_cases: Vec<Change>,
    pub tool_changes: Vec<ToolChange>,
    /// The names, descriptions and instructions that the agent read differently, with `--overrides` applied.
    pub text_changes: Vec<TextChange>,
    /// What else differs between the runs' manifests. Cases and tools have the lists above.
    pub setup_changes: Vec<SetupChange>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Change {
    pub suite_id: String,
    pub test_id: String,
    pub model: Option<String>,
    pub before: Option<Side>,
    pub after: Option<Side>,
    pub edited: bool,
    pub reason: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub p_value: Option<f64>,
    /// In each run, if the rates stay as they were seen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trials_to_settle: Option<usize>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Side {
    pub status: Status,
    pub trials: Tally,
}
