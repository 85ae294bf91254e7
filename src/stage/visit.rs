//! One connection for a command that is no run, and its single requests.

use std::rc::Rc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Link, Manner, Stage, Venue};
use crate::mcp::{McpError, NoHost, Serves};
use crate::suite::file::Variables;
use crate::suite::{ANONYMOUS, Caller, ServerFile};
use crate::transcript::{ToolCall, readable};
use crate::{secrets, text};

/// A server, and who comes to it.
pub struct Visit {
    pub file: ServerFile,
    pub caller: Caller,
    pub variables: Variables,
}

impl Visit {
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
    pub async fn staged<T>(&self, work: impl AsyncFnOnce(&Stage<'_>) -> T) -> T {
        let (venues, manner) = ([Venue::new(self.file.clone())], Manner::default());
        let stage = Stage::new(&venues, &manner, &self.file.id);
        let outcome = work(&stage).await;
        stage.close().await;
        outcome
    }

    pub async fn link(&self, stage: &Stage<'_>) -> Result<Rc<Link>, String> {
        let link = stage.link(0, &self.caller, Serves::Nothing, &self.variables).await;
        link.map_err(|error| format!("cannot connect to {}: {error}{}", self.file.name, error.advice()))
    }

    pub async fn connected<T>(&self, work: impl AsyncFnOnce(Rc<Link>) -> Result<T, String>) -> Result<T, String> {
        self.staged(async |stage| work(self.link(stage).await?).await).await
    }
}

/// A request with its result or JSON-RPC error. Recordings store it, so fields may be added but never renamed.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Answered {
    pub method: String,
    pub params: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Value>,
    pub ms: f64,
}

impl Answered {
    pub fn is_error(&self) -> bool {
        self.error.is_some() || self.result.as_ref().is_some_and(|result| result["isError"] == true)
    }

    pub fn text(&self) -> String {
        let refusal =
            |error: &Value| format!("JSON-RPC error {}: {}", error["code"], crate::json::as_text(&error["message"]));
        self.error.as_ref().map(refusal).or(self.result.as_ref().map(readable)).unwrap_or_default()
    }

    /// The tool, resource or prompt that it is about.
    pub fn subject(&self) -> &str {
        self.params["name"].as_str().or(self.params["uri"].as_str()).unwrap_or_default()
    }

    pub fn redacted(self) -> Self {
        let (result, error) = (self.result.map(secrets::redacted_json), self.error.map(secrets::redacted_json));
        Self { params: secrets::redacted_json(self.params), result, error, ..self }
    }

    /// As an agent's call, in which resources and prompts are reached through tools.
    pub fn as_call(&self) -> ToolCall {
        let (tool_name, input_params) = match self.method.as_str() {
            "resources/read" => ("mcp_read_resource", &self.params),
            "prompts/get" => ("mcp_get_prompt", &self.params),
            _ => (self.subject(), &self.params["arguments"]),
        };
        ToolCall {
            tool_name: tool_name.to_owned(),
            input_params: if input_params.is_null() { json!({}) } else { input_params.clone() },
            result: self.result.clone(),
            error: self.is_error().then(|| self.text()),
            sent: true,
            execution_time_ms: self.ms,
            ..ToolCall::default()
        }
    }
}

impl Link {
    /// The reply as it came, secrets included.
    pub async fn ask(&self, method: &str, params: Value) -> Result<Answered, McpError> {
        let mut answered = Answered { method: method.to_owned(), params: params.clone(), ..Answered::default() };
        if method == "tools/call" {
            self.server.policy.admits(answered.subject()).map_err(McpError::Unreachable)?;
        }
        let started = Instant::now();
        match self.request(method, params, &mut NoHost).await {
            Ok(result) => answered.result = Some(result),
            Err(McpError::Rpc(error)) => answered.error = Some(error.to_json()),
            Err(error) => return Err(error),
        }
        Ok(Answered { ms: milliseconds(started.elapsed()), ..answered })
    }

    /// Calls a tool that the server lists.
    pub async fn call(&self, tool: &str, arguments: Value) -> Result<Answered, McpError> {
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
