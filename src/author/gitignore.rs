//! Keeps secrets and results out of a project's repository.

use std::path::Path;

use crate::store::RunStore;
use crate::util::files::{self, Edit, WriteError};

/// Adds to `.gitignore` the patterns that it lacks.
pub fn ignore(folder: &Path, patterns: &[&str]) -> Result<(), WriteError> {
    let path = folder.join(".gitignore");
    append_missing(&path, patterns).map_err(|cause| WriteError::new(&path, cause))
}

/// Ignores the stored runs, and lets git see the baselines even where all results were ignored before.
pub fn ignore_results(folder: &Path) -> Result<(), WriteError> {
    let is_results = |line: &str| line.trim().trim_start_matches("**/").trim_matches('/') == "test_results";
    if lines_of(folder).lines().any(is_results) {
        // Git looks for no exception inside a folder that it ignores.
        ignore(folder, &["!/test_results/"])?;
    }
    ignore(folder, &["/test_results/*", "!/test_results/baselines/"])?;

    let results = folder.join("test_results");
    if lines_of(&results).lines().any(|line| line.trim() == "*") {
        ignore(&results, &RunStore::SEEN_BY_GIT)?;
    }
    Ok(())
}

fn lines_of(folder: &Path) -> String {
    files::read_text(&folder.join(".gitignore"), 1 << 20).unwrap_or_default()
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
