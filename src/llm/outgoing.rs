//! The one place where credentials are taken out of what a model gets.

use serde_json::Value;

use super::message::{JudgeBrief, Message, Reply, ToolResult};
use super::request::{Request, Reuse};
use super::system_prompt::SystemPrompt;
use super::tools::{ToolOffer, ToolSpec};
use crate::util::secrets;

/// A copy of a request without credentials. Only this is sent, recorded, or compared with a recording.
pub struct OutgoingRequest {
    system: SystemPrompt,
    messages: Vec<Message>,
    tools: Option<ToolOffer>,
    schema: Option<Value>,
    max_tokens: Option<usize>,
    reuse: Reuse,
}

impl OutgoingRequest {
    pub fn new(request: Request) -> Self {
        Self {
            system: strip_prompt(request.system),
            messages: request.messages.iter().map(strip_message).collect(),
            tools: request.tools.map(|offer| offer.with_each_tool(strip_tool)),
            schema: request.schema.map(strip_json),
            max_tokens: request.max_tokens,
            reuse: request.reuse,
        }
    }

    pub fn as_request(&self) -> Request<'_> {
        Request {
            system: &self.system,
            messages: &self.messages,
            tools: self.tools.as_ref(),
            schema: self.schema.as_ref(),
            max_tokens: self.max_tokens,
            reuse: self.reuse,
        }
    }
}

fn strip(text: &str) -> String {
    secrets::without_credentials(text).into_owned()
}

fn strip_json(value: &Value) -> Value {
    secrets::json_without_credentials(value.clone())
}

fn strip_prompt(prompt: &SystemPrompt) -> SystemPrompt {
    SystemPrompt {
        text: strip(&prompt.text),
        kind: prompt.kind,
        supplied_text: prompt.supplied_text.as_deref().map(strip),
        values: strip_json(&prompt.values),
    }
}

/// The name stays, since the model calls the tool by it.
fn strip_tool(tool: &ToolSpec) -> ToolSpec {
    ToolSpec {
        name: tool.name.clone(),
        description: strip(&tool.description),
        schema: strip_json(&tool.schema),
    }
}

fn strip_message(message: &Message) -> Message {
    match message {
        Message::User(text) => Message::User(strip(text)),
        Message::Framing(text) => Message::Framing(strip(text)),
        Message::Brief(brief) => Message::Brief(strip_brief(brief)),
        // `raw` stays: it goes back only to the model that wrote it, and a change would break its signatures.
        Message::Assistant(reply) => Message::Assistant(Reply {
            text: strip(&reply.text),
            ..reply.clone()
        }),
        Message::Results(results) => Message::Results(results.iter().map(strip_result).collect()),
    }
}

fn strip_brief(brief: &JudgeBrief) -> JudgeBrief {
    JudgeBrief {
        // It has lost its credentials in the transcript.
        end_state: brief.end_state.clone(),
        text: strip(&brief.text),
        criteria: brief.criteria.iter().map(|criterion| strip(criterion)).collect(),
        events: brief.events.iter().map(|event| strip(event)).collect(),
        stop_reason: brief.stop_reason,
        shortened: brief.shortened.clone(),
    }
}

fn strip_result(result: &ToolResult) -> ToolResult {
    ToolResult {
        call_id: result.call_id.clone(),
        text: strip(&result.text),
        is_error: result.is_error,
        media: result.media.clone(),
        data: result.data.as_ref().map(strip_json),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::llm::api::{EncodeParams, ModelApi};
    use crate::llm::tools::SchemaDialect;

    #[test]
    fn no_part_of_a_request_carries_a_credential_to_any_api() {
        let token = "outgoing-token-5f1c9a";
        let system = SystemPrompt::verbatim(token);
        let messages = [
            Message::User(token.to_owned()),
            Message::Framing(token.to_owned()),
            Message::assistant(token),
            Message::Results(vec![ToolResult {
                text: token.to_owned(),
                ..ToolResult::default()
            }]),
        ];
        let schema = json!({"type": "object", "properties": {}, "description": token});
        let tool = ToolSpec {
            name: "log_in".to_owned(),
            description: token.to_owned(),
            schema: schema.clone(),
        };
        let offer = ToolOffer::new(vec![tool], SchemaDialect::OpenAi);
        // A token may become known after the conversation has begun.
        secrets::add_token(token);
        let request = Request {
            tools: Some(&offer),
            schema: Some(&schema),
            ..Request::new(&system, &messages)
        };
        let outgoing = OutgoingRequest::new(request);

        for api in [ModelApi::Chat, ModelApi::Responses, ModelApi::Messages] {
            let params = EncodeParams {
                model: "m",
                request: outgoing.as_request(),
                temperature: None,
                reasoning_effort: None,
                max_tokens: None,
                with_media: false,
                is_openai_itself: false,
            };
            let body = api.encode(params).to_string();
            assert!(!body.contains(token), "{body}");
            assert_eq!(body.matches(secrets::MARK).count(), 8, "{body}");
        }
    }
}
