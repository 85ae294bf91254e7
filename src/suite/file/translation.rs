//! Another tool's file as a tree of our own keys, whose places are still those of that file.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Value, json};

use super::node::{Node, NodeKind, Span};
use super::reader::Reader;
use super::{Field, Problem, Problems, Source, Variables, yaml};
use crate::util::environment::Environment;

/// Holds a span in a translated map. YAML cannot have it as a key unescaped, and no tool's file does.
const PLACE: &str = "\0place";

pub struct Translation {
    pub(super) tree: Node,
    /// The folder whose files make up one suite, if this is one of them.
    pub whole: Option<PathBuf>,
}

fn tree_of(value: &Value, around: Span) -> Node {
    let offset = |index: usize| value[PLACE][index].as_u64().map(|offset| offset as usize);
    let span = offset(0).zip(offset(1)).map_or(around, |(start, end)| (start..end).into());
    let text = |text: &str| NodeKind::Quoted(text.into());
    let kind = match value {
        Value::String(written) => text(written),
        Value::Array(items) => NodeKind::List(items.iter().map(|item| tree_of(item, span)).collect()),
        Value::Object(fields) => {
            let own = fields.iter().filter(|(key, _)| *key != PLACE);
            NodeKind::Map(own.map(|(key, field)| (Node { kind: text(key), span }, tree_of(field, span))).collect())
        }
        plain => NodeKind::Plain(plain.to_string().into()),
    };
    Node { kind, span }
}

impl Field<'_> {
    /// A map of these entries, without those that are null, which stands where this value does.
    pub fn becomes(self, entries: Value) -> Value {
        let mut map = entries;
        map.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, field| !field.is_null()));
        map[PLACE] = json!([self.node.span.start, self.node.span.end]);
        map
    }

    /// Whether it is a scalar without quotes.
    pub fn is_plain(self) -> bool {
        matches!(self.node.kind, NodeKind::Plain(_))
    }
}

impl Source {
    /// The keys at the top of its first YAML document.
    pub fn first_keys(&self) -> Vec<String> {
        match yaml::parse_stream(&self.text).unwrap_or_default().first().map(|node| &node.kind) {
            Some(NodeKind::Map(entries)) => {
                entries.iter().filter_map(|(key, _)| key.scalar()).map(str::to_lowercase).collect()
            }
            _ => Vec::new(),
        }
    }

    /// `translate` gets the file's YAML documents as a list. Nothing in them is taken for a variable of ours.
    pub fn translated(
        self: &Arc<Self>,
        whole: Option<PathBuf>,
        translate: impl FnOnce(Field) -> Value,
    ) -> Result<Arc<Self>, Problems> {
        let documents =
            yaml::parse_stream(&self.text).map_err(|error| Problem::new(error.message).at(self, error.span))?;
        let root = Node { kind: NodeKind::List(documents.into()), span: Span::default() };
        super::reader::learn_secrets(&root);
        let variables = Variables::lenient(Arc::new(Environment::default()));
        let reader = Reader::verbatim(self, &variables);
        let tree = tree_of(&translate(Field { reader: &reader, node: &root, name: "the file" }), root.span);
        reader.finish().or(Arc::new(self.with_translation(Translation { tree, whole })))
    }
}
