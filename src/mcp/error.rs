//! The ways in which a request gets no result.

use std::error::Error;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use reqwest::StatusCode;
use rmcp::model::ErrorCode;
use serde_json::{Value, json};

use super::headers::MirrorError;
use super::limits::MAX_FRAME_BYTES;
use super::listing::{ListLimit, Listing};
use crate::process::SpawnError;
use crate::record::{CauseKind, Failure, Outage, Revision};
use crate::util::{UserError, text};

/// The error of another library or layer. It is shared, since one failure may end many requests.
pub type Cause = Arc<dyn Error + Send + Sync>;

pub fn cause(error: impl Into<Box<dyn Error + Send + Sync>>) -> Cause {
    Arc::from(error.into())
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum McpError {
    #[error(transparent)]
    Unreachable(#[from] Unreachable),
    #[error(transparent)]
    Lost(#[from] Lost),
    #[error(transparent)]
    Timeout(#[from] Timeout),
    #[error(transparent)]
    Protocol(#[from] ProtocolError),
    #[error("the server answered HTTP {status} {}{detail}", reason_phrase(*status))]
    Http { status: u16, detail: HttpDetail },
    #[error("the server no longer knows our session (HTTP 404)")]
    SessionExpired,
    #[error(
        "`{tool}` runs only as a task, and this server offers none in revision {revision}, so the tool cannot be tested; \
         a plain call got {}\ntasks need revision 2025-11-25 with the capability `tasks.requests.tools.call`, or a later one",
        text::excerpt(said, 200)
    )]
    TaskUnavailable {
        tool: String,
        revision: Revision,
        said: String,
    },
    #[error(transparent)]
    Rpc(RpcError),
}

impl UserError for McpError {}

/// Nothing reached the server.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Unreachable {
    /// Something on our side stood in the way: a setting, a guard, a token, or a program that does not start.
    #[error("{0}")]
    Setup(Cause),
    #[error("{cause}")]
    Connect { cause: Cause, is_bad_certificate: bool },
    #[error("the server's endpoint `{}` is on another origin, where credentials are not sent", text::excerpt(.0, 200))]
    ForeignEndpoint(String),
    #[error("its event stream names no endpoint on the same origin")]
    NoUsableEndpoint,
    #[error("it opens no event stream that names an endpoint")]
    NoEventStream,
    #[error("the proxy speaks stdio and Streamable HTTP, but not HTTP+SSE")]
    RelayOverSse,
    #[error("it was gone before this case could use it: {0}")]
    AlreadyGone(Box<McpError>),
}

/// The server died, or the connection broke, perhaps with the request already acted on.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Lost {
    /// `report` tells how the process ended, and then what it last wrote.
    #[error("the server {report}")]
    Exited { report: String },
    #[error("the connection to the server broke: {}", text::causes(&**.0))]
    Broken(Cause),
    #[error("{0}")]
    UnreadableBody(Cause),
    #[error("the connection was closed")]
    Closed,
    #[error("the connection to the server broke: its event stream ended")]
    SessionStreamBroke,
    #[error("the server ended its event stream")]
    SessionStreamEnded,
    #[error("the server ended its stream without a reply")]
    StreamWithoutReply,
    #[error("the connection to the server broke: HTTP {0} brought no reply")]
    ResponseWithoutReply(StatusCode),
    #[error("{loss}, and it could not be resumed: {resumption}")]
    NotResumed { loss: Box<Lost>, resumption: Box<McpError> },
    #[error("on server/discover {on_discover}\nand after a restart, on initialize {on_initialize}")]
    InBothEras {
        on_discover: Box<McpError>,
        on_initialize: Box<McpError>,
    },
}

/// Each `stderr_tail` is what the server's process last wrote, ready to append.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Timeout {
    #[error("{what} did not listen at {url} within {} (`connection_timeout`){stderr_tail}", text::duration(*limit))]
    Listening {
        what: String,
        url: Box<url::Url>,
        limit: Duration,
        stderr_tail: String,
    },
    #[error("the server did not answer within {} (`connection_timeout`){stderr_tail}", text::duration(*limit))]
    Opening { limit: Duration, stderr_tail: String },
    #[error("it timed out with no reply or progress for {} (`tool_timeout`){stderr_tail}", text::duration(*limit))]
    Idle { limit: Duration, stderr_tail: String },
    #[error("it timed out, still unfinished after {} (`tool_max_timeout`){stderr_tail}", text::duration(*limit))]
    Total { limit: Duration, stderr_tail: String },
}

/// The server answered, but not in a way that we can go on from. What it sent is held as text.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ProtocolError {
    #[error("the server sent a line over the limit of {} MiB", MAX_FRAME_BYTES >> 20)]
    LineTooLong,
    /// As the relay reports it, which reads from both sides.
    #[error("a line is over the limit of {} MiB", MAX_FRAME_BYTES >> 20)]
    RelayedLineTooLong,
    #[error("the server sent an event over the limit of {} MiB", MAX_FRAME_BYTES >> 20)]
    EventTooLong,
    #[error("the server sent more than the limit of {} MiB", limit >> 20)]
    TooMuchTraffic { limit: usize },
    #[error("the server sent an event that is not UTF-8")]
    EventNotUtf8,
    #[error("the event stream ended without naming an endpoint")]
    NoEndpoint,
    #[error("the server sent a message that is not valid JSON ({error}): {excerpt}")]
    NotJson {
        error: Arc<serde_json::Error>,
        excerpt: String,
    },
    #[error("the server's reply has neither `result` nor `error`")]
    EmptyReply,
    #[error("{url} answered with something that is not the request's reply: `{excerpt}`")]
    NotTheReply { url: String, excerpt: String },

    #[error("the server does not speak {}: {}", Revision::MODERN, .0)]
    NotModern(Box<McpError>),
    #[error("its answer to server/discover names no versions")]
    NoVersions,
    #[error("it offers {offered}")]
    OtherVersions { offered: String },
    #[error(
        "no protocol revision in common: the server offers {}, and mcp-t speaks {}",
        text::excerpt(offered, 200),
        Revision::ALL.map(Revision::as_str).join(", ")
    )]
    NoCommonRevision { offered: String },
    #[error("the server refused to initialize with {asked}: {error}")]
    InitializeRefused { asked: Revision, error: RpcError },
    #[error("`protocol_version` is {pinned}, but the server offers {offered} instead")]
    OtherRevision { pinned: Revision, offered: Revision },

    #[error("the result of {} has no `{}` list", .0.method(), .0.key())]
    NoList(Listing),
    #[error("{} goes on past the limit of {limit}", listing.method())]
    ListTooLong { listing: Listing, limit: ListLimit },
    #[error("{} never ends: the server repeats the cursor {cursor}", listing.method())]
    RepeatedCursor { listing: Listing, cursor: String },
    #[error("tool `{tool}` is left out, as the protocol demands: {reason}")]
    RejectedTool { tool: String, reason: MirrorError },

    #[error("the server still asks for input after {rounds} rounds")]
    EndlessInput { rounds: usize },
    #[error("the server asked for input that could not be given: {}", .0.message)]
    InputRefused(RpcError),
    #[error("the task has no `taskId`")]
    TaskWithoutId,
    #[error("the task ended without a result: {}", text::excerpt(state, 300))]
    TaskWithoutResult { state: String },
}

/// What a refusing HTTP response says beside its status, each part cut to a length fit for a message.
#[derive(Clone, Debug, Default)]
pub struct HttpDetail {
    /// The `WWW-Authenticate` header.
    pub challenge: Option<String>,
    pub lacks_scope: bool,
    pub redirect: Option<String>,
    pub body: String,
}

impl fmt::Display for HttpDetail {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(challenge) = &self.challenge {
            write!(f, " (WWW-Authenticate: {challenge})")?;
        }
        if self.lacks_scope {
            f.write_str("; `mcp-t login SERVER --scope SCOPE` asks for more")?;
        }
        if let Some(target) = &self.redirect {
            write!(
                f,
                ", a redirect to {target}; only 307 and 308 within one origin are followed, "
            )?;
            f.write_str("so use that address as `url` if you trust it")?;
        }
        if !self.body.is_empty() {
            write!(f, ": {}", self.body)?;
        }
        Ok(())
    }
}

fn reason_phrase(status: u16) -> &'static str {
    StatusCode::from_u16(status)
        .ok()
        .and_then(|status| status.canonical_reason())
        .unwrap_or_default()
}

/// What to do about an HTTP status, ready to append to a message.
pub fn advice_for_status(status: u16) -> &'static str {
    match status {
        401 => "\ncheck the server's `authorization_token`; for OAuth, set `oauth: true` and run `mcp-t login SERVER`",
        404 | 405 => "\ncheck the path in the address; most servers use /mcp",
        _ => "",
    }
}

/// Whether a status is about the way to the server or our credentials, and so says nothing of the server itself.
pub fn is_obstacle(status: u16) -> bool {
    matches!(status, 300..=399 | 401 | 403 | 407 | 429 | 502..=504)
}

impl McpError {
    /// An error of the caller's own, because of which nothing was sent.
    pub fn setup(error: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Unreachable::Setup(cause(error)).into()
    }

    pub(super) fn broken(error: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Lost::Broken(cause(error)).into()
    }

    /// Waits for the report on a process that has ended.
    pub async fn exit_of(process: &crate::process::Watcher) -> Self {
        Lost::Exited {
            report: process.exit_report().await.to_string(),
        }
        .into()
    }

    /// What to do about a failure to connect, ready to append to the message.
    pub fn advice(&self) -> &'static str {
        match self {
            Self::Http { status, .. } => advice_for_status(*status),
            _ => "",
        }
    }

    /// Whether the server is to blame, as opposed to the way to it or our credentials.
    pub fn is_servers_fault(&self) -> bool {
        match self {
            Self::Unreachable(_) | Self::TaskUnavailable { .. } => false,
            Self::Http { status, .. } => !is_obstacle(*status),
            Self::Lost(_) | Self::Timeout(_) | Self::Protocol(_) | Self::SessionExpired | Self::Rpc(_) => true,
        }
    }
}

impl From<McpError> for Failure {
    fn from(error: McpError) -> Self {
        let outage = Outage::of(&error);
        if !error.is_servers_fault() {
            return Self {
                outage,
                ..Self::error(error.to_string())
            };
        }
        let cause_kind = match error {
            McpError::Lost(_) => CauseKind::ServerCrash,
            McpError::Timeout(_) => CauseKind::ServerTimeout,
            _ => CauseKind::ServerError,
        };
        Self {
            outage,
            ..Self::failed(error.to_string()).caused_by(cause_kind)
        }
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
        Self::setup(error)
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
        Self {
            code: code.0.into(),
            message: message.into(),
            data: None,
        }
    }

    pub fn not_served(method: &str) -> Self {
        Self::new(
            ErrorCode::METHOD_NOT_FOUND,
            format!("this client does not serve {method}"),
        )
    }

    /// Reads the `error` of a reply, whatever shape it has.
    pub(super) fn read(error: &Value) -> Self {
        let message = error["message"].as_str().or(error.as_str());
        Self {
            code: error["code"].as_i64().unwrap_or(0),
            message: message.map_or_else(|| error.to_string(), str::to_owned),
            data: error.get("data").cloned().map(Box::new),
        }
    }

    pub fn is_unknown_method(&self) -> bool {
        self.code == i64::from(ErrorCode::METHOD_NOT_FOUND.0)
    }

    pub fn to_json(&self) -> Value {
        let mut error = json!({"code": self.code, "message": self.message});
        if let Some(data) = &self.data {
            error["data"] = (**data).clone();
        }
        error
    }
}
