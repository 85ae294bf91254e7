//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::blocks::{items, of_type, text_of};
use super::finish::Decoded;
use super::params::EncodeParams;
use crate::llm::error::{AttemptError, TransientFailure};
use crate::llm::message::{Call, Message, Reply, ToolResult};
use crate::llm::tools::ToolSpec;

/// The API demands a limit. This one leaves room for reasoning and needs no streaming.
const DEFAULT_MAX_TOKENS: usize = 16_000;

pub fn encode(params: EncodeParams) -> Value {
    let request = params.request;
    let max_tokens = params.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS);
    let mut body = json!({"model": params.model, "max_tokens": max_tokens});
    body["messages"] = messages(params).into();
    if !request.system.text().is_empty() {
        body["system"] = request.system.text().into();
    }
    let tools = request.offered_tools();
    if !tools.is_empty() {
        body["tools"] = tools.into_iter().map(tool).collect();
    }
    if let Some(schema) = request.schema {
        body["output_config"]["format"] = json!({"type": "json_schema", "schema": schema});
    }
    if let Some(effort) = params.reasoning_effort {
        body["output_config"]["effort"] = effort.into();
    }
    body
}

fn messages(params: EncodeParams) -> Vec<Value> {
    let tools_changed_at = params.request.tools.map_or(0, |offer| offer.since_message);
    let mut messages = Vec::new();
    for (index, message) in params.request.messages.iter().enumerate() {
        messages.push(match message {
            Message::User(text) | Message::Framing(text) => json!({"role": "user", "content": text}),
            Message::Brief(brief) => json!({"role": "user", "content": brief.text}),
            Message::Assistant(reply) => {
                // Thinking is signed together with the tools, so it is dropped once they have changed.
                let keeps_thinking = index >= tools_changed_at;
                json!({"role": "assistant", "content": assistant(reply, keeps_thinking)})
            }
            Message::Results(results) => {
                let content: Value = results
                    .iter()
                    .map(|result| tool_result(result, params.with_media))
                    .collect();
                json!({"role": "user", "content": content})
            }
        });
    }
    messages
}

fn tool(tool: &ToolSpec) -> Value {
    json!({"name": tool.name, "description": tool.description, "input_schema": tool.schema})
}

fn assistant(reply: &Reply, keeps_thinking: bool) -> Vec<Value> {
    let is_accepted = |block: &&Value| match block["type"].as_str() {
        Some("thinking" | "redacted_thinking") => keeps_thinking,
        Some("text") => block["text"].as_str().is_some_and(|text| !text.trim().is_empty()),
        _ => true,
    };
    let raw = reply.raw.as_ref().unwrap_or_default();
    let mut blocks: Vec<Value> = items(raw).filter(is_accepted).cloned().collect();
    let echoes = blocks.iter_mut().filter(|block| block["type"] == "tool_use");
    for (echo, call) in echoes.zip(&reply.calls) {
        echo["id"] = call.id.as_str().into();
        if !echo["input"].is_object() {
            echo["input"] = call.echoed_arguments();
        }
    }
    if !blocks
        .iter()
        .any(|block| block["type"] == "text" || block["type"] == "tool_use")
    {
        let text = if reply.text.is_empty() {
            "(no answer)"
        } else {
            &reply.text
        };
        blocks.push(json!({"type": "text", "text": text}));
    }
    blocks
}

fn tool_result(result: &ToolResult, with_media: bool) -> Value {
    let mut content = vec![json!({"type": "text", "text": result.text})];
    if with_media {
        for image in result.images() {
            let source = json!({"type": "base64", "media_type": image.mime_type, "data": image.data});
            content.push(json!({"type": "image", "source": source}));
        }
    }
    json!({"type": "tool_result", "tool_use_id": result.call_id, "content": content, "is_error": result.is_error})
}

pub fn decode(body: &Value) -> Result<Decoded, AttemptError> {
    let content = &body["content"];
    let finish_reason = body["stop_reason"].as_str().map(str::to_owned);
    if !content.is_array() && finish_reason.is_none() {
        return Err(TransientFailure::MissingField("content").into());
    }
    let read_call = |call: &Value| Call::read(&call["id"], &call["name"], &call["input"]);
    let reply = Reply {
        text: text_of(of_type(content, "text")),
        calls: of_type(content, "tool_use").map(read_call).collect(),
        raw: Some(content.clone()),
        ..Reply::default()
    };
    let details = ["category", "explanation"]
        .into_iter()
        .filter_map(|key| body["stop_details"][key].as_str());
    Ok(Decoded {
        reply,
        finish_reason,
        details: details.map(str::to_owned).collect(),
    })
}
