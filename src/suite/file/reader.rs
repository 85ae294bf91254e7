//! One pass over a file: fills in variables and gathers every mistake.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::field::Field;
use super::node::{Node, NodeKind, Span};
use super::problem::{Problem, Problems};
use super::source::Source;
use super::template;
use super::template::{Piece, Placeholder};
use super::variables::{UNIQUE, Variables};
use crate::util::{secrets, text};

/// The folder of the file that is being read.
const FILE_DIR: &str = "FILE_DIR";

/// Parses `source` and reads it with `read`, which goes on after a mistake so that all are found.
pub fn read<T>(source: &Arc<Source>, variables: &Variables, read: impl FnOnce(Field) -> T) -> Result<T, Problems> {
    let root = source.parse().map_err(|error| {
        let problem = Problem::new(error.message).at(source, error.span);
        paste_advice(&source.text).or(error.help).into_iter().fold(problem, Problem::help)
    })?;
    learn_secrets(&root);
    let reader = Reader::new(source, variables);
    reader.late_names.borrow_mut().insert(UNIQUE.to_owned());
    let value = read(Field { reader: &reader, node: &root, name: "the file" });
    reader.finish().or(value)
}

/// What pasting from a web page or a chat leaves behind, and a parser does not name.
fn paste_advice(text: &str) -> Option<&'static str> {
    if text.trim_start().starts_with("```") {
        return Some("remove the lines with ``` around the file's content");
    }
    (text.contains(":\u{a0}") || text.contains("\n\u{a0}"))
        .then_some("the file has no-break spaces (U+00A0); replace them with plain ones")
}

/// Learns the secrets written into a file before any mistake beside them is shown.
pub(super) fn learn_secrets(node: &Node) {
    match &node.kind {
        NodeKind::Map(entries) => {
            for (key, value) in entries.iter() {
                match (key.scalar(), value.scalar()) {
                    // A bare `key` in a suite is a tool's argument far more often than a credential.
                    (Some("key"), Some(_)) => {}
                    (Some(name), Some(text)) if !text.contains("$<") => secrets::add_named(name, text),
                    _ => learn_secrets(value),
                }
            }
        }
        NodeKind::List(items) => items.iter().for_each(learn_secrets),
        NodeKind::Plain(_) | NodeKind::Quoted(_) => {}
    }
}

pub struct Reader<'a> {
    pub source: &'a Arc<Source>,
    pub variables: &'a Variables,
    /// Names that get their values only once a trial runs.
    pub late_names: RefCell<BTreeSet<String>>,
    /// How often such a name was met, which tells whether a part must be read again then.
    pub late_uses: Cell<usize>,
    /// Values with a variable still unfilled. Nothing else can be said against them yet.
    unfilled: RefCell<HashSet<Span>>,
    problems: RefCell<Vec<Problem>>,
    /// The file has a syntax of its own for variables.
    is_verbatim: bool,
}

impl<'a> Reader<'a> {
    pub fn new(source: &'a Arc<Source>, variables: &'a Variables) -> Self {
        Self {
            source,
            variables,
            late_names: RefCell::default(),
            late_uses: Cell::new(0),
            unfilled: RefCell::default(),
            problems: RefCell::default(),
            is_verbatim: false,
        }
    }

    pub fn verbatim(source: &'a Arc<Source>, variables: &'a Variables) -> Self {
        Self { is_verbatim: true, ..Self::new(source, variables) }
    }

    pub fn finish(self) -> Problems {
        let mut problems = self.problems.into_inner();
        problems.sort_by_key(|problem| problem.span().map(|span| span.start));
        Problems(problems)
    }

    pub fn problem_count(&self) -> usize {
        self.problems.borrow().len() + self.unfilled.borrow().len()
    }

    pub fn adopt(&self, inner: Reader) {
        self.problems.borrow_mut().extend(inner.problems.into_inner());
    }

    /// Whether `text` is one placeholder whose value comes from somewhere that knows only text.
    pub fn is_untyped(&self, text: &str) -> bool {
        let is_typed = |name: &str| self.variables.trial_values().contains_key(name);
        text.starts_with('$')
            && matches!(template::parse(text).as_deref(), Ok([Piece::Variable(only)]) if !is_typed(only.name))
    }

    pub fn report(&self, span: Span, problem: Problem) {
        if !self.is_unfilled(span) {
            self.problems.borrow_mut().push(if problem.has_place() { problem } else { problem.at(self.source, span) });
        }
    }

    pub fn is_unfilled(&self, span: Span) -> bool {
        self.unfilled.borrow().contains(&span)
    }

    /// `text` with its variables filled in. A string that is one placeholder keeps its value's type.
    pub fn expand(&self, text: &str, span: Span) -> Value {
        if self.is_verbatim || !text.contains('$') {
            return text.into();
        }
        match template::parse(text).as_deref() {
            Ok([Piece::Variable(placeholder)]) => self.fill(placeholder, span),
            Ok(pieces) => {
                let fill = |piece: &Piece| match piece {
                    Piece::Text(text) => (*text).to_owned(),
                    Piece::Variable(placeholder) => into_text(self.fill(placeholder, span)),
                };
                pieces.iter().map(fill).collect::<String>().into()
            }
            Err(message) => {
                let help = "write ${NAME} or ${NAME:-default}; for the characters themselves, write $${ or $$<";
                self.report(span, Problem::new(message).help(help));
                self.unfilled.borrow_mut().insert(span);
                text.into()
            }
        }
    }

    pub fn fill(&self, placeholder: &Placeholder, span: Span) -> Value {
        let Placeholder { name, default, spelling } = *placeholder;
        let is_late = self.late_names.borrow().contains(name);
        self.late_uses.set(self.late_uses.get() + usize::from(is_late));
        let value = match self.variables.trial_values().get(name) {
            Some(value) => Some(value.clone()),
            None if is_late => return self.leave_unfilled(spelling, span),
            None if name == FILE_DIR => Some(self.source.folder().to_string_lossy().into()),
            None => self.variables.given(name).map(Value::from),
        };
        match (value, default) {
            (Some(value), default) if default.is_none() || value != "" => value,
            (_, Some(default)) => {
                secrets::add_named(name, default);
                default.into()
            }
            _ => {
                if !self.variables.lenient {
                    self.problems.borrow_mut().push(self.unset(name).at(self.source, self.place_of(spelling, span)));
                }
                self.leave_unfilled(spelling, span)
            }
        }
    }

    fn leave_unfilled(&self, spelling: &str, span: Span) -> Value {
        self.unfilled.borrow_mut().insert(span);
        spelling.into()
    }

    fn unset(&self, name: &str) -> Problem {
        let late_names = self.late_names.borrow();
        let known = late_names.iter().map(String::as_str).chain(self.variables.names());
        let close = known.filter(|known| strsim::damerau_levenshtein(&known.to_lowercase(), &name.to_lowercase()) <= 2);
        let guess =
            text::nearest(name, close).map(|near| format!("did you mean `{near}`? Otherwise ")).unwrap_or_default();
        Problem::unset(name).help(format!(
            "{guess}set it in the environment or in .env, pass --var {name}=…, or write ${{{name}:-default}}"
        ))
    }

    /// Narrows a value's span to one placeholder, which matters in text of several lines.
    fn place_of(&self, spelling: &str, span: Span) -> Span {
        let start = span.start as usize;
        let found = self.source.text.get(start..span.end as usize).and_then(|written| written.find(spelling));
        found.map_or(span, |at| (start + at..start + at + spelling.len()).into())
    }
}

pub fn into_text(value: Value) -> String {
    match value {
        Value::String(text) => text,
        other => other.to_string(),
    }
}
