//! OpenAI's Chat Completions, which most other services speak too.

use serde_json::{Value, json};

use super::blocks::{items, of_type, text_of};
use super::finish::{Decoded, Finish};
use super::params::EncodeParams;
use crate::llm::error::{AttemptError, TransientFailure};
use crate::llm::message::{Call, Media, Message, Reply, ToolResult};
use crate::llm::tools::ToolSpec;

pub fn encode(params: EncodeParams) -> Value {
    let request = params.request;
    let mut body = json!({"model": params.model});
    body["messages"] = messages(params).into();
    let tools = request.offered_tools();
    if !tools.is_empty() {
        body["tools"] = tools.into_iter().map(tool).collect();
    }
    if let Some(schema) = request.schema {
        body["response_format"] =
            json!({"type": "json_schema", "json_schema": {"name": "answer", "schema": schema, "strict": true}});
    }
    if let Some(limit) = params.max_tokens {
        // OpenAI's own models refuse `max_tokens`, and most others know nothing else.
        let key = if params.is_openai_itself {
            "max_completion_tokens"
        } else {
            "max_tokens"
        };
        body[key] = limit.into();
    }
    if let Some(effort) = params.reasoning_effort {
        body["reasoning_effort"] = effort.into();
    }
    body
}

fn messages(params: EncodeParams) -> Vec<Value> {
    let mut messages = Vec::new();
    let system = params.request.system.text();
    if !system.is_empty() {
        messages.push(json!({"role": "system", "content": system}));
    }
    for message in params.request.messages {
        match message {
            Message::User(text) | Message::Framing(text) => messages.push(json!({"role": "user", "content": text})),
            Message::Brief(brief) => messages.push(json!({"role": "user", "content": brief.text})),
            Message::Assistant(reply) => messages.push(assistant(reply)),
            Message::Results(results) => {
                messages.extend(results.iter().map(tool_result));
                if params.with_media {
                    messages.extend(attachments(results));
                }
            }
        }
    }
    messages
}

fn tool(tool: &ToolSpec) -> Value {
    let function = json!({"name": tool.name, "description": tool.description, "parameters": tool.schema});
    json!({"type": "function", "function": function})
}

fn assistant(reply: &Reply) -> Value {
    let mut message = reply.raw.clone().unwrap_or_else(|| json!({"content": reply.text}));
    message["role"] = "assistant".into();
    if reply.calls.is_empty()
        && let Some(fields) = message.as_object_mut()
    {
        // Both an empty list of calls and a message with nothing in it are refused.
        fields.shift_remove("tool_calls");
        if reply.text.is_empty() {
            fields.insert("content".to_owned(), "(no answer)".into());
        }
    }
    if let Some(Value::Array(echoes)) = message.get_mut("tool_calls") {
        for (echo, call) in echoes.iter_mut().zip(&reply.calls) {
            repair_echo(echo, call);
        }
    }
    message
}

/// Providers send calls that they then refuse in the history.
fn repair_echo(echo: &mut Value, call: &Call) {
    if !echo["function"].is_object() {
        *echo = json!({"function": {"name": call.name}});
    }
    echo["id"] = call.id.as_str().into();
    echo["type"] = "function".into();
    let written = echo["function"]["arguments"].as_str().unwrap_or_default();
    if !matches!(serde_json::from_str(written), Ok(Value::Object(_))) {
        echo["function"]["arguments"] = call.echoed_arguments().to_string().into();
    }
}

fn tool_result(result: &ToolResult) -> Value {
    json!({"role": "tool", "tool_call_id": result.call_id, "content": result.flagged_text()})
}

/// A tool message holds only text, so media follow as the user's.
fn attachments(results: &[ToolResult]) -> Option<Value> {
    let mut parts: Vec<Value> = results
        .iter()
        .flat_map(|result| &result.media)
        .filter_map(media_part)
        .collect();
    if parts.is_empty() {
        return None;
    }
    parts.insert(
        0,
        json!({"type": "text", "text": "The tool results above came with these attachments."}),
    );
    Some(json!({"role": "user", "content": parts}))
}

fn media_part(media: &Media) -> Option<Value> {
    if media.is_image() {
        return Some(json!({"type": "image_url", "image_url": {"url": media.data_url()}}));
    }
    let format = match media.mime_type.as_str() {
        "audio/wav" | "audio/x-wav" => "wav",
        "audio/mpeg" | "audio/mp3" => "mp3",
        _ => return None,
    };
    Some(json!({"type": "input_audio", "input_audio": {"data": media.data, "format": format}}))
}

pub fn decode(body: &Value) -> Result<Decoded, AttemptError> {
    let choice = &body["choices"][0];
    let message = &choice["message"];
    let refusal = message["refusal"].as_str().filter(|refusal| !refusal.is_empty());
    let finish_reason = if refusal.is_some() {
        Some("refusal")
    } else {
        finish_reason(choice)
    };
    if !message.is_object() && finish_reason.is_none_or(|reason| Finish::of(reason) == Finish::Done) {
        return Err(TransientFailure::MissingField("message").into());
    }
    let read_call = |call: &Value| Call::read(&call["id"], &call["function"]["name"], &call["function"]["arguments"]);
    let text = match &message["content"] {
        Value::String(text) => text.clone(),
        parts => text_of(of_type(parts, "text")),
    };
    let reply = Reply {
        text,
        calls: items(&message["tool_calls"]).map(read_call).collect(),
        raw: Some(message.clone()),
        ..Reply::default()
    };
    let mut details = Vec::from_iter(refusal.map(str::to_owned));
    for (category, result) in choice["content_filter_results"].as_object().into_iter().flatten() {
        if result["filtered"] == true {
            details.push(format!("filtered as {category}"));
        }
    }
    Ok(Decoded {
        reply,
        finish_reason: finish_reason.map(str::to_owned),
        details,
    })
}

/// Gateways turn reasons that they do not know into `stop`, and keep the model's own beside it.
fn finish_reason(choice: &Value) -> Option<&str> {
    let native = &choice["native_finish_reason"];
    let native = native
        .as_str()
        .or(choice["provider_specific_fields"]["native_finish_reason"].as_str());
    match native {
        Some(reason) if !matches!(Finish::of(reason), Finish::Done | Finish::Unknown) => native,
        _ => choice["finish_reason"].as_str(),
    }
}
