//! A session with a server, the same in every revision.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::{Map, Value, json};

use super::clock::ServerClock;
use super::handler::{ClientCapabilities, NoRequestHandler, Notice, ServerRequestHandler};
use super::handshake::{self, Handshake, Memory};
use super::oddity::Oddity;
use super::rpc::RpcChannel;
use crate::mcp::discovery::ServerInfo;
use crate::mcp::error::{McpError, ProtocolError};
use crate::mcp::framing::Tap;
use crate::mcp::headers;
use crate::mcp::limits::{Limits, MAX_PAGES};
use crate::mcp::listing::{self, ListLimit, Listing};
use crate::mcp::target::Target;
use crate::mcp::tool::{Tool, ToolDefect};
use crate::process::{Log, Watcher};
use crate::record::Transport;

const MAX_INPUT_ROUNDS: usize = 10;

pub struct Client {
    pub(super) channel: RpcChannel,
    handshake: Handshake,
    pub server_info: ServerInfo,
    special_tools: Mutex<SpecialTools>,
    /// Counts renewals, so that requests refused together renew the session only once.
    renewals: AtomicU64,
    renewing: tokio::sync::Mutex<()>,
}

/// The listed tools that cannot simply be taken as they are.
#[derive(Default)]
struct SpecialTools {
    rejected: HashMap<String, ProtocolError>,
    only_as_task: HashSet<String>,
    with_malformed_schema: Vec<String>,
}

impl Client {
    pub async fn connect(
        target: Target,
        memory: &Memory,
        capabilities: ClientCapabilities,
        tap: Option<Tap>,
    ) -> Result<Self, McpError> {
        let handshake = Handshake {
            target,
            capabilities,
            tap,
        };
        let (channel, server_info) = Box::pin(handshake.open(memory)).await?;
        Ok(Self {
            channel,
            handshake,
            server_info,
            special_tools: Mutex::default(),
            renewals: AtomicU64::new(0),
            renewing: Default::default(),
        })
    }

    fn special_tools(&self) -> MutexGuard<'_, SpecialTools> {
        self.special_tools.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn transport(&self) -> Transport {
        self.channel.transport()
    }

    /// The time that the server has had, without the time that we took to answer its questions.
    pub fn clock(&self) -> &ServerClock {
        &self.channel.inbox.clock
    }

    pub(super) fn limits(&self) -> Limits {
        self.handshake.target.limits
    }

    /// Follows the process of a stdio server.
    pub fn watcher(&self) -> Option<&Watcher> {
        self.channel.watcher()
    }

    /// The server's log notifications, a line each.
    pub fn notifications(&self) -> &Log {
        &self.channel.inbox.notifications
    }

    pub async fn notify(&self, method: &str, params: Value) -> Result<(), McpError> {
        self.channel.notify(method, Some(params)).await
    }

    pub fn declares(&self, capability: &str) -> bool {
        self.server_info.declares(capability)
    }

    /// Whether the tool list may differ from the one read when `tool_changes` was `seen`. A declared
    /// `listChanged` is enough: on HTTP the notification can arrive after the reply that caused it.
    pub fn tools_may_have_changed(&self, seen: u64) -> bool {
        self.tool_changes() != seen || self.server_info.capabilities["tools"]["listChanged"] == true
    }

    pub fn tool_changes(&self) -> u64 {
        self.channel.inbox.tool_changes() + self.renewals.load(Ordering::Relaxed)
    }

    /// Why the connection is gone, if it is.
    pub fn lost(&self) -> Option<McpError> {
        self.channel.inbox.closed()
    }

    /// Oddities that did not stop the work.
    pub fn warnings(&self) -> Vec<String> {
        self.channel.inbox.warnings()
    }

    fn warn(&self, oddity: Oddity) {
        self.channel.inbox.warn(oddity);
    }

    /// Every item of a list, through all of its pages.
    pub async fn list(
        &self,
        listing: Listing,
        handler: &mut impl ServerRequestHandler,
    ) -> Result<Vec<Value>, McpError> {
        let mut items = Vec::new();
        let mut cursors = HashSet::new();
        let mut bytes = 0;
        let mut params = json!({});
        for _ in 0..MAX_PAGES {
            let follows_empty_cursor = params["cursor"] == "";
            let mut page = match self.request(listing.method(), params, handler).await {
                Ok(page) if follows_empty_cursor && listing.is_past_the_end(&page, &items) => {
                    self.warn(Oddity::EmptyCursor(listing));
                    return Ok(items);
                }
                Err(McpError::Rpc(error)) if follows_empty_cursor && listing::refuses_cursor(error.code) => {
                    self.warn(Oddity::EmptyCursor(listing));
                    return Ok(items);
                }
                outcome => outcome?,
            };
            let cursor = page["nextCursor"].clone();
            // The last page is bounded as a frame, so a list of one page is never measured.
            if !cursor.is_null() {
                bytes += page.to_string().len();
            }
            match page.get_mut(listing.key()).map(Value::take) {
                Some(Value::Array(more)) => items.extend(more),
                // Go encodes an empty list as null.
                Some(Value::Null) => {}
                _ => return Err(ProtocolError::NoList(listing).into()),
            }
            if let Some(limit) = listing.limit_passed(items.len(), bytes) {
                return Err(ProtocolError::ListTooLong { listing, limit }.into());
            }
            if cursor.is_null() {
                return Ok(items);
            }
            if !cursors.insert(cursor.to_string()) {
                return Err(ProtocolError::RepeatedCursor {
                    listing,
                    cursor: cursor.to_string(),
                }
                .into());
            }
            params = json!({"cursor": cursor});
        }
        Err(ProtocolError::ListTooLong {
            listing,
            limit: ListLimit::Pages,
        }
        .into())
    }

    /// The tools that can be used. A warning tells of each other one.
    pub async fn tools(&self) -> Result<Vec<Tool>, McpError> {
        let listed = match self.list(Listing::Tools, &mut NoRequestHandler).await {
            Err(McpError::Rpc(_)) if !self.declares("tools") => Vec::new(),
            listed => listed?,
        };
        let mut tools = Vec::new();
        let mut names = HashSet::new();
        let mut special = SpecialTools::default();
        self.channel.session().forget_tools();
        for (index, definition) in listed.into_iter().enumerate() {
            let warn = |defect| {
                if let ToolDefect::MalformedSchema { name, .. } = &defect {
                    special.with_malformed_schema.push(name.clone());
                }
                self.warn(Oddity::DefectiveTool(defect));
            };
            let Some(tool) = Tool::read(definition, index, warn) else {
                continue;
            };
            if !names.insert(tool.name.clone()) {
                self.warn(Oddity::RepeatedTool(&tool.name));
                continue;
            }
            if let Err(rejection) = self.learn_headers(&tool) {
                self.warn(Oddity::RejectedTool(rejection.clone()));
                special.rejected.insert(tool.name, rejection);
                continue;
            }
            if tool.requires_task() {
                special.only_as_task.insert(tool.name.clone());
            }
            tools.push(tool);
        }
        *self.special_tools() = special;
        Ok(tools)
    }

    /// The names of the tools whose `inputSchema` had to be replaced, when they were last listed.
    pub fn malformed_tools(&self) -> Vec<String> {
        self.special_tools().with_malformed_schema.clone()
    }

    /// Notes the arguments that go into headers too, where the connection has such headers.
    fn learn_headers(&self, tool: &Tool) -> Result<(), ProtocolError> {
        if !self.channel.is_modern_http() {
            return Ok(());
        }
        if let Err(reason) = headers::mirrored_in(tool.input_schema()) {
            return Err(ProtocolError::RejectedTool {
                tool: tool.name.clone(),
                reason,
            });
        }
        self.channel.session().learn_tool(&tool.definition);
        Ok(())
    }

    /// Makes a request and sees it through to its final result, through a task where a tool needs one.
    pub async fn request(
        &self,
        method: &str,
        params: Value,
        handler: &mut impl ServerRequestHandler,
    ) -> Result<Value, McpError> {
        let is_call = method == "tools/call";
        if is_call && self.server_info.revision.is_modern() {
            return Box::pin(self.call_modern(self.with_modern_meta(params), handler)).await;
        }
        // Whoever writes `task` into a call follows that task themselves.
        if is_call && params.get("task").is_none() && self.requires_task(&params["name"]) {
            return Box::pin(self.call_legacy_task(params, handler)).await;
        }
        self.request_without_task(method, params, handler).await
    }

    /// Makes a request, and neither asks for a task nor follows one.
    pub async fn request_without_task(
        &self,
        method: &str,
        params: Value,
        handler: &mut impl ServerRequestHandler,
    ) -> Result<Value, McpError> {
        if self.server_info.revision.is_modern() {
            self.with_input_rounds(method, &self.with_modern_meta(params), handler)
                .await
        } else {
            self.in_session(method, params, handler).await
        }
    }

    fn requires_task(&self, tool: &Value) -> bool {
        tool.as_str()
            .is_some_and(|tool| self.special_tools().only_as_task.contains(tool))
    }

    /// Keys that the caller has set win over ours.
    fn with_modern_meta(&self, mut params: Value) -> Value {
        let mut meta = handshake::modern_meta(self.channel.session());
        for (key, own) in params["_meta"].as_object().into_iter().flatten() {
            meta[key] = own.clone();
        }
        params["_meta"] = meta;
        params
    }

    /// Sends a modern request again with our answers, for as long as the server asks for input.
    pub(super) async fn with_input_rounds(
        &self,
        method: &str,
        params: &Value,
        handler: &mut impl ServerRequestHandler,
    ) -> Result<Value, McpError> {
        let mut round = params.clone();
        for _ in 0..MAX_INPUT_ROUNDS {
            let result = self.request_once(method, round, handler).await?;
            if result["resultType"] != "input_required" {
                return Ok(result);
            }
            round = params.clone();
            if let Some(questions) = result["inputRequests"].as_object() {
                round["inputResponses"] = self.answer_all(questions, handler).await?.into();
            }
            if let Some(state) = result.get("requestState") {
                round["requestState"] = state.clone();
            }
        }
        Err(ProtocolError::EndlessInput {
            rounds: MAX_INPUT_ROUNDS,
        }
        .into())
    }

    pub(super) async fn answer_all(
        &self,
        questions: &Map<String, Value>,
        handler: &mut impl ServerRequestHandler,
    ) -> Result<Map<String, Value>, McpError> {
        let _pause = self.clock().pause();
        let mut answers = Map::new();
        for (key, question) in questions {
            let method = question["method"].as_str().unwrap_or_default();
            let answer = match self.channel.session().routine_answer(method) {
                Some(answer) => {
                    handler.notice(Notice {
                        method: method.to_owned(),
                        params: answer.clone(),
                    });
                    answer
                }
                None => handler
                    .answer(method, question["params"].clone())
                    .await
                    .map_err(ProtocolError::InputRefused)?,
            };
            answers.insert(key.clone(), answer);
        }
        Ok(answers)
    }

    /// A request refused for its session never ran, so it alone may be sent again, once.
    pub(super) async fn in_session(
        &self,
        method: &str,
        params: Value,
        handler: &mut impl ServerRequestHandler,
    ) -> Result<Value, McpError> {
        if self.transport() != Transport::Http {
            return self.request_once(method, params, handler).await;
        }
        // Waits for a renewal that is under way.
        drop(self.renewing.lock().await);
        let renewals = self.renewals.load(Ordering::Relaxed);
        match self.request_once(method, params.clone(), handler).await {
            Err(McpError::SessionExpired) => {
                Box::pin(self.renew(renewals)).await?;
                self.request_once(method, params, handler).await
            }
            outcome => outcome,
        }
    }

    async fn renew(&self, renewals_seen: u64) -> Result<(), McpError> {
        let _alone = self.renewing.lock().await;
        if self.renewals.load(Ordering::Relaxed) == renewals_seen {
            self.handshake
                .in_time(Some(&self.channel), self.handshake.initialize(&self.channel))
                .await?;
            self.renewals.fetch_add(1, Ordering::Relaxed);
            self.warn(Oddity::SessionRenewed);
        }
        Ok(())
    }

    pub(super) async fn request_once(
        &self,
        method: &str,
        params: Value,
        handler: &mut impl ServerRequestHandler,
    ) -> Result<Value, McpError> {
        self.request_within(self.limits(), method, params, handler).await
    }

    pub(super) async fn request_within(
        &self,
        limits: Limits,
        method: &str,
        params: Value,
        handler: &mut impl ServerRequestHandler,
    ) -> Result<Value, McpError> {
        if method == "tools/call"
            && let Some(tool) = params["name"].as_str()
            && let Some(rejection) = self.special_tools().rejected.get(tool)
        {
            return Err(rejection.clone().into());
        }
        self.channel.request(method, params, Some(limits), handler).await
    }

    pub async fn close(&self) {
        self.channel.close().await;
    }
}
