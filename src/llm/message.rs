//! Requests and replies, the same for every API.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::ToolOffer;
use crate::util::text;

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub system: &'a str,
    pub messages: &'a [Message],
    pub tools: Option<&'a ToolOffer>,
    /// The JSON Schema of the answer, for APIs that can enforce one.
    pub schema: Option<&'a Value>,
    /// A limit on the reply that the asker wants. A reply that reaches it is no error.
    pub max_tokens: Option<usize>,
}

impl<'a> Request<'a> {
    pub fn new(system: &'a str, messages: &'a [Message]) -> Self {
        Self { system, messages, tools: None, schema: None, max_tokens: None }
    }
}

pub enum Message {
    User(String),
    Assistant(Reply),
    /// One result for each call of the reply before it, in order.
    Results(Vec<ToolResult>),
}

impl Message {
    pub fn assistant(text: &str) -> Self {
        Self::Assistant(Reply { text: text.to_owned(), ..Reply::default() })
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Reply {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<Call>,
    /// It reached the request's `max_tokens`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_cut_off: bool,
    /// The reply as the provider sent it. It goes back unchanged, since reasoning in it may be signed.
    #[serde(skip)]
    pub raw: Option<Value>,
    /// The text before redaction, if that changed it.
    #[serde(skip)]
    pub real_text: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Call {
    #[serde(skip)]
    pub id: String,
    pub name: String,
    /// An object, or as a string whatever else the model wrote.
    pub arguments: Value,
}

impl Call {
    pub(super) fn read(id: &Value, name: &Value, arguments: &Value) -> Self {
        let arguments = match arguments {
            Value::Null => Map::new().into(),
            Value::String(written) if written.trim().is_empty() => Map::new().into(),
            Value::String(written) => {
                serde_json::from_str(written).ok().filter(Value::is_object).unwrap_or_else(|| arguments.clone())
            }
            Value::Object(_) => arguments.clone(),
            other => other.to_string().into(),
        };
        Self {
            id: id.as_str().unwrap_or_default().to_owned(),
            name: name.as_str().unwrap_or_default().to_owned(),
            arguments,
        }
    }

    /// Why the arguments cannot be used, if they cannot.
    pub fn malformed(&self) -> Option<String> {
        let written = self.arguments.as_str()?;
        let why = serde_json::from_str::<Value>(written)
            .map_or_else(|error| error.to_string(), |_| "not an object".to_owned());
        Some(format!("the arguments are not a JSON object ({why}): {}", text::excerpt(written, 200)))
    }

    /// The arguments for the history. Servers that parse it refuse broken JSON there.
    pub(super) fn echoed_arguments(&self) -> Value {
        if self.arguments.is_object() { self.arguments.clone() } else { Map::new().into() }
    }
}

#[derive(Default)]
pub struct ToolResult {
    pub call_id: String,
    pub text: String,
    pub is_error: bool,
    pub media: Vec<Media>,
    /// Structured content, which masks may point into.
    pub data: Option<Value>,
}

impl ToolResult {
    /// The text for APIs that have no error flag.
    pub(super) fn flagged_text(&self) -> String {
        if self.is_error { format!("Error: {}", self.text) } else { self.text.clone() }
    }
}

/// An image or a sound, in base64.
pub struct Media {
    pub mime_type: String,
    pub data: String,
}

impl Media {
    /// Whether this is an image of a type that every API takes.
    pub(super) fn is_image(&self) -> bool {
        matches!(self.mime_type.as_str(), "image/png" | "image/jpeg" | "image/gif" | "image/webp")
    }

    pub(super) fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.mime_type, self.data)
    }
}
