//! Calls one tool with arguments as a person types them.

use serde_json::{Map, Value, json};

use crate::mcp::{LastReply, McpError};
use crate::record::McpCall;
use crate::servers::Connection;
use crate::suite::file::{UnclosedQuote, split_command};
use crate::util::json::{Loose, leaves};
use crate::util::{secrets, text};

#[derive(Debug, thiserror::Error)]
pub enum ArgumentsError {
    #[error("the arguments are not a JSON object: {0}")]
    NotAnObject(serde_json::Error),
    #[error("`{}` is neither a JSON object nor NAME=VALUE", text::excerpt(.0, 60))]
    NotAPair(String),
    #[error(transparent)]
    Quote(#[from] UnclosedQuote),
}

impl crate::util::UserError for ArgumentsError {}

pub fn parse_object(written: &str) -> Result<Value, ArgumentsError> {
    let fields: Map<String, Value> = serde_json::from_str(written).map_err(ArgumentsError::NotAnObject)?;
    let object = Value::from(fields);
    for (pointer, value) in leaves(&object) {
        let name = pointer.rsplit('/').next().unwrap_or_default();
        secrets::add_data(name, value.as_str().unwrap_or_default());
    }
    Ok(object)
}

/// A JSON object, or NAME=VALUE pairs that take their types from the schema.
pub fn parse_arguments(written: &str, schema: &Value) -> Result<Value, ArgumentsError> {
    if written.trim_start().starts_with('{') {
        return parse_object(written);
    }
    let pairs = if written.trim().is_empty() {
        Vec::new()
    } else {
        split_command(written)?
    };
    let mut loose = Loose {
        value: json!({}),
        ..Loose::default()
    };
    for pair in pairs {
        let Some((name, value)) = pair.split_once('=') else {
            return Err(ArgumentsError::NotAPair(pair));
        };
        secrets::add_data(name, value);
        let wants_text = schema["properties"][name]["type"] == "string";
        loose.value[name] = match serde_json::from_str(value) {
            Ok(nested @ (Value::Array(_) | Value::Object(_))) if !wants_text => nested,
            _ => value.into(),
        };
        loose.untyped.push(format!("/{name}"));
    }
    Ok(loose.fitting(schema))
}

/// The reply comes back without its secrets.
pub async fn call(connection: &Connection, name: &str, written_arguments: &str) -> Result<McpCall, McpError> {
    let (reply, _) = call_keeping_text(connection, name, written_arguments).await?;
    Ok(reply)
}

/// The same, with the result's text if parsing has changed its spelling.
pub async fn call_keeping_text(
    connection: &Connection,
    name: &str,
    written_arguments: &str,
) -> Result<(McpCall, Option<String>), McpError> {
    let tool = connection.listed(name).await?;
    let arguments = parse_arguments(written_arguments, tool.input_schema()).map_err(McpError::setup)?;
    let params = json!({"name": name, "arguments": arguments});
    let mut last_reply = LastReply::default();
    let reply = connection.ask_with("tools/call", params, &mut last_reply).await?;
    let text = reply.result.clone().and_then(|result| last_reply.text_of(&Ok(result)));
    Ok((reply.redacted(), text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pairs_take_their_types_from_the_schema() {
        let properties = json!({"count": {"type": "integer"}, "note": {"type": "string"}, "tags": {"type": "array"}});
        let parsed = parse_arguments(
            "count=2 note=[1] tags=[1]",
            &json!({"type": "object", "properties": properties}),
        );
        assert_eq!(parsed.unwrap(), json!({"count": 2, "note": "[1]", "tags": [1]}));
    }
}
