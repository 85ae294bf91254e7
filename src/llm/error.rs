//! The ways in which a model gives no usable reply. None of them says anything about the server.

use std::sync::Arc;
use std::time::Duration;

use super::recording::ReplayMismatch;
use super::system_prompt::PromptError;
use crate::record::Role;
use crate::util::net::BodyError;
use crate::util::{UserError, text};

#[derive(Clone, Debug, thiserror::Error)]
pub enum ModelError {
    #[error(transparent)]
    Fatal(#[from] Halt),
    #[error(transparent)]
    Mismatch(#[from] ReplayMismatch),
    #[error(transparent)]
    Prompt(#[from] PromptError),
    #[error("no model plays the {0}")]
    NoModel(Role),

    // The provider did not take the request.
    #[error("the conversation no longer fits the model's context: {0}")]
    Overflow(ContextOverflow),
    #[error(
        "the endpoint cut the prompt without saying so: it read {read} tokens of at least {sent}; \
         raise its context length ({setting})"
    )]
    PromptCut {
        read: u64,
        sent: u64,
        setting: &'static str,
    },
    /// The request is not acceptable as it was written.
    #[error("{0}")]
    Rejected(ProviderAnswer),
    #[error("{0}; offer fewer tools with the server's `tools.include` or `tools.exclude`")]
    TooManyTools(ProviderAnswer),
    /// There is no such model, or none that takes all that the request holds.
    #[error("{answer}\n{}", check_address(url))]
    NotFound { answer: ProviderAnswer, url: String },
    #[error("{0}")]
    OtherStatus(ProviderAnswer),
    #[error("{last} (after {})", text::count(*attempts, "attempt"))]
    GaveUp { last: TransientFailure, attempts: usize },
    #[error("{url} did not answer with a JSON object: {body}")]
    NotJson { url: String, body: String },
    /// The HTTP client could not write the request, or read the reply.
    #[error("{}", text::causes(.0.as_ref()))]
    Client(Arc<dyn std::error::Error + Send + Sync>),

    // The reply is no answer.
    #[error("the model refused to answer: {0}")]
    Refused(ModelRefusal),
    #[error("the reply was cut off at its token limit; raise `max_output_tokens` for this role")]
    CutOff,
    #[error("the model used all {0} tokens of the server's `maxTokens` before it began to answer")]
    NoRoomToAnswer(usize),
    #[error("the reply ended with `{finish_reason}`, which does not mean that it is finished")]
    Unfinished { finish_reason: String },
    #[error("the reply has no finish reason, so it may not be finished")]
    NoFinishReason,
    #[error("the reply was empty, or held only reasoning")]
    Empty,
    #[error("its message was empty twice")]
    EmptyTwice,
    #[error("it twice gave no JSON answer to the server's form")]
    NoFormAnswer,
    #[error(
        "the reply has a tool call in its text, which the endpoint did not read as one; \
         check the endpoint's chat template and tool-call parser: {call}"
    )]
    CallInText { call: String },
    #[error("the server stopped waiting for the model's answer to its question")]
    TooSlowForServer,
}

impl UserError for ModelError {}

impl ModelError {
    /// Whether it is about the run or a recording, so that it is shown without the role that met it.
    pub fn stands_alone(&self) -> bool {
        matches!(self, Self::Fatal(_) | Self::Mismatch(_))
    }
}

/// Why no later request can succeed either, so that the run stops.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Halt {
    #[error("{answer}\nthe account behind {key_variable} is out of quota or credit")]
    OutOfQuota {
        answer: ProviderAnswer,
        key_variable: &'static str,
    },
    #[error("{answer}\ncheck the key in {key_variable}")]
    BadKey {
        answer: ProviderAnswer,
        key_variable: &'static str,
    },
    #[error("{answer}\n{}", check_address(url))]
    WrongAddress { answer: ProviderAnswer, url: String },
    #[error(
        "{0}\nremove `temperature` from this model's role under `models` in the suite; most reasoning models take none"
    )]
    TemperatureRefused(ProviderAnswer),
    #[error("the provider reports no token counts, so --max-tokens and --max-cost cannot be kept")]
    NoTokenCounts,
    #[error("the budget is spent: {used} tokens used, and --max-tokens is {max}")]
    TokensSpent { used: u64, max: u64 },
    #[error("the budget is spent: ${used:.4} used, and --max-cost is {max}")]
    MoneySpent { used: f64, max: f64 },
}

impl UserError for Halt {}

fn check_address(url: &str) -> String {
    format!("check the model's name, and that {url} is the right address")
}

/// What a provider sent in place of a reply.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{model} answered HTTP {status}: {message}")]
pub struct ProviderAnswer {
    pub model: String,
    pub status: u64,
    /// In the provider's words.
    pub message: String,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum ContextOverflow {
    /// The provider said so, in these words.
    #[error("{message}")]
    Reported { message: String },
    #[error("the reply was cut off")]
    WhileReplying,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum ModelRefusal {
    /// A content filter stopped the request.
    #[error("{0}")]
    Moderated(ProviderAnswer),
    #[error("the reply ended with `{finish_reason}`{}", each_after_semicolon(details))]
    InReply {
        finish_reason: String,
        details: Vec<String>,
    },
}

fn each_after_semicolon(details: &[String]) -> String {
    details.iter().flat_map(|detail| ["; ", detail]).collect()
}

/// A failure after which another attempt may get through.
#[derive(Clone, Debug, thiserror::Error)]
pub enum TransientFailure {
    #[error("{0}")]
    Answered(ProviderAnswer),
    #[error("{diagnosis}")]
    NoConnection { diagnosis: String },
    #[error("{}", text::causes(.0.as_ref()))]
    Network(Arc<reqwest::Error>),
    #[error("{0}")]
    Body(Arc<BodyError>),
    #[error("no reply within {} (--model-timeout)", text::duration(*.0))]
    TimedOut(Duration),
    #[error("the reply has no {0}")]
    MissingField(&'static str),
    #[error("the reply ended with `{finish_reason}`")]
    Interrupted { finish_reason: String },
}

impl TransientFailure {
    pub fn is_rate_limit(&self) -> bool {
        matches!(self, Self::Answered(ProviderAnswer { status: 402 | 429, .. }))
    }
}

/// How one attempt at a request failed.
#[derive(Debug, thiserror::Error)]
pub enum AttemptError {
    #[error(transparent)]
    Final(#[from] ModelError),
    #[error("{failure}")]
    Transient {
        failure: TransientFailure,
        asked_wait: Option<Duration>,
    },
}

impl From<Halt> for AttemptError {
    fn from(halt: Halt) -> Self {
        Self::Final(halt.into())
    }
}

impl From<TransientFailure> for AttemptError {
    fn from(failure: TransientFailure) -> Self {
        Self::Transient {
            failure,
            asked_wait: None,
        }
    }
}
