//! OpenAI's Responses API.

use serde_json::{Value, json};

use super::finish::Decoded;
use super::{EncodeParams, items, text_of};
use crate::llm::retry::AttemptError;
use crate::llm::{Call, Message, Reply, ToolResult};

pub fn encode(order: EncodeParams) -> Value {
    let EncodeParams { request, settings, .. } = order;
    let mut input = Vec::new();
    for message in request.messages {
        match message {
            Message::User(text) => input.push(json!({"role": "user", "content": text})),
            Message::Assistant(reply) => input.extend(assistant(reply)),
            Message::Results(results) => input.extend(results.iter().map(|result| output(result, order.with_media))),
        }
    }
    // Without `store: false` the provider keeps the conversation; reasoning then travels with it, encrypted.
    let mut body = json!({"model": order.model, "store": false, "include": ["reasoning.encrypted_content"]});
    body["input"] = input.into();
    if !request.system.is_empty() {
        body["instructions"] = request.system.into();
    }
    if let Some(offer) = request.tools.filter(|offer| !offer.is_empty()) {
        // Strict mode, the default, would make optional arguments required.
        let function = |(name, description, schema)| json!({"type": "function", "name": name, "description": description, "parameters": schema, "strict": false});
        body["tools"] = offer.adapted().map(function).collect();
    }
    if let Some(schema) = request.schema {
        body["text"] = json!({"format": {"type": "json_schema", "name": "answer", "schema": schema, "strict": true}});
    }
    if let Some(limit) = order.max_tokens() {
        body["max_output_tokens"] = limit.max(16).into();
    }
    if let Some(effort) = &settings.reasoning_effort {
        body["reasoning"] = json!({"effort": effort});
    }
    body
}

fn assistant(reply: &Reply) -> Vec<Value> {
    let Some(raw) = &reply.raw else {
        return vec![
            json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": reply.text}]}),
        ];
    };
    let mut echoes: Vec<Value> = items(raw).cloned().collect();
    for (echo, call) in echoes.iter_mut().filter(|item| item["type"] == "function_call").zip(&reply.calls) {
        echo["call_id"] = call.id.as_str().into();
        if call.malformed().is_some() || echo["arguments"].as_str().is_none_or(str::is_empty) {
            echo["arguments"] = call.echoed_arguments().to_string().into();
        }
    }
    echoes
}

fn output(result: &ToolResult, with_media: bool) -> Value {
    let images = result.media.iter().filter(|media| with_media && media.is_image());
    let mut parts: Vec<Value> =
        images.map(|image| json!({"type": "input_image", "image_url": image.data_url()})).collect();
    let output = if parts.is_empty() {
        result.flagged_text().into()
    } else {
        parts.insert(0, json!({"type": "input_text", "text": result.flagged_text()}));
        Value::from(parts)
    };
    json!({"type": "function_call_output", "call_id": result.call_id, "output": output})
}

pub fn decode(body: &Value) -> Result<Decoded, AttemptError> {
    let output = &body["output"];
    let parts = || items(output).filter(|item| item["type"] == "message").flat_map(|item| items(&item["content"]));
    let refusals: Vec<String> = parts().filter_map(|part| part["refusal"].as_str()).map(str::to_owned).collect();
    let finish_reason = if refusals.is_empty() {
        body["incomplete_details"]["reason"].as_str().or(body["status"].as_str())
    } else {
        Some("refusal")
    };
    if !output.is_array() && finish_reason.is_none() {
        return Err(AttemptError::passing("the reply has no output".to_owned()));
    }
    let calls = items(output).filter(|item| item["type"] == "function_call");
    let reply = Reply {
        text: text_of(parts(), "output_text"),
        calls: calls.map(|call| Call::read(&call["call_id"], &call["name"], &call["arguments"])).collect(),
        raw: Some(output.clone()),
        ..Reply::default()
    };
    Ok(Decoded { reply, finish_reason: finish_reason.map(str::to_owned), details: refusals })
}
