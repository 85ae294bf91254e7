//! A suite's or a server's file that is about to be written.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;

use super::scope::Scope;
use crate::suite::file::{Problems, Source, Variables};
use crate::suite::{SearchPath, ServerFile, Suite, schema};
use crate::util::environment::Environment;
use crate::util::files;

/// Holds the schemas that editors read, beside `suites` and `servers`.
const SCHEMA_FOLDER: &str = ".mcp-t";

#[derive(Debug, thiserror::Error)]
#[error("cannot remove {}: {source}", path.display())]
struct RemoveError {
    path: PathBuf,
    source: std::io::Error,
}

impl crate::util::UserError for RemoveError {}

/// Variables that leave every placeholder as it is written.
pub(super) fn unfilled_variables() -> Variables {
    Variables::lenient(Arc::new(Environment::default()))
}

/// Its text has been read back, so it is known to be valid.
pub struct NewFile {
    pub path: PathBuf,
    pub id: String,
    pub(super) kind: SearchPath,
    text: String,
    scope: Scope,
}

impl NewFile {
    /// Where its schema is, as seen from the file.
    pub(super) fn schema_address(kind: SearchPath) -> String {
        format!("../{SCHEMA_FOLDER}/{}.schema.json", kind.noun())
    }

    pub(super) fn new(
        scope: &Scope,
        kind: SearchPath,
        id: &str,
        extension: &str,
        text: String,
    ) -> Result<Self, Problems> {
        let path = scope.root.join(kind.folder()).join(format!("{id}.{extension}"));
        let source = Source::new(path.clone(), &text);
        match kind {
            SearchPath::Suites => drop(Suite::read(&source, &unfilled_variables(), None)?),
            SearchPath::Servers => drop(ServerFile::read(&source, &unfilled_variables(), &[])?),
        }
        Ok(Self {
            path,
            id: id.to_owned(),
            kind,
            text,
            scope: scope.clone(),
        })
    }

    /// A YAML suite. `head` is all of it but its cases.
    pub fn suite(scope: &Scope, id: &str, head: &str, cases: &[Value]) -> Result<Self, Problems> {
        let schema = Self::schema_address(SearchPath::Suites);
        let without_cases = format!("# yaml-language-server: $schema={schema}\nformat_version: 1\n{head}");
        let text = Source::new("suite.yaml".into(), &without_cases).appended("test_cases", cases)?;
        Self::new(scope, SearchPath::Suites, id, "yaml", text)
    }

    /// Replaces whatever has its id; the caller has made sure that this is wanted.
    pub fn write(&self) -> Result<(), Problems> {
        self.write_schema()?;
        files::write_text(&self.path, &self.text)?;
        // Two files with one id in one folder would be ambiguous.
        for path in self.scope.existing(self.kind, &self.id) {
            if path != self.path && path.parent() == self.path.parent() {
                std::fs::remove_file(&path).map_err(|source| RemoveError { path, source })?;
            }
        }
        Ok(())
    }

    fn write_schema(&self) -> Result<(), Problems> {
        let schema = match self.kind {
            SearchPath::Suites => schema::suite(),
            SearchPath::Servers => schema::server(),
        };
        let path = self
            .scope
            .root
            .join(SCHEMA_FOLDER)
            .join(format!("{}.schema.json", self.kind.noun()));
        Ok(files::write_text(&path, &format!("{schema:#}\n"))?)
    }
}
