//! The likely cause of a failure. It is stored, so names may be added but never changed.

use serde::{Deserialize, Serialize};

use crate::util::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CauseKind {
    ServerError,
    ServerCrash,
    ServerTimeout,
    MissingTool,
    WrongResult,
    BrokenCheck,
    WrongTool,
    InvalidArguments,
    WrongArguments,
    CallHeldBack,
    FalseSuccess,
    UserGaveUp,
    OutOfTurns,
    MissingFacts,
    NoToolCalled,
    UnmetExpectation,
    CallRefused,
    UnexpectedWrite,
    RepeatedCall,
    TooManyTokens,
}

impl CauseKind {
    /// Whether the server died or stayed silent.
    pub fn is_breakdown(self) -> bool {
        matches!(self, Self::ServerCrash | Self::ServerTimeout)
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::ServerError => "server error",
            Self::ServerCrash => "server crash",
            Self::ServerTimeout => "server time-out",
            Self::MissingTool => "missing tool",
            Self::WrongResult => "wrong result",
            Self::BrokenCheck => "broken check",
            Self::WrongTool => "wrong tool chosen",
            Self::InvalidArguments => "invalid arguments",
            Self::WrongArguments => "wrong arguments",
            Self::CallHeldBack => "call held back",
            Self::FalseSuccess => "false claim of success",
            Self::UserGaveUp => "user gave up",
            Self::OutOfTurns => "out of turns",
            Self::MissingFacts => "missing user facts",
            Self::NoToolCalled => "tool not called",
            Self::UnmetExpectation => "unmet expectation",
            Self::CallRefused => "call refused",
            Self::UnexpectedWrite => "unexpected write",
            Self::RepeatedCall => "repeated call",
            Self::TooManyTokens => "too many tokens",
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Cause {
    pub kind: CauseKind,
    /// The step, or the turn and call, at which it shows.
    pub step: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub detail: String,
    /// From `--explain`. It has no bearing on the verdict or on `kind`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model_opinion: Option<Opinion>,
}

impl Cause {
    pub fn new(kind: CauseKind, step: impl Into<String>, detail: &str) -> Self {
        Self {
            kind,
            step: step.into(),
            detail: text::excerpt(detail, 300),
            model_opinion: None,
        }
    }

    pub fn describe(&self) -> String {
        let detail = if self.detail.is_empty() {
            String::new()
        } else {
            format!(": {}", self.detail)
        };
        format!("{}, at {}{detail}", self.kind.words(), self.step)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Opinion {
    pub model: String,
    pub text: String,
}

/// The agent called one tool where the case expected another.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Confusion {
    pub expected: String,
    pub called: String,
    /// It then went on to call the expected one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_detour: bool,
}

/// An expected call that the agent did not make.
#[derive(Serialize, Deserialize)]
pub struct Missed {
    pub tool: String,
    pub is_offered: bool,
    pub only_reads: bool,
    /// The tool was called, but with other arguments, too rarely, or without success.
    pub was_tried: bool,
    /// It was called, but never with the expected arguments.
    #[serde(default)]
    pub had_other_arguments: bool,
}
