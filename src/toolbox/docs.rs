//! Gathers what a server's manual is made of: what it offers, and examples from stored runs.

use std::collections::HashMap;
use std::path::Path;

use super::exact;
use super::recording::Recording;
use crate::mcp::McpError;
use crate::record::{McpCall, Run};
use crate::servers::{Connection, ServerAccess, ServerInventory};
use crate::store::{RunStore, StoreError};
use crate::suite::file::Problems;

const RUNS_SEARCHED: usize = 20;

#[derive(Debug, thiserror::Error)]
#[error("cannot read what the server offers: {0}")]
pub(super) struct UnreadableInventory(pub McpError);

impl crate::util::UserError for UnreadableInventory {}

pub struct ManualMaterial {
    pub inventory: ServerInventory,
    /// For each tool, its newest successful call in a case that passed, if that still fits its schema.
    pub examples: HashMap<String, McpCall>,
    /// Why some stored runs gave no examples.
    pub unreadable_runs: Vec<StoreError>,
}

impl ManualMaterial {
    /// Without a store there are no examples.
    pub async fn gather(access: &ServerAccess, store: Option<&RunStore>) -> Result<Self, Problems> {
        let gathered = access.connected(async |connection| {
            let inventory = ServerInventory::read(&connection).await.map_err(UnreadableInventory)?;
            let mut material = Self {
                inventory,
                examples: HashMap::new(),
                unreadable_runs: Vec::new(),
            };
            if let Some(store) = store {
                material.add_examples(store, &connection);
            }
            Ok(material)
        });
        gathered.await
    }

    fn add_examples(&mut self, store: &RunStore, connection: &Connection) {
        for path in store.files().iter().take(RUNS_SEARCHED) {
            if let Err(error) = self.add_examples_of_run(path, connection) {
                self.unreadable_runs.push(error);
            }
        }
    }

    fn add_examples_of_run(&mut self, path: &Path, connection: &Connection) -> Result<(), StoreError> {
        let (run, mut results) = RunStore::read(path)?;
        if !self.is_only_server_of(&run, connection) {
            return Ok(());
        }
        results.retain(|result| result.success)?;
        for result in results.iter() {
            for mut step in Recording::steps_of(&result?) {
                if self.is_example(&step, connection) {
                    step.result.iter_mut().for_each(exact::round);
                    self.examples.entry(step.subject().to_owned()).or_insert(step);
                }
            }
        }
        Ok(())
    }

    fn is_only_server_of(&self, run: &Run, connection: &Connection) -> bool {
        let servers: Vec<_> = run.servers().collect();
        let [server] = servers.as_slice() else { return false };
        let own_name = self.inventory.name.as_deref();
        server.name == connection.name || own_name.is_some() && server.own_name() == own_name
    }

    fn is_example(&self, step: &McpCall, connection: &Connection) -> bool {
        if step.method != "tools/call" || step.is_error() {
            return false;
        }
        let mut tools = self.inventory.tools.iter().filter(|tool| tool.name == step.subject());
        tools.any(|tool| connection.check_input(tool, &step.params["arguments"]).is_none())
    }
}
