//! The `server` or `servers` of a suite.

use super::file::{Field, Fields, Problem, Variables};
use super::server::ServerFile;

/// A server that the suite names or describes.
pub struct ServerChoice {
    /// Its key under `servers`.
    pub alias: Option<String>,
    pub(super) spec: ServerSpec,
}

pub(super) enum ServerSpec {
    Inline(ServerFile),
    /// An id, a file, an address or a command line.
    Reference {
        written: String,
        /// Has no message, and lends its place to the problems of the lookup.
        place: Problem,
    },
}

impl ServerChoice {
    /// The server, if the suite itself describes it.
    pub fn inline(&self) -> Option<&ServerFile> {
        match &self.spec {
            ServerSpec::Inline(file) => Some(file),
            ServerSpec::Reference { .. } => None,
        }
    }

    /// What the suite says, if it only names the server.
    pub fn reference(&self) -> Option<&str> {
        match &self.spec {
            ServerSpec::Inline(_) => None,
            ServerSpec::Reference { written, .. } => Some(written),
        }
    }

    pub(super) fn read_all(fields: &mut Fields, variables: &Variables) -> Vec<Self> {
        let read = |alias: Option<String>, field: Field| Self::read(alias, field, variables);
        match (fields.get("server"), fields.get("servers")) {
            (None, None) => Vec::new(),
            (Some(one), None) => Vec::from_iter(read(None, one)),
            (None, Some(named)) if named.is_map() => named
                .entries()
                .into_iter()
                .filter_map(|(alias, field)| read(Some(alias), field))
                .collect(),
            (None, Some(listed)) => listed.each(|field| read(None, field)),
            (Some(_), Some(several)) => {
                several.complain(Problem::new("a suite has `server` or `servers`, not both"));
                Vec::new()
            }
        }
    }

    fn read(alias: Option<String>, field: Field, variables: &Variables) -> Option<Self> {
        let spec = if field.is_map() {
            let id = alias.clone().unwrap_or_else(|| "its own server".to_owned());
            ServerSpec::Inline(field.scope(variables, |field| ServerFile::from_field(field, id)))
        } else {
            ServerSpec::Reference {
                written: field.word()?,
                place: field.problem(Problem::new("")),
            }
        };
        Some(Self { alias, spec })
    }
}
