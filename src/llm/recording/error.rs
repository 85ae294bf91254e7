//! Why a recording cannot be written, opened or played.

use std::io;
use std::path::PathBuf;

use crate::record::Role;
use crate::util::UserError;
use crate::util::files::StoredError;

const RECORD_AGAIN: &str = "record it again with --record";

#[derive(Debug, thiserror::Error)]
pub enum CassetteError {
    #[error("cannot write the recording {}: {cause}", path.display())]
    Unwritable { path: PathBuf, cause: io::Error },
    #[error("there is no recording at {}; make one with --record", path.display())]
    Missing { path: PathBuf },
    #[error("cannot read the recording {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("cannot replay {name}: {cause}")]
    Unusable { name: String, cause: StoredError },
    #[error("{} was recorded with {recorded} as the {role}, not {wanted}; {RECORD_AGAIN}", path.display())]
    OtherModel {
        path: PathBuf,
        role: Role,
        recorded: String,
        wanted: String,
    },
    #[error("{} was recorded with other judges; {RECORD_AGAIN}", path.display())]
    OtherJudges { path: PathBuf },
    #[error("the case ended before the recording did, which has more replies of the {0}; {RECORD_AGAIN}")]
    RepliesLeft(Role),
}

impl UserError for CassetteError {}

/// Why a recording has no reply to a request.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ReplayMismatch {
    #[error("the recording has no further reply of the {0}; {RECORD_AGAIN}")]
    NoReplyLeft(Role),
    #[error("the prompt or the server's instructions differ from the recording:\n{diff}\n{RECORD_AGAIN}")]
    Prompt { diff: String },
    #[error("the server's tools differ from the recording:\n{diff}\n{RECORD_AGAIN}")]
    Tools { diff: String },
    #[error("a message differs from the recording:\n{diff}\n{RECORD_AGAIN}")]
    Message { diff: String },
    #[error(
        "a tool result differs from the recording:\n{diff}\n\
         if this may change from run to run, name it under `mask`; otherwise {RECORD_AGAIN}"
    )]
    ToolResult { diff: String },
    #[error(
        "a `redact` pattern hides an argument of `{tool}` that the model made up, so it cannot be replayed; \
         narrow the pattern"
    )]
    LostArgument { tool: String },
}
