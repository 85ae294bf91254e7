//! The tree that both JSON and YAML parse into. Every node knows its place in the file.

use std::ops::Range;
use std::sync::Arc;

use serde_json::{Number, Value};

/// Far above real suites, and far below what would exhaust the stack.
pub const MAX_DEPTH: usize = 64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl From<Range<usize>> for Span {
    fn from(range: Range<usize>) -> Self {
        // Files are limited to far less than 4 GiB.
        Self { start: range.start as u32, end: range.end as u32 }
    }
}

#[derive(Clone, Debug)]
pub struct Node {
    pub kind: NodeKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum NodeKind {
    /// An unquoted scalar. Its spelling is kept, so that `007` or `1.10` can serve as text.
    Plain(Arc<str>),
    Quoted(Arc<str>),
    List(Arc<[Node]>),
    Map(Arc<[(Node, Node)]>),
}

impl Node {
    pub fn scalar(&self) -> Option<&str> {
        match &self.kind {
            NodeKind::Plain(text) | NodeKind::Quoted(text) => Some(text),
            NodeKind::List(_) | NodeKind::Map(_) => None,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(&self.kind, NodeKind::Plain(text) if matches!(&**text, "" | "~" | "null" | "Null" | "NULL"))
    }

    /// The null, boolean or number that an unquoted scalar spells.
    pub fn plain_value(&self) -> Option<Value> {
        match &self.kind {
            _ if self.is_null() => Some(Value::Null),
            NodeKind::Plain(text) => match &**text {
                "true" | "True" | "TRUE" => Some(true.into()),
                "false" | "False" | "FALSE" => Some(false.into()),
                text => text.parse::<Number>().ok().map(Value::Number),
            },
            _ => None,
        }
    }

    /// Gives all that it says, without its layout and comments, to `take`.
    pub fn spell(&self, take: &mut impl FnMut(&str)) {
        match &self.kind {
            NodeKind::Plain(text) | NodeKind::Quoted(text) => take(text),
            NodeKind::List(items) => items.iter().for_each(|item| item.spell(take)),
            NodeKind::Map(entries) => {
                entries.iter().flat_map(|(key, value)| [key, value]).for_each(|part| part.spell(take))
            }
        }
        take("\0");
    }

    pub fn description(&self) -> &'static str {
        match self.kind {
            _ if self.is_null() => "nothing",
            NodeKind::Plain(_) | NodeKind::Quoted(_) => "a single value",
            NodeKind::List(_) => "a list",
            NodeKind::Map(_) => "keys and values",
        }
    }
}

/// A file that cannot be parsed.
pub struct SyntaxError {
    pub span: Span,
    pub message: String,
    pub help: Option<&'static str>,
}

impl SyntaxError {
    pub fn new(span: Span, message: impl Into<String>) -> Self {
        Self { span, message: message.into(), help: None }
    }

    pub fn too_deep(span: Span) -> Self {
        Self::new(span, format!("values are nested more than {MAX_DEPTH} levels deep"))
    }
}
