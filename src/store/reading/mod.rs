//! Reads a run's file without holding it: first where each result is, and then one result at a time.

mod finished;
mod outline;
mod results;
mod text;
mod unfinished;

use std::fs::{File, TryLockError};
use std::path::Path;

pub use outline::Extent;
pub use results::{Readable, ResultPlace, ResultReader};

use super::error::ReadError;

pub fn read(path: &Path, extent: Extent) -> Result<Readable, ReadError> {
    let text = text::RunText::open(path)?;
    if has_extension(path, "jsonl") {
        unfinished::read(text)
    } else {
        finished::read(text, extent)
    }
}

pub fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension == wanted)
}

/// Whether some process is still writing this journal.
pub fn is_locked(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}
