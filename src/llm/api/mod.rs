//! The three wire formats. Replies are read leniently: unknown fields and blocks are normal.

mod chat;
mod finish;
mod messages;
mod responses;

use serde_json::Value;

use super::provider::Endpoint;
use super::retry::AttemptError;
use super::{Reply, Request, RoleSettings, speech};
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
pub enum Api {
    Chat,
    Responses,
    Messages,
}

/// Everything that goes into one request.
#[derive(Clone, Copy)]
pub struct EncodeParams<'a> {
    pub endpoint: &'a Endpoint,
    pub model: &'a str,
    pub settings: &'a RoleSettings,
    pub request: Request<'a>,
    pub with_media: bool,
}

impl EncodeParams<'_> {
    /// The lower of the request's limit and the role's.
    pub fn max_tokens(&self) -> Option<usize> {
        [self.request.max_tokens, self.settings.max_output_tokens].into_iter().flatten().min()
    }
}

impl Api {
    pub fn encode(self, order: EncodeParams) -> Value {
        let mut body = match self {
            Self::Chat => chat::encode(order),
            Self::Responses => responses::encode(order),
            Self::Messages => messages::encode(order),
        };
        // Some gateways stream unless they are told not to.
        body["stream"] = false.into();
        if let Some(temperature) = order.settings.temperature {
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
        let count = |place| token_count(body, &[place]);
        let cached_tokens = token_count(body, &CACHE_READS);
        let cached = cached_tokens.unwrap_or(0);
        let input = count(if self == Self::Chat { "/prompt_tokens" } else { "/input_tokens" });
        let input_tokens = input.map(|input| match self {
            Self::Messages => input.saturating_add(cached).saturating_add(cache_writes(body)),
            // Some compatible endpoints count as Anthropic does.
            _ if cached > input => input.saturating_add(cached),
            _ => input,
        });
        let output_tokens = if self == Self::Chat {
            // Gemini counts reasoning only in the total.
            let rest = count("/total_tokens").zip(input_tokens).map(|(total, input)| total.saturating_sub(input));
            count("/completion_tokens").max(rest)
        } else {
            count("/output_tokens")
        };
        Usage { requests: 1, input_tokens, cached_tokens, output_tokens, ..Usage::default() }
    }
}

/// How many of the input tokens were written to the provider's cache.
pub fn cache_writes(body: &Value) -> u64 {
    token_count(body, &CACHE_WRITES).unwrap_or(0)
}

fn token_count(body: &Value, places: &[&str]) -> Option<u64> {
    places.iter().filter_map(|place| body["usage"].pointer(place)?.as_u64()).max()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The text of the blocks of one type, joined.
fn text_of<'a>(blocks: impl Iterator<Item = &'a Value>, kind: &str) -> String {
    blocks
        .filter(|block| block["type"] == kind)
        .filter_map(|block| block["text"].as_str())
        .collect::<Vec<_>>()
        .join("\n")
}
