//! Other ways to get `$.data` from a reply, which the files of other tools rely on.

use serde_json::{Value, json};

use crate::record::View;

#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    Json,
    Text,
    Items,
    TextItems,
    Prompt,
    Mcpspec,
    McpspecRaw,
}

fn parsed(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|_| text.into())
}

impl Reading {
    pub const ALL: [(&str, Self); 7] = [
        ("json", Self::Json),
        ("text", Self::Text),
        ("items", Self::Items),
        ("text_items", Self::TextItems),
        ("prompt", Self::Prompt),
        ("mcpspec", Self::Mcpspec),
        ("mcpspec_raw", Self::McpspecRaw),
    ];

    pub fn apply(self, view: &mut View) {
        let result = &view.0["result"];
        if result.is_null() {
            return;
        }
        let blocks = result["content"]
            .as_array()
            .or(result["contents"].as_array())
            .map_or(&[][..], Vec::as_slice);
        let value = |block: &Value| match block["text"].as_str() {
            Some(text) if matches!(self, Self::Text | Self::TextItems) => text.into(),
            text => text.map_or_else(|| block.clone(), parsed),
        };
        // Text blocks flatten a list of lists.
        let nested = result["structuredContent"]["result"]
            .as_array()
            .filter(|items| items.iter().any(Value::is_array));
        view.0["data"] = match (self, blocks) {
            (Self::Prompt, _) => of_prompt(result),
            (Self::Mcpspec | Self::McpspecRaw, []) => json!({}),
            (Self::Mcpspec | Self::McpspecRaw, [only]) => match only["text"].as_str() {
                Some(text) => serde_json::from_str(text)
                    .ok()
                    .filter(|_| self == Self::Mcpspec)
                    .unwrap_or_else(|| json!({"content": text, "text": text})),
                None => only.clone(),
            },
            (Self::Mcpspec | Self::McpspecRaw, _) => json!({"content": blocks}),
            (Self::Json | Self::Text, []) => Value::Null,
            (Self::Json | Self::Text, [only]) => value(only),
            _ => nested.map_or_else(|| blocks.iter().map(value).collect(), |items| items.clone().into()),
        };
    }
}

/// The last word of the assistant, or else all messages.
fn of_prompt(result: &Value) -> Value {
    let messages = || result["messages"].as_array().into_iter().flatten();
    match messages().rfind(|message| message["role"] == "assistant").and_then(|last| last["content"]["text"].as_str()) {
        Some(text) if text.trim_start().starts_with(['{', '[']) => parsed(text.trim()),
        Some(text) => text.trim().into(),
        None => messages()
            .map(|message| json!({"prompt": message["content"]["text"], "role": message["role"], "type": message["content"]["type"]}))
            .collect(),
    }
}
