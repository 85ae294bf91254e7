//! What the page asks of a server: its tools, or a call of one.

use std::time::Instant;

use serde_json::{Value, json};

use super::arguments;
use super::error::ApiError;
use crate::mcp::{LastReply, McpError};
use crate::record::{McpCall, ToolCall};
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
    connection.server.policy.admits(name).map_err(McpError::setup)?;

    let mut exchange = McpCall {
        method: "tools/call".to_owned(),
        params: json!({"name": name, "arguments": arguments}),
        ..McpCall::default()
    };
    let mut last_reply = LastReply::default();
    let started = Instant::now();
    let reply = connection
        .request(&exchange.method, exchange.params.clone(), &mut last_reply)
        .await;
    exchange.ms = started.elapsed().as_secs_f64() * 1000.0;
    let reply_text = last_reply.text_of(&reply);
    match reply {
        Ok(result) => exchange.result = Some(result),
        Err(McpError::Rpc(error)) => exchange.error = Some(error.to_json()),
        Err(error) => return Err(error.into()),
    }
    Ok(json!(ToolCall {
        invalid_arguments,
        reply_text,
        ..exchange.as_call()
    }))
}

async fn list(connection: &Connection) -> Result<Value, ApiError> {
    let tools = connection.tools_after_call().await?;
    let definitions: Vec<&Value> = tools.iter().map(|tool| &*tool.definition).collect();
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
