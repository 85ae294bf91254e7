//! What a step did, and how its assertions came out.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::action::ActionKind;
use super::turn::ServerMessage;
use super::{Failure, Status, readable_lines};
use crate::util::json::large;
use crate::util::secrets;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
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
        match self {
            Self::Setup => "setup step",
            Self::Steps => "step",
            Self::Verify => "verify step",
            Self::Teardown => "teardown step",
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, remote = "Self")]
pub struct StepRecord {
    pub phase: Phase,
    pub number: usize,
    pub step: String,
    /// Absent only where an old run does not tell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<ActionKind>,
    /// The tool, URI, prompt or method that a request names.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub subject: String,
    /// The first release's words for `kind` and `subject`.
    #[serde(skip_serializing)]
    pub action: Option<String>,
    /// The file and line of the step.
    pub at: String,
    pub status: Status,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub identity: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timestamp: Option<jiff::Timestamp>,
    pub execution_time_ms: f64,
    /// How often the step was tried, under `eventually`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempts: Option<usize>,
    #[serde(skip_serializing_if = "Raw::is_none")]
    pub input_params: Raw,
    #[serde(skip_serializing_if = "Raw::is_none")]
    pub result: Raw,
    /// The length of the result as it is read, noted while that is at hand as a tree.
    #[serde(skip)]
    pub readable_bytes: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_code: Option<i64>,
    /// The result or JSON-RPC error as the server spelt it, where the other fields do not keep that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reply_text: Option<String>,
    /// It ended in an error that the step did not ask for.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unexpected_error: bool,
    /// How the arguments of a refused call break the tool's input schema.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub invalid_arguments: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub asides: Vec<ServerMessage>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub assertions: Vec<Check>,
}

impl StepRecord {
    pub fn title(&self) -> String {
        format!("{} {}, {}", self.phase.label(), self.number, self.step)
    }

    /// Its kind, and what it names.
    pub fn action(&self) -> Option<(ActionKind, &str)> {
        Some((self.kind?, &self.subject))
    }

    pub fn set_result(&mut self, result: Value) {
        let clean = secrets::redacted_json(result);
        self.readable_bytes = Some(readable_bytes(&clean));
        self.result = Raw::of_redacted(&clean);
    }

    /// The length of what an agent would have read: the error, or else the result.
    pub fn answer_bytes(&self) -> usize {
        let known = self.error.as_ref().map(String::len).or(self.readable_bytes);
        known.unwrap_or_else(|| readable_bytes(&self.result.value()))
    }

    /// What stands for it if it never ends.
    pub fn unfinished(&self) -> Self {
        Self {
            phase: self.phase,
            number: self.number,
            step: self.step.clone(),
            kind: self.kind,
            subject: self.subject.clone(),
            at: self.at.clone(),
            message: "it did not finish".to_owned(),
            ..Self::default()
        }
    }
}

fn readable_bytes(result: &Value) -> usize {
    let with_newlines: usize = readable_lines(result).iter().map(|line| line.len() + 1).sum();
    with_newlines.saturating_sub(1)
}

/// Redacted JSON kept as its text, which takes a tenth of the memory that a tree does.
#[derive(Default, Serialize, Deserialize)]
pub struct Raw(Option<Box<RawValue>>);

impl Raw {
    pub fn of(value: Value) -> Self {
        Self::of_redacted(&secrets::redacted_json(value))
    }

    fn of_redacted(value: &Value) -> Self {
        if value.is_null() {
            return Self(None);
        }
        Self(large::to_raw(value).ok())
    }

    pub fn is_none(&self) -> bool {
        self.0.is_none()
    }

    pub fn value(&self) -> Value {
        self.0
            .as_ref()
            .and_then(|raw| large::parse(raw.get()).ok())
            .unwrap_or_default()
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
    pub fn new(assertion: String, at: &str, outcome: Result<(), Failure>) -> Self {
        let (status, message) = outcome.map_or_else(
            |fault| (fault.status, fault.message),
            |()| (Status::Passed, String::new()),
        );
        Self {
            assertion,
            at: at.to_owned(),
            status,
            message,
        }
    }

    pub fn failure(&self) -> Option<Failure> {
        (self.status != Status::Passed).then(|| Failure::new(self.status, &self.message).at(&self.at))
    }
}
