//! Why a run could not be made, or not be stored.

use super::login::LoginError;
use super::resume::ResumeError;
use super::selection::SelectionError;
use crate::servers::TraceError;
use crate::store::StoreError;
use crate::suite::file::{Problem, Problems};
use crate::util::files::OverwriteError;

/// Why there is no stored run. A case that fails or errs is no such error: it is in the [`RunOutcome`](crate::RunOutcome).
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// Mistakes in the configuration, or in the files that it names. Nothing was started.
    #[error("{0}")]
    Input(Problems),
    /// The failures of earlier runs cannot be run again, or the run to resume is unlike this one.
    #[error(transparent)]
    Selection(#[from] SelectionError),
    /// The servers list other tools than they did in the run to resume.
    #[error(transparent)]
    Resume(#[from] ResumeError),
    /// A recording would replace a file that mcp-t did not write.
    #[error(transparent)]
    Overwrite(#[from] OverwriteError),
    /// A server's login failed.
    #[error(transparent)]
    Login(#[from] LoginError),
    /// The file for the frames cannot be written.
    #[error(transparent)]
    Trace(#[from] TraceError),
    /// A run or a baseline cannot be read or written.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// A finished trial could not be written, so the run was stopped.
    #[error("{cause}; once there is room, finish the run with `mcp-t run --resume {run_id}`")]
    JournalUnwritable { cause: StoreError, run_id: String },
    /// The run's secrets could not be taken out of its description.
    #[error(transparent)]
    Redaction(#[from] serde_json::Error),
    /// The run was cancelled before its first case. One that is cancelled later is stored.
    #[error("the run was cancelled before it began")]
    Cancelled,
}

impl From<Problems> for RunError {
    fn from(problems: Problems) -> Self {
        Self::Input(problems)
    }
}

impl From<RunError> for Problems {
    fn from(error: RunError) -> Self {
        match error {
            RunError::Input(problems) => problems,
            other => Problem::new(other.to_string()).into(),
        }
    }
}
