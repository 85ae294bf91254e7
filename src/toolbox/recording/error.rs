//! Why a recording cannot be found, read or written.

use std::io;
use std::path::PathBuf;

use crate::store::StoreError;
use crate::util::files::{StoredError, WriteError};

#[derive(Debug, thiserror::Error)]
pub enum RecordingError {
    #[error("--global needs a home folder")]
    NoHomeFolder,
    #[error("there is no recording or run `{name}`; {suggestion}")]
    NotFound { name: String, suggestion: String },
    #[error("mcp-t has no recording `{name}`; {suggestion}")]
    NotOurs { name: String, suggestion: String },
    #[error("cannot read the recording {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: FormatError },
    #[error("it is a run")]
    IsRun,
    #[error("{} exists, and is not a recording; choose another name", .0.display())]
    NameTakenByRun(PathBuf),
    #[error("--case is for runs, and this is a recording")]
    CasesOfRecording,
    #[error("the run {run} has no such calls")]
    NoCalls { run: String },
    #[error("{name} has no steps, so there is nothing to replay")]
    NoSteps { name: String },
    #[error("cannot delete {}: {cause}", path.display())]
    Undeletable { path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Write(#[from] WriteError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl crate::util::UserError for RecordingError {}

#[derive(Debug, thiserror::Error)]
pub enum FormatError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is not JSON ({0})")]
    NotJson(serde_json::Error),
    #[error(transparent)]
    Stored(#[from] StoredError),
    #[error("it needs `steps`, as `mcp-t record` and mcpspec write them")]
    NoSteps,
    #[error("the `params` of step {number} have to be an object")]
    InvalidParams { number: usize },
}
