//! What a server offers, read once and without calling anything.

use std::sync::Arc;

use serde_json::Value;

use super::{Connection, ServerAccess, ServerPool};
use crate::mcp::{ClientCapabilities, Listing, McpError, NoRequestHandler, Tool};
use crate::suite::file::Variables;
use crate::suite::{Caller, Server, ServerFile};

pub struct ServerInventory {
    pub server: Arc<Server>,
    /// What the server calls itself.
    pub name: Option<String>,
    pub version: Option<String>,
    pub instructions: Option<String>,
    pub tools: Vec<Tool>,
    pub resources: Vec<Value>,
    pub templates: Vec<Value>,
    pub prompts: Vec<Value>,
    pub warnings: Vec<String>,
}

impl ServerInventory {
    pub async fn of(file: &ServerFile, caller: &Caller, variables: &Variables) -> Result<Self, String> {
        let visit = ServerAccess { file: file.clone(), caller: caller.clone(), variables: variables.for_new_trial() };
        let read = async |pool: &ServerPool<'_>| {
            Self::read(&*pool.connection(0, caller, ClientCapabilities::Nothing, &visit.variables).await?).await
        };
        visit
            .with_pool(read)
            .await
            .map_err(|error| format!("cannot read what {} offers: {error}{}", file.name, error.advice()))
    }

    pub async fn read(connection: &Connection) -> Result<Self, McpError> {
        let (client, mut warnings) = (&connection.client, Vec::new());
        let mut list = async |listing: Listing| match client.declares(listing.capability()) {
            true => client.list(listing, &mut NoRequestHandler).await.or_else(|error| match error {
                McpError::Rpc(error) => {
                    warnings.extend(
                        (error.code != -32601)
                            .then(|| format!("`{}` got {error}, so those are left out", listing.method())),
                    );
                    Ok(Vec::new())
                }
                other => Err(other),
            }),
            false => Ok(Vec::new()),
        };
        Ok(Self {
            server: connection.server.clone(),
            name: client.server_info.name.clone(),
            version: client.server_info.version.clone(),
            instructions: client.server_info.instructions.clone(),
            tools: connection.tools().await?.to_vec(),
            resources: list(Listing::Resources).await?,
            templates: list(Listing::ResourceTemplates).await?,
            prompts: list(Listing::Prompts).await?,
            warnings: [warnings, client.warnings()].concat(),
        })
    }

    pub fn definitions(&self) -> Vec<Value> {
        self.tools.iter().map(|tool| tool.definition.clone()).collect()
    }
}
