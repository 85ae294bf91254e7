//! Why an agent gave no answer. None of it says anything about the server.

use std::time::Duration;

use crate::gateway::TurnEnd;
use crate::process::SpawnError;
use crate::record::Failure;
use crate::util::text;

/// Worded to follow the agent's name.
#[derive(Debug, thiserror::Error)]
pub enum ExternalError {
    #[error("cannot start: {0}")]
    Spawn(#[from] SpawnError),
    #[error("cannot be given a home folder: {0}")]
    NoHome(std::io::Error),
    #[error("cannot be given a port for its tools: {0}")]
    NoPort(std::io::Error),
    /// Holds how it ended, and what it last wrote.
    #[error("{0}")]
    Gone(String),
    #[error("wrote more than mcp-t keeps of one message")]
    TooMuchOutput,
    #[error("had not {awaited} after {} (`start_timeout`){last_words}", text::duration(*limit))]
    SlowStart {
        awaited: Awaited,
        limit: Duration,
        last_words: String,
    },
    #[error("speaks version {0} of the Agent Client Protocol, and mcp-t speaks version 1")]
    OtherVersion(String),
    #[error("asks for a login ({said}); it has a fresh home folder, so {advice}")]
    NeedsLogin { said: String, advice: String },
    #[error("answered `{method}` with an error: {said}")]
    Refused { method: &'static str, said: String },
    #[error("answered `{method}` without `{field}`")]
    Incomplete { method: &'static str, field: &'static str },
    #[error("ended its turn unfinished, with the reason `{0}`")]
    Unfinished(String),
    #[error("ended its turn without a word")]
    Silent,
    #[error("reported an error: {0}")]
    Reported(String),
    #[error("must reply with a JSON object that has `answer` or `error` as text, but sent: {0}")]
    NotAnAnswer(String),
    #[error("answered without having listed the tools of `{0}`, whose address is in `servers`")]
    ToolsUnlisted(String),
    #[error("did not answer: {0}")]
    Unreachable(String),
    #[error("answered with HTTP {status}: {body}")]
    Http { status: u16, body: String },
    /// The gateway ended the turn.
    #[error("{0}")]
    Stopped(#[from] TurnEnd),
}

impl From<Failure> for ExternalError {
    fn from(failure: Failure) -> Self {
        Self::Stopped(failure.into())
    }
}

/// What a program has to do before its first turn.
#[derive(Clone, Copy, Debug, strum::Display)]
pub enum Awaited {
    #[strum(to_string = "answered `initialize`")]
    Greeting,
    #[strum(to_string = "opened a session")]
    Session,
    #[strum(to_string = "listed the tools")]
    ToolList,
}
