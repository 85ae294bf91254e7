//! A connection to a server as one caller, with the tools that it lists.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::observed::{self, Observations};
use crate::expect::{InvalidSchema, Schema};
use crate::mcp::{Client, Listing, McpError, NoRequestHandler, ServerRequestHandler, Tool};
use crate::process::Watcher;
use crate::record::{ConnectedServer, Failure, McpCall};
use crate::suite::{Caller, Server};
use crate::util::text;

/// How long the news of a process's exit may trail the loss of the connection to it.
const EXIT_WAIT: Duration = Duration::from_millis(300);

#[derive(Debug, thiserror::Error)]
#[error("the server has no tool `{name}`; {}", text::suggest(name, listed.iter().map(String::as_str)))]
struct UnknownTool {
    name: String,
    listed: Vec<String>,
}

#[derive(Clone)]
struct KnownTools {
    tools: Rc<[Tool]>,
    /// The client's count of changes when they were read.
    changes_seen: u64,
}

pub struct Connection {
    pub client: Client,
    pub name: String,
    pub server: Arc<Server>,
    /// The process behind an address, if we started it.
    process: Option<Watcher>,
    caller: Caller,
    observations: Rc<Observations>,
    known_tools: RefCell<Option<KnownTools>>,
    /// Where the first tool of each name is in the latest list.
    tool_positions: RefCell<HashMap<String, usize>>,
    asked_for_logs: Cell<bool>,
    /// Whether the server was seen to list any resource or template. `None` until `survey` has looked.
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
        caller: Caller,
        observations: Rc<Observations>,
    ) -> Self {
        Self {
            client,
            name,
            server,
            process,
            caller,
            observations,
            known_tools: RefCell::default(),
            tool_positions: RefCell::default(),
            asked_for_logs: Cell::new(false),
            has_resources: Cell::new(None),
            has_prompts: Cell::new(None),
            call_lock: Default::default(),
        }
    }

    pub fn describe(&self) -> ConnectedServer {
        observed::summarize(&self.client.server_info, self.client.transport())
    }

    /// The tools as last read, or anew if the server has announced a change.
    pub async fn tools(&self) -> Result<Rc<[Tool]>, McpError> {
        let known = self.known_tools.borrow().clone();
        match known {
            Some(known) if known.changes_seen == self.client.tool_changes() => Ok(known.tools),
            _ => self.reread_tools().await,
        }
    }

    /// The tools after a call, which may have changed them.
    pub async fn tools_after_call(&self) -> Result<Rc<[Tool]>, McpError> {
        let known = self.known_tools.borrow().clone();
        match known {
            Some(known) if !self.client.tools_may_have_changed(known.changes_seen) => Ok(known.tools),
            _ => self.reread_tools().await,
        }
    }

    pub async fn reread_tools(&self) -> Result<Rc<[Tool]>, McpError> {
        let changes_seen = self.client.tool_changes();
        let listed = self.client.tools().await?;
        let tools = self.observations.tools.share(listed);
        // A guard with a typo in it would leave its tool open.
        self.server.policy.check_names(&tools).map_err(McpError::setup)?;
        self.observations
            .note_tools(&self.caller, &self.client.server_info, &tools);
        let positions = tools
            .iter()
            .enumerate()
            .rev()
            .map(|(position, tool)| (tool.name.clone(), position));
        self.tool_positions.replace(positions.collect());
        self.known_tools.replace(Some(KnownTools {
            tools: tools.clone(),
            changes_seen,
        }));
        Ok(tools)
    }

    /// Finds a tool in one of this connection's lists: in the latest at once, however long that is.
    pub fn find_in<'t>(&self, tools: &'t [Tool], name: &str) -> Option<&'t Tool> {
        let likely = self
            .tool_positions
            .borrow()
            .get(name)
            .and_then(|position| tools.get(*position));
        likely.into_iter().chain(tools).find(|tool| tool.name == name)
    }

    /// The tool of this name.
    pub async fn listed(&self, name: &str) -> Result<Tool, McpError> {
        let tools = self.tools().await?;
        if let Some(tool) = self.find_in(&tools, name) {
            return Ok(tool.clone());
        }
        let listed = tools.iter().map(|tool| tool.name.clone()).collect();
        Err(McpError::setup(UnknownTool {
            name: name.to_owned(),
            listed,
        }))
    }

    /// Makes a request. Where the server's process has died, that is given as the cause.
    pub async fn request(
        &self,
        method: &str,
        params: Value,
        handler: &mut impl ServerRequestHandler,
    ) -> Result<Value, McpError> {
        let outcome = self.client.request(method, params, handler).await;
        if let Err(McpError::Lost(_) | McpError::Unreachable(_)) = &outcome
            && let Some(process) = &self.process
        {
            let _ = tokio::time::timeout(EXIT_WAIT, process.exited()).await;
            if let Some(death) = Box::pin(self.death()).await {
                return Err(death);
            }
        }
        outcome
    }

    /// One request of a command that is no run, with the reply as it came, secrets included.
    pub async fn ask(&self, method: &str, params: Value) -> Result<McpCall, McpError> {
        self.ask_with(method, params, &mut NoRequestHandler).await
    }

    pub async fn ask_with(
        &self,
        method: &str,
        params: Value,
        handler: &mut impl ServerRequestHandler,
    ) -> Result<McpCall, McpError> {
        let mut call = McpCall {
            method: method.to_owned(),
            params: params.clone(),
            ..McpCall::default()
        };
        if method == "tools/call" {
            self.server.policy.admits(call.subject()).map_err(McpError::setup)?;
        }
        let started = Instant::now();
        match self.request(method, params, handler).await {
            Ok(result) => call.result = Some(result),
            Err(McpError::Rpc(error)) => call.error = Some(error.to_json()),
            Err(error) => return Err(error),
        }
        call.ms = started.elapsed().as_micros() as f64 / 1000.0;
        Ok(call)
    }

    /// Asks for a call of a tool that the server lists.
    pub async fn call(&self, tool: &str, arguments: Value) -> Result<McpCall, McpError> {
        self.listed(tool).await?;
        self.ask("tools/call", json!({"name": tool, "arguments": arguments}))
            .await
    }

    /// How the server ended, if it has.
    pub async fn death(&self) -> Option<McpError> {
        match &self.process {
            Some(process) if process.has_exited() => Some(McpError::exit_of(process).await),
            _ => self.client.lost(),
        }
    }

    /// Finds out whether there are resources and prompts. SDKs declare both even for a server that has neither.
    pub async fn survey(&self) {
        if self.needs_survey("resources", self.has_resources.get()) {
            let has_some = self.has_any(Listing::Resources).await || self.has_any(Listing::ResourceTemplates).await;
            self.has_resources.set(Some(has_some));
        }
        if self.needs_survey("prompts", self.has_prompts.get()) {
            self.has_prompts.set(Some(self.has_any(Listing::Prompts).await));
        }
    }

    fn needs_survey(&self, capability: &str, had_some: Option<bool>) -> bool {
        match had_some {
            None => self.client.declares(capability),
            Some(false) => self.client.server_info.capabilities[capability]["listChanged"] == true,
            Some(true) => false,
        }
    }

    async fn has_any(&self, listing: Listing) -> bool {
        match self.client.list(listing, &mut NoRequestHandler).await {
            Ok(items) => !items.is_empty(),
            Err(McpError::Rpc(error)) if error.is_unknown_method() => false,
            // A list that fails stays within the agent's reach, where the failure will show.
            Err(_) => true,
        }
    }

    /// Before 2026-07-28 a server may keep its log to itself until it is given a level.
    pub async fn ask_for_logs(&self) {
        let takes_level = self.client.declares("logging") && !self.client.server_info.revision.is_modern();
        if takes_level && !self.asked_for_logs.replace(true) {
            let _ = self
                .client
                .request("logging/setLevel", json!({"level": "debug"}), &mut NoRequestHandler)
                .await;
        }
    }

    /// How the arguments break the tool's `inputSchema`, if they do, in the words that a result stores.
    pub fn check_input(&self, tool: &Tool, arguments: &Value) -> Option<String> {
        let schema = self
            .observations
            .tools
            .input_schemas
            .compiled(tool, tool.input_schema());
        let violations = Result::as_ref(&schema).ok()?.check(arguments).err()?;
        Some(violations.to_string())
    }

    /// Holds a successful result to the tool's `outputSchema`. `None` if it has none.
    pub fn check_output(&self, tool: &Tool, result: &Value) -> Option<Result<(), Failure>> {
        let written = &tool.definition["outputSchema"];
        if written.is_null() || result["isError"] == true {
            return None;
        }
        let schema = self.observations.tools.output_schemas.compiled(tool, written);
        Some(check_structured_content(
            &tool.name,
            Result::as_ref(&schema),
            &result["structuredContent"],
        ))
    }
}

fn check_structured_content(
    tool: &str,
    schema: Result<&Schema, &InvalidSchema>,
    content: &Value,
) -> Result<(), Failure> {
    if content.is_null() {
        return Err(Failure::failed(format!(
            "`{tool}` has an `outputSchema`, but its result has no structured content"
        )));
    }
    let schema = schema
        .map_err(|invalid| Failure::error(format!("the `outputSchema` of `{tool}` cannot be used: {invalid}")))?;
    schema.check(content).map_err(|violations| {
        Failure::failed(format!(
            "the result of `{tool}` breaks its own `outputSchema`: {violations}"
        ))
    })
}
