//! Why something did not pass.

use super::Status;
use super::cause::CauseKind;

/// Why something did not pass.
#[derive(Clone, Debug)]
pub struct Failure {
    pub status: Status,
    pub message: String,
    /// The cause, where it is known for certain.
    pub cause_kind: Option<CauseKind>,
    /// Present if waiting may cure it.
    pub outage: Option<Outage>,
    /// Nothing but the cleaning up went wrong.
    pub is_of_teardown: bool,
}

impl Failure {
    pub fn new(status: Status, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), cause_kind: None, outage: None, is_of_teardown: false }
    }

    pub fn skipped(message: impl Into<String>) -> Self {
        Self::new(Status::Skipped, message)
    }

    pub fn caused_by(self, cause_kind: CauseKind) -> Self {
        Self { cause_kind: Some(cause_kind), ..self }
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
            cause_kind: a.cause_kind.or(b.cause_kind),
            outage: None,
            is_of_teardown: a.is_of_teardown && b.is_of_teardown,
        };
        faults.into_iter().reduce(join).map_or(Ok(()), Err)
    }
}

/// How far a request got before the server stopped answering.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outage {
    NotRun,
    MayHaveRun,
}
