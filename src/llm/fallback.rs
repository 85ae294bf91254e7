//! What a request can do without when a model turns it down.

use super::error::{ModelError, TransientFailure};
use super::message::Message;
use super::request::Request;

/// A part of a request that not every model takes.
#[derive(Clone, Copy, PartialEq)]
pub enum Extra {
    Schema,
    Media,
    CacheMarks,
}

/// A model took a request only without one of its extras. That holds for the rest of one trial.
pub struct Fallback {
    pub model: String,
    pub extra: Extra,
    pub refusal: ModelError,
}

impl Extra {
    /// The schema or the media that a request has. None has both.
    pub fn of(request: Request) -> Option<Self> {
        let has_media = |message: &Message| match message {
            Message::Results(results) => results.iter().any(|result| !result.media.is_empty()),
            _ => false,
        };
        if request.schema.is_some() {
            Some(Self::Schema)
        } else {
            request.messages.iter().any(has_media).then_some(Self::Media)
        }
    }

    /// Whether the request might get through without this extra.
    pub fn may_cause(self, error: &ModelError) -> bool {
        match error {
            _ if self == Self::CacheMarks => matches!(error, ModelError::Rejected(_)),
            ModelError::Rejected(_) | ModelError::TooManyTools(_) | ModelError::NotFound { .. } => true,
            // HTTP 500 is also how some endpoints refuse an image.
            ModelError::OtherStatus(answer)
            | ModelError::GaveUp {
                last: TransientFailure::Answered(answer),
                ..
            } => answer.status == 500 && self == Self::Media,
            _ => false,
        }
    }
}

impl std::fmt::Display for Fallback {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let loss = match self.extra {
            Extra::Schema => "structured output, so the prompt alone described the answer",
            Extra::Media => "images or audio, so it got only their descriptions",
            Extra::CacheMarks => "the marks for prompt caching, so its input may have cost more",
        };
        // Later lines hold advice for a request that fails altogether.
        let refusal = self.refusal.to_string();
        write!(
            f,
            "{} did not take {loss} ({})",
            self.model,
            refusal.lines().next().unwrap_or_default()
        )
    }
}
