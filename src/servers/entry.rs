//! A server of a run.

use std::cell::Cell;

use reqwest::header::HeaderMap;

use crate::mcp::{Client, ClientCapabilities, McpError, Memory, Tap, Target};
use crate::suite::ServerFile;

/// After this many time-outs and no success, further cases do not wait again.
const HOPELESS_AFTER: usize = 3;

#[derive(Debug, thiserror::Error)]
#[error("{HOPELESS_AFTER} attempts to connect timed out and none succeeded, so no more are made")]
struct Hopeless;

pub struct ServerEntry {
    pub file: ServerFile,
    /// Added to the environment of each process that we start for it.
    pub env: Vec<(String, String)>,
    /// Laid over the headers of each request.
    pub headers: HeaderMap,
    memory: Memory,
    has_connected: Cell<bool>,
    connect_timeouts: Cell<usize>,
}

impl ServerEntry {
    pub fn new(file: ServerFile) -> Self {
        Self {
            file,
            env: Vec::new(),
            headers: HeaderMap::new(),
            memory: Memory::default(),
            has_connected: Cell::new(false),
            connect_timeouts: Cell::new(0),
        }
    }

    pub(super) fn ensure_worth_trying(&self) -> Result<(), McpError> {
        if !self.has_connected.get() && self.connect_timeouts.get() >= HOPELESS_AFTER {
            return Err(McpError::setup(Hopeless));
        }
        Ok(())
    }

    pub(super) async fn connect(
        &self,
        target: Target,
        capabilities: ClientCapabilities,
        tap: Option<Tap>,
    ) -> Result<Client, McpError> {
        let outcome = Client::connect(target, &self.memory, capabilities, tap).await;
        match &outcome {
            Ok(_) => self.has_connected.set(true),
            Err(McpError::Timeout(_)) => self.connect_timeouts.update(|count| count + 1),
            Err(_) => {}
        }
        outcome
    }
}
