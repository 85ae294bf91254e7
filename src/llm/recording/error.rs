//! Why a recording cannot be written, opened or played.

use std::io;
use std::path::PathBuf;

use crate::record::Role;
use crate::util::UserError;
use crate::util::files::StoredError;

#[derive(Debug, thiserror::Error)]
pub enum CassetteError {
    #[error("cannot write the recording {}: {cause}", path.display())]
    Unwritable { path: PathBuf, cause: io::Error },
    #[error("there is no recording at {}", path.display())]
    Missing { path: PathBuf },
    #[error("cannot read the recording {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("cannot replay {name}: {cause}")]
    Unusable { name: String, cause: StoredError },
    #[error("{} was recorded with {recorded} as the {role}, not {wanted}", path.display())]
    OtherModel {
        path: PathBuf,
        role: Role,
        recorded: String,
        wanted: String,
    },
    #[error("{} was recorded with other judges", path.display())]
    OtherJudges { path: PathBuf },
}

impl UserError for CassetteError {}

impl CassetteError {
    /// Whether recording again is the cure, and would destroy nothing that could be mended.
    pub fn is_stale(&self) -> bool {
        matches!(
            self,
            Self::Missing { .. } | Self::OtherModel { .. } | Self::OtherJudges { .. }
        )
    }
}

/// Why a recording has no reply to a request.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ReplayMismatch {
    /// The player's `Fit` says why.
    #[error("the recording no longer fits")]
    Stale,
    #[error(
        "a `redact` pattern hides an argument of `{tool}` that the model made up, so it cannot be replayed; \
         narrow the pattern"
    )]
    LostArgument { tool: String },
}
