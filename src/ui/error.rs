//! Why a request of the page is refused.

use crate::mcp::McpError;
use crate::servers::AccessError;
use crate::store::StoreError;
use crate::suite::file::Problems;

#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    #[error("there is nothing of that name")]
    NotFound,
    #[error("the project has no such {noun}")]
    NotInProject { noun: &'static str },
    #[error("the verdict has to be pass or fail")]
    BadVerdict,
    #[error("the arguments are not a JSON object: {0}")]
    BadArguments(serde_json::Error),
    #[error("`{field}`: {typed} has more digits than mcp-t can send; it would arrive as {sent}, so nothing was sent")]
    InexactNumber { field: String, typed: String, sent: String },
    #[error("the run {run_id} is damaged, so it cannot be compared")]
    DamagedRun { run_id: String },
    #[error("a run is going on; stop it first")]
    AlreadyRunning,
    #[error(transparent)]
    NotStarted(crate::process::SpawnError),
    #[error("the connection ended before a reply came, as it does when the server's file changes")]
    ConnectionEnded,
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    ServerFile(#[from] Problems),
    #[error(transparent)]
    Access(#[from] AccessError),
    #[error(transparent)]
    Mcp(#[from] McpError),
}
