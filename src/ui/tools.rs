//! What the page asks of a server: its tools, or a call of one.

use serde_json::{Value, json};

use super::arguments;
use super::error::ApiError;
use crate::servers::Connection;

/// Lists the tools, or calls the one that `body` names.
pub async fn list_or_call(connection: &Connection, body: &Value) -> Result<Value, ApiError> {
    match body["tool"].as_str() {
        Some(name) => call(connection, name, body["arguments"].as_str().unwrap_or("{}")).await,
        None => list(connection).await,
    }
}

/// Arguments that break the tool's schema are sent too, since how the server takes them may be the question.
async fn call(connection: &Connection, name: &str, written: &str) -> Result<Value, ApiError> {
    let arguments = arguments::parse(written)?;
    let tool = connection.listed(name).await?;
    let invalid_arguments = connection.check_input(&tool, &arguments);
    let mut call = connection.call(name, arguments).await?.as_call();
    call.invalid_arguments = invalid_arguments;
    Ok(json!(call))
}

async fn list(connection: &Connection) -> Result<Value, ApiError> {
    let tools = connection.tools_after_call().await?;
    let definitions: Vec<&Value> = tools.iter().map(|tool| &tool.definition).collect();
    let names = tools.iter().map(|tool| tool.name.as_str());
    let denied: Vec<&str> = names
        .filter(|name| connection.server.policy.admits(name).is_err())
        .collect();
    let identities: Vec<&str> = connection.server.identities().collect();
    Ok(json!({
        "info": connection.describe(),
        "instructions": connection.client.server_info.instructions,
        "tools": definitions,
        "denied": denied,
        "identities": identities,
    }))
}
