//! From a path to a source, and from a source to a typed value.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use super::field::Field;
use super::node::{Node, NodeKind};
use super::problem::{Problem, Problems};
use super::reader::Reader;
use super::source::Source;
use super::variables::{UNIQUE, Variables};
use crate::util::{files, secrets};

const MAX_FILE_BYTES: u64 = 16 << 20;

impl Source {
    pub fn read(path: &Path) -> Result<Arc<Self>, Problem> {
        match files::read_text(path, MAX_FILE_BYTES) {
            Ok(text) => Ok(Self::new(path.to_owned(), &text)),
            Err(error) => Err(Problem::new(format!("cannot read {}: {error}", path.display()))),
        }
    }

    pub fn check_syntax(self: &Arc<Self>) -> Result<(), Problem> {
        match self.parse() {
            Ok(_) => Ok(()),
            Err(error) => Err(Problem::syntax(self, &error)),
        }
    }
}

/// Parses `source` and reads it with `read`, which goes on after a mistake so that all are found.
pub fn read<T>(source: &Arc<Source>, variables: &Variables, read: impl FnOnce(Field) -> T) -> Result<T, Problems> {
    let root = source.parse().map_err(|error| {
        let problem = Problem::syntax(source, &error);
        match paste_advice(&source.text).or(error.help()) {
            Some(help) => problem.help(help),
            None => problem,
        }
    })?;
    learn_secrets(&root);
    let reader = Reader::new(source, variables);
    reader.declare(UNIQUE);
    let value = read(Field::root(&reader, &root));
    reader.finish().or(value)
}

/// What pasting from a web page or a chat leaves behind, and a parser does not name.
fn paste_advice(text: &str) -> Option<&'static str> {
    if text.trim_start().starts_with("```") {
        Some("remove the lines with ``` around the file's content")
    } else if text.contains(":\u{a0}") || text.contains("\n\u{a0}") {
        Some("the file has no-break spaces (U+00A0); replace them with plain ones")
    } else {
        None
    }
}

/// Learns the secrets written into a file before any mistake beside them is shown.
pub(super) fn learn_secrets(root: &Node) {
    learn_secrets_below(root, &mut BTreeSet::new());
}

/// A long suite repeats few keys, and those in `plain_keys` have been found to name no secret.
fn learn_secrets_below<'a>(node: &'a Node, plain_keys: &mut BTreeSet<&'a str>) {
    match &node.kind {
        NodeKind::Map(entries) => {
            for (key, value) in entries.iter() {
                match (key.scalar(), value.scalar()) {
                    // A bare `key` in a suite is a tool's argument far more often than a credential.
                    (Some("key"), Some(_)) => {}
                    (Some(name), Some(text)) if !text.contains("$<") => learn_setting(name, text, plain_keys),
                    _ => learn_secrets_below(value, plain_keys),
                }
            }
        }
        NodeKind::List(items) => {
            for item in items.iter() {
                learn_secrets_below(item, plain_keys);
            }
        }
        NodeKind::Plain(_) | NodeKind::Quoted(_) => {}
    }
}

fn learn_setting<'a>(name: &'a str, text: &str, plain_keys: &mut BTreeSet<&'a str>) {
    if plain_keys.contains(name) {
        return secrets::add_from_url(text);
    }
    if secrets::says_nothing_of_secrets(name) {
        plain_keys.insert(name);
    }
    secrets::add_named(name, text);
}
