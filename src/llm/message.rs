//! The messages of a conversation with a model, the same for every API.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::record::StopReason;
use crate::util::text;

pub enum Message {
    User(String),
    /// Our own words in the user's place, such as a reminder of the answer's form. Recordings do not compare them.
    Framing(String),
    /// The judge's task, in the user's place.
    Brief(JudgeBrief),
    Assistant(Reply),
    /// One result for each call of the reply before it, in order.
    Results(Vec<ToolResult>),
}

/// The judge's task as we word it, and what it was made from. Recordings compare only the latter.
pub struct JudgeBrief {
    pub text: String,
    pub criteria: Vec<String>,
    /// What was said and called, as one JSON object each. Their form is part of the recording formats.
    pub events: Vec<String>,
    pub stop_reason: Option<StopReason>,
    /// What was cut from the events.
    pub shortened: Option<String>,
    pub end_state: Vec<EndState>,
}

/// What one `verify` step found.
#[derive(Clone)]
pub struct EndState {
    pub step: String,
    pub reply: String,
}

impl Message {
    pub fn assistant(text: &str) -> Self {
        Self::Assistant(Reply {
            text: text.to_owned(),
            ..Reply::default()
        })
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Reply {
    /// What the model said, with any secrets in it.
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
            Value::String(written) => match serde_json::from_str(written) {
                Ok(Value::Object(fields)) => fields.into(),
                _ => arguments.clone(),
            },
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
        let why = match serde_json::from_str::<Value>(written) {
            Ok(_) => "not an object".to_owned(),
            Err(error) => error.to_string(),
        };
        Some(format!(
            "the arguments are not a JSON object ({why}): {}",
            text::excerpt(written, 200)
        ))
    }

    /// The arguments for the history. Servers that parse it refuse broken JSON there.
    pub(super) fn echoed_arguments(&self) -> Value {
        if self.arguments.is_object() {
            self.arguments.clone()
        } else {
            Map::new().into()
        }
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
    pub(super) fn images(&self) -> impl Iterator<Item = &Media> {
        self.media.iter().filter(|media| media.is_image())
    }

    /// The text for APIs that have no error flag.
    pub(super) fn flagged_text(&self) -> String {
        if self.is_error {
            format!("Error: {}", self.text)
        } else {
            self.text.clone()
        }
    }
}

/// An image or a sound, in base64.
#[derive(Clone)]
pub struct Media {
    pub mime_type: String,
    pub data: String,
}

impl Media {
    /// Whether this is an image of a type that every API takes.
    pub(super) fn is_image(&self) -> bool {
        matches!(
            self.mime_type.as_str(),
            "image/png" | "image/jpeg" | "image/gif" | "image/webp"
        )
    }

    pub(super) fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.mime_type, self.data)
    }
}
