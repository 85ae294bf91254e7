//! Keeps secrets and results out of a project's repository.

use std::path::Path;

use crate::util::files::{Edit, WriteError};

/// Adds to `.gitignore` the patterns that it lacks.
pub fn ignore(folder: &Path, patterns: &[&str]) -> Result<(), WriteError> {
    let path = folder.join(".gitignore");
    append_missing(&path, patterns).map_err(|cause| WriteError::new(&path, cause))
}

fn append_missing(path: &Path, patterns: &[&str]) -> std::io::Result<()> {
    let edit = Edit::open(path)?;
    let text = edit.text();
    let mut missing = String::new();
    for pattern in patterns {
        if !text.lines().any(|line| line.trim() == *pattern) {
            missing += &format!("{pattern}\n");
        }
    }
    if missing.is_empty() {
        Ok(())
    } else {
        edit.append(&missing)
    }
}
