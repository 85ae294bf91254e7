//! The one shape in which assertions see any reply.

use std::borrow::Cow;
use std::time::Duration;

use serde_json::{Map, Value, json};

use crate::util::json::large;

/// An object with `text`, `result` and `ms`, and with `data` and `error` where there are any.
pub struct View(pub Value);

impl View {
    pub const KEYS: [&str; 5] = ["text", "data", "result", "error", "ms"];

    pub fn new(text: String, data: Option<Value>, result: Value, took: Duration) -> Self {
        let data = data.or_else(|| large::parse(&text).ok());
        Self::of_parts(text, data, result, took)
    }

    fn of_parts(text: String, data: Option<Value>, result: Value, took: Duration) -> Self {
        let mut view = Map::with_capacity(3);
        view.insert("text".to_owned(), text.into());
        if let Some(data) = data {
            view.insert("data".to_owned(), data);
        }
        if !result.is_null() {
            view.insert("result".to_owned(), result);
        }
        view.insert("ms".to_owned(), (took.as_micros() as f64 / 1000.0).into());
        Self(view.into())
    }

    /// The view of a result of a tool, a resource or a prompt.
    pub fn of_result(result: Value, took: Duration) -> Self {
        let data = result.get("structuredContent").filter(|data| !data.is_null()).cloned();
        let error = error_in(&result);
        Self::new(text_of(&result), data, result, took).with_error(error)
    }

    /// The same for those who read only its text. As a tree, `data` takes many times the memory of that.
    pub fn of_text_in(result: Value, took: Duration) -> Self {
        let text = text_of(&result);
        // Then the data stands for the text.
        if text.is_empty() {
            return Self::of_result(result, took);
        }
        let error = error_in(&result);
        Self::of_parts(text, None, result, took).with_error(error)
    }

    pub fn into_result(mut self) -> Value {
        self.0.get_mut("result").map(Value::take).unwrap_or_default()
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

fn text_of(result: &Value) -> String {
    blocks(result).filter_map(text_in).collect::<Vec<_>>().join("\n")
}

fn error_in(result: &Value) -> Option<Value> {
    (result["isError"] == true).then(|| json!({"kind": "tool", "message": readable(result)}))
}

fn text_in(block: &Value) -> Option<&str> {
    block["text"].as_str()
}

/// A result as people and models read it: its text, a line for each other block, and structured
/// content that the text does not repeat.
pub fn readable(result: &Value) -> String {
    readable_lines(result).join("\n")
}

/// The same in parts, between which a newline belongs. Text is not copied.
pub fn readable_lines(result: &Value) -> Vec<Cow<'_, str>> {
    let mut lines = Vec::new();
    for block in blocks(result) {
        let inner = block.get("resource").unwrap_or(block);
        let Some(text) = text_in(inner) else {
            lines.push(describe_without_text(block, inner).into());
            continue;
        };
        if block["type"] == "resource" {
            lines.push(format!("[resource {}]", inner["uri"].as_str().unwrap_or_default()).into());
        }
        lines.push(Cow::Borrowed(text));
    }
    if let Some(data) = result.get("structuredContent").filter(|data| !data.is_null())
        && !is_repeated_in_text(data, result)
    {
        lines.push(data.to_string().into());
    }
    let is_usual = |key: &String| ["content", "isError", "_meta", "resultType", "structuredContent"].contains(&&**key);
    if lines.is_empty() && result.as_object().is_some_and(|fields| !fields.keys().all(is_usual)) {
        lines.push(result.to_string().into());
    }
    lines
}

/// `inner` is the resource that the block holds, or else the block.
fn describe_without_text(block: &Value, inner: &Value) -> String {
    let field = |key: &str| inner[key].as_str().unwrap_or_default();
    if let Some(base64) = inner["data"].as_str().or(inner["blob"].as_str()) {
        let mut named = vec![
            block["type"].as_str().unwrap_or("resource"),
            field("uri"),
            field("mimeType"),
        ];
        named.retain(|part| !part.is_empty());
        let bytes = base64.trim_end_matches('=').len() * 3 / 4;
        return format!("[{}, {bytes} bytes]", named.join(" "));
    }
    if block["type"] != "resource_link" {
        return block.to_string();
    }
    let link = format!(
        "[link to the resource {}] {} {}",
        field("uri"),
        field("name"),
        field("description")
    );
    link.trim_end().to_owned()
}

fn is_repeated_in_text(data: &Value, result: &Value) -> bool {
    // Several SDKs wrap a plain return value as the only field of an object.
    let only_field = data
        .as_object()
        .filter(|fields| fields.len() == 1)
        .and_then(|fields| fields.values().next());
    let repeats = |block: &Value| {
        let inner = block.get("resource").unwrap_or(block);
        let line: Cow<str> = match text_in(inner) {
            Some(_) if block["type"] == "resource" => return false,
            Some(text) => text.into(),
            None => describe_without_text(block, inner).into(),
        };
        only_field.is_some_and(|field| field == &*line)
            || large::parse(&line).is_ok_and(|parsed| parsed == *data || Some(&parsed) == only_field)
    };
    blocks(result).any(repeats)
}
