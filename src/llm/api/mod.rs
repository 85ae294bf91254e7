//! The three wire formats. Replies are read leniently: unknown fields and blocks are normal.

mod chat;
mod messages;
mod responses;

use serde_json::Value;

use super::provider::Endpoint;
use super::retry::Setback;
use super::{Reply, Request, RoleSettings};

#[derive(Clone, Copy, PartialEq)]
pub enum Api {
    Chat,
    Responses,
    Messages,
}

/// Everything that goes into one request.
#[derive(Clone, Copy)]
pub struct Order<'a> {
    pub endpoint: &'a Endpoint,
    pub model: &'a str,
    pub settings: &'a RoleSettings,
    pub request: Request<'a>,
    pub with_media: bool,
}

impl Api {
    pub fn encode(self, order: Order) -> Value {
        let mut body = match self {
            Self::Chat => chat::encode(order),
            Self::Responses => responses::encode(order),
            Self::Messages => messages::encode(order),
        };
        if let Some(temperature) = order.settings.temperature {
            body["temperature"] = temperature.into();
        }
        body
    }

    pub fn decode(self, body: Value) -> Result<Reply, Setback> {
        let mut reply = match self {
            Self::Chat => chat::decode(body),
            Self::Responses => responses::decode(body),
            Self::Messages => messages::decode(body),
        }?;
        if let Some(thinking) = reply.text.trim_start().strip_prefix("<think>") {
            reply.text = thinking.split_once("</think>").map_or("", |(_, answer)| answer).to_owned();
        }
        reply.text = reply.text.trim().to_owned();
        Ok(reply)
    }

    pub fn usage(self, body: &Value) -> super::Usage {
        let usage = &body["usage"];
        let count = |pointer: &str| usage.pointer(pointer).and_then(Value::as_u64);
        let (input_tokens, cached_tokens, output_tokens) = match self {
            Self::Chat => {
                // Gemini counts reasoning only in the total.
                let rest = count("/total_tokens")
                    .zip(count("/prompt_tokens"))
                    .map(|(total, input)| total.saturating_sub(input));
                (
                    count("/prompt_tokens"),
                    count("/prompt_tokens_details/cached_tokens"),
                    count("/completion_tokens").max(rest),
                )
            }
            Self::Responses => {
                (count("/input_tokens"), count("/input_tokens_details/cached_tokens"), count("/output_tokens"))
            }
            Self::Messages => {
                let cached = [count("/cache_read_input_tokens"), count("/cache_creation_input_tokens")];
                (
                    count("/input_tokens").map(|fresh| cached.into_iter().flatten().fold(fresh, u64::saturating_add)),
                    cached[0],
                    count("/output_tokens"),
                )
            }
        };
        super::Usage { requests: 1, input_tokens, cached_tokens, output_tokens, ..Default::default() }
    }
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
