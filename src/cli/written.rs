//! The result of every command that writes files.

use std::path::PathBuf;

use serde::Serialize;

use super::output::Printable;
use crate::record::Status;
use crate::report::style;
use crate::report::style::{BOLD, DIM, PLAIN, paint};

#[derive(Serialize)]
pub struct Written {
    /// What happened to the files, such as "Created".
    #[serde(skip)]
    pub verb: String,
    pub files: Vec<PathBuf>,
    /// What the user should know of them.
    pub notes: Vec<String>,
    /// The command to try next.
    pub next: String,
}

impl Written {
    pub fn new(verb: impl Into<String>, files: Vec<PathBuf>, next: impl Into<String>) -> Self {
        Self {
            verb: verb.into(),
            files,
            notes: Vec::new(),
            next: next.into(),
        }
    }

    pub fn created(files: Vec<PathBuf>, next: impl Into<String>) -> Self {
        Self::new("Created", files, next)
    }

    pub fn with_notes(mut self, notes: impl IntoIterator<Item = impl ToString>) -> Self {
        self.notes.extend(notes.into_iter().map(|note| note.to_string()));
        self
    }
}

impl Printable for Written {
    fn render(&self) -> Vec<String> {
        let mark = paint(style::of(Status::Passed), "✓");
        let mut lines = Vec::new();
        for path in &self.files {
            lines.push(format!(
                "{mark} {} {}",
                self.verb,
                paint(BOLD, &path.display().to_string())
            ));
        }
        for note in &self.notes {
            let wrapped = style::wrap(&paint(PLAIN, note), 2);
            lines.push(style::indent(&wrapped, "  "));
        }
        lines.push(format!("{} {}", paint(DIM, "Next:"), paint(PLAIN, &self.next)));
        lines
    }
}
