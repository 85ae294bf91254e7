//! OpenAI's Responses API.

use serde_json::{Value, json};

use super::blocks::{items, of_type, text_of};
use super::finish::Decoded;
use super::params::EncodeParams;
use crate::llm::error::{AttemptError, TransientFailure};
use crate::llm::message::{Call, Message, Reply, ToolResult};
use crate::llm::tools::ToolSpec;

/// The API refuses a lower limit.
const LOWEST_TOKEN_LIMIT: usize = 16;

pub fn encode(params: EncodeParams) -> Value {
    let request = params.request;
    // Without `store: false` the provider keeps the conversation; reasoning then travels with it, encrypted.
    let mut body = json!({"model": params.model, "store": false, "include": ["reasoning.encrypted_content"]});
    body["input"] = input(params).into();
    if !request.system.text().is_empty() {
        body["instructions"] = request.system.text().into();
    }
    let tools = request.offered_tools();
    if !tools.is_empty() {
        body["tools"] = tools.into_iter().map(tool).collect();
    }
    if let Some(schema) = request.schema {
        body["text"] = json!({"format": {"type": "json_schema", "name": "answer", "schema": schema, "strict": true}});
    }
    if let Some(limit) = params.max_tokens {
        body["max_output_tokens"] = limit.max(LOWEST_TOKEN_LIMIT).into();
    }
    if let Some(effort) = params.reasoning_effort {
        body["reasoning"] = json!({"effort": effort});
    }
    body
}

fn input(params: EncodeParams) -> Vec<Value> {
    let mut input = Vec::new();
    for message in params.request.messages {
        match message {
            Message::User(text) | Message::Framing(text) => input.push(json!({"role": "user", "content": text})),
            Message::Brief(brief) => input.push(json!({"role": "user", "content": brief.text})),
            Message::Assistant(reply) => input.extend(assistant(reply)),
            Message::Results(results) => {
                input.extend(results.iter().map(|result| tool_result(result, params.with_media)));
            }
        }
    }
    input
}

fn tool(tool: &ToolSpec) -> Value {
    json!({
        "type": "function",
        "name": tool.name,
        "description": tool.description,
        "parameters": tool.schema,
        // Strict mode, the default, would make optional arguments required.
        "strict": false,
    })
}

fn assistant(reply: &Reply) -> Vec<Value> {
    let Some(raw) = &reply.raw else {
        let content = json!([{"type": "output_text", "text": reply.text}]);
        return vec![json!({"type": "message", "role": "assistant", "content": content})];
    };
    let mut output: Vec<Value> = items(raw).cloned().collect();
    let echoes = output.iter_mut().filter(|item| item["type"] == "function_call");
    for (echo, call) in echoes.zip(&reply.calls) {
        echo["call_id"] = call.id.as_str().into();
        if call.malformed().is_some() || echo["arguments"].as_str().is_none_or(str::is_empty) {
            echo["arguments"] = call.echoed_arguments().to_string().into();
        }
    }
    output
}

fn tool_result(result: &ToolResult, with_media: bool) -> Value {
    let mut output = Value::from(result.flagged_text());
    if with_media && result.images().next().is_some() {
        let mut parts = vec![json!({"type": "input_text", "text": output})];
        parts.extend(
            result
                .images()
                .map(|image| json!({"type": "input_image", "image_url": image.data_url()})),
        );
        output = parts.into();
    }
    json!({"type": "function_call_output", "call_id": result.call_id, "output": output})
}

pub fn decode(body: &Value) -> Result<Decoded, AttemptError> {
    let output = &body["output"];
    let parts: Vec<&Value> = of_type(output, "message")
        .flat_map(|message| items(&message["content"]))
        .collect();
    let refusals: Vec<String> = parts
        .iter()
        .filter_map(|part| part["refusal"].as_str())
        .map(str::to_owned)
        .collect();
    let finish_reason = if refusals.is_empty() {
        body["incomplete_details"]["reason"]
            .as_str()
            .or(body["status"].as_str())
    } else {
        Some("refusal")
    };
    if !output.is_array() && finish_reason.is_none() {
        return Err(TransientFailure::MissingField("output").into());
    }
    let read_call = |call: &Value| Call::read(&call["call_id"], &call["name"], &call["arguments"]);
    let reply = Reply {
        text: text_of(parts.into_iter().filter(|part| part["type"] == "output_text")),
        calls: of_type(output, "function_call").map(read_call).collect(),
        raw: Some(output.clone()),
        ..Reply::default()
    };
    Ok(Decoded {
        reply,
        finish_reason: finish_reason.map(str::to_owned),
        details: refusals,
    })
}
