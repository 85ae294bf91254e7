//! Guards, sends and records the requests of steps.

use std::time::Duration;

use serde_json::{Value, json};

use super::server_requests::TrialRequestHandler;
use super::tool_gateway::ToolGateway;
use crate::mcp::{ClientCapabilities, McpError, Tool};
use crate::record::{Failure, Phase, Raw, StepRecord};
use crate::servers::Connection;
use crate::util::json;

/// A request that a step makes.
pub struct StepRequest<'a> {
    pub connection: &'a Connection,
    pub method: &'a str,
    pub params: Value,
    /// The listed tool that it calls.
    pub tool: Option<&'a Tool>,
    /// What to answer if the server shows a form.
    pub form_answer: Option<&'a Value>,
    /// It is sent as the suite wrote it, and never as a task.
    pub is_verbatim: bool,
    pub timeout: Option<Duration>,
}

impl ToolGateway<'_> {
    /// A step's request. The user wrote it, so only `tools.deny` holds it back. The inner error is the server's.
    pub async fn send_step(
        &self,
        request: StepRequest<'_>,
        record: &mut StepRecord,
    ) -> Result<Result<Value, McpError>, Failure> {
        let StepRequest {
            connection,
            method,
            params,
            tool,
            form_answer,
            is_verbatim,
            timeout,
        } = request;
        if method == "tools/call" {
            let name = params["name"].as_str().unwrap_or_default();
            connection.server.policy.admits(name).map_err(Failure::error)?;
        }
        record.input_params = Raw::of(if is_verbatim {
            params.clone()
        } else {
            params["arguments"].clone()
        });
        let mut handler = TrialRequestHandler::for_step(self.context, form_answer);
        let can_be_asked = self.context.client_capabilities != ClientCapabilities::Nothing;
        let _lock = if can_be_asked {
            Some(connection.call_lock.lock().await)
        } else {
            None
        };
        let timestamp = jiff::Timestamp::now();
        record.timestamp = Some(timestamp);
        // Fixtures are not under test, and a teardown has to reach the server.
        let is_under_test = matches!(record.phase, Phase::Steps | Phase::Verify);
        let sending = async {
            if method.starts_with("notifications/") {
                return connection.client.notify(method, params).await.map(|()| json!({}));
            }
            let params = self.traced(params, timestamp);
            // This is how a suite tests what a plain call to such a tool gets.
            if is_verbatim && tool.is_some_and(Tool::requires_task) {
                return connection
                    .client
                    .request_without_task(method, params, &mut handler)
                    .await;
            }
            let damageable_tool = if is_under_test { tool } else { None };
            self.transmit(connection, method, params, damageable_tool, &mut handler)
                .await
        };
        let reply = match timeout {
            Some(limit) => tokio::time::timeout(limit, sending)
                .await
                .map_err(|_| Failure::step_timed_out(limit))?,
            None => sending.await,
        };
        record.asides = handler.messages;
        record.reply_text = handler.last_reply.text_of(&reply);
        Ok(reply)
    }

    /// Refuses raw frames that call a denied tool, and records them.
    pub fn admit_frames(&self, frames: &[Value], record: &mut StepRecord) -> Result<(), Failure> {
        for message in frames.iter().flat_map(json::one_or_all) {
            let Some(name) = message["params"]["name"].as_str() else {
                continue;
            };
            if message["method"] != "tools/call" {
                continue;
            }
            for entry in self.context.pool.server_entries {
                entry.file.server.policy.admits(name).map_err(Failure::error)?;
            }
        }
        record.input_params = Raw::of(frames.into());
        Ok(())
    }
}
