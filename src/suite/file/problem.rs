//! Mistakes in the user's input, and how they are shown.

use std::collections::{BTreeSet, HashSet};
use std::fmt;
use std::sync::Arc;

use serde_json::{Value, json};

use super::node::{Span, SyntaxError};
use super::snippet;
use super::source::Source;
use crate::util::{UserError, secrets};

/// More than this many are counted but not shown.
const MAX_SHOWN: usize = 100;

#[derive(Clone)]
pub struct Problem {
    message: String,
    help: Option<String>,
    place: Option<(Arc<Source>, Span)>,
    /// The variable that has no value, where that is the problem.
    unset: Option<Box<str>>,
}

impl Problem {
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            help: None,
            place: None,
            unset: None,
        }
    }

    pub(super) fn unset(name: &str) -> Self {
        Self {
            unset: Some(name.into()),
            ..Self::new(format!("the variable `{name}` is not set"))
        }
    }

    pub(super) fn syntax(source: &Arc<Source>, error: &SyntaxError) -> Self {
        Self::new(error.to_string()).at(source, error.span)
    }

    pub(super) fn duplicate_key(key: &str) -> Self {
        Self::new(format!("the key `{key}` is given twice")).help("remove one of them")
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    pub(super) fn at(mut self, source: &Arc<Source>, span: Span) -> Self {
        self.place = Some((source.clone(), span));
        self
    }

    pub(super) fn span(&self) -> Option<Span> {
        self.place.as_ref().map(|(_, span)| *span)
    }

    pub(super) fn has_place(&self) -> bool {
        self.place.is_some()
    }

    fn file_and_line(&self) -> Option<(String, usize)> {
        let (source, span) = self.place.as_ref()?;
        Some((source.path.display().to_string(), source.line_number(*span)))
    }

    fn render(&self) -> String {
        let place = self.place.as_ref().map(|(source, span)| (&**source, *span));
        snippet::render(&self.message, place, self.help.as_deref())
    }

    fn to_json(&self) -> Value {
        let (file, line) = self.file_and_line().unzip();
        json!({
            "message": secrets::redact(&self.message),
            "help": self.help.as_deref().map(secrets::redact),
            "file": file,
            "line": line,
        })
    }
}

impl fmt::Debug for Problem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Problem")
            .field(&secrets::redact(&self.to_string()))
            .finish()
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some((file, line)) = self.file_and_line() {
            write!(f, "{file}:{line}: ")?;
        }
        f.write_str(&self.message)?;
        if let Some(help) = &self.help {
            write!(f, " ({help})")?;
        }
        Ok(())
    }
}

/// Every mistake found before a command gave up.
#[derive(Clone, Debug, Default)]
pub struct Problems(pub(super) Vec<Problem>);

impl Problems {
    /// Keeps the problems of a failed step, so that later steps can add theirs.
    pub fn keep<T>(&mut self, result: Result<T, impl Into<Problems>>) -> Option<T> {
        match result {
            Ok(value) => Some(value),
            Err(problems) => {
                self.0.extend(problems.into().0);
                None
            }
        }
    }

    pub fn push(&mut self, problem: Problem) {
        self.0.push(problem);
    }

    /// Gives the problems that have no place that of `other`.
    pub fn placed_at(mut self, other: &Problem) -> Self {
        for problem in &mut self.0 {
            if !problem.has_place() {
                problem.place.clone_from(&other.place);
            }
        }
        self
    }

    pub fn unset_variables(&self) -> Vec<String> {
        let names: BTreeSet<&str> = self.0.iter().filter_map(|problem| problem.unset.as_deref()).collect();
        names.into_iter().map(str::to_owned).collect()
    }

    /// `value`, if there has been no problem.
    pub fn or<T>(self, value: T) -> Result<T, Self> {
        if self.0.is_empty() { Ok(value) } else { Err(self) }
    }

    fn distinct(&self) -> Vec<&Problem> {
        let mut seen = HashSet::new();
        self.0
            .iter()
            .filter(|problem| seen.insert((problem.span(), problem.to_string())))
            .collect()
    }

    /// The problems for a terminal, each with its line.
    pub fn render(&self) -> String {
        let problems = self.distinct();
        let mut shown: Vec<String> = problems
            .iter()
            .take(MAX_SHOWN)
            .map(|problem| problem.render())
            .collect();
        match problems.len() {
            1 => {}
            count if count > MAX_SHOWN => shown.push(format!("{count} mistakes; the first {MAX_SHOWN} are shown.")),
            count => shown.push(format!("{count} mistakes.")),
        }
        shown.join("\n\n")
    }

    pub fn to_json(&self) -> Value {
        self.distinct().into_iter().map(Problem::to_json).collect()
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let lines: Vec<String> = self
            .distinct()
            .iter()
            .take(MAX_SHOWN)
            .map(ToString::to_string)
            .collect();
        f.write_str(&lines.join("\n"))
    }
}

impl std::error::Error for Problems {}

impl From<Problem> for Problems {
    fn from(problem: Problem) -> Self {
        Self(vec![problem])
    }
}

impl<E: UserError> From<E> for Problems {
    fn from(error: E) -> Self {
        Problem::new(error.to_string()).into()
    }
}
