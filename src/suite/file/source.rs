//! The text of a suite or server file.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::node::{Node, Span, SyntaxError};
use super::problem::Problem;
use super::translation::Translation;
use super::{json, yaml};
use crate::util::files;

const MAX_FILE_BYTES: u64 = 16 << 20;

pub struct Source {
    pub path: PathBuf,
    pub text: String,
    line_starts: Vec<u32>,
    /// What the text means in our keys, if it is another tool's.
    pub translation: Option<Translation>,
}

impl Source {
    pub fn read(path: &Path) -> Result<Arc<Self>, Problem> {
        match files::read_text(path, MAX_FILE_BYTES) {
            Ok(text) => Ok(Self::new(path.to_owned(), &text)),
            Err(error) => Err(Problem::new(format!("cannot read {}: {error}", path.display()))),
        }
    }

    pub fn new(path: PathBuf, text: &str) -> Arc<Self> {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let line_starts = std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at as u32 + 1)).collect();
        Arc::new(Self { path, text, line_starts, translation: None })
    }

    pub(super) fn with_translation(&self, translation: Translation) -> Self {
        Self {
            path: self.path.clone(),
            text: self.text.clone(),
            line_starts: self.line_starts.clone(),
            translation: Some(translation),
        }
    }

    /// The folder whose files make up one suite, if this is one of them.
    pub fn whole(&self) -> Option<&Path> {
        self.translation.as_ref()?.whole.as_deref()
    }

    /// The file's name without its extension, which is its id.
    pub fn id(&self) -> String {
        self.path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// The absolute path of the folder that holds the file.
    pub fn folder(&self) -> PathBuf {
        let path = std::path::absolute(&self.path).unwrap_or_else(|_| self.path.clone());
        path.parent().map(Path::to_owned).unwrap_or_default()
    }

    /// The number of the line on which `span` starts, from 1.
    pub(super) fn line_number(&self, span: Span) -> usize {
        self.line_starts.partition_point(|start| *start <= span.start)
    }

    /// The line on which `span` starts, and the span's offset in it.
    pub(super) fn line(&self, span: Span) -> (&str, usize) {
        let start = self.line_starts[self.line_number(span) - 1] as usize;
        (self.text[start..].split('\n').next().unwrap_or_default(), span.start as usize - start)
    }

    pub fn check_syntax(self: &Arc<Self>) -> Result<(), Problem> {
        self.parse().map(drop).map_err(|error| Problem::new(error.message).at(self, error.span))
    }

    pub(super) fn parse(&self) -> Result<Node, SyntaxError> {
        if let Some(translation) = &self.translation {
            return Ok(translation.tree.clone());
        }
        let is_json = self.path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
        let parsed = if is_json { json::parse(&self.text) } else { yaml::parse(&self.text) };
        parsed?.ok_or_else(|| SyntaxError::new(Span::default(), "the file is empty"))
    }
}
