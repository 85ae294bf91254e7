//! What happened in one trial. Everything here is stored, so fields may be added but never renamed.

mod cause;
mod hold;
mod probed;
mod turn;
mod view;

use std::collections::BTreeMap;

pub use cause::{Blame, Cause, Confusion, Missed, Opinion};
pub use hold::{Hold, HoldReason};
pub use probed::{
    CheckResult, CheckStatus, Confidence, Direction, Finding, Probed, Proof, RevisionResult, Severity, Shown, Unprobed,
    tally,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
pub use turn::{Aside, Ending, Speaker, ToolCall, Turn};
pub use view::{View, readable};

use crate::llm::{Asked, Role, Usage};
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
    /// The cause, where it is known for certain.
    pub blame: Option<Blame>,
    /// Present if waiting may cure it.
    pub outage: Option<Outage>,
    /// Nothing but the cleaning up went wrong.
    pub is_of_teardown: bool,
}

/// How far a request got before the server stopped answering.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outage {
    NotRun,
    MayHaveRun,
}

impl Outage {
    pub fn of(error: &McpError) -> Option<Self> {
        match error {
            McpError::Http { status: 429 | 503, .. } => Some(Self::NotRun),
            McpError::Timeout(_) | McpError::Lost(_) | McpError::Http { status: 502 | 504, .. } => {
                Some(Self::MayHaveRun)
            }
            _ => None,
        }
    }
}

impl Fault {
    pub fn new(status: Status, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), blame: None, outage: None, is_of_teardown: false }
    }

    pub fn skipped(message: impl Into<String>) -> Self {
        Self::new(Status::Skipped, message)
    }

    pub fn blamed(self, blame: Blame) -> Self {
        Self { blame: Some(blame), ..self }
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(Status::Failed, message)
    }

    pub fn error(message: impl Into<String>) -> Self {
        Self::new(Status::Error, message)
    }

    pub fn within(self, context: &str) -> Self {
        Self { message: format!("{context}: {}", self.message), ..self }
    }

    /// Several faults as one. A failure is certain, so it outweighs an error.
    pub fn all(faults: impl IntoIterator<Item = Self>) -> Result<(), Self> {
        let join = |a: Self, b: Self| Self {
            status: if b.status == Status::Failed { b.status } else { a.status },
            message: a.message + "\n" + &b.message,
            blame: a.blame.or(b.blame),
            outage: None,
            is_of_teardown: a.is_of_teardown && b.is_of_teardown,
        };
        faults.into_iter().reduce(join).map_or(Ok(()), Err)
    }
}

impl From<McpError> for Fault {
    fn from(error: McpError) -> Self {
        let outage = Outage::of(&error);
        let blame = match error {
            _ if !error.is_servers_fault() => return Self { outage, ..Self::error(error.to_string()) },
            McpError::Lost(_) => Blame::ServerCrash,
            McpError::Timeout(_) => Blame::ServerTimeout,
            _ => Blame::ServerError,
        };
        Self { outage, ..Self::failed(error.to_string()).blamed(blame) }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Trial {
    /// From 1; 0 in a run from before there were several.
    #[serde(skip_serializing_if = "is_zero")]
    pub number: usize,
    pub status: Status,
    pub message: String,
    pub execution_time: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timestamp: Option<jiff::Timestamp>,
    /// The trace whose context the server was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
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
    pub model_requests: Vec<Asked>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// The errors of the attempts before this one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub earlier_errors: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub confusions: Vec<Confusion>,
    #[serde(skip)]
    pub missed: Vec<Missed>,
    /// A name in the case that is almost surely a typo of one that the server has.
    #[serde(skip)]
    pub misspelling: Option<String>,
    /// It would have passed but for its teardown.
    #[serde(skip)]
    pub only_teardown_failed: bool,
    /// A conversation's saved values, with which edited criteria can be filled in later.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub values: Value,
    /// Stored with the case, not with the trial.
    #[serde(skip)]
    pub probed: Option<Probed>,
}

fn is_zero(number: &usize) -> bool {
    *number == 0
}

impl Trial {
    /// A span goes by its start, so that its id need not be stored.
    pub fn span_id(trace_id: &str, start: jiff::Timestamp) -> String {
        let (whole, nanoseconds) = (format!("{trace_id}{start}"), start.subsec_nanosecond());
        format!("{}{nanoseconds:08x}", crate::text::short_hash(&whole))
    }

    /// The W3C trace context of a request that starts then, if the trial is traced.
    pub fn traceparent(&self, start: Option<jiff::Timestamp>) -> Option<String> {
        self.trace_id
            .as_ref()
            .zip(start)
            .map(|(trace_id, start)| format!("00-{trace_id}-{}-01", Self::span_id(trace_id, start)))
    }

    pub fn calls(&self) -> impl DoubleEndedIterator<Item = &ToolCall> {
        self.turns.iter().flat_map(|turn| &turn.tool_calls)
    }

    /// The calls that were held back, each with its tool.
    pub fn holds(&self) -> impl Iterator<Item = (&str, Hold)> {
        self.calls().filter_map(|call| Some((call.tool_name.as_str(), call.held_back?)))
    }

    /// The first failure of its teardown.
    pub fn failed_teardown(&self) -> Option<&StepRecord> {
        self.steps
            .iter()
            .find(|step| step.phase == Phase::Teardown && matches!(step.status, Status::Failed | Status::Error))
    }

    pub fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }
}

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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_code: Option<i64>,
    /// How the arguments of a refused call break the tool's input schema.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub invalid_arguments: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub asides: Vec<Aside>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub assertions: Vec<Check>,
}

impl StepRecord {
    pub fn title(&self) -> String {
        format!("{} {}, {}", self.phase.label(), self.number, self.step)
    }

    /// The kind of action, such as `call`, and what it names.
    pub fn action(&self) -> (&str, &str) {
        self.action.as_ref().unwrap_or(&self.step).split_once(' ').unwrap_or_default()
    }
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
        (self.status != Status::Passed)
            .then(|| Fault::new(self.status, format!("{} ({})", self.message_head(), self.at) + self.message_rest()))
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
    /// Each judge's own verdict, where there were several. The other fields are those of one in the majority.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub panel: Vec<Vote>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub split: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Vote {
    pub model: String,
    pub verdict: Verdict,
    pub message: String,
    pub criteria: Vec<Criterion>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Criterion {
    pub criterion: String,
    pub quotes: Vec<Quote>,
    pub reasoning: String,
    /// The criterion is that something did not happen, so a pass may have no quote.
    pub absence: bool,
    pub verdict: Verdict,
}

#[derive(Clone, Serialize, Deserialize)]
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
    pub fn of(outcome: &Result<(), Fault>) -> Self {
        match outcome {
            Ok(()) => Self::Pass,
            Err(fault) if fault.status == Status::Failed => Self::Fail,
            Err(_) => Self::Unsure,
        }
    }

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
