//! What can go wrong with stored runs, baselines and labels.

use std::io;
use std::path::{Path, PathBuf};

use crate::util::files::{StoredError, WriteError};
use crate::util::{UserError, text};

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("--global needs a home folder")]
    NoHomeFolder,
    #[error("cannot make the folder {}: {cause}; run elsewhere, or pass --global", path.display())]
    NoFolder { path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Unwritable(#[from] WriteError),
    #[error("{cause}; the finished cases are in {}", journal.display())]
    OnlyInJournal { cause: WriteError, journal: PathBuf },
    #[error("cannot delete {}: {cause}", path.display())]
    Undeletable { path: PathBuf, cause: io::Error },
    #[error("cannot read the run {}: {cause}", path.display())]
    UnreadableRun { path: PathBuf, cause: ReadError },
    #[error("cannot read the label {}: {cause}", path.display())]
    UnreadableLabel { path: PathBuf, cause: ReadError },
    #[error("there are no runs in {}; make one with `mcp-t run demo`", folder.display())]
    NoRuns { folder: PathBuf },
    #[error("there is no run `{wanted}`; {}", text::suggest(wanted, known.iter().map(String::as_str)))]
    UnknownRun { wanted: String, known: Vec<String> },
    #[error("several runs start with `{wanted}`; give more of the id")]
    AmbiguousRun { wanted: String },
    #[error("the run {run_id} is still going on")]
    StillRunning { run_id: String },
    #[error("there is no baseline `{wanted}`; {}", advice_on_baseline(wanted, known))]
    UnknownBaseline { wanted: String, known: Vec<String> },
    #[error("the run {run_id} is unfinished or has no verdict, so no later run could be held to it")]
    UnfitAsBaseline { run_id: String },
    #[error(
        "the baseline `{baseline}` is a run of `{}`, not of `{}`; name another, or save one with `mcp-t baseline save NAME`",
        theirs.join("`, `"),
        ours.join("`, `")
    )]
    OtherSuite {
        baseline: String,
        theirs: Vec<String>,
        ours: Vec<String>,
    },
    #[error(
        "`{test_id}` has no finished conversation with `success_criteria`, so there is nothing for a judge to agree with"
    )]
    NothingToLabel { test_id: String },
}

impl UserError for StoreError {}

impl StoreError {
    pub(super) fn unreadable_run(path: &Path, cause: ReadError) -> Self {
        Self::UnreadableRun {
            path: path.to_owned(),
            cause,
        }
    }

    pub(super) fn unwritable(path: &Path, cause: io::Error) -> Self {
        Self::Unwritable(WriteError::new(path, cause))
    }
}

fn advice_on_baseline(wanted: &str, known: &[String]) -> String {
    if known.is_empty() {
        return format!(
            "save one with `{}`",
            text::shell_line(["mcp-t", "baseline", "save", wanted])
        );
    }
    text::suggest(wanted, known.iter().map(String::as_str))
}

/// Why a file of ours cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Content(#[from] StoredError),
    #[error(transparent)]
    Line(#[from] DamagedLine),
    #[error("it changed while it was read; try again")]
    Changed,
}

/// A line of a journal that is no result.
#[derive(Debug, thiserror::Error)]
#[error("line {number} of its file is damaged, so a trial is missing; `mcp-t run --resume {run_id}` runs it again")]
pub struct DamagedLine {
    pub(super) number: usize,
    #[source]
    pub(super) cause: serde_json::Error,
    pub(super) run_id: String,
}
