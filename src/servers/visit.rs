//! One connection for a command that is no run, and its single requests.

use std::rc::Rc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{ConnectOptions, Connection, ServerEntry, ServerPool};
use crate::mcp::{ClientCapabilities, McpError, NoRequestHandler};
use crate::record::McpCall;
use crate::suite::file::Variables;
use crate::suite::{ANONYMOUS, Caller, ServerFile};
use crate::util::text;

/// A server, and who comes to it.
pub struct ServerAccess {
    pub file: ServerFile,
    pub caller: Caller,
    pub variables: Variables,
}

impl ServerAccess {
    pub fn new(file: ServerFile, identity: Option<&str>, variables: &Variables) -> Result<Self, String> {
        if let Some(name) =
            identity.filter(|name| *name != ANONYMOUS && file.server.identities().all(|known| known != *name))
        {
            return Err(format!(
                "the server has no identity `{name}`; {}",
                text::suggest(name, file.server.identities())
            ));
        }
        Ok(Self { file, caller: Caller::named(identity.map(str::to_owned)), variables: variables.for_new_trial() })
    }

    /// Starts the server if need be, and stops it after `work`.
    pub async fn with_pool<T>(&self, work: impl AsyncFnOnce(&ServerPool<'_>) -> T) -> T {
        let (server_entries, manner) = ([ServerEntry::new(self.file.clone())], ConnectOptions::default());
        let pool = ServerPool::new(&server_entries, &manner, &self.file.id);
        let outcome = work(&pool).await;
        pool.close().await;
        outcome
    }

    pub async fn connection(&self, pool: &ServerPool<'_>) -> Result<Rc<Connection>, String> {
        let connection = pool.connection(0, &self.caller, ClientCapabilities::Nothing, &self.variables).await;
        connection.map_err(|error| format!("cannot connect to {}: {error}{}", self.file.name, error.advice()))
    }

    pub async fn connected<T>(&self, work: impl AsyncFnOnce(Rc<Connection>) -> Result<T, String>) -> Result<T, String> {
        self.with_pool(async |pool| work(self.connection(pool).await?).await).await
    }
}

impl Connection {
    /// The reply as it came, secrets included.
    pub async fn ask(&self, method: &str, params: Value) -> Result<McpCall, McpError> {
        let mut answered = McpCall { method: method.to_owned(), params: params.clone(), ..McpCall::default() };
        if method == "tools/call" {
            self.server.policy.admits(answered.subject()).map_err(McpError::Unreachable)?;
        }
        let started = Instant::now();
        match self.request(method, params, &mut NoRequestHandler).await {
            Ok(result) => answered.result = Some(result),
            Err(McpError::Rpc(error)) => answered.error = Some(error.to_json()),
            Err(error) => return Err(error),
        }
        Ok(McpCall { ms: milliseconds(started.elapsed()), ..answered })
    }

    /// Calls a tool that the server lists.
    pub async fn call(&self, tool: &str, arguments: Value) -> Result<McpCall, McpError> {
        self.listed(tool).await?;
        self.ask("tools/call", json!({"name": tool, "arguments": arguments})).await
    }

    pub async fn listed(&self, name: &str) -> Result<crate::mcp::Tool, McpError> {
        let tools = self.tools().await?;
        let advice = || text::suggest(name, tools.iter().map(|tool| tool.name.as_str()));
        tools
            .iter()
            .find(|tool| tool.name == name)
            .cloned()
            .ok_or_else(|| McpError::Unreachable(format!("the server has no tool `{name}`; {}", advice())))
    }
}

fn milliseconds(duration: Duration) -> f64 {
    duration.as_micros() as f64 / 1000.0
}
