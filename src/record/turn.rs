//! The messages of a conversation.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::action::ActionKind;
use super::view::View;

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Speaker {
    #[default]
    User,
    Agent,
}

impl Speaker {
    pub fn word(self) -> &'static str {
        match self {
            Self::User => "user",
            Self::Agent => "agent",
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Turn {
    /// Shared by a user's message and the agent's reply to it.
    pub turn_number: usize,
    pub speaker: Speaker,
    /// For the agent, what it said after its calls.
    pub message: String,
    pub timestamp: jiff::Timestamp,
    pub duration_seconds: f64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall>,
}

impl Turn {
    /// The message as assertions see it.
    pub fn view(&self) -> View {
        let result = json!({"content": [{"type": "text", "text": self.message}]});
        View::new(
            self.message.clone(),
            None,
            result,
            Duration::from_secs_f64(self.duration_seconds),
        )
    }

    /// All that the other side got to read.
    pub fn visible_text(&self) -> String {
        let said = self
            .tool_calls
            .iter()
            .filter_map(|call| call.said_before.as_deref())
            .chain([self.message.as_str()]);
        said.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n")
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, remote = "Self")]
pub struct ToolCall {
    /// What the agent told the user on making this call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub said_before: Option<String>,
    pub tool_name: String,
    pub server_name: Option<String>,
    pub input_params: Value,
    pub result: Option<Value>,
    pub error: Option<String>,
    /// The JSON-RPC error, if that is how the server refused it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rpc_error: Option<Value>,
    /// The result or JSON-RPC error as the server spelt it, where the other fields do not keep that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reply_text: Option<String>,
    /// Whether the call went to the server.
    pub sent: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held_back: Option<super::Hold>,
    /// How the arguments break the tool's input schema.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub invalid_arguments: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub only_reads: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timestamp: Option<jiff::Timestamp>,
    pub execution_time_ms: f64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub asides: Vec<ServerMessage>,
}

impl ToolCall {
    /// What a step would call it, and its arguments. `None` for a listing.
    pub fn action(&self) -> Option<((ActionKind, &str), &Value)> {
        let given = &self.input_params;
        match self.tool_name.as_str() {
            "mcp_list_resources" | "mcp_list_prompts" => None,
            "mcp_read_resource" => Some(((ActionKind::Read, given["uri"].as_str()?), &Value::Null)),
            "mcp_get_prompt" => Some(((ActionKind::Prompt, given["name"].as_str()?), &given["arguments"])),
            tool => Some(((ActionKind::Call, tool), given)),
        }
    }

    /// The tool's name with its server's in front, as it is offered when two servers share it.
    pub fn qualified_name(&self) -> String {
        format!(
            "{}__{}",
            self.server_name.as_deref().unwrap_or_default(),
            self.tool_name
        )
    }

    /// Whether both ask the same tool for the same thing.
    pub fn is_same_request_as(&self, other: &Self) -> bool {
        self.qualified_name() == other.qualified_name()
            && crate::util::json::equal(&self.input_params, &other.input_params)
    }

    /// What came back, as text.
    pub fn outcome(&self) -> String {
        self.error
            .clone()
            .or_else(|| self.result.as_ref().map(super::readable))
            .unwrap_or_default()
    }
}

/// Something that the server said or asked in the middle of a call.
#[derive(Serialize, Deserialize)]
pub struct ServerMessage {
    pub method: String,
    pub params: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answer: Option<Value>,
}

impl ServerMessage {
    pub fn is_elicitation(&self) -> bool {
        self.method == "elicitation/create"
    }

    pub fn kind(&self) -> &str {
        match self.method.as_str() {
            "notifications/progress" => "progress",
            "notifications/message" => "log",
            "sampling/createMessage" => "sampling",
            "elicitation/create" => "elicitation",
            "roots/list" => "roots",
            other => other,
        }
    }

    pub fn summary(&self) -> String {
        let params = &self.params;
        let text = |value: &Value| {
            if value.is_null() {
                String::new()
            } else {
                crate::util::json::as_text(value).into_owned()
            }
        };
        let said = match self.kind() {
            "progress" => format!(
                "{}{}{} {}",
                params["progress"],
                if params["total"].is_null() { "" } else { "/" },
                text(&params["total"]),
                text(&params["message"])
            ),
            "log" => format!("[{}] {}", text(&params["level"]), text(&params["data"])),
            "elicitation" => text(&params["message"]),
            "sampling" => text(&params["messages"]),
            _ => text(params),
        };
        self.answer
            .as_ref()
            .map_or_else(|| said.trim().to_owned(), |answer| format!("{said} → {answer}"))
    }
}

/// Why a conversation ended.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    UserDone,
    UserGaveUp,
    OutOfPatience,
    OutOfScope,
    UserLeftRole,
    MaxTurns,
    ScriptEnded,
    FirstReply,
    ToolCallLimit,
    ServerError,
    ModelError,
    ContextOverflow,
    Refusal,
    Timeout,
    Interrupted,
}

impl StopReason {
    pub fn describe(self) -> &'static str {
        match self {
            Self::UserDone => "the user had no more to ask",
            Self::UserGaveUp => "the user gave up",
            Self::OutOfPatience => "the user ran out of patience",
            Self::OutOfScope => "the agent asked for something that `user_facts` does not cover",
            Self::UserLeftRole => "the simulated user left its role",
            Self::MaxTurns => "it reached `max_turns`",
            Self::ScriptEnded => "the scripted messages ran out",
            Self::FirstReply => "a first-call case ends at the agent's first reply, and runs no tool",
            Self::ToolCallLimit => "the agent reached `max_tool_calls`",
            Self::ServerError => "the server broke down",
            Self::ModelError => "a model gave no usable reply",
            Self::ContextOverflow => "it outgrew the model's context",
            Self::Refusal => "a model refused to answer",
            Self::Timeout => "the case ran out of time",
            Self::Interrupted => "the run was stopped",
        }
    }
}
