//! The ways in which a request gets no result.

use rmcp::model::ErrorCode;
use serde_json::{Value, json};

use crate::process::SpawnError;
use crate::record::{CauseKind, Failure, Outage};
use crate::util::text;

#[derive(Clone, Debug, thiserror::Error)]
pub enum McpError {
    /// Nothing reached the server.
    #[error("{0}")]
    Unreachable(String),
    /// The server died, or the connection broke, perhaps with the request already acted on.
    #[error("{0}")]
    Lost(String),
    #[error("{0}")]
    Timeout(String),
    #[error("{0}")]
    Protocol(String),
    #[error("the server answered HTTP {status}{detail}")]
    Http { status: u16, detail: String },
    #[error("the server no longer knows our session (HTTP 404)")]
    SessionExpired,
    #[error(
        "`{tool}` runs only as a task, and this server offers none in revision {revision}, so the tool cannot be tested; \
         a plain call got {}\ntasks need revision 2025-11-25 with the capability `tasks.requests.tools.call`, or a later one",
        text::excerpt(said, 200)
    )]
    TaskUnavailable { tool: String, revision: crate::record::Revision, said: String },
    #[error(transparent)]
    Rpc(RpcError),
}

impl McpError {
    /// What to do about a failure to connect, ready to append to the message.
    pub fn advice(&self) -> &'static str {
        match self {
            Self::Http { status: 401, .. } => {
                "\ncheck the server's `authorization_token`; for OAuth, set `oauth: true` and run `mcp-t login SERVER`"
            }
            Self::Http { status: 404 | 405, .. } => "\ncheck the path in the address; most servers use /mcp",
            _ => "",
        }
    }

    /// Whether the server is to blame, as opposed to the way to it or our credentials.
    pub fn is_servers_fault(&self) -> bool {
        match self {
            Self::Unreachable(_) | Self::TaskUnavailable { .. } => false,
            Self::Http { status, .. } => !matches!(status, 300..=399 | 401 | 403 | 407 | 429 | 502..=504),
            Self::Lost(_) | Self::Timeout(_) | Self::Protocol(_) | Self::SessionExpired | Self::Rpc(_) => true,
        }
    }
}

impl From<McpError> for Failure {
    fn from(error: McpError) -> Self {
        let outage = Outage::of(&error);
        let cause_kind = match error {
            _ if !error.is_servers_fault() => return Self { outage, ..Self::error(error.to_string()) },
            McpError::Lost(_) => CauseKind::ServerCrash,
            McpError::Timeout(_) => CauseKind::ServerTimeout,
            _ => CauseKind::ServerError,
        };
        Self { outage, ..Self::failed(error.to_string()).caused_by(cause_kind) }
    }
}

impl Outage {
    pub fn of(error: &McpError) -> Option<Self> {
        match error {
            McpError::Http { status: 429 | 503, .. } => Some(Self::NotRun),
            McpError::Timeout(_) | McpError::Lost(_) | McpError::Http { status: 502 | 504, .. } => {
                Some(Self::MayHaveRun)
            }
            _ => None,
        }
    }
}

impl From<SpawnError> for McpError {
    fn from(error: SpawnError) -> Self {
        Self::Unreachable(error.to_string())
    }
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("JSON-RPC error {code}: {}", text::excerpt(message, 2000))]
pub struct RpcError {
    pub code: i64,
    pub message: String,
    pub data: Option<Box<Value>>,
}

impl RpcError {
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { code: code.0.into(), message: message.into(), data: None }
    }

    pub fn not_served(method: &str) -> Self {
        Self::new(ErrorCode::METHOD_NOT_FOUND, format!("this client does not serve {method}"))
    }

    /// Reads the `error` of a reply, whatever shape it has.
    pub(super) fn read(error: &Value) -> Self {
        Self {
            code: error["code"].as_i64().unwrap_or(0),
            message: error["message"].as_str().or(error.as_str()).map_or_else(|| error.to_string(), str::to_owned),
            data: error.get("data").cloned().map(Box::new),
        }
    }

    pub fn to_json(&self) -> Value {
        let mut error = json!({"code": self.code, "message": self.message});
        if let Some(data) = &self.data {
            error["data"] = (**data).clone();
        }
        error
    }
}
