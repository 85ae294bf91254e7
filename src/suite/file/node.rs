//! The tree that both JSON and YAML parse into. Every node knows its place in the file.

use std::ops::Range;
use std::sync::Arc;

use serde_json::{Number, Value};

/// Far above real suites, and far below what would exhaust the stack.
pub const MAX_DEPTH: usize = 64;

/// How much aliases may add to a file, in bytes.
pub const MAX_ALIAS_WEIGHT: usize = 64 << 20;

/// Byte offsets into a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

impl From<Range<usize>> for Span {
    fn from(range: Range<usize>) -> Self {
        // Files are limited to far less than 4 GiB.
        Self {
            start: range.start as u32,
            end: range.end as u32,
        }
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

    /// Whether this is the key `name`, whatever its letter case and the spacing around it.
    pub fn is_key(&self, name: &str) -> bool {
        self.scalar()
            .is_some_and(|written| written.trim_ascii().eq_ignore_ascii_case(name))
    }

    pub fn is_null(&self) -> bool {
        matches!(&self.kind, NodeKind::Plain(text) if matches!(&**text, "" | "~" | "null" | "Null" | "NULL"))
    }

    /// The null, boolean or number that an unquoted scalar spells.
    pub fn plain_value(&self) -> Option<Value> {
        if self.is_null() {
            return Some(Value::Null);
        }
        let NodeKind::Plain(text) = &self.kind else { return None };
        match &**text {
            "true" | "True" | "TRUE" => Some(true.into()),
            "false" | "False" | "FALSE" => Some(false.into()),
            // The parser's error costs more than this look.
            text if !text.starts_with(|c: char| c == '-' || c.is_ascii_digit()) => None,
            text => text.parse::<Number>().ok().map(Value::Number),
        }
    }

    /// False if no value in it starts as a placeholder does.
    pub fn may_have_placeholder(&self) -> bool {
        match &self.kind {
            NodeKind::Plain(text) | NodeKind::Quoted(text) => text.starts_with('$'),
            NodeKind::List(items) => items.iter().any(Self::may_have_placeholder),
            NodeKind::Map(entries) => entries.iter().any(|(_, value)| value.may_have_placeholder()),
        }
    }

    /// The node as JSON, with its variables as written.
    pub fn literal(&self) -> Value {
        match &self.kind {
            NodeKind::Plain(text) | NodeKind::Quoted(text) => self.plain_value().unwrap_or_else(|| (**text).into()),
            NodeKind::List(items) => items.iter().map(Self::literal).collect(),
            NodeKind::Map(entries) => entries
                .iter()
                .map(|(key, value)| (key.scalar().unwrap_or_default(), value.literal()))
                .collect(),
        }
    }

    /// Appends all that the node says, without its layout and comments.
    pub fn write_content(&self, content: &mut String) {
        match &self.kind {
            NodeKind::Plain(text) | NodeKind::Quoted(text) => content.push_str(text),
            NodeKind::List(items) => {
                for item in items.iter() {
                    item.write_content(content);
                }
            }
            NodeKind::Map(entries) => {
                for (key, value) in entries.iter() {
                    key.write_content(content);
                    value.write_content(content);
                }
            }
        }
        content.push('\0');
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
#[derive(Debug, thiserror::Error)]
#[error("{kind}")]
pub struct SyntaxError {
    pub span: Span,
    pub kind: SyntaxErrorKind,
}

#[derive(Debug, thiserror::Error)]
pub enum SyntaxErrorKind {
    #[error("the file is empty")]
    Empty,
    /// `detail` is in the parser's own words.
    #[error("not valid JSON: {detail}")]
    Json { detail: String },
    #[error("not valid YAML: {detail}")]
    Yaml { detail: String, help: &'static str },
    #[error("values are nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("a second YAML document starts here; a file holds one")]
    SecondDocument,
    #[error("unknown YAML tag `{0}`; put the value in quotes")]
    UnknownTag(String),
    #[error("an alias cannot stand inside its own anchor")]
    RecursiveAlias,
    #[error("aliases expand to over {} MiB", MAX_ALIAS_WEIGHT >> 20)]
    AliasesTooLarge,
    #[error("a key must be text; put a value that starts with `{{` in quotes")]
    KeyIsNotText,
    #[error("`<<` merges keys and values only")]
    MergeOfNoMap,
}

impl SyntaxErrorKind {
    pub fn at(self, span: Span) -> SyntaxError {
        SyntaxError { span, kind: self }
    }
}

impl SyntaxError {
    pub fn help(&self) -> Option<&'static str> {
        match self.kind {
            SyntaxErrorKind::Yaml { help, .. } => Some(help),
            _ => None,
        }
    }
}
