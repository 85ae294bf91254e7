//! Values as the text of a file.

use serde_json::Value;

use crate::util::{UserError, secrets};

#[derive(Debug, thiserror::Error)]
#[error("cannot write YAML: {0}")]
pub struct YamlError(Box<dyn std::error::Error + Send + Sync>);

impl UserError for YamlError {}

pub fn to_yaml(value: &Value) -> Result<String, YamlError> {
    serde_saphyr::to_string(value).map_err(|error| YamlError(error.into()))
}

/// Text in which nothing reads as a variable.
pub fn literal_text(text: &str) -> String {
    text.replace("${", "$${").replace("$<", "$$<")
}

/// A value in which nothing reads as a variable.
pub fn escaped_json(value: Value) -> Value {
    match value {
        Value::String(text) => literal_text(&text).into(),
        Value::Array(items) => items.into_iter().map(escaped_json).collect(),
        Value::Object(fields) => fields
            .into_iter()
            .map(|(key, field)| (literal_text(&key), escaped_json(field)))
            .collect(),
        other => other,
    }
}

/// Makes what came from a server or a model fit for a suite: without secrets, and with no variables.
pub fn literal_json(value: Value) -> Value {
    escaped_json(secrets::redacted_json(value))
}
