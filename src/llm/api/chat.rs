//! OpenAI's Chat Completions, which most other services speak too.

use serde_json::{Value, json};

use super::finish::{Decoded, Finish};
use super::{EncodeParams, items, text_of};
use crate::llm::retry::AttemptError;
use crate::llm::{Call, Media, Message, Reply};

pub fn encode(order: EncodeParams) -> Value {
    let EncodeParams { request, settings, endpoint, .. } = order;
    let mut messages = Vec::new();
    if !request.system.is_empty() {
        messages.push(json!({"role": "system", "content": request.system}));
    }
    for message in request.messages {
        match message {
            Message::User(text) => messages.push(json!({"role": "user", "content": text})),
            Message::Assistant(reply) => messages.push(assistant(reply)),
            Message::Results(results) => {
                messages.extend(results.iter().map(
                    |result| json!({"role": "tool", "tool_call_id": result.call_id, "content": result.flagged_text()}),
                ));
                // A tool message holds only text, so media follow as the user's.
                let media = results.iter().flat_map(|result| &result.media).filter(|_| order.with_media);
                let mut parts: Vec<Value> = media.filter_map(media_part).collect();
                if !parts.is_empty() {
                    parts.insert(
                        0,
                        json!({"type": "text", "text": "The tool results above came with these attachments."}),
                    );
                    messages.push(json!({"role": "user", "content": parts}));
                }
            }
        }
    }
    let mut body = json!({"model": order.model});
    body["messages"] = messages.into();
    if let Some(offer) = request.tools.filter(|offer| !offer.is_empty()) {
        let function = |(name, description, schema)| json!({"type": "function", "function": {"name": name, "description": description, "parameters": schema}});
        body["tools"] = offer.adapted().map(function).collect();
    }
    if let Some(schema) = request.schema {
        body["response_format"] =
            json!({"type": "json_schema", "json_schema": {"name": "answer", "schema": schema, "strict": true}});
    }
    if let Some(limit) = order.max_tokens() {
        body[if endpoint.is_openai_itself { "max_completion_tokens" } else { "max_tokens" }] = limit.into();
    }
    if let Some(effort) = &settings.reasoning_effort {
        body["reasoning_effort"] = effort.as_str().into();
    }
    body
}

fn assistant(reply: &Reply) -> Value {
    let mut message = reply.raw.clone().unwrap_or_else(|| json!({"content": reply.text}));
    message["role"] = "assistant".into();
    if let Some(fields) = message.as_object_mut().filter(|_| reply.calls.is_empty()) {
        // Both an empty list of calls and a message with nothing in it are refused.
        fields.shift_remove("tool_calls");
        if reply.text.is_empty() {
            fields.insert("content".to_owned(), "(no answer)".into());
        }
    }
    let echoes = message.get_mut("tool_calls").and_then(Value::as_array_mut).into_iter().flatten();
    for (echo, call) in echoes.zip(&reply.calls) {
        if !echo["function"].is_object() {
            *echo = json!({"function": {"name": call.name}});
        }
        echo["id"] = call.id.as_str().into();
        echo["type"] = "function".into();
        let written =
            echo["function"]["arguments"].as_str().and_then(|written| serde_json::from_str::<Value>(written).ok());
        if !written.is_some_and(|written| written.is_object()) {
            echo["function"]["arguments"] = call.echoed_arguments().to_string().into();
        }
    }
    message
}

fn media_part(media: &Media) -> Option<Value> {
    let format = match media.mime_type.as_str() {
        _ if media.is_image() => return Some(json!({"type": "image_url", "image_url": {"url": media.data_url()}})),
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
    let finish_reason = if refusal.is_some() { Some("refusal") } else { finish_reason(choice) };
    if !message.is_object() && finish_reason.is_none_or(|reason| Finish::of(reason) == Finish::Done) {
        return Err(AttemptError::passing("the reply has no message".to_owned()));
    }
    let read = |call: &Value| Call::read(&call["id"], &call["function"]["name"], &call["function"]["arguments"]);
    let reply = Reply {
        text: message["content"].as_str().map_or_else(|| text_of(items(&message["content"]), "text"), str::to_owned),
        calls: items(&message["tool_calls"]).map(read).collect(),
        raw: Some(message.clone()),
        ..Reply::default()
    };
    let mut details: Vec<String> = refusal.into_iter().map(str::to_owned).collect();
    for (category, result) in choice["content_filter_results"].as_object().into_iter().flatten() {
        if result["filtered"] == true {
            details.push(format!("filtered as {category}"));
        }
    }
    Ok(Decoded { reply, finish_reason: finish_reason.map(str::to_owned), details })
}

/// Gateways turn reasons that they do not know into `stop`, and keep the model's own beside it.
fn finish_reason(choice: &Value) -> Option<&str> {
    let native = &choice["native_finish_reason"];
    let native = native.as_str().or(choice["provider_specific_fields"]["native_finish_reason"].as_str());
    match native {
        Some(reason) if !matches!(Finish::of(reason), Finish::Done | Finish::Unknown) => native,
        _ => choice["finish_reason"].as_str(),
    }
}
