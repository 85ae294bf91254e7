//! The ways in which a model gives no usable reply. None of them says anything about the server.

#[derive(Clone, Debug, thiserror::Error)]
pub enum ModelError {
    /// No later request can succeed either, so the run stops.
    #[error("{0}")]
    Fatal(String),
    #[error("the conversation no longer fits the model's context: {0}")]
    Overflow(String),
    #[error(
        "the endpoint cut the prompt without saying so: it read {read} tokens of at least {sent}; \
         raise its context length ({setting})"
    )]
    PromptCut { read: u64, sent: u64, setting: &'static str },
    #[error("the model refused to answer: {0}")]
    Refused(String),
    #[error("the reply was cut off at its token limit; raise `max_output_tokens` for this role")]
    CutOff,
    #[error("the model used all {0} tokens of the server's `maxTokens` before it began to answer")]
    NoRoomToAnswer(usize),
    #[error("the reply ended with `{0}`, which does not mean that it is finished")]
    Unfinished(String),
    #[error("the reply has no finish reason, so it may not be finished")]
    NoFinishReason,
    #[error("the reply was empty, or held only reasoning")]
    Empty,
    #[error(
        "the reply has a tool call in its text, which the endpoint did not read as one; \
         check the endpoint's chat template and tool-call parser: {0}"
    )]
    CallInText(String),
    #[error("the server stopped waiting for the model's answer to its question")]
    TooSlowForServer,
    /// A replayed request is not the recorded one.
    #[error("{0}")]
    Mismatch(String),
    /// The provider did not accept the request as it was written.
    #[error("{0}")]
    Rejected(String),
    /// There is no such model, or none that takes all that the request holds.
    #[error("{0}")]
    NotFound(String),
    /// The last attempt got HTTP 500, which is also how some endpoints refuse an image.
    #[error("{0}")]
    Internal(String),
    #[error("{0}")]
    Failed(String),
}
