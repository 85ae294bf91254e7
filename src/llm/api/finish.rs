//! What a reply's finish reason means. One table serves all APIs, since gateways pass each other's words on.

use crate::llm::error::{AttemptError, ContextOverflow, ModelError, ModelRefusal, TransientFailure};
use crate::llm::message::Reply;
use crate::util::text;

/// A reply as it was read, before it is known to be an answer.
pub struct Decoded {
    pub reply: Reply,
    pub finish_reason: Option<String>,
    /// What the provider says about a refusal, beside the reply's text.
    pub details: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Finish {
    Done,
    TokenLimit,
    ContextFull,
    Refused,
    /// The provider broke off, and another attempt may get through.
    Interrupted,
    /// The model wrote something that the provider could not use.
    Malformed,
    Unknown,
}

impl Finish {
    pub fn of(reason: &str) -> Self {
        // Gemini adds its own reason after a colon, as in `content_filter: PROHIBITED_CONTENT`.
        let reason = reason.to_lowercase();
        match reason.split(':').next().unwrap_or_default().trim() {
            "stop" | "end_turn" | "stop_sequence" | "eos" | "eos_token" | "complete" | "completed" => Self::Done,
            "tool_calls" | "tool_call" | "tool_use" | "function_call" => Self::Done,
            "length" | "max_tokens" | "max_output_tokens" | "incomplete" => Self::TokenLimit,
            "model_length" | "model_context_window_exceeded" => Self::ContextFull,
            "content_filter" | "refusal" | "sensitive" | "guardrail_intervened" => Self::Refused,
            "safety" | "recitation" | "blocklist" | "prohibited_content" | "spii" | "image_safety" => Self::Refused,
            "error" | "failed" | "network_error" | "insufficient_system_resource" | "abort" => Self::Interrupted,
            "pause_turn" | "schema_enforcement_failed" => Self::Interrupted,
            "function_call_filter" | "malformed_function_call" | "malformed_response" => Self::Malformed,
            "unexpected_tool_call" | "too_many_tool_calls" | "missing_thought_signature" => Self::Malformed,
            _ => Self::Unknown,
        }
    }
}

impl Decoded {
    /// The reply, if it is finished or has reached its token limit.
    pub fn into_reply(self) -> Result<Reply, AttemptError> {
        let Self {
            reply,
            finish_reason,
            mut details,
        } = self;
        let Some(reason) = finish_reason.filter(|reason| !reason.is_empty()) else {
            // Some endpoints give no reason with calls. Those are no answer yet, so nothing passes on them.
            return if reply.calls.is_empty() {
                Err(ModelError::NoFinishReason.into())
            } else {
                Ok(reply)
            };
        };
        let finish_reason = text::excerpt(&reason, 100);
        let error = match Finish::of(&reason) {
            Finish::Done if reply.calls.is_empty() && announces_calls(&reason) => {
                ModelError::Unfinished { finish_reason }
            }
            Finish::Done => return Ok(reply),
            Finish::TokenLimit => {
                return Ok(Reply {
                    is_cut_off: true,
                    ..reply
                });
            }
            Finish::Interrupted => return Err(TransientFailure::Interrupted { finish_reason }.into()),
            Finish::ContextFull => ModelError::Overflow(ContextOverflow::WhileReplying),
            Finish::Refused => {
                details.push(reply.text);
                details.retain(|detail| !detail.trim().is_empty());
                let details = details.iter().map(|detail| text::excerpt(detail, 400)).collect();
                ModelError::Refused(ModelRefusal::InReply { finish_reason, details })
            }
            Finish::Malformed | Finish::Unknown => ModelError::Unfinished { finish_reason },
        };
        Err(error.into())
    }
}

/// With such a reason and no call, a call was lost on the way.
fn announces_calls(reason: &str) -> bool {
    let reason = reason.to_lowercase();
    reason.starts_with("tool_") || reason == "function_call"
}
