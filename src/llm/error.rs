//! The ways in which a model gives no usable reply. None of them says anything about the server.

#[derive(Clone, Debug, thiserror::Error)]
pub enum ModelError {
    /// No later request can succeed either, so the run stops.
    #[error("{0}")]
    Fatal(String),
    #[error("the conversation no longer fits the model's context: {0}")]
    Overflow(String),
    #[error("the model refused to answer: {0}")]
    Refused(String),
    /// A replayed request is not the recorded one.
    #[error("{0}")]
    Mismatch(String),
    /// The provider did not accept the request as it was written.
    #[error("{0}")]
    Rejected(String),
    #[error("{0}")]
    Failed(String),
}

impl ModelError {
    pub(super) fn cut_off() -> Self {
        Self::Failed("the reply was cut off at its token limit; raise `max_output_tokens` for this role".to_owned())
    }
}
