//! Tool calls that run as tasks: the server answers with a handle, and the result is fetched later.
//!
//! In 2025-11-25 a tool's listing says that it needs a task, and `tasks/result` waits for the end. In 2026-07-28
//! tasks are an extension: the server refuses a client that does not declare it, and `tasks/get` is polled.

use std::collections::HashSet;
use std::time::Duration;

use reqwest::header::HeaderMap;
use serde_json::{Map, Value, json};

use super::wire::{NoRequestHandler, ServerRequestHandler, timed_out_in_total};
use super::{Client, Limits, McpError, RpcError, Tool, headers};
use crate::record::Revision;

const EXTENSION: &str = "io.modelcontextprotocol/tasks";
const CLIENT_CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
const DEFAULT_POLL: Duration = Duration::from_millis(250);
const SHORTEST_POLL: Duration = Duration::from_millis(10);

impl Tool {
    pub fn requires_task(&self) -> bool {
        is_required_by(&self.definition)
    }
}

pub fn is_required_by(tool: &Value) -> bool {
    tool["execution"]["taskSupport"] == "required"
}

/// Whether a call may carry `task`. A client must not send that to a server that does not declare it.
pub fn can_be_requested(revision: Revision, capabilities: &Value) -> bool {
    let declared = &capabilities["tasks"]["requests"]["tools"]["call"];
    revision == Revision::Nov2025 && !matches!(declared, Value::Null | Value::Bool(false))
}

/// Whether an error with this `data` refuses a call because the client did not declare the extension.
pub fn demands_extension(data: &Value) -> bool {
    !data["requiredCapabilities"]["extensions"][EXTENSION].is_null()
}

pub fn declare_extension(params: &mut Value) {
    if let Some(capabilities) = params["_meta"][CLIENT_CAPABILITIES].as_object_mut() {
        capabilities.insert("extensions".to_owned(), json!({EXTENSION: {}}));
    }
}

/// The id of the task that a result stands for, in either revision.
pub fn created_id(result: &Value) -> Option<&str> {
    let task = if result["resultType"] == "task" { result } else { &result["task"] };
    task["taskId"].as_str()
}

/// How long the server wants us to wait before the next `tasks/get`.
pub fn poll_interval(task: &Value) -> Duration {
    task["pollIntervalMs"].as_u64().map_or(DEFAULT_POLL, Duration::from_millis).max(SHORTEST_POLL)
}

impl Client {
    /// Calls a tool that requires a task, in a revision before 2026-07-28.
    pub(super) async fn call_legacy_task(
        &self,
        mut params: Value,
        host: &mut impl ServerRequestHandler,
    ) -> Result<Value, McpError> {
        if !can_be_requested(self.server_info.revision, &self.server_info.capabilities) {
            return self.call_without_task(params, host).await;
        }
        params["task"] = json!({});
        // The task reports progress and asks its questions between our two requests too.
        let listener = self.wire.listener()?;
        if params.get("_meta").is_none_or(Value::is_object) {
            params["_meta"]["progressToken"] = listener.progress_token().into();
        }
        let work = async {
            let created = self.in_session("tools/call", params, &mut NoRequestHandler).await?;
            let Some(id) = created_id(&created) else { return Ok(created) };
            let task = RunningTask::new(self, id);
            // Work without a sign of life is what tasks are for, so only the total counts.
            let limits = Limits { idle: Duration::MAX, total: Duration::MAX, ..self.limits() };
            let outcome = self.once_within(limits, "tasks/result", json!({"taskId": id}), &mut NoRequestHandler).await;
            task.ended();
            outcome
        };
        self.within_total(listener.serve_during(host, work)).await
    }

    /// A plain call is all that the protocol leaves us, and its refusal says nothing about the tool.
    async fn call_without_task(&self, params: Value, host: &mut impl ServerRequestHandler) -> Result<Value, McpError> {
        let tool = params["name"].as_str().unwrap_or_default().to_owned();
        let said = match self.in_session("tools/call", params, host).await {
            Err(McpError::Rpc(error)) => error.to_string(),
            Ok(result) if result["isError"] == true => result["content"][0]["text"].to_string(),
            outcome => return outcome,
        };
        Err(McpError::TaskUnavailable { tool, revision: self.server_info.revision, said })
    }

    /// Calls a tool in 2026-07-28. The extension is declared only on demand, so that other calls are not slowed by polling.
    pub(super) async fn call_modern(
        &self,
        mut params: Value,
        host: &mut impl ServerRequestHandler,
    ) -> Result<Value, McpError> {
        let result = match self.with_input_rounds("tools/call", &params, host).await {
            Err(McpError::Rpc(RpcError { data: Some(data), .. })) if demands_extension(&data) => {
                declare_extension(&mut params);
                self.with_input_rounds("tools/call", &params, host).await?
            }
            outcome => outcome?,
        };
        if result["resultType"] != "task" {
            return Ok(result);
        }
        Box::pin(self.within_total(self.poll(result, host))).await
    }

    async fn poll(&self, created: Value, host: &mut impl ServerRequestHandler) -> Result<Value, McpError> {
        let id = created_id(&created).ok_or_else(|| McpError::Protocol("the task has no `taskId`".to_owned()))?;
        let task = RunningTask::new(self, id);
        let mut answered = HashSet::new();
        loop {
            let mut state = self.once("tasks/get", task.params(), host).await?;
            let outcome = match state["status"].as_str() {
                Some("working" | "input_required") => {
                    // A question may be listed for a while after it was answered.
                    let mut questions: Map<_, _> = state["inputRequests"].as_object().cloned().unwrap_or_default();
                    questions.retain(|key, _| answered.insert(key.clone()));
                    if !questions.is_empty() {
                        let mut params = task.params();
                        params["inputResponses"] = self.answer_all(&questions, host).await?.into();
                        self.once("tasks/update", params, host).await?;
                    }
                    tokio::time::sleep(poll_interval(&state)).await;
                    continue;
                }
                Some("completed") if state["result"].is_object() => Ok(state["result"].take()),
                Some("failed") if !state["error"].is_null() => Err(McpError::Rpc(RpcError::read(&state["error"]))),
                _ => Err(McpError::Protocol(format!(
                    "the task ended without a result: {}",
                    crate::util::text::excerpt(&state.to_string(), 300)
                ))),
            };
            task.ended();
            return outcome;
        }
    }

    async fn within_total(&self, work: impl Future<Output = Result<Value, McpError>>) -> Result<Value, McpError> {
        let limit = self.limits().total;
        let outcome = self.clock().timeout(limit, work).await;
        outcome.unwrap_or_else(|| Err(McpError::Timeout(timed_out_in_total(limit) + &self.wire.stderr_tail())))
    }
}

/// Cancels a task that is given up before its end, however that happens.
struct RunningTask<'a> {
    client: &'a Client,
    id: &'a str,
    has_ended: bool,
}

impl<'a> RunningTask<'a> {
    fn new(client: &'a Client, id: &'a str) -> Self {
        Self { client, id, has_ended: false }
    }

    fn ended(mut self) {
        self.has_ended = true;
    }

    /// The parameters of a request about this task.
    fn params(&self) -> Value {
        let mut params = json!({"taskId": self.id});
        if self.client.server_info.revision.is_modern() {
            params["_meta"] = self.client.handshake.modern_meta();
            declare_extension(&mut params);
        }
        params
    }
}

impl Drop for RunningTask<'_> {
    fn drop(&mut self) {
        let server_info = &self.client.server_info;
        let is_modern = server_info.revision.is_modern();
        let can_cancel = is_modern || !server_info.capabilities["tasks"]["cancel"].is_null();
        if self.has_ended || !can_cancel {
            return;
        }
        let params = self.params();
        let headers = if is_modern { headers::for_request("tasks/cancel", &params, &[]) } else { HeaderMap::new() };
        self.client.wire.request_unawaited("tasks/cancel", params, headers);
    }
}
