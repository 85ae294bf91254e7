//! What a server did wrong without stopping the work.

use crate::mcp::error::{McpError, ProtocolError};
use crate::mcp::listing::Listing;
use crate::mcp::tool::ToolDefect;
use crate::util::text;

#[derive(Debug, thiserror::Error)]
pub enum Oddity<'a> {
    #[error("the server sent something that is not an MCP message, which was skipped: `{}`", text::excerpt(.0, 200))]
    NotAMessage(&'a str),
    #[error("the server sent a reply to no request: `{}`", text::excerpt(.0, 200))]
    UnaskedReply(&'a str),
    #[error("on notifications/initialized {0}")]
    InitializedRefused(McpError),
    #[error("the server's session expired and a new one was opened; what the old one held is lost")]
    SessionRenewed,
    #[error("{} ends with an empty `nextCursor`, which should be left out on the last page", .0.method())]
    EmptyCursor(Listing),
    #[error("tool `{0}` is listed twice; the first is used")]
    RepeatedTool(&'a str),
    #[error(transparent)]
    DefectiveTool(ToolDefect),
    #[error(transparent)]
    RejectedTool(ProtocolError),
}

impl Oddity<'_> {
    /// Only the first oddity with a key is reported. A server may send any number of those that quote it.
    pub fn key(&self) -> String {
        match self {
            Self::NotAMessage(_) => "stray".to_owned(),
            Self::UnaskedReply(_) => "unasked".to_owned(),
            Self::InitializedRefused(_) => "initialized".to_owned(),
            _ => self.to_string(),
        }
    }
}
