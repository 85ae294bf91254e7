//! Rewrites another tool's file in our own keys, so that mistakes still point at that file's lines.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Value, json};

use super::field::Field;
use super::load::learn_secrets;
use super::node::{Node, NodeKind, Span};
use super::problem::{Problem, Problems};
use super::reader::Reader;
use super::source::{Source, Translation};
use super::variables::Variables;
use super::yaml;
use crate::util::environment::Environment;

/// Holds a span in a translated map. YAML cannot have it as a key unescaped, and no tool's file does.
const PLACE: &str = "\0place";

/// The span that `Field::becomes` has left in a map.
fn place_of(value: &Value) -> Option<Span> {
    let start = value[PLACE][0].as_u64()? as usize;
    let end = value[PLACE][1].as_u64()? as usize;
    Some((start..end).into())
}

/// A value with no place of its own stands at `around`.
fn tree_of(value: &Value, around: Span) -> Node {
    let span = place_of(value).unwrap_or(around);
    let text = |text: &str| NodeKind::Quoted(text.into());
    let kind = match value {
        Value::String(written) => text(written),
        Value::Array(items) => NodeKind::List(items.iter().map(|item| tree_of(item, span)).collect()),
        Value::Object(fields) => {
            let own = fields.iter().filter(|(key, _)| *key != PLACE);
            NodeKind::Map(
                own.map(|(key, field)| (Node { kind: text(key), span }, tree_of(field, span)))
                    .collect(),
            )
        }
        plain => NodeKind::Plain(plain.to_string().into()),
    };
    Node { kind, span }
}

impl Field<'_> {
    /// `map` without its nulls, standing where this value does.
    pub fn becomes(self, mut map: Value) -> Value {
        if let Value::Object(fields) = &mut map {
            fields.retain(|_, field| !field.is_null());
        }
        self.becomes_with_nulls(map)
    }

    /// For a map in which null is a value like any other.
    pub fn becomes_with_nulls(self, mut map: Value) -> Value {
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
        let documents = yaml::parse_stream(&self.text).unwrap_or_default();
        let Some(Node {
            kind: NodeKind::Map(entries),
            ..
        }) = documents.first()
        else {
            return Vec::new();
        };
        entries
            .iter()
            .filter_map(|(key, _)| key.scalar())
            .map(str::to_lowercase)
            .collect()
    }

    /// `translate` gets the file's YAML documents as a list. Nothing in them is taken for a variable of ours.
    pub fn translated(
        self: &Arc<Self>,
        whole: Option<PathBuf>,
        translate: impl FnOnce(Field) -> Value,
    ) -> Result<Arc<Self>, Problems> {
        let documents = yaml::parse_stream(&self.text).map_err(|error| Problem::syntax(self, &error))?;
        let root = Node {
            kind: NodeKind::List(documents.into()),
            span: Span::default(),
        };
        learn_secrets(&root);
        let variables = Variables::lenient(Arc::new(Environment::default()));
        let reader = Reader::verbatim(self, &variables);
        let translated = translate(Field::root(&reader, &root));
        let tree = tree_of(&translated, root.span);
        reader
            .finish()
            .or(Arc::new(self.with_translation(Translation { tree, whole })))
    }
}
