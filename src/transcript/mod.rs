//! What happened in one trial. Everything here is stored, so fields may be added but never renamed.

mod probed;
mod turn;
mod view;

use std::collections::BTreeMap;

pub use probed::{
    CheckResult, CheckStatus, Confidence, Direction, Finding, Probed, Proof, RevisionResult, Severity, Shown, Unprobed,
    tally,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
pub use turn::{Aside, Ending, Speaker, ToolCall, Turn};
pub use view::{View, readable};

use crate::llm::{Role, Usage};
use crate::mcp::McpError;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Passed,
    Failed,
    /// We could not tell.
    #[default]
    Error,
    Skipped,
}

impl Status {
    pub fn word(self) -> &'static str {
        ["passed", "failed", "error", "skipped"][self as usize]
    }
}

/// Why something did not pass.
#[derive(Clone, Debug)]
pub struct Fault {
    pub status: Status,
    pub message: String,
}

impl Fault {
    pub fn failed(message: impl Into<String>) -> Self {
        Self { status: Status::Failed, message: message.into() }
    }

    pub fn error(message: impl Into<String>) -> Self {
        Self { status: Status::Error, message: message.into() }
    }

    pub fn within(self, context: &str) -> Self {
        Self { message: format!("{context}: {}", self.message), ..self }
    }

    /// Several faults as one. A failure is certain, so it outweighs an error.
    pub fn all(faults: impl IntoIterator<Item = Self>) -> Result<(), Self> {
        let join = |a: Self, b: Self| Self {
            status: if b.status == Status::Failed { b.status } else { a.status },
            message: a.message + "\n" + &b.message,
        };
        faults.into_iter().reduce(join).map_or(Ok(()), Err)
    }
}

impl From<McpError> for Fault {
    fn from(error: McpError) -> Self {
        if error.is_servers_fault() { Self::failed(error.to_string()) } else { Self::error(error.to_string()) }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Trial {
    pub status: Status,
    pub message: String,
    pub execution_time: f64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub turns: Vec<Turn>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub completion_reason: Option<Ending>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<StepRecord>,
    /// The checks on the conversation that need no model.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub assertions: Vec<Check>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub success_criteria: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evaluation: Option<Evaluation>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub models: BTreeMap<Role, String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub usage: BTreeMap<Role, Usage>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// The errors of the attempts before this one, under `retries`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub earlier_errors: Vec<String>,
    /// Stored with the case, not with the trial.
    #[serde(skip)]
    pub probed: Option<Probed>,
}

impl Trial {
    pub fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Setup,
    #[default]
    Steps,
    Verify,
    Teardown,
}

impl Phase {
    pub fn label(self) -> &'static str {
        ["setup step", "step", "verify step", "teardown step"][self as usize]
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StepRecord {
    pub phase: Phase,
    pub number: usize,
    pub step: String,
    /// What it does, where `step` does not say so.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<String>,
    /// The file and line of the step.
    pub at: String,
    pub status: Status,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub identity: Option<String>,
    pub execution_time_ms: f64,
    /// How often the step was tried, under `eventually`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempts: Option<usize>,
    #[serde(skip_serializing_if = "Raw::is_none")]
    pub input_params: Raw,
    #[serde(skip_serializing_if = "Raw::is_none")]
    pub result: Raw,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub asides: Vec<Aside>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub assertions: Vec<Check>,
}

/// Redacted JSON kept as its text, which takes a tenth of the memory that a tree does.
#[derive(Default, Serialize, Deserialize)]
pub struct Raw(Option<Box<RawValue>>);

impl Raw {
    pub fn of(value: Value) -> Self {
        Self(
            serde_json::value::to_raw_value(&crate::secrets::redacted_json(value))
                .ok()
                .filter(|raw| raw.get() != "null"),
        )
    }

    pub fn is_none(&self) -> bool {
        self.0.is_none()
    }

    pub fn value(&self) -> Value {
        self.0.as_ref().and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default()
    }
}

/// The outcome of one assertion.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Check {
    pub assertion: String,
    pub at: String,
    pub status: Status,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
}

impl Check {
    pub fn new(assertion: String, at: &str, outcome: Result<(), Fault>) -> Self {
        let (status, message) =
            outcome.map_or_else(|fault| (fault.status, fault.message), |()| (Status::Passed, String::new()));
        Self { assertion, at: at.to_owned(), status, message }
    }

    pub fn fault(&self) -> Option<Fault> {
        (self.status != Status::Passed).then(|| Fault {
            status: self.status,
            message: format!("{} ({})", self.message_head(), self.at) + self.message_rest(),
        })
    }

    fn message_head(&self) -> &str {
        self.message.lines().next().unwrap_or_default()
    }

    fn message_rest(&self) -> &str {
        &self.message[self.message_head().len()..]
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Evaluation {
    /// The share of criteria that passed; absent where the judge gave no usable answer.
    pub overall_score: Option<f64>,
    pub criteria: Vec<Criterion>,
    /// What was cut from the transcript that the judge saw.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shortened: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rejected_answers: Vec<Rejected>,
}

#[derive(Serialize, Deserialize)]
pub struct Criterion {
    pub criterion: String,
    pub quotes: Vec<Quote>,
    pub reasoning: String,
    /// The criterion is that something did not happen, so a pass may have no quote.
    pub absence: bool,
    pub verdict: Verdict,
}

#[derive(Serialize, Deserialize)]
pub struct Quote {
    pub text: String,
    pub turn_number: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Pass,
    Fail,
    Unsure,
}

impl Verdict {
    pub fn status(self) -> Status {
        [Status::Passed, Status::Failed, Status::Error][self as usize]
    }

    pub fn word(self) -> &'static str {
        ["pass", "fail", "unsure"][self as usize]
    }
}

#[derive(Serialize, Deserialize)]
pub struct Rejected {
    pub answer: String,
    pub why: String,
}
