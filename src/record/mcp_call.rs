//! A request with its reply.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{ToolCall, readable};
use crate::util::secrets;

/// A request with its result or JSON-RPC error. Recordings store it, so fields may be added but never renamed.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct McpCall {
    pub method: String,
    pub params: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Value>,
    pub ms: f64,
}

impl McpCall {
    pub fn is_error(&self) -> bool {
        self.error.is_some() || self.result.as_ref().is_some_and(|result| result["isError"] == true)
    }

    pub fn text(&self) -> String {
        let refusal = |error: &Value| {
            format!(
                "JSON-RPC error {}: {}",
                error["code"],
                crate::util::json::as_text(&error["message"])
            )
        };
        self.error
            .as_ref()
            .map(refusal)
            .or(self.result.as_ref().map(readable))
            .unwrap_or_default()
    }

    /// The tool, resource or prompt that it is about.
    pub fn subject(&self) -> &str {
        self.params["name"]
            .as_str()
            .or(self.params["uri"].as_str())
            .unwrap_or_default()
    }

    pub fn redacted(self) -> Self {
        let (result, error) = (
            self.result.map(secrets::redacted_json),
            self.error.map(secrets::redacted_json),
        );
        Self {
            params: secrets::redacted_json(self.params),
            result,
            error,
            ..self
        }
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
            input_params: if input_params.is_null() {
                json!({})
            } else {
                input_params.clone()
            },
            result: self.result.clone(),
            error: self.is_error().then(|| self.text()),
            rpc_error: self.error.clone(),
            sent: true,
            execution_time_ms: self.ms,
            ..ToolCall::default()
        }
    }
}
