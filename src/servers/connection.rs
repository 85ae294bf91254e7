//! A connection to a server as one caller, with the tools that it lists.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use crate::expect::Schema;
use crate::mcp::{Client, Listing, McpError, NoRequestHandler, ServerRequestHandler, Tool};
use crate::process::Watcher;
use crate::record::Failure;
use crate::suite::Server;

/// With the server's instructions.
pub type FirstTools = Rc<OnceCell<(Rc<[Tool]>, Option<String>)>>;

pub struct Connection {
    pub client: Client,
    pub name: String,
    pub server: Arc<Server>,
    /// The process behind an address, if we started it.
    process: Option<Watcher>,
    /// The tools, and the count of changes at which they were read.
    tools: RefCell<Option<(u64, Rc<[Tool]>)>>,
    output_schemas: RefCell<HashMap<String, Result<Schema, String>>>,
    input_schemas: RefCell<HashMap<String, Option<Schema>>>,
    /// The first list that any connection of this caller has read.
    first_tools: FirstTools,
    asked_for_logs: Cell<bool>,
    /// Whether the server was seen to list any resource or template, and any prompt.
    pub has_resources: Cell<Option<bool>>,
    pub has_prompts: Cell<Option<bool>>,
    /// A server's question names no call, so on a shared connection calls that can answer one take turns.
    pub call_lock: tokio::sync::Mutex<()>,
}

impl Connection {
    pub(super) fn new(
        client: Client,
        name: String,
        server: Arc<Server>,
        process: Option<Watcher>,
        first_tools: FirstTools,
    ) -> Self {
        Self {
            client,
            name,
            server,
            process,
            tools: RefCell::default(),
            output_schemas: RefCell::default(),
            input_schemas: RefCell::default(),
            first_tools,
            asked_for_logs: Cell::new(false),
            has_resources: Cell::new(None),
            has_prompts: Cell::new(None),
            call_lock: Default::default(),
        }
    }

    pub fn describe(&self) -> Value {
        let server_info = &self.client.server_info;
        json!({"server_name": server_info.name, "server_version": server_info.version, "protocol_version": server_info.revision.as_str(), "transport": self.client.transport()})
    }

    /// The tools as last read, or anew if the server has announced a change.
    pub async fn tools(&self) -> Result<Rc<[Tool]>, McpError> {
        let known = self.tools.borrow().clone().filter(|(seen, _)| *seen == self.client.tool_changes());
        match known {
            Some((_, tools)) => Ok(tools),
            None => self.reread_tools().await,
        }
    }

    /// The tools after a call, which may have changed them.
    pub async fn tools_after_call(&self) -> Result<Rc<[Tool]>, McpError> {
        let seen = self.tools.borrow().as_ref().map(|(seen, _)| *seen);
        if seen.is_none_or(|seen| self.client.tools_may_have_changed(seen)) {
            self.reread_tools().await
        } else {
            self.tools().await
        }
    }

    pub async fn reread_tools(&self) -> Result<Rc<[Tool]>, McpError> {
        let seen = self.client.tool_changes();
        let tools: Rc<[Tool]> = self.client.tools().await?.into();
        // A guard with a typo in it would leave its tool open.
        self.server.policy.check_names(&tools).map_err(|idle| McpError::Unreachable(idle.to_string()))?;
        self.first_tools.get_or_init(|| (tools.clone(), self.client.server_info.instructions.clone()));
        if self.tools.replace(Some((seen, tools.clone()))).is_some_and(|(_, earlier)| earlier != tools) {
            self.output_schemas.borrow_mut().clear();
            self.input_schemas.borrow_mut().clear();
        }
        Ok(tools)
    }

    /// Makes a request. Where the server's process has died, that is given as the cause.
    pub async fn request(
        &self,
        method: &str,
        params: Value,
        host: &mut impl ServerRequestHandler,
    ) -> Result<Value, McpError> {
        match (self.client.request(method, params, host).await, &self.process) {
            (Err(error @ (McpError::Lost(_) | McpError::Unreachable(_))), Some(process)) => {
                let _ = tokio::time::timeout(Duration::from_millis(300), process.exited()).await;
                Err(Box::pin(self.death()).await.unwrap_or(error))
            }
            (outcome, _) => outcome,
        }
    }

    /// How the server ended, if it has.
    pub async fn death(&self) -> Option<McpError> {
        match self.process.as_ref().filter(|process| process.has_exited()) {
            Some(process) => Some(McpError::Lost(format!("the server {}", process.exit_report().await))),
            None => self.client.lost(),
        }
    }

    /// Finds out whether there are resources and prompts. SDKs declare both even for a server that has neither.
    pub async fn survey(&self) {
        let resources = [Listing::Resources, Listing::ResourceTemplates];
        for (capability, listings, known) in
            [("resources", &resources[..], &self.has_resources), ("prompts", &[Listing::Prompts], &self.has_prompts)]
        {
            let may_appear = self.client.server_info.capabilities[capability]["listChanged"] == true;
            if self.client.declares(capability) && known.get().is_none_or(|has_some| !has_some && may_appear) {
                let mut has_some = false;
                for listing in listings {
                    // A list that fails stays within the agent's reach, where the failure will show.
                    let is_empty = |listed: Result<Vec<Value>, McpError>| {
                        listed.map_or_else(
                            |error| matches!(error, McpError::Rpc(rpc) if rpc.code == -32601),
                            |items| items.is_empty(),
                        )
                    };
                    has_some = has_some || !is_empty(self.client.list(*listing, &mut NoRequestHandler).await);
                }
                known.set(Some(has_some));
            }
        }
    }

    /// Before 2026-07-28 a server may keep its log to itself until it is given a level.
    pub async fn ask_for_logs(&self) {
        if self.client.declares("logging")
            && !self.client.server_info.revision.is_modern()
            && !self.asked_for_logs.replace(true)
        {
            let _ = self.client.request("logging/setLevel", json!({"level": "debug"}), &mut NoRequestHandler).await;
        }
    }

    /// How the arguments break the tool's `inputSchema`, if they do.
    pub fn check_input(&self, tool: &Tool, arguments: &Value) -> Option<String> {
        let mut schemas = self.input_schemas.borrow_mut();
        schemas
            .entry(tool.name.clone())
            .or_insert_with(|| Schema::compile(tool.input_schema()).ok())
            .as_ref()?
            .check(arguments)
            .err()
    }

    /// Holds a successful result to the tool's `outputSchema`. `None` if it has none.
    pub fn check_output(&self, tool: &Tool, result: &Value) -> Option<Result<(), Failure>> {
        let written =
            tool.definition.get("outputSchema").filter(|schema| !schema.is_null() && result["isError"] != true)?;
        let mut schemas = self.output_schemas.borrow_mut();
        let name = &tool.name;
        Some(
            match (
                schemas.entry(name.clone()).or_insert_with(|| Schema::compile(written)),
                result.get("structuredContent").filter(|data| !data.is_null()),
            ) {
                (_, None) => Err(Failure::failed(format!(
                    "`{name}` has an `outputSchema`, but its result has no structured content"
                ))),
                (Err(why), _) => Err(Failure::error(format!("the `outputSchema` of `{name}` cannot be used: {why}"))),
                (Ok(schema), Some(data)) => schema.check(data).map_err(|faults| {
                    Failure::failed(format!("the result of `{name}` breaks its own `outputSchema`: {faults}"))
                }),
            },
        )
    }
}
