//! What a server offers, read once and without calling anything.

use std::sync::Arc;

use serde_json::Value;

use crate::mcp::{Listing, McpError, NoHost, Serves, Tool};
use crate::stage::{Manner, Stage, Venue};
use crate::suite::file::Variables;
use crate::suite::{Caller, Server, ServerFile};

pub struct Offer {
    pub server: Arc<Server>,
    /// What the server calls itself.
    pub name: Option<String>,
    pub instructions: Option<String>,
    pub tools: Vec<Tool>,
    pub resources: Vec<Value>,
    pub templates: Vec<Value>,
    pub prompts: Vec<Value>,
    pub warnings: Vec<String>,
}

impl Offer {
    pub async fn of(file: &ServerFile, caller: &Caller, variables: &Variables) -> Result<Self, String> {
        let (venues, manner) = ([Venue::new(file.clone())], Manner::default());
        let stage = Stage::new(&venues, &manner, &file.id);
        let read = async {
            let link = stage.link(0, caller, Serves::Nothing, &variables.for_new_trial()).await?;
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
                instructions: client.greeting.instructions.clone(),
                tools: link.tools().await?.to_vec(),
                resources: list(Listing::Resources).await?,
                templates: list(Listing::ResourceTemplates).await?,
                prompts: list(Listing::Prompts).await?,
                warnings: [warnings, client.warnings()].concat(),
            })
        };
        let offer = read
            .await
            .map_err(|error: McpError| format!("cannot read what {} offers: {error}{}", file.name, error.advice()));
        stage.close().await;
        offer
    }
}
