//! Why something did not pass.

use std::fmt::Display;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::cause::CauseKind;
use super::status::Status;
use crate::util::text;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub status: Status,
    pub message: String,
    pub origin: FailureOrigin,
    /// The cause, where it is known for certain.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause_kind: Option<CauseKind>,
    /// Present if waiting may cure it.
    #[serde(skip)]
    pub outage: Option<Outage>,
}

/// The part of a trial in which something went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureOrigin {
    /// Setup, steps, the conversation, or a check that needs no model.
    Case,
    Judge,
    /// The recording of the models' replies could not be written, or was not used up.
    Recording,
    Teardown,
    /// Ctrl-C or `--fail-fast` ended the run first.
    RunStopped,
}

/// How far a request got before the server stopped answering.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outage {
    NotRun,
    MayHaveRun,
}

impl Failure {
    pub fn new(status: Status, message: impl Display) -> Self {
        Self {
            status,
            message: message.to_string(),
            origin: FailureOrigin::Case,
            cause_kind: None,
            outage: None,
        }
    }

    pub fn failed(message: impl Display) -> Self {
        Self::new(Status::Failed, message)
    }

    pub fn error(message: impl Display) -> Self {
        Self::new(Status::Error, message)
    }

    pub fn skipped(message: impl Display) -> Self {
        Self::new(Status::Skipped, message)
    }

    pub fn interrupted() -> Self {
        Self::skipped("interrupted").during(FailureOrigin::RunStopped)
    }

    pub fn failed_fast() -> Self {
        Self::skipped("not run, because of --fail-fast").during(FailureOrigin::RunStopped)
    }

    /// The server did not answer within a step's `timeout`.
    pub fn step_timed_out(limit: Duration) -> Self {
        let failure = Self::failed(format!("it timed out after {} (`timeout`)", text::duration(limit)));
        Self {
            outage: Some(Outage::MayHaveRun),
            ..failure.caused_by(CauseKind::ServerTimeout)
        }
    }

    pub fn caused_by(self, cause_kind: CauseKind) -> Self {
        Self {
            cause_kind: Some(cause_kind),
            ..self
        }
    }

    pub fn during(self, origin: FailureOrigin) -> Self {
        Self { origin, ..self }
    }

    pub fn within(self, context: &str) -> Self {
        Self {
            message: format!("{context}: {}", self.message),
            ..self
        }
    }

    /// Adds a file and line to the first line of the message.
    pub fn at(mut self, place: &str) -> Self {
        let end_of_line = self.message.lines().next().map_or(0, str::len);
        self.message.insert_str(end_of_line, &format!(" ({place})"));
        self
    }

    /// Several as one. A failure is certain, so it outweighs an error.
    pub fn all(failures: impl IntoIterator<Item = Self>) -> Result<(), Self> {
        let mut failures = failures.into_iter();
        let Some(mut joined) = failures.next() else {
            return Ok(());
        };
        for next in failures {
            if next.status == Status::Failed {
                joined.status = Status::Failed;
            }
            joined.message = format!("{}\n{}", joined.message, next.message);
            if joined.cause_kind.is_none() || next.cause_kind == Some(CauseKind::ServerCrash) {
                joined.cause_kind = next.cause_kind;
            }
            joined.outage = None;
        }
        Err(joined)
    }
}
