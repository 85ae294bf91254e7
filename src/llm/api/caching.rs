//! Marks the parts of a request that later requests repeat, for the providers that cache only what is marked.
//!
//! Writing to a cache costs more than plain input, so nothing else is marked.

use serde_json::{Value, json};

use super::dispatch::ModelApi;
use crate::llm::request::{Request, Reuse};
use crate::util::text;

/// The first OpenAI models that take breakpoints. They reuse a prompt only up to one, and charge for writing it.
const FIRST_GPT_WITH_BREAKPOINTS: (u32, u32) = (5, 6);

/// How a provider is told what to cache.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CacheMarks {
    /// `cache_control` on blocks. Gateways to Bedrock and Vertex refuse it at the top of a request.
    Anthropic {
        /// Some gateways put the mark of a tool message where Anthropic refuses it.
        on_tool_messages: bool,
    },
    /// `prompt_cache_key` alone, which sends requests that start alike to the same machine.
    OpenAiKey,
    /// The key, and `prompt_cache_breakpoint`.
    OpenAiBreakpoints,
}

impl CacheMarks {
    /// `None` where a provider caches by itself, or might refuse a field that it does not know.
    pub fn of(provider: &str, api: ModelApi, model: &str, is_openai_itself: bool) -> Option<Self> {
        if api == ModelApi::Messages {
            return Some(Self::Anthropic { on_tool_messages: true });
        }
        // Elsewhere a model's name is the user's own choice, and says nothing.
        if !matches!(provider, "openai" | "openai-chat" | "openai-responses" | "openrouter") {
            return None;
        }
        let name = model.rsplit('/').next()?;
        if api == ModelApi::Chat && (name.starts_with("claude-") || name.contains("anthropic.claude-")) {
            Some(Self::Anthropic {
                on_tool_messages: provider == "openrouter",
            })
        } else if gpt_version(name) >= Some(FIRST_GPT_WITH_BREAKPOINTS) {
            Some(Self::OpenAiBreakpoints)
        } else {
            is_openai_itself.then_some(Self::OpenAiKey)
        }
    }

    /// Whether it has anything to add to such a request.
    pub fn apply_to(self, reuse: Reuse) -> bool {
        reuse != Reuse::Nothing || self == Self::OpenAiBreakpoints
    }

    /// `body` is the request as `api` encodes it.
    pub fn add(self, body: &mut Value, api: ModelApi, request: Request) {
        match self {
            Self::Anthropic { on_tool_messages } => mark_for_anthropic(body, request.reuse, on_tool_messages),
            Self::OpenAiKey => add_key(body, request),
            Self::OpenAiBreakpoints => {
                // Otherwise OpenAI puts a breakpoint after the last message, which is right only for a conversation.
                if request.reuse != Reuse::Conversation {
                    body["prompt_cache_options"] = json!({"mode": "explicit"});
                }
                if request.reuse != Reuse::Nothing {
                    add_key(body, request);
                    add_breakpoint(body, api);
                }
            }
        }
    }
}

/// `(6, 1)` for `gpt-6.1-terra`.
fn gpt_version(name: &str) -> Option<(u32, u32)> {
    let version = name.strip_prefix("gpt-")?.split('-').next()?;
    let (major, minor) = version.split_once('.').unwrap_or((version, "0"));
    // Azure's `gpt-35-turbo` is 3.5, and gateways pass that name on.
    let major = major.parse().ok().filter(|major| *major != 35)?;
    Some((major, minor.parse().ok()?))
}

/// A mark after the system prompt covers the tools too, which stand before it.
fn mark_for_anthropic(body: &mut Value, reuse: Reuse, on_tool_messages: bool) {
    let mark = |content: &mut Value| mark_end(content, "cache_control", json!({"type": "ephemeral"}));
    if let Some(system) = system_content(body) {
        mark(system);
    }
    if reuse != Reuse::Conversation {
        return;
    }
    let messages = body["messages"].as_array_mut().into_iter().flatten();
    let mut markable = Vec::new();
    let mut ends_a_request = true;
    for message in messages.rev() {
        if message["role"] == "assistant" {
            ends_a_request = true;
        } else if ends_a_request && (message["role"] == "user" || on_tool_messages && message["role"] == "tool") {
            ends_a_request = false;
            markable.push(message);
        }
    }
    // The request before this one is marked again, since Anthropic looks only 20 blocks back for what it has cached.
    for message in markable.into_iter().take(2) {
        mark(&mut message["content"]);
    }
}

fn add_key(body: &mut Value, request: Request) {
    let mut opening = vec![request.system.text()];
    opening.extend(request.offered_tools().into_iter().map(|tool| tool.name.as_str()));
    body["prompt_cache_key"] = format!("mcp-t-{}", text::short_hash(&opening.join("\n"))).into();
}

fn add_breakpoint(body: &mut Value, api: ModelApi) {
    let breakpoint = json!({"mode": "explicit"});
    if api != ModelApi::Responses {
        if let Some(system) = system_content(body) {
            mark_end(system, "prompt_cache_breakpoint", breakpoint);
        }
        return;
    }
    // `instructions` is plain text, so the prompt becomes a message.
    let instructions = body
        .as_object_mut()
        .and_then(|fields| fields.shift_remove("instructions"));
    if let Some(text) = instructions
        && let Some(input) = body["input"].as_array_mut()
    {
        let part = json!({"type": "input_text", "text": text, "prompt_cache_breakpoint": breakpoint});
        input.insert(0, json!({"role": "developer", "content": [part]}));
    }
}

/// The system prompt in a body of Messages or of Chat Completions.
fn system_content(body: &mut Value) -> Option<&mut Value> {
    if body["messages"][0]["role"] == "system" {
        body.pointer_mut("/messages/0/content")
    } else {
        body.get_mut("system")
    }
}

/// Puts the mark on the last block. Plain text becomes a block first, unless it is blank, which no block may be.
fn mark_end(content: &mut Value, key: &str, mark: Value) {
    if content.as_str().is_some_and(|text| !text.trim().is_empty()) {
        *content = json!([{"type": "text", "text": content.take()}]);
    }
    if let Some(block) = content.as_array_mut().and_then(|blocks| blocks.last_mut()) {
        block[key] = mark;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::llm::system_prompt::SystemPrompt;

    #[test]
    fn an_older_model_gets_the_key_only_at_openai_itself() {
        for model in ["gpt-5.5", "gpt-4o", "gpt-35-turbo", "gpt-oss-120b", "o3"] {
            let marks = |is_openai_itself| CacheMarks::of("openai", ModelApi::Responses, model, is_openai_itself);
            assert_eq!(marks(true), Some(CacheMarks::OpenAiKey), "{model}");
            assert_eq!(marks(false), None, "{model}");
        }
    }

    #[test]
    fn the_key_is_all_that_such_a_model_gets() {
        let system = SystemPrompt::verbatim("Be brief.");
        let mut body = json!({"instructions": "Be brief."});
        CacheMarks::OpenAiKey.add(&mut body, ModelApi::Responses, Request::new(&system, &[]));
        let keys: Vec<&String> = body.as_object().unwrap().keys().collect();
        assert_eq!(keys, ["instructions", "prompt_cache_key"]);
    }
}
