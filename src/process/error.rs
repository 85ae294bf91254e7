//! Why a process did not start.

#[derive(Debug, thiserror::Error)]
pub enum SpawnError {
    #[error("the command `{0}` was not found; check its spelling and PATH")]
    NotFound(String),
    #[error("cannot start `{0}`: {1}")]
    Refused(String, std::io::Error),
    #[error("cannot open pipes to `{0}`")]
    NoPipes(String),
    #[error("the working directory `{}` (`cwd`) does not exist", .0.display())]
    NoFolder(std::path::PathBuf),
    #[error("cannot find mcp-t's own file")]
    OwnFileUnknown,
}

impl crate::util::UserError for SpawnError {}
