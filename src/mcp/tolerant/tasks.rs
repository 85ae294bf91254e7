//! Sees a tool call that runs as a task through to its result.

use std::collections::HashSet;
use std::time::Duration;

use serde_json::{Map, Value, json};

use super::client::Client;
use super::handler::ServerRequestHandler;
use super::handshake;
use super::last_reply::LastReply;
use crate::mcp::error::{McpError, ProtocolError, RpcError, Timeout};
use crate::mcp::limits::Limits;
use crate::mcp::task::{can_be_requested, created_id, declare_extension, demands_extension, poll_interval};

impl Client {
    /// Calls a tool that requires a task, in a revision before 2026-07-28.
    pub(super) async fn call_legacy_task(
        &self,
        mut params: Value,
        handler: &mut impl ServerRequestHandler,
    ) -> Result<Value, McpError> {
        if !can_be_requested(self.server_info.revision, &self.server_info.capabilities) {
            return self.call_without_task(params, handler).await;
        }
        params["task"] = json!({});
        // The task reports progress and asks its questions between our two requests too.
        let subscription = self.channel.subscribe()?;
        subscription.ask_for_progress(&mut params);
        let mut last_reply = LastReply::default();
        let work = async {
            let created = self.in_session("tools/call", params, &mut last_reply).await?;
            let Some(id) = created_id(&created) else {
                return Ok(created);
            };
            let task = RunningTask::new(self, id);
            // Work without a sign of life is what tasks are for, so only the total counts.
            let limits = Limits {
                idle: Duration::MAX,
                total: Duration::MAX,
                ..self.limits()
            };
            let outcome = self
                .request_within(limits, "tasks/result", json!({"taskId": id}), &mut last_reply)
                .await;
            task.ended();
            outcome
        };
        let outcome = self.within_total(subscription.serve_during(handler, work)).await;
        handler.replied(last_reply.frame);
        outcome
    }

    /// A plain call is all that the protocol leaves us, and its refusal says nothing about the tool.
    async fn call_without_task(
        &self,
        params: Value,
        handler: &mut impl ServerRequestHandler,
    ) -> Result<Value, McpError> {
        let tool = params["name"].as_str().unwrap_or_default().to_owned();
        let said = match self.in_session("tools/call", params, handler).await {
            Err(McpError::Rpc(error)) => error.to_string(),
            Ok(result) if result["isError"] == true => result["content"][0]["text"].to_string(),
            outcome => return outcome,
        };
        Err(McpError::TaskUnavailable {
            tool,
            revision: self.server_info.revision,
            said,
        })
    }

    /// Calls a tool in 2026-07-28. The extension is declared only on demand, so that other calls are not slowed by polling.
    pub(super) async fn call_modern(
        &self,
        mut params: Value,
        handler: &mut impl ServerRequestHandler,
    ) -> Result<Value, McpError> {
        let result = match self.with_input_rounds("tools/call", &params, handler).await {
            Err(McpError::Rpc(RpcError { data: Some(data), .. })) if demands_extension(&data) => {
                declare_extension(&mut params);
                self.with_input_rounds("tools/call", &params, handler).await?
            }
            outcome => outcome?,
        };
        if result["resultType"] != "task" {
            return Ok(result);
        }
        Box::pin(self.within_total(self.poll(result, handler))).await
    }

    async fn poll(&self, created: Value, handler: &mut impl ServerRequestHandler) -> Result<Value, McpError> {
        let id = created_id(&created).ok_or(ProtocolError::TaskWithoutId)?;
        let task = RunningTask::new(self, id);
        let mut answered = HashSet::new();
        loop {
            let mut state = self.request_once("tasks/get", task.params(), handler).await?;
            let outcome = match state["status"].as_str() {
                Some("working" | "input_required") => {
                    // A question may be listed for a while after it was answered.
                    let mut questions: Map<_, _> = state["inputRequests"].as_object().cloned().unwrap_or_default();
                    questions.retain(|key, _| answered.insert(key.clone()));
                    if !questions.is_empty() {
                        let mut params = task.params();
                        params["inputResponses"] = self.answer_all(&questions, handler).await?.into();
                        self.request_once("tasks/update", params, handler).await?;
                    }
                    tokio::time::sleep(poll_interval(&state)).await;
                    continue;
                }
                Some("completed") if state["result"].is_object() => Ok(state["result"].take()),
                Some("failed") if !state["error"].is_null() => Err(McpError::Rpc(RpcError::read(&state["error"]))),
                _ => Err(ProtocolError::TaskWithoutResult {
                    state: state.to_string(),
                }
                .into()),
            };
            task.ended();
            return outcome;
        }
    }

    async fn within_total(&self, work: impl Future<Output = Result<Value, McpError>>) -> Result<Value, McpError> {
        let limit = self.limits().total;
        let outcome = self.clock().timeout(limit, work).await;
        outcome.unwrap_or_else(|| {
            Err(Timeout::Total {
                limit,
                stderr_tail: self.channel.stderr_tail(),
            }
            .into())
        })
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
        Self {
            client,
            id,
            has_ended: false,
        }
    }

    fn ended(mut self) {
        self.has_ended = true;
    }

    /// The parameters of a request about this task.
    fn params(&self) -> Value {
        let mut params = json!({"taskId": self.id});
        if self.client.server_info.revision.is_modern() {
            params["_meta"] = handshake::modern_meta(self.client.channel.session());
            declare_extension(&mut params);
        }
        params
    }
}

impl Drop for RunningTask<'_> {
    fn drop(&mut self) {
        let server_info = &self.client.server_info;
        let can_cancel = server_info.revision.is_modern() || server_info.declares("tasks.cancel");
        if can_cancel && !self.has_ended {
            self.client.channel.request_unawaited("tasks/cancel", self.params());
        }
    }
}
