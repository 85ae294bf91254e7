//! What `--dry-run` shows of a case's checks.

use std::io;
use std::path::PathBuf;

use serde_json::Value;

use super::words::Got;
use crate::mcp::verbatim::OpenFailure;
use crate::suite::IdleGuard;

/// A probe that would be sent.
#[derive(Default, serde::Serialize)]
pub struct Planned {
    pub id: &'static str,
    pub probe: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments: Option<Value>,
    /// Why it would not be sent after all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skipped: Option<String>,
    #[serde(skip)]
    pub writes: bool,
}

/// Why the checks of a case can be neither planned nor started.
#[derive(Debug, thiserror::Error)]
pub enum PlanError {
    #[error("{0}")]
    NoSession(OpenFailure),
    #[error("{0}")]
    IdleGuard(#[from] IdleGuard),
    #[error("its tools could not be listed to the end; the last page got {0}")]
    ToolsCutShort(Got),
    #[error("`security.root` is {}, which is no folder", .0.display())]
    RootIsNoFolder(PathBuf),
    #[error("cannot plant our files: {0}")]
    CannotPlant(io::Error),
    #[error("cannot open a listener on loopback: {0}")]
    CannotListen(io::Error),
}

impl From<OpenFailure> for PlanError {
    fn from(failure: OpenFailure) -> Self {
        Self::NoSession(failure)
    }
}
