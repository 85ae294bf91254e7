//! A map with a fixed set of keys.

use super::field::Field;
use super::node::{Node, Span};
use super::problem::Problem;
use crate::util::text;

/// The newest version of suite and server files.
const FORMAT_VERSION: usize = 1;

/// What other tools call our keys.
const SYNONYMS: [(&str, &str); 5] =
    [("args", "with"), ("arguments", "with"), ("tool", "call"), ("id", "test_id"), ("cases", "test_cases")];

#[cfg(test)]
thread_local! {
    /// Every key that a reader has taken or ignored, for the test of the JSON Schemas.
    pub static KEYS_READ: std::cell::RefCell<std::collections::BTreeSet<&'static str>> = Default::default();
}

pub struct Fields<'a> {
    owner: Field<'a>,
    /// `None` where the value was no map, which has been reported.
    entries: Option<&'a [(Node, Node)]>,
    known: Vec<&'static str>,
    ignored: Vec<&'static str>,
    missing: Vec<&'static str>,
    any_key: bool,
    problems_before: usize,
    last_resort: Option<Problem>,
}

pub(super) fn is_key(node: &Node, key: &str) -> bool {
    node.scalar().is_some_and(|name| name.trim_ascii().eq_ignore_ascii_case(key))
}

pub(super) fn duplicate(key: &str) -> Problem {
    Problem::new(format!("the key `{key}` is given twice")).help("remove one of them")
}

impl<'a> Fields<'a> {
    pub(super) fn new(owner: Field<'a>, entries: Option<&'a [(Node, Node)]>) -> Self {
        Self {
            owner,
            entries,
            known: Vec::with_capacity(32),
            ignored: Vec::new(),
            missing: Vec::new(),
            any_key: false,
            problems_before: owner.reader.problem_count(),
            last_resort: None,
        }
    }

    /// The value of `key`. Null counts as absent, since the Python tool writes it for every default.
    pub fn get(&mut self, key: &'static str) -> Option<Field<'a>> {
        self.get_even_null(key).filter(|field| !field.node.is_null())
    }

    pub fn get_even_null(&mut self, key: &'static str) -> Option<Field<'a>> {
        self.known.push(key);
        let mut found = self.entries?.iter().filter(|(name, _)| is_key(name, key));
        let (_, node) = found.next()?;
        if let Some((again, _)) = found.next() {
            self.owner.reader.report(again.span, duplicate(key));
        }
        Some(Field { node, name: key, ..self.owner })
    }

    pub fn require(&mut self, key: &'static str) -> Option<Field<'a>> {
        let field = self.get(key);
        if field.is_none() {
            self.missing.push(key);
        }
        field
    }

    /// The value of `key`, if it is there and `read` accepts it.
    pub fn read<T>(&mut self, key: &'static str, read: impl FnOnce(Field<'a>) -> Option<T>) -> Option<T> {
        self.get(key).and_then(read)
    }

    /// The items under `key`, or none.
    pub fn list<T>(&mut self, key: &'static str, read: impl FnMut(Field<'a>) -> Option<T>) -> Vec<T> {
        self.get(key).map(|field| field.each(read)).unwrap_or_default()
    }

    /// Accepts keys that older files have and that mean nothing now.
    pub fn ignore(&mut self, keys: &[&'static str]) {
        self.ignored.extend(keys);
    }

    /// Accepts whatever other keys there are.
    pub fn ignore_the_rest(&mut self) {
        self.any_key = true;
    }

    /// Reads the keys that every kind of file may start with.
    pub fn file_header(&mut self) {
        self.ignore(&["$schema"]);
        let Some(field) = self.get("format_version") else { return };
        if let Some(version) = field.integer(1..=u32::MAX as usize).filter(|version| *version > FORMAT_VERSION) {
            let message =
                format!("this file has format version {version}, and this mcp-t reads up to {FORMAT_VERSION}");
            field.complain(Problem::new(message).help("upgrade mcp-t"));
        }
    }

    /// Reports a mistake in the map as a whole, at its first key.
    pub fn complain(&self, problem: Problem) {
        if self.entries.is_some() {
            self.owner.reader.report(self.head(), problem);
        }
    }

    /// Reports something as lacking, unless another mistake in the map, such as a misspelt key, explains it.
    pub fn complain_if_sound(&mut self, problem: Problem) {
        self.last_resort = Some(problem);
    }

    fn head(&self) -> Span {
        let span = self.owner.node.span;
        let first_key = self.entries.and_then(<[_]>::first).map(|(key, _)| key.span);
        first_key.filter(|key| key.start >= span.start).unwrap_or(span)
    }

    pub(super) fn finish(mut self, what: &str) {
        #[cfg(test)]
        KEYS_READ.with_borrow_mut(|keys| keys.extend(self.known.iter().chain(&self.ignored)));
        for (key, _) in self.entries.filter(|_| !self.any_key).unwrap_or_default() {
            let name = key.scalar().unwrap_or_default();
            let is_extension = name.starts_with("x-") || name.starts_with("X-");
            if is_extension || self.known.iter().chain(&self.ignored).any(|known| is_key(key, known)) {
                continue;
            }
            // A misspelt key is one mistake, not an unknown key and a missing one.
            let synonym = SYNONYMS.into_iter().find(|(written, ours)| *written == name && self.known.contains(ours));
            let meant = synonym.map(|(_, ours)| ours).or_else(|| text::nearest(name, self.known.iter().copied()));
            self.missing.retain(|missing| Some(*missing) != meant);
            let problem = Problem::new(format!("unknown key `{}` in {what}", text::excerpt(name, 60)));
            self.owner
                .reader
                .report(key.span, problem.help(text::suggest(meant.unwrap_or(name), self.known.iter().copied())));
        }
        for key in &self.missing {
            self.complain(Problem::new(format!("{what} needs `{key}`")));
        }
        if let Some(problem) =
            self.last_resort.take().filter(|_| self.owner.reader.problem_count() == self.problems_before)
        {
            self.complain(problem);
        }
    }
}
