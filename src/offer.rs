//! What a server offers, read once and without calling anything.

use std::sync::Arc;

use serde_json::Value;

use crate::mcp::{Listing, McpError, NoHost, Serves, Tool};
use crate::stage::{Link, Stage, Visit};
use crate::suite::file::Variables;
use crate::suite::{Caller, Server, ServerFile};

pub struct Offer {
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

impl Offer {
    pub async fn of(file: &ServerFile, caller: &Caller, variables: &Variables) -> Result<Self, String> {
        let visit = Visit { file: file.clone(), caller: caller.clone(), variables: variables.for_new_trial() };
        let read = async |stage: &Stage<'_>| {
            Self::read(&*stage.link(0, caller, Serves::Nothing, &visit.variables).await?).await
        };
        visit
            .staged(read)
            .await
            .map_err(|error| format!("cannot read what {} offers: {error}{}", file.name, error.advice()))
    }

    pub async fn read(link: &Link) -> Result<Self, McpError> {
        let (client, mut warnings) = (&link.client, Vec::new());
        let mut list = async |listing: Listing| match client.declares(listing.capability()) {
            true => client.list(listing, &mut NoHost).await.or_else(|error| match error {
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
            server: link.server.clone(),
            name: client.greeting.name.clone(),
            version: client.greeting.version.clone(),
            instructions: client.greeting.instructions.clone(),
            tools: link.tools().await?.to_vec(),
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
