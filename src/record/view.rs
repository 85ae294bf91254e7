//! The one shape in which assertions see any reply.

use std::time::Duration;

use serde_json::{Value, json};

/// An object with `text`, `result` and `ms`, and with `data` and `error` where there are any.
pub struct View(pub Value);

impl View {
    pub const KEYS: [&str; 5] = ["text", "data", "result", "error", "ms"];

    pub fn new(text: String, data: Option<Value>, result: Value, took: Duration) -> Self {
        let data = data.or_else(|| serde_json::from_str(&text).ok());
        let parts = [
            ("text", Some(text.into())),
            ("data", data),
            ("result", Some(result).filter(|result| !result.is_null())),
        ];
        let mut view: Value = parts
            .into_iter()
            .filter_map(|(key, value)| Some((key, value?)))
            .collect();
        view["ms"] = (took.as_micros() as f64 / 1000.0).into();
        Self(view)
    }

    /// The view of a result of a tool, a resource or a prompt.
    pub fn of_result(result: Value, took: Duration) -> Self {
        let text = blocks(&result).filter_map(text_in).collect::<Vec<_>>().join("\n");
        let data = result.get("structuredContent").filter(|data| !data.is_null()).cloned();
        let error = (result["isError"] == true).then(|| json!({"kind": "tool", "message": readable(&result)}));
        Self::new(text, data, result, took).with_error(error)
    }

    pub fn with_error(mut self, error: Option<Value>) -> Self {
        if let Some(error) = error {
            self.0["error"] = error;
        }
        self
    }

    pub fn error_message(&self) -> Option<&str> {
        self.0["error"]["message"].as_str()
    }

    pub fn ms(&self) -> f64 {
        self.0["ms"].as_f64().unwrap_or_default()
    }

    pub fn mime_types(&self) -> Vec<&str> {
        blocks(&self.0["result"])
            .filter_map(|block| block["mimeType"].as_str().or(block["resource"]["mimeType"].as_str()))
            .collect()
    }
}

/// The content of a tool's result, of a resource, or of a prompt's messages.
fn blocks(result: &Value) -> impl Iterator<Item = &Value> {
    let list = |key| result[key].as_array().into_iter().flatten();
    list("content")
        .chain(list("contents"))
        .chain(list("messages").map(|message| &message["content"]))
}

fn text_in(block: &Value) -> Option<&str> {
    block["text"].as_str()
}

/// A result as people and models read it: its text, a line for each other block, and structured
/// content that the text does not repeat.
pub fn readable(result: &Value) -> String {
    let describe = |block: &Value| {
        let inner = block.get("resource").unwrap_or(block);
        let field = |key: &str| inner[key].as_str().unwrap_or_default();
        match (text_in(inner), inner["data"].as_str().or(inner["blob"].as_str())) {
            (Some(text), _) if block["type"] == "resource" => format!("[resource {}]\n{text}", field("uri")),
            (Some(text), _) => text.to_owned(),
            (None, Some(base64)) => {
                let named = [
                    block["type"].as_str().unwrap_or("resource"),
                    field("uri"),
                    field("mimeType"),
                ];
                format!(
                    "[{}, {} bytes]",
                    named
                        .into_iter()
                        .filter(|part| !part.is_empty())
                        .collect::<Vec<_>>()
                        .join(" "),
                    base64.trim_end_matches('=').len() * 3 / 4
                )
            }
            _ if block["type"] == "resource_link" => format!(
                "[link to the resource {}] {} {}",
                field("uri"),
                field("name"),
                field("description")
            )
            .trim_end()
            .to_owned(),
            _ => block.to_string(),
        }
    };
    let mut lines: Vec<String> = blocks(result).map(describe).collect();
    if let Some(data) = result.get("structuredContent").filter(|data| !data.is_null()) {
        // Several SDKs wrap a plain return value as the only field of an object.
        let inner = data
            .as_object()
            .filter(|fields| fields.len() == 1)
            .and_then(|fields| fields.values().next());
        let repeats = |line: &String| {
            let parsed = serde_json::from_str::<Value>(line).ok();
            parsed.as_ref() == Some(data) || inner.is_some_and(|inner| inner == line || parsed.as_ref() == Some(inner))
        };
        if !lines.iter().any(repeats) {
            lines.push(data.to_string());
        }
    }
    match result.as_object() {
        Some(fields)
            if lines.is_empty()
                && fields.keys().any(|key| {
                    !["content", "isError", "_meta", "resultType", "structuredContent"].contains(&key.as_str())
                }) =>
        {
            result.to_string()
        }
        _ => lines.join("\n"),
    }
}
