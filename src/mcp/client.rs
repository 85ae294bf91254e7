//! A session with a server, the same in every revision.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use reqwest::header::HeaderMap;
use serde_json::{Map, Value, json};

use super::handshake::{ClientCapabilities, Handshake, Memory, ServerInfo};
use super::headers::Mirrored;
use super::inbox::{Notice, Tap};
use super::wire::{NoRequestHandler, Request, ServerRequestHandler, Wire};
use super::{Limits, MAX_FRAME_BYTES, McpError, RpcError, ServerClock, Target, Tool, headers, paging};

pub const MAX_PAGES: usize = 1000;
const MAX_TOOLS: usize = 10_000;
const MAX_OTHER_ITEMS: usize = 100_000;
const MAX_INPUT_ROUNDS: usize = 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Listing {
    Tools,
    Resources,
    ResourceTemplates,
    Prompts,
}

impl Listing {
    pub const ALL: [Self; 4] = [Self::Tools, Self::Resources, Self::ResourceTemplates, Self::Prompts];

    /// The capability under which a server declares it.
    pub fn capability(self) -> &'static str {
        if self == Self::ResourceTemplates { "resources" } else { self.key() }
    }

    pub fn method(self) -> &'static str {
        self.method_and_key().0
    }

    pub fn key(self) -> &'static str {
        self.method_and_key().1
    }

    /// The limit, if any, that a list has passed with so many items, and so many bytes in its pages.
    pub fn limit_passed(self, items: usize, bytes: usize) -> Option<String> {
        let most = if self == Self::Tools { MAX_TOOLS } else { MAX_OTHER_ITEMS };
        let by_size = || (bytes > MAX_FRAME_BYTES).then(|| format!("{} MiB", MAX_FRAME_BYTES >> 20));
        (items > most).then(|| format!("{most} {}", self.key())).or_else(by_size)
    }

    /// The method, and the key under which its result holds the items.
    pub fn method_and_key(self) -> (&'static str, &'static str) {
        match self {
            Self::Tools => ("tools/list", "tools"),
            Self::Resources => ("resources/list", "resources"),
            Self::ResourceTemplates => ("resources/templates/list", "resourceTemplates"),
            Self::Prompts => ("prompts/list", "prompts"),
        }
    }
}

pub struct Client {
    pub(super) wire: Wire,
    pub(super) handshake: Handshake,
    pub server_info: ServerInfo,
    /// The arguments of each tool that go into headers too, or why the tool must not be called.
    mirrored: Mutex<HashMap<String, Result<Vec<Mirrored>, String>>>,
    /// The tools that are listed as running only as tasks.
    task_tools: Mutex<HashSet<String>>,
    /// Counts sessions, so that requests refused together renew the session only once.
    session: AtomicU64,
    renewing: tokio::sync::Mutex<()>,
}

impl Client {
    pub async fn connect(
        target: Target,
        memory: &Memory,
        client_capabilities: ClientCapabilities,
        tap: Option<Tap>,
    ) -> Result<Self, McpError> {
        let handshake = Handshake::new(target, client_capabilities, tap);
        let (wire, server_info) = Box::pin(handshake.open(memory)).await?;
        Ok(Self {
            wire,
            handshake,
            server_info,
            mirrored: Mutex::default(),
            task_tools: Mutex::default(),
            session: AtomicU64::new(0),
            renewing: Default::default(),
        })
    }

    pub fn transport(&self) -> &'static str {
        self.wire.transport()
    }

    /// The time that the server has had, without the time that we took to answer its questions.
    pub fn clock(&self) -> &ServerClock {
        &self.wire.inbox.clock
    }

    pub(super) fn limits(&self) -> Limits {
        self.handshake.target.limits
    }

    /// Follows the process of a stdio server.
    pub fn watcher(&self) -> Option<&crate::process::Watcher> {
        self.wire.watcher()
    }

    /// The server's log notifications, a line each.
    pub fn notifications(&self) -> &crate::process::Log {
        &self.wire.inbox.notifications
    }

    pub async fn notify(&self, method: &str, params: Value) -> Result<(), McpError> {
        self.wire.notify(method, Some(params)).await
    }

    pub fn declares(&self, capability: &str) -> bool {
        !self.server_info.capabilities[capability].is_null()
    }

    /// Whether the tool list may differ from the one read when `tool_changes` was `seen`. A declared
    /// `listChanged` is enough: on HTTP the notification can arrive after the reply that caused it.
    pub fn tools_may_have_changed(&self, seen: u64) -> bool {
        self.tool_changes() != seen || self.server_info.capabilities["tools"]["listChanged"] == true
    }

    pub fn tool_changes(&self) -> u64 {
        self.wire.inbox.tool_changes() + self.session.load(Ordering::Relaxed)
    }

    /// Why the connection is gone, if it is.
    pub fn lost(&self) -> Option<McpError> {
        self.wire.inbox.closed()
    }

    /// Oddities that did not stop the work.
    pub fn warnings(&self) -> Vec<String> {
        self.wire.inbox.warnings()
    }

    fn warn(&self, message: String) {
        self.wire.inbox.warn(&message, || message.clone());
    }

    /// Every item of a list, through all of its pages.
    pub async fn list(&self, listing: Listing, host: &mut impl ServerRequestHandler) -> Result<Vec<Value>, McpError> {
        let (method, key) = listing.method_and_key();
        let (mut items, mut cursors, mut params) = (Vec::new(), HashSet::new(), json!({}));
        let (mut bytes, too_long) =
            (0, |limit| McpError::Protocol(format!("{method} goes on past the limit of {limit}")));
        for _ in 0..MAX_PAGES {
            let follows_empty_cursor = params["cursor"] == "";
            let outcome = self.request(method, params, host).await;
            let had_ended = follows_empty_cursor
                && match &outcome {
                    Ok(page) => paging::is_past_the_end(page, key, &items),
                    Err(McpError::Rpc(error)) => paging::refuses_cursor(error.code),
                    Err(_) => false,
                };
            if had_ended {
                self.warn(format!(
                    "{method} ends with an empty `nextCursor`, which should be left out on the last page"
                ));
                return Ok(items);
            }
            let mut page = outcome?;
            // The last page is bounded as a frame.
            bytes += if page["nextCursor"].is_null() { 0 } else { page.to_string().len() };
            match page.get_mut(key).map(Value::take) {
                Some(Value::Array(more)) => items.extend(more),
                // Go encodes an empty list as null.
                Some(Value::Null) => {}
                _ => return Err(McpError::Protocol(format!("the result of {method} has no `{key}` list"))),
            }
            if let Some(limit) = listing.limit_passed(items.len(), bytes) {
                return Err(too_long(limit));
            }
            let cursor = &page["nextCursor"];
            if cursor.is_null() {
                return Ok(items);
            }
            if !cursors.insert(cursor.to_string()) {
                return Err(McpError::Protocol(format!("{method} never ends: the server repeats the cursor {cursor}")));
            }
            params = json!({"cursor": cursor});
        }
        Err(too_long(format!("{MAX_PAGES} pages")))
    }

    pub async fn tools(&self) -> Result<Vec<Tool>, McpError> {
        let listed = match self.list(Listing::Tools, &mut NoRequestHandler).await {
            Err(McpError::Rpc(_)) if !self.declares("tools") => Vec::new(),
            listed => listed?,
        };
        let (mut tools, mut mirrored) = (Vec::new(), HashMap::new());
        for (index, definition) in listed.into_iter().enumerate() {
            let Some(tool) = Tool::read(definition, index, |warning| self.warn(warning)) else { continue };
            if mirrored.contains_key(&tool.name) {
                self.warn(format!("tool `{}` is listed twice; the first is used", tool.name));
                continue;
            }
            let arguments =
                if self.mirrors_headers() { headers::mirrored_in(tool.input_schema()) } else { Ok(Vec::new()) };
            let arguments =
                arguments.map_err(|why| format!("tool `{}` is left out, as the protocol demands: {why}", tool.name));
            mirrored.insert(tool.name.clone(), arguments.clone());
            arguments.map_or_else(|why| self.warn(why), |_| tools.push(tool));
        }
        *self.mirrored.lock().unwrap_or_else(PoisonError::into_inner) = mirrored;
        let task_tools = tools.iter().filter(|tool| tool.requires_task()).map(|tool| tool.name.clone());
        *self.task_tools.lock().unwrap_or_else(PoisonError::into_inner) = task_tools.collect();
        Ok(tools)
    }

    fn mirrors_headers(&self) -> bool {
        self.server_info.revision.is_modern() && self.wire.is_streamable_http()
    }

    /// Makes a request and sees it through to its final result, through a task where a tool needs one.
    pub async fn request(
        &self,
        method: &str,
        params: Value,
        host: &mut impl ServerRequestHandler,
    ) -> Result<Value, McpError> {
        let is_call = method == "tools/call";
        if is_call && self.server_info.revision.is_modern() {
            return Box::pin(self.call_modern(self.with_modern_meta(params), host)).await;
        }
        // Whoever writes `task` into a call follows that task themselves.
        if is_call && params.get("task").is_none() && self.requires_task(&params["name"]) {
            return Box::pin(self.call_legacy_task(params, host)).await;
        }
        self.request_without_task(method, params, host).await
    }

    /// Makes a request, and neither asks for a task nor follows one.
    pub async fn request_without_task(
        &self,
        method: &str,
        params: Value,
        host: &mut impl ServerRequestHandler,
    ) -> Result<Value, McpError> {
        if self.server_info.revision.is_modern() {
            self.with_input_rounds(method, &self.with_modern_meta(params), host).await
        } else {
            self.in_session(method, params, host).await
        }
    }

    fn requires_task(&self, tool: &Value) -> bool {
        let task_tools = self.task_tools.lock().unwrap_or_else(PoisonError::into_inner);
        tool.as_str().is_some_and(|tool| task_tools.contains(tool))
    }

    fn with_modern_meta(&self, mut params: Value) -> Value {
        let mut meta = self.handshake.modern_meta();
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
        host: &mut impl ServerRequestHandler,
    ) -> Result<Value, McpError> {
        let mut round = params.clone();
        for _ in 0..MAX_INPUT_ROUNDS {
            let result = self.once(method, round, host).await?;
            if result["resultType"] != "input_required" {
                return Ok(result);
            }
            round = params.clone();
            if let Some(asks) = result["inputRequests"].as_object() {
                round["inputResponses"] = self.answer_all(asks, host).await?.into();
            }
            if let Some(state) = result.get("requestState") {
                round["requestState"] = state.clone();
            }
        }
        Err(McpError::Protocol(format!("the server still asks for input after {MAX_INPUT_ROUNDS} rounds")))
    }

    pub(super) async fn answer_all(
        &self,
        asks: &Map<String, Value>,
        host: &mut impl ServerRequestHandler,
    ) -> Result<Map<String, Value>, McpError> {
        let _pause = self.clock().pause();
        let mut answers = Map::new();
        for (key, ask) in asks {
            let method = ask["method"].as_str().unwrap_or_default();
            let answer = match self.wire.inbox.routine_answer(method) {
                Some(answer) => {
                    host.notice(Notice { method: method.to_owned(), params: answer.clone() });
                    answer
                }
                None => host.answer(method, ask["params"].clone()).await.map_err(|RpcError { message, .. }| {
                    McpError::Protocol(format!("the server asked for input that could not be given: {message}"))
                })?,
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
        host: &mut impl ServerRequestHandler,
    ) -> Result<Value, McpError> {
        if !self.wire.is_streamable_http() {
            return self.once(method, params, host).await;
        }
        drop(self.renewing.lock().await);
        let session = self.session.load(Ordering::Relaxed);
        match self.once(method, params.clone(), host).await {
            Err(McpError::SessionExpired) => {
                Box::pin(self.renew(session)).await?;
                self.once(method, params, host).await
            }
            outcome => outcome,
        }
    }

    async fn renew(&self, expired: u64) -> Result<(), McpError> {
        let _alone = self.renewing.lock().await;
        if self.session.load(Ordering::Relaxed) == expired {
            self.handshake.in_time(Some(&self.wire), self.handshake.initialize(&self.wire)).await?;
            self.session.fetch_add(1, Ordering::Relaxed);
            self.warn(
                "the server's session expired and a new one was opened; what the old one held is lost".to_owned(),
            );
        }
        Ok(())
    }

    pub(super) async fn once(
        &self,
        method: &str,
        params: Value,
        host: &mut impl ServerRequestHandler,
    ) -> Result<Value, McpError> {
        self.once_within(self.limits(), method, params, host).await
    }

    pub(super) async fn once_within(
        &self,
        limits: Limits,
        method: &str,
        params: Value,
        host: &mut impl ServerRequestHandler,
    ) -> Result<Value, McpError> {
        let mut headers = HeaderMap::new();
        if self.mirrors_headers() {
            let mirrored = self.mirrored.lock().unwrap_or_else(PoisonError::into_inner);
            let arguments =
                params["name"].as_str().filter(|_| method == "tools/call").and_then(|tool| mirrored.get(tool));
            let arguments =
                arguments.map(Result::as_deref).transpose().map_err(|why| McpError::Protocol(why.clone()))?;
            headers = headers::for_request(method, &params, arguments.unwrap_or_default());
        }
        if let Some(context) = params["_meta"]["traceparent"].as_str().and_then(|context| context.parse().ok()) {
            headers.insert("traceparent", context);
        }
        self.wire.request(Request { method, params, headers, limits: Some(limits) }, host).await
    }

    pub async fn close(&self) {
        self.wire.close().await;
    }
}
