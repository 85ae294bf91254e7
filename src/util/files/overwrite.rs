//! Tells mcp-t's earlier output from the user's own files, which only `--force` may replace.
//!
//! The content decides, so that a file is also known in a fresh checkout or a restored cache.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use regex::Regex;

use super::folders::{entries, named_json};
use super::write::{WriteError, check_writable};
use crate::util::{UserError, text};

/// How much is read of each end of a file. Reports can be very large.
const END_BYTES: u64 = 64 << 10;
const STAMP: &str = "Written by mcp-t, which replaces this file unless you edit it. Checksum: ";

/// What is about to be written. It may replace earlier output of the same kind.
#[derive(Clone, Copy)]
pub enum Artifact {
    /// Any report but JSON, which could be the only copy of a run.
    Report,
    RunJson,
    Badge,
    ModelRecording,
    /// A manual or a mock, which people go on to edit. See [`stamped`].
    Stamped,
}

impl Artifact {
    /// What such a file looks like, from its start.
    fn patterns(self) -> &'static [&'static str] {
        match self {
            Self::Report => &[
                r#"<\?xml .*\s*<testsuites .*\s*<testsuite .*\s*<properties>\s*<property name="run_id".*\s*<property name="replayed""#,
                // A shard that got no case.
                r#"<\?xml .*\s*<testsuites [^>]*tests="0"[^>]*>\s*(</testsuites>\s*)?\z"#,
                r"# .*\s+\*\*.*\*\* in (.*\n){1,20}- Run: .*, mcp-t ",
                r"<!doctype html>(.*\n){1,9}<title>mcp-t</title>\s*<style>",
                r"TAP version 13\s+1\.\.[0-9]+(?s:.*)\n# [0-9]+ passed.*\s*\z",
                r#"\{\s*"\$schema": .*\s*"version": .*\s*"runs": \[\s*\{\s*"tool": \{\s*"driver": \{\s*"name": "mcp-t""#,
                r"::(error|warning) (file=.*,line=[0-9]+,title=|title=mcp-t::)",
                r#"\{"resourceSpans":.*"scope":\{"name":"mcp-t""#,
            ],
            Self::RunJson => &[r#"\{\s*"format_version": ?[0-9]+,\s*"run_id":"#],
            Self::Badge => &[r#"<svg [^>]*aria-label="mcp-t score"#],
            Self::ModelRecording => &[r#"\{\s*"format_version": ?[0-9]+,\s*"models":"#],
            Self::Stamped => &[],
        }
    }

    /// Whether the file is earlier output of this kind.
    fn is_in(self, path: &Path) -> io::Result<bool> {
        if matches!(self, Self::Stamped) {
            return Ok(has_valid_stamp(&String::from_utf8_lossy(&std::fs::read(path)?)));
        }
        // A baseline is a run's JSON too, but the user chose to keep it.
        if path.parent().is_some_and(|folder| folder.ends_with("baselines")) {
            return Ok(false);
        }
        let content = read_ends(path)?;
        let fits = |pattern| {
            Regex::new(&format!(r"\A{pattern}"))
                .expect("a fixed pattern")
                .is_match(&content)
        };
        Ok(self.patterns().iter().any(fits))
    }
}

/// The file, without the middle if it is long.
fn read_ends(path: &Path) -> io::Result<String> {
    let mut file = File::open(path)?;
    let mut bytes = Vec::new();
    file.by_ref().take(END_BYTES).read_to_end(&mut bytes)?;
    let tail_start = file.metadata()?.len().saturating_sub(END_BYTES);
    file.seek(SeekFrom::Start(tail_start.max(END_BYTES)))?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

#[derive(Debug, thiserror::Error)]
pub enum OverwriteError {
    #[error("{} exists, and is not this command's unchanged output; name another path, or pass --force to replace it", .0.display())]
    UsersFile(PathBuf),
    #[error(transparent)]
    Unwritable(#[from] WriteError),
}

impl UserError for OverwriteError {}

/// Finds out, before the work starts, whether `path` can and may be written.
pub fn check(path: &Path, artifact: Artifact, force: bool) -> Result<(), OverwriteError> {
    let unwritable = |cause| WriteError::new(path, cause);
    if path.is_dir() {
        return Err(unwritable(io::ErrorKind::IsADirectory.into()).into());
    }
    // An empty file, as `mktemp` makes, has nothing to lose.
    let has_content = path.metadata().is_ok_and(|found| found.is_file() && found.len() > 0);
    if has_content && !force && !artifact.is_in(path).map_err(unwritable)? {
        return Err(OverwriteError::UsersFile(path.to_owned()));
    }
    Ok(check_writable(path)?)
}

/// [`check`] for the files that `--record` may write for these pairs of suite and case.
pub fn check_recordings<'a>(
    folder: &Path,
    cases: impl IntoIterator<Item = (&'a str, &'a str)>,
    force: bool,
) -> Result<(), OverwriteError> {
    let mut names_by_suite = BTreeMap::<_, HashSet<_>>::new();
    for (suite, case) in cases {
        names_by_suite.entry(suite).or_default().insert(text::file_name(case));
    }
    for (suite, names) in names_by_suite {
        let of_suite = folder.join(text::file_name(suite));
        // A matrix has a folder for each model.
        let mut folders = entries(&of_suite);
        folders.push(of_suite);
        for (name, path) in folders.iter().flat_map(|folder| named_json(folder)) {
            let case = name.rsplit_once(".trial-").map_or(name.as_str(), |(case, _)| case);
            if names.contains(case) {
                check(&path, Artifact::ModelRecording, force)?;
            }
        }
    }
    Ok(check_writable(&folder.join("recording"))?)
}

/// Line ends and indentation do not count, since git and editors change them.
fn checksum(content: &str) -> String {
    text::short_hash(&content.split_whitespace().collect::<String>())
}

/// `content` with a last line by which it is known until someone edits it. `open` and `close` make that a comment.
pub fn stamped(content: &str, open: &str, close: &str) -> String {
    format!("{content}\n{open}{STAMP}{}{close}\n", checksum(content))
}

fn has_valid_stamp(content: &str) -> bool {
    let Some((body, last_line)) = content.trim_end().rsplit_once('\n') else {
        return false;
    };
    last_line.contains(&format!("{STAMP}{}", checksum(body)))
}
