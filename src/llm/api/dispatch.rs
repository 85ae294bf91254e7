//! Hands a request or a reply to the API that it belongs to, and does what is the same for all three.

use serde_json::Value;

use super::params::EncodeParams;
use super::{chat, messages, responses};
use crate::llm::error::AttemptError;
use crate::llm::message::Reply;
use crate::llm::speech;
use crate::record::Usage;

/// Where the APIs and their imitators count cached tokens, below `usage`.
const CACHE_READS: [&str; 5] = [
    "/prompt_tokens_details/cached_tokens",
    "/input_tokens_details/cached_tokens",
    "/cache_read_input_tokens",
    "/prompt_cache_hit_tokens",
    "/cached_tokens",
];
const CACHE_WRITES: [&str; 3] = [
    "/prompt_tokens_details/cache_write_tokens",
    "/input_tokens_details/cache_write_tokens",
    "/cache_creation_input_tokens",
];

#[derive(Clone, Copy, PartialEq)]
pub enum ModelApi {
    Chat,
    Responses,
    Messages,
}

impl ModelApi {
    pub fn encode(self, params: EncodeParams) -> Value {
        let mut body = match self {
            Self::Chat => chat::encode(params),
            Self::Responses => responses::encode(params),
            Self::Messages => messages::encode(params),
        };
        // Some gateways stream unless they are told not to.
        body["stream"] = false.into();
        if let Some(temperature) = params.temperature {
            body["temperature"] = temperature.into();
        }
        body
    }

    pub fn decode(self, body: &Value) -> Result<Reply, AttemptError> {
        let mut decoded = match self {
            Self::Chat => chat::decode(body),
            Self::Responses => responses::decode(body),
            Self::Messages => messages::decode(body),
        }?;
        decoded.reply.text = speech::without_reasoning(&decoded.reply.text);
        decoded.into_reply()
    }

    pub fn usage(self, body: &Value) -> Usage {
        let cached_tokens = token_count(body, &CACHE_READS);
        let cache_write_tokens = token_count(body, &CACHE_WRITES);
        let input_tokens = self.input_tokens(body, cached_tokens.unwrap_or(0), cache_write_tokens.unwrap_or(0));
        let output_tokens = self.output_tokens(body, input_tokens);
        Usage {
            requests: 1,
            input_tokens,
            cached_tokens,
            cache_write_tokens,
            output_tokens,
            ..Usage::default()
        }
    }

    /// All of them, cached or not.
    fn input_tokens(self, body: &Value, cached: u64, written: u64) -> Option<u64> {
        let place = if self == Self::Chat {
            "/prompt_tokens"
        } else {
            "/input_tokens"
        };
        let reported = token_count(body, &[place])?;
        let in_cache = cached.saturating_add(written);
        let left_out = match self {
            Self::Messages => in_cache,
            // Some compatible endpoints count as Anthropic does.
            Self::Chat | Self::Responses if cached.max(written) > reported => in_cache,
            Self::Chat | Self::Responses => 0,
        };
        Some(reported.saturating_add(left_out))
    }

    fn output_tokens(self, body: &Value, input_tokens: Option<u64>) -> Option<u64> {
        if self != Self::Chat {
            return token_count(body, &["/output_tokens"]);
        }
        // Gemini counts reasoning only in the total.
        let total = token_count(body, &["/total_tokens"]);
        let beyond_input = total
            .zip(input_tokens)
            .map(|(total, input)| total.saturating_sub(input));
        token_count(body, &["/completion_tokens"]).max(beyond_input)
    }
}

fn token_count(body: &Value, places: &[&str]) -> Option<u64> {
    places
        .iter()
        .filter_map(|place| body["usage"].pointer(place)?.as_u64())
        .max()
}
