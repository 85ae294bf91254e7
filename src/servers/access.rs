//! One connection for a command that is no run.

use std::rc::Rc;

use super::connection::Connection;
use super::entry::ServerEntry;
use super::pool::{ConnectOptions, ServerPool};
use crate::mcp::{ClientCapabilities, McpError};
use crate::suite::file::{Problems, Variables};
use crate::suite::{ANONYMOUS, Caller, ServerFile};
use crate::util::{UserError, text};

#[derive(Debug, thiserror::Error)]
pub enum AccessError {
    #[error("the server has no identity `{name}`; {}", text::suggest(name, known.iter().map(String::as_str)))]
    UnknownIdentity { name: String, known: Vec<String> },
    #[error("cannot connect to {server}: {error}{}", error.advice())]
    Connect { server: String, error: Box<McpError> },
    #[error("cannot read what {server} offers: {error}{}", error.advice())]
    Inventory { server: String, error: Box<McpError> },
}

impl UserError for AccessError {}

/// A server, and who comes to it.
pub struct ServerAccess {
    pub file: ServerFile,
    pub caller: Caller,
    pub variables: Variables,
}

impl ServerAccess {
    pub fn new(file: ServerFile, identity: Option<&str>, variables: &Variables) -> Result<Self, AccessError> {
        if let Some(name) = identity
            && name != ANONYMOUS
            && file.server.identities().all(|known| known != name)
        {
            let known = file.server.identities().map(str::to_owned).collect();
            return Err(AccessError::UnknownIdentity {
                name: name.to_owned(),
                known,
            });
        }
        Ok(Self {
            file,
            caller: Caller::named(identity.map(str::to_owned)),
            variables: variables.for_new_trial(),
        })
    }

    /// Starts the server if need be, and stops it after `work`.
    pub async fn with_pool<T>(&self, work: impl AsyncFnOnce(&ServerPool<'_>) -> T) -> T {
        let server_entries = [ServerEntry::new(self.file.clone())];
        let options = ConnectOptions::default();
        let pool = ServerPool::new(&server_entries, &options, &self.file.id);
        let outcome = work(&pool).await;
        pool.close().await;
        outcome
    }

    pub async fn connection(&self, pool: &ServerPool<'_>) -> Result<Rc<Connection>, AccessError> {
        let connection = pool
            .connection(0, &self.caller, ClientCapabilities::Nothing, &self.variables)
            .await;
        connection.map_err(|error| AccessError::Connect {
            server: self.file.name.clone(),
            error: Box::new(error),
        })
    }

    pub async fn connected<T>(
        &self,
        work: impl AsyncFnOnce(Rc<Connection>) -> Result<T, Problems>,
    ) -> Result<T, Problems> {
        self.with_pool(async |pool| work(self.connection(pool).await?).await)
            .await
    }
}
