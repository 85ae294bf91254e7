//! Mistakes in the user's input, and how they are shown.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use regex::Regex;
use serde_json::{Value, json};

use super::node::Span;
use super::source::Source;
use crate::util::{secrets, text};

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
        Self { message: message.into(), help: None, place: None, unset: None }
    }

    pub(super) fn unset(name: &str) -> Self {
        Self { unset: Some(name.into()), ..Self::new(format!("the variable `{name}` is not set")) }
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
        let clean = |text: &str| text::printable(&secrets::redact(text)).into_owned();
        let mut group = Group::with_title(Level::ERROR.primary_title(clean(&self.message)));
        if let Some((source, span)) = &self.place {
            let (line, offset) = source.line(*span);
            let start = line.floor_char_boundary(offset);
            let end = line.floor_char_boundary(offset + (span.end - span.start) as usize);
            let snippet = Snippet::source(mask_secrets(line))
                .path(clean(&source.path.display().to_string()))
                .line_start(source.line_number(*span))
                .annotation(AnnotationKind::Primary.span(start..end));
            group = group.element(snippet);
        }
        if let Some(help) = &self.help {
            group = group.element(Level::HELP.message(clean(help)));
        }
        Renderer::styled().render(&[group])
    }
}

/// Stars out secrets without moving anything. A broken file's secrets are not yet known by value,
/// so whatever stands after a secret's name goes too.
fn mask_secrets(line: &str) -> String {
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"([\w-]+)["']?\s*[:=]\s*["']?"#).expect("a valid pattern"));
    let mut places: Vec<Range<usize>> = secrets::find(line);
    for name in NAME.captures_iter(line).filter(|name| secrets::is_secret_name(&name[1])) {
        let start = name.get_match().end();
        let value = line[start..].split(['"', '\'', ',', '&']).next().unwrap_or_default();
        if !value.contains("${") && !value.contains("$<") {
            places.push(start..start + value.len());
        }
    }
    places.extend(line.match_indices(|c: char| c.is_control() && c != '\t').map(|(at, c)| at..at + c.len()));
    let mut masked = line.as_bytes().to_vec();
    for place in places {
        masked[place].fill(b'*');
    }
    String::from_utf8_lossy(&masked).into_owned()
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some((file, line)) = self.file_and_line() {
            write!(f, "{file}:{line}: ")?;
        }
        f.write_str(&self.message)?;
        self.help.iter().try_for_each(|help| write!(f, " ({help})"))
    }
}

/// Every mistake found before a command gave up.
#[derive(Clone, Default)]
pub struct Problems(pub(super) Vec<Problem>);

impl Problems {
    /// Keeps the problems of a failed step, so that later steps can add theirs.
    pub fn keep<T>(&mut self, result: Result<T, impl Into<Problems>>) -> Option<T> {
        result.map_err(|problems| self.0.extend(problems.into().0)).ok()
    }

    pub fn push(&mut self, problem: Problem) {
        self.0.push(problem);
    }

    /// Gives the problems that have no place that of `other`.
    pub fn placed_at(mut self, other: &Problem) -> Self {
        self.0
            .iter_mut()
            .filter(|problem| problem.place.is_none())
            .for_each(|problem| problem.place.clone_from(&other.place));
        self
    }

    pub fn unset_variables(&self) -> Vec<String> {
        let names: std::collections::BTreeSet<&str> =
            self.0.iter().filter_map(|problem| problem.unset.as_deref()).collect();
        names.into_iter().map(str::to_owned).collect()
    }

    pub fn or<T>(self, value: T) -> Result<T, Self> {
        if self.0.is_empty() { Ok(value) } else { Err(self) }
    }

    fn distinct(&self) -> Vec<&Problem> {
        let mut seen = std::collections::HashSet::new();
        self.0.iter().filter(|problem| seen.insert((problem.span(), problem.to_string()))).collect()
    }

    /// The problems for a terminal, each with its line.
    pub fn render(&self) -> String {
        let problems = self.distinct();
        let mut shown: Vec<String> = problems.iter().take(MAX_SHOWN).map(|problem| problem.render()).collect();
        match problems.len() {
            1 => {}
            n if n > MAX_SHOWN => shown.push(format!("{n} mistakes; the first {MAX_SHOWN} are shown.")),
            n => shown.push(format!("{n} mistakes.")),
        }
        shown.join("\n\n")
    }

    pub fn to_json(&self) -> Value {
        let describe = |problem: &Problem| {
            let (file, line) = problem.file_and_line().unzip();
            let clean = |text: &str| secrets::redact(text).into_owned();
            json!({"message": clean(&problem.message), "help": problem.help.as_deref().map(clean), "file": file, "line": line})
        };
        self.distinct().into_iter().map(describe).collect()
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let lines: Vec<String> = self.distinct().iter().take(MAX_SHOWN).map(ToString::to_string).collect();
        f.write_str(&lines.join("\n"))
    }
}

impl From<Problem> for Problems {
    fn from(problem: Problem) -> Self {
        Self(vec![problem])
    }
}

impl<E: crate::util::UserError> From<E> for Problems {
    fn from(error: E) -> Self {
        Problem::new(error.to_string()).into()
    }
}

impl From<String> for Problems {
    fn from(message: String) -> Self {
        Problem::new(message).into()
    }
}
