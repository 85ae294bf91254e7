//! The text of a suite or server file.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::node::{Node, Span, SyntaxError, SyntaxErrorKind};
use super::{json, yaml};

pub struct Source {
    pub path: PathBuf,
    pub text: String,
    /// The path as results show it.
    shown_path: String,
    line_starts: Vec<u32>,
    /// What the text means in our keys, if it is another tool's.
    pub translation: Option<Translation>,
}

/// Another tool's file as a tree of our own keys, whose places are still those of that file.
pub struct Translation {
    pub(super) tree: Node,
    /// The folder whose files make up one suite, if this is one of them.
    pub whole: Option<PathBuf>,
}

impl Source {
    pub fn new(path: PathBuf, text: &str) -> Arc<Self> {
        let text = if text.contains('\r') {
            text.replace("\r\n", "\n").replace('\r', "\n")
        } else {
            text.to_owned()
        };
        let mut line_starts = vec![0];
        line_starts.extend(text.match_indices('\n').map(|(offset, _)| offset as u32 + 1));
        Arc::new(Self {
            shown_path: path.display().to_string(),
            path,
            text,
            line_starts,
            translation: None,
        })
    }

    pub(super) fn with_translation(&self, translation: Translation) -> Self {
        Self {
            path: self.path.clone(),
            text: self.text.clone(),
            shown_path: self.shown_path.clone(),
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

    /// `file:line`.
    pub(super) fn place(&self, span: Span) -> String {
        [&self.shown_path, ":", &self.line_number(span).to_string()].concat()
    }

    /// The line on which `span` starts, and the span's offset in it.
    pub(super) fn line(&self, span: Span) -> (&str, usize) {
        let start = self.line_starts[self.line_number(span) - 1] as usize;
        (
            self.text[start..].split('\n').next().unwrap_or_default(),
            span.start as usize - start,
        )
    }

    /// What the file says, with its variables as written.
    pub fn literal(&self) -> Option<serde_json::Value> {
        Some(self.parse().ok()?.literal())
    }

    pub fn is_json(&self) -> bool {
        self.path
            .extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
    }

    pub(super) fn parse(&self) -> Result<Node, SyntaxError> {
        if let Some(translation) = &self.translation {
            return Ok(translation.tree.clone());
        }
        let root = if self.is_json() {
            json::parse(&self.text)?
        } else {
            yaml::parse(&self.text)?
        };
        root.ok_or(SyntaxErrorKind::Empty.at(Span::default()))
    }
}
