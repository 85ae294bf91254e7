//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::finish::Decoded;
use super::{EncodeParams, items, text_of};
use crate::llm::retry::AttemptError;
use crate::llm::{Call, Message, Reply, ToolResult};

/// The API demands a limit. This one leaves room for reasoning and needs no streaming.
const DEFAULT_MAX_TOKENS: usize = 16_000;

pub fn encode(order: EncodeParams) -> Value {
    let EncodeParams { request, settings, .. } = order;
    let unchanged_from = request.tools.map_or(0, |offer| offer.since_message);
    let encode = |(index, message): (usize, &Message)| match message {
        Message::User(text) => json!({"role": "user", "content": text}),
        Message::Assistant(reply) => json!({"role": "assistant", "content": assistant(reply, index >= unchanged_from)}),
        Message::Results(results) => {
            json!({"role": "user", "content": results.iter().map(|result| tool_result(result, order.with_media)).collect::<Value>()})
        }
    };
    let max_tokens = order.max_tokens().unwrap_or(DEFAULT_MAX_TOKENS);
    let mut body = json!({"model": order.model, "max_tokens": max_tokens});
    body["messages"] = request.messages.iter().enumerate().map(encode).collect();
    if !request.system.is_empty() {
        body["system"] = request.system.into();
    }
    if let Some(offer) = request.tools.filter(|offer| !offer.is_empty()) {
        let tool =
            |(name, description, schema)| json!({"name": name, "description": description, "input_schema": schema});
        body["tools"] = offer.adapted().map(tool).collect();
    }
    match request.schema {
        Some(schema) => body["output_config"]["format"] = json!({"type": "json_schema", "schema": schema}),
        // Writing to the cache costs extra, and only a conversation comes back to read it.
        None => body["cache_control"] = json!({"type": "ephemeral"}),
    }
    if let Some(effort) = &settings.reasoning_effort {
        body["output_config"]["effort"] = effort.as_str().into();
    }
    body
}

/// Thinking is signed together with the tools, so it is dropped once they have changed.
fn assistant(reply: &Reply, keep_thinking: bool) -> Vec<Value> {
    let is_refused = |block: &&Value| match block["type"].as_str() {
        Some("thinking" | "redacted_thinking") => !keep_thinking,
        Some("text") => block["text"].as_str().is_none_or(|text| text.trim().is_empty()),
        _ => false,
    };
    let mut blocks: Vec<Value> = reply.raw.iter().flat_map(items).filter(|block| !is_refused(block)).cloned().collect();
    for (echo, call) in blocks.iter_mut().filter(|block| block["type"] == "tool_use").zip(&reply.calls) {
        echo["id"] = call.id.as_str().into();
        if !echo["input"].is_object() {
            echo["input"] = call.echoed_arguments();
        }
    }
    if !blocks.iter().any(|block| block["type"] == "text" || block["type"] == "tool_use") {
        blocks.push(json!({"type": "text", "text": if reply.text.is_empty() { "(no answer)" } else { &reply.text }}));
    }
    blocks
}

fn tool_result(result: &ToolResult, with_media: bool) -> Value {
    let images = result.media.iter().filter(|media| with_media && media.is_image());
    let images = images.map(|image| json!({"type": "image", "source": {"type": "base64", "media_type": image.mime_type, "data": image.data}}));
    let content: Value = std::iter::once(json!({"type": "text", "text": result.text})).chain(images).collect();
    json!({"type": "tool_result", "tool_use_id": result.call_id, "content": content, "is_error": result.is_error})
}

pub fn decode(body: &Value) -> Result<Decoded, AttemptError> {
    let content = &body["content"];
    let finish_reason = body["stop_reason"].as_str().map(str::to_owned);
    if !content.is_array() && finish_reason.is_none() {
        return Err(AttemptError::passing("the reply has no content".to_owned()));
    }
    let calls = items(content).filter(|block| block["type"] == "tool_use");
    let reply = Reply {
        text: text_of(items(content), "text"),
        calls: calls.map(|call| Call::read(&call["id"], &call["name"], &call["input"])).collect(),
        raw: Some(content.clone()),
        ..Reply::default()
    };
    let details = ["category", "explanation"].into_iter().filter_map(|key| body["stop_details"][key].as_str());
    Ok(Decoded { reply, finish_reason, details: details.map(str::to_owned).collect() })
}
