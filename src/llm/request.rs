//! One request to a model, the same for every API.

use serde_json::Value;

use super::message::{EndState, Message};
use super::system_prompt::SystemPrompt;
use super::tools::{ToolOffer, ToolSpec};

/// How much of a request later ones start with, so that a provider's cache pays off.
#[derive(Clone, Copy, PartialEq)]
pub enum Reuse {
    Nothing,
    /// Its tools and its system prompt, which other cases have too.
    Opening,
    /// All of it, since the conversation goes on.
    Conversation,
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub system: &'a SystemPrompt,
    pub messages: &'a [Message],
    pub tools: Option<&'a ToolOffer>,
    /// The JSON Schema of the answer, for APIs that can enforce one.
    pub schema: Option<&'a Value>,
    /// A limit on the reply that the caller wants. A reply that reaches it is no error.
    pub max_tokens: Option<usize>,
    pub reuse: Reuse,
}

impl<'a> Request<'a> {
    pub fn new(system: &'a SystemPrompt, messages: &'a [Message]) -> Self {
        Self {
            system,
            messages,
            tools: None,
            schema: None,
            max_tokens: None,
            reuse: Reuse::Nothing,
        }
    }

    /// Empty unless the request is the judge's.
    pub(super) fn end_state(&self) -> &'a [EndState] {
        match self.messages.first() {
            Some(Message::Brief(brief)) => &brief.end_state,
            _ => &[],
        }
    }

    /// The tools as the provider gets them.
    pub(super) fn offered_tools(&self) -> Vec<&'a ToolSpec> {
        self.tools.map(|offer| offer.adapted().collect()).unwrap_or_default()
    }
}
