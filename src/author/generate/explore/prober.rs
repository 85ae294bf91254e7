//! The connection over which drafting makes its calls, and the list of what it has called.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use serde_json::{Value, json};

use super::operation::{Operation, Subject};
use super::reply::{RefusalKind, Reply};
use crate::mcp::{McpError, Tool, UriTemplate};
use crate::record::{Classification, Effect, McpCall};
use crate::servers::{ConnectOptions, ServerAccess, ServerEntry, ServerInventory, ServerPool};
use crate::suite::file::UNIQUE;
use crate::util::{json, text};

/// A call that takes longer would make a tiresome case.
const CALL_TIMEOUT: Duration = Duration::from_secs(20);

/// Which tools drafting may call without `--include-writes`.
#[derive(Clone, Copy, PartialEq)]
pub enum Calls {
    None,
    /// Those that the server's file or their hints call read-only.
    Declared,
    /// Also those whose name, description and arguments say that they read.
    Reading,
}

impl Calls {
    /// `None` stands for a resource or a prompt.
    pub fn counts_as_reading(self, classification: Option<Classification>) -> bool {
        classification.is_none_or(|classification| match self {
            Self::Declared => classification.is_declared_reading(),
            Self::None | Self::Reading => classification.effect == Effect::Reads,
        })
    }
}

pub struct Prober<'a> {
    access: &'a ServerAccess,
    inventory: &'a ServerInventory,
    /// The first of each name.
    tools: HashMap<&'a str, &'a Tool>,
    calls: Calls,
    options: &'a ConnectOptions,
    pool: ServerPool<'a>,
    called: BTreeSet<String>,
}

impl Prober<'_> {
    /// Starts the server on the first call, and stops it after `work`. Also returns the names of what was called.
    pub async fn with<T>(
        access: &ServerAccess,
        inventory: &ServerInventory,
        calls: Calls,
        work: impl AsyncFnOnce(&mut Prober<'_>) -> T,
    ) -> (T, BTreeSet<String>) {
        let entries = [ServerEntry::new(access.file.clone())];
        let options = ConnectOptions::default();
        let mut prober = Prober {
            access,
            inventory,
            tools: inventory
                .tools
                .iter()
                .rev()
                .map(|tool| (tool.name.as_str(), tool))
                .collect(),
            calls,
            options: &options,
            pool: ServerPool::new(&entries, &options, &access.file.id),
            called: BTreeSet::new(),
        };
        let outcome = work(&mut prober).await;
        prober.pool.close().await;
        (outcome, prober.called)
    }

    /// A value such as a run gives to `${UNIQUE}`.
    pub fn fresh_unique(&self) -> String {
        let variables = self.access.variables.for_new_trial();
        json::as_text(&variables.trial_values()[UNIQUE]).into_owned()
    }

    pub fn tool_of(&self, operation: &Operation) -> Option<&Tool> {
        self.tools.get(operation.tool()?).copied()
    }

    /// Whether this very call only reads. Its arguments may say more than its tool's name does.
    pub fn is_reading(&self, operation: &Operation, arguments: &Value) -> bool {
        let tool = self.tool_of(operation);
        let classification = tool.map(|tool| self.inventory.server.policy.classify_call(tool, arguments));
        self.calls.counts_as_reading(classification)
    }

    /// Makes the call only if it reads.
    pub async fn read(&mut self, operation: &Operation, arguments: &Value) -> Reply {
        if !self.is_reading(operation, arguments) {
            return Reply::refused(RefusalKind::NotSent, "with these arguments it may write");
        }
        self.write(operation, arguments).await
    }

    /// Makes the call whatever it does.
    pub async fn write(&mut self, operation: &Operation, arguments: &Value) -> Reply {
        if self.calls == Calls::None {
            return Reply::refused(RefusalKind::NotSent, "--no-calls is given");
        }
        self.called.insert(operation.name().to_owned());
        let trouble = match tokio::time::timeout(CALL_TIMEOUT, Box::pin(self.send(operation, arguments))).await {
            Ok(Ok(reply)) => return reply,
            Ok(Err(trouble)) => trouble.to_string(),
            Err(_) => format!("no answer in {}", text::duration(CALL_TIMEOUT)),
        };
        // The next call must not fail for what this one did to the server.
        self.pool.close().await;
        self.pool = ServerPool::new(self.pool.server_entries, self.options, &self.access.file.id);
        Reply::refused(RefusalKind::NoAnswer, &trouble)
    }

    async fn send(&self, operation: &Operation, arguments: &Value) -> Result<Reply, Trouble> {
        let connection = self.access.connection(&self.pool).await?;
        let call: Result<McpCall, McpError> = match &operation.subject {
            Subject::Tool(name) => connection.call(name, arguments.clone()).await,
            Subject::Resource(uri) => {
                connection
                    .ask("resources/read", json!({"uri": expanded(uri, arguments)}))
                    .await
            }
            Subject::Prompt(name) => {
                connection
                    .ask("prompts/get", json!({"name": name, "arguments": arguments}))
                    .await
            }
        };
        match call {
            Ok(call) => Ok(Reply::of_call(call)),
            Err(error @ (McpError::Http { .. } | McpError::TaskUnavailable { .. })) => {
                Ok(Reply::refused(RefusalKind::InternalError, &error.to_string()))
            }
            Err(error) => Err(Box::new(error)),
        }
    }
}

type Trouble = Box<dyn std::error::Error>;

fn expanded(uri: &str, arguments: &Value) -> String {
    let values = arguments.as_object().filter(|values| !values.is_empty());
    let filled = values.and_then(|values| UriTemplate::parse(uri).ok()?.expand(values).ok());
    filled.unwrap_or_else(|| uri.to_owned())
}
