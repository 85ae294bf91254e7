//! One pass over a file: fills in variables and gathers every mistake.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::node::Span;
use super::problem::{Problem, Problems};
use super::source::Source;
use super::template;
use super::template::{Piece, Placeholder};
use super::variables::Variables;
use crate::util::{secrets, text};

/// The folder of the file that is being read.
const FILE_DIR: &str = "FILE_DIR";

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
        Self {
            is_verbatim: true,
            ..Self::new(source, variables)
        }
    }

    /// From here on, `name` is a variable that gets its value when a trial runs.
    pub fn declare(&self, name: &str) {
        self.late_names.borrow_mut().insert(name.to_owned());
    }

    pub fn finish(self) -> Problems {
        let mut problems = self.problems.into_inner();
        problems.sort_by_key(|problem| problem.span().map(|span| span.start));
        Problems(problems)
    }

    pub fn problem_count(&self) -> usize {
        self.problems.borrow().len() + self.unfilled.borrow().len()
    }

    /// Takes over the problems that a reader of one part has found.
    pub fn adopt(&self, inner: Reader) {
        self.problems.borrow_mut().extend(inner.problems.into_inner());
    }

    /// Whether `text` is one placeholder whose value comes from somewhere that knows only text.
    pub fn is_untyped(&self, text: &str) -> bool {
        if !text.starts_with('$') {
            return false;
        }
        match template::parse(text).as_deref() {
            Ok([Piece::Variable(only)]) => !self.variables.trial_values().contains_key(only.name),
            _ => false,
        }
    }

    pub fn report(&self, span: Span, problem: Problem) {
        if self.is_unfilled(span) {
            return;
        }
        let placed = if problem.has_place() {
            problem
        } else {
            problem.at(self.source, span)
        };
        self.problems.borrow_mut().push(placed);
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
                let mut expanded = String::new();
                for piece in pieces {
                    match piece {
                        Piece::Text(text) => expanded.push_str(text),
                        Piece::Variable(placeholder) => expanded.push_str(&into_text(self.fill(placeholder, span))),
                    }
                }
                expanded.into()
            }
            Err(error) => {
                let help = "write ${NAME} or ${NAME:-default}; for the characters themselves, write $${ or $$<";
                self.report(span, Problem::new(error.to_string()).help(help));
                self.unfilled.borrow_mut().insert(span);
                text.into()
            }
        }
    }

    pub fn fill(&self, placeholder: &Placeholder, span: Span) -> Value {
        let Placeholder {
            name,
            default,
            spelling,
        } = *placeholder;
        let is_late = self.late_names.borrow().contains(name);
        if is_late {
            self.late_uses.set(self.late_uses.get() + 1);
        }
        let value = match self.variables.trial_values().get(name) {
            Some(value) => Some(value.clone()),
            None if is_late => return self.leave_unfilled(spelling, span),
            None if name == FILE_DIR => Some(self.source.folder().to_string_lossy().into()),
            None => self.variables.given(name).map(Value::from),
        };
        match (value, default) {
            (Some(value), None) => value,
            // As in a shell, a default also replaces an empty value.
            (Some(value), Some(_)) if value != "" => value,
            (_, Some(default)) => {
                secrets::add_named(name, default);
                default.into()
            }
            _ => {
                if !self.variables.lenient {
                    let problem = self.unset(name).at(self.source, self.place_of(spelling, span));
                    self.problems.borrow_mut().push(problem);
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
        let guess = text::nearest(name, close)
            .map(|near| format!("did you mean `{near}`? Otherwise "))
            .unwrap_or_default();
        Problem::unset(name).help(format!(
            "{guess}set it in the environment or in .env, pass --var {name}=…, or write ${{{name}:-default}}"
        ))
    }

    /// Narrows a value's span to one placeholder, which matters in text of several lines.
    fn place_of(&self, spelling: &str, span: Span) -> Span {
        let written = self.source.text.get(span.range()).unwrap_or_default();
        let Some(offset) = written.find(spelling) else {
            return span;
        };
        let start = span.start as usize + offset;
        (start..start + spelling.len()).into()
    }
}

pub fn into_text(value: Value) -> String {
    match value {
        Value::String(text) => text,
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::util::environment::Environment;

    fn variables() -> Variables {
        let environment = Environment::of(&[("CITY", "Oslo"), ("PLACE", "environment"), ("BLANK", "")]);
        let mut variables = Variables::new(&[("PLACE".to_owned(), "flag".to_owned())], environment.into());
        variables.save("count", json!(3));
        variables
    }

    fn expand(text: &str, variables: &Variables) -> Result<Value, Problems> {
        let source = Source::new("suite.yaml".into(), text);
        let reader = Reader::new(&source, variables);
        reader.declare("later");
        let value = reader.expand(text, (0..text.len()).into());
        reader.finish().or(value)
    }

    #[test]
    fn a_saved_value_beats_a_flag_which_beats_the_environment() {
        assert_eq!(expand("${CITY} ${PLACE}", &variables()).unwrap(), "Oslo flag");
        let with_saved = variables().with_values([("PLACE".to_owned(), json!("saved"))]);
        assert_eq!(expand("${PLACE}", &with_saved).unwrap(), "saved");
    }

    #[test]
    fn only_a_lone_placeholder_keeps_its_type() {
        assert_eq!(expand("${count}", &variables()).unwrap(), 3);
        assert_eq!(expand("${count}0", &variables()).unwrap(), "30");
    }

    #[test]
    fn a_default_replaces_a_missing_or_empty_value() {
        assert_eq!(
            expand("${NONE:-a} ${BLANK:-b} ${CITY:-c} [${BLANK}]", &variables()).unwrap(),
            "a b Oslo []"
        );
    }

    #[test]
    fn an_unset_variable_is_a_problem_unless_it_comes_later_or_reading_is_lenient() {
        assert_eq!(
            expand("${CITTY}", &variables()).unwrap_err().unset_variables(),
            ["CITTY"]
        );
        assert_eq!(expand("${later:-a}", &variables()).unwrap(), "${later:-a}");
        assert_eq!(
            expand("${CITTY}", &Variables::lenient(Arc::default())).unwrap(),
            "${CITTY}"
        );
    }
}
