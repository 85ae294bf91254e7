//! What a server offers, read once and without calling anything.

use std::sync::Arc;

use serde_json::Value;

use super::access::{AccessError, ServerAccess};
use super::connection::Connection;
use super::pool::ServerPool;
use crate::mcp::{Client, ClientCapabilities, Listing, McpError, NoRequestHandler, Tool};
use crate::suite::file::Variables;
use crate::suite::{Caller, Server, ServerFile};

pub struct ServerInventory {
    pub server: Arc<Server>,
    /// What the server calls itself.
    pub name: Option<String>,
    pub version: Option<String>,
    pub instructions: Option<String>,
    pub tools: Vec<Tool>,
    /// The names of the tools whose `inputSchema` is malformed.
    pub malformed_tools: Vec<String>,
    pub resources: Vec<Value>,
    pub templates: Vec<Value>,
    pub prompts: Vec<Value>,
    pub warnings: Vec<String>,
}

impl ServerInventory {
    pub async fn of(file: &ServerFile, caller: &Caller, variables: &Variables) -> Result<Self, AccessError> {
        let access = ServerAccess {
            file: file.clone(),
            caller: caller.clone(),
            variables: variables.for_new_trial(),
        };
        let read = async |pool: &ServerPool<'_>| {
            let connection = pool
                .connection(0, caller, ClientCapabilities::Nothing, &access.variables)
                .await?;
            Self::read(&connection).await
        };
        let inventory = access.with_pool(read).await;
        inventory.map_err(|error| AccessError::Inventory {
            server: file.name.clone(),
            error: Box::new(error),
        })
    }

    pub async fn read(connection: &Connection) -> Result<Self, McpError> {
        let client = &connection.client;
        let mut warnings = Vec::new();
        let tools = connection.tools().await?.to_vec();
        let resources = list_if_declared(client, Listing::Resources, &mut warnings).await?;
        let templates = list_if_declared(client, Listing::ResourceTemplates, &mut warnings).await?;
        let prompts = list_if_declared(client, Listing::Prompts, &mut warnings).await?;
        warnings.extend(client.warnings());
        Ok(Self {
            server: connection.server.clone(),
            name: client.server_info.name.clone(),
            version: client.server_info.version.clone(),
            instructions: client.server_info.instructions.clone(),
            tools,
            malformed_tools: client.malformed_tools(),
            resources,
            templates,
            prompts,
            warnings,
        })
    }

    pub fn definitions(&self) -> Vec<Value> {
        self.tools.iter().map(|tool| Value::clone(&tool.definition)).collect()
    }
}

/// A list that the server refuses counts as empty.
async fn list_if_declared(
    client: &Client,
    listing: Listing,
    warnings: &mut Vec<String>,
) -> Result<Vec<Value>, McpError> {
    if !client.declares(listing.capability()) {
        return Ok(Vec::new());
    }
    match client.list(listing, &mut NoRequestHandler).await {
        Err(McpError::Rpc(error)) => {
            if !error.is_unknown_method() {
                warnings.push(format!("`{}` got {error}, so those are left out", listing.method()));
            }
            Ok(Vec::new())
        }
        outcome => outcome,
    }
}
