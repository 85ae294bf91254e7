//! `mcp-t call`

use serde_json::{Map, Value, json};

use super::options::ConnectionFlags;
use super::{Outcome, Output};
use crate::mcp::McpError;
use crate::record::{Failure, McpCall};
use crate::report::style;
use crate::report::style::{PLAIN, WARNING, paint};
use crate::servers::Connection;
use crate::suite::file::split_command;
use crate::util::json::Loose;
use crate::util::{secrets, text};

#[derive(clap::Args)]
#[command(
    override_usage = "mcp-t call [OPTIONS] <SERVER> <TOOL> [ARGUMENTS]...\n       mcp-t call [OPTIONS] <TOOL> [ARGUMENTS]... -- <COMMAND>..."
)]
pub struct Arguments {
    /// The server, the tool, and its arguments as one JSON object or as NAME=VALUE
    #[arg(required = true, value_name = "WORD")]
    words: Vec<String>,
    #[command(flatten)]
    connection: ConnectionFlags,
}

pub fn parse_object(written: &str) -> Result<Value, String> {
    let parsed = serde_json::from_str::<Map<String, Value>>(written)
        .map_err(|error| format!("the arguments are not a JSON object: {error}"))?;
    let parsed = Value::from(parsed);
    for (pointer, value) in crate::util::json::leaves(&parsed) {
        secrets::add_data(pointer.rsplit('/').next().unwrap_or_default(), value.as_str().unwrap_or_default());
    }
    Ok(parsed)
}

/// A JSON object, or NAME=VALUE pairs that take their types from the schema.
pub fn parse_arguments(written: &str, schema: &Value) -> Result<Value, String> {
    if written.trim_start().starts_with('{') {
        return parse_object(written);
    }
    let mut loose = Loose { value: json!({}), ..Loose::default() };
    for pair in
        split_command(written).or_else(|why| if written.trim().is_empty() { Ok(Vec::new()) } else { Err(why) })?
    {
        let (name, value) = pair
            .split_once('=')
            .ok_or_else(|| format!("`{}` is neither a JSON object nor NAME=VALUE", text::excerpt(&pair, 60)))?;
        let nested = serde_json::from_str::<Value>(value).ok().filter(|parsed| {
            (parsed.is_array() || parsed.is_object()) && schema["properties"][name]["type"] != "string"
        });
        secrets::add_data(name, value);
        loose.value[name] = nested.unwrap_or(value.into());
        loose.untyped.push(format!("/{name}"));
    }
    Ok(loose.fitting(schema))
}

pub async fn call(connection: &Connection, name: &str, written: &str) -> Result<McpCall, McpError> {
    let arguments =
        parse_arguments(written, connection.listed(name).await?.input_schema()).map_err(McpError::Unreachable)?;
    connection.call(name, arguments).await.map(McpCall::redacted)
}

/// For people: JSON is laid out.
pub fn shown(answered: &McpCall) -> String {
    let text = answered.text();
    paint(
        if answered.is_error() { WARNING } else { PLAIN },
        &serde_json::from_str::<Value>(&text).map_or(text, |data| format!("{data:#}")),
    )
}

pub fn described(answered: &McpCall) -> Value {
    let mut document = json!(answered);
    (document["is_error"], document["text"]) = (answered.is_error().into(), answered.text().into());
    document
}

pub async fn run(arguments: Arguments, output: Output) -> Outcome {
    let (server, rest) = arguments.words.split_at(usize::from(arguments.connection.command.is_empty()));
    let (name, rest) =
        rest.split_first().ok_or_else(|| "name a tool; `echo .tools | mcp-t inspect SERVER` lists them".to_owned())?;
    let written = if let [only] = rest
        && only.trim_start().starts_with('{')
    {
        only.clone()
    } else {
        text::shell_line(rest.iter().map(String::as_str))
    };
    let visit = arguments.connection.visit(server.first().map(String::as_str))?;
    match visit.connected(async |connection| Ok(call(&connection, name, &written).await)).await? {
        Ok(answered) => {
            if output.json {
                style::json(&described(&answered))
            } else {
                style::out(&shown(&answered))
            }
            Ok(answered.is_error().into())
        }
        Err(error) if error.is_servers_fault() => {
            let message = secrets::redact(&Failure::from(error).message).into_owned();
            if output.json {
                style::json(&json!({"is_error": true, "text": message}))
            } else {
                style::err(&paint(WARNING, &message))
            }
            Ok(1)
        }
        Err(error) => Err(error.to_string().into()),
    }
}
