//! A map with a fixed set of keys.

use super::field::Field;
use super::node::{Node, NodeKind, Span};
use super::problem::Problem;
use crate::util::text;

/// The newest version of suite and server files.
const FORMAT_VERSION: usize = 1;

/// What other tools call our keys.
const SYNONYMS: [(&str, &str); 5] = [
    ("args", "with"),
    ("arguments", "with"),
    ("tool", "call"),
    ("id", "test_id"),
    ("cases", "test_cases"),
];

#[cfg(test)]
thread_local! {
    /// Every key that a reader has taken or ignored, for the test of the JSON Schemas.
    pub static KEYS_READ: std::cell::RefCell<std::collections::BTreeSet<&'static str>> = Default::default();
}

pub struct Fields<'a> {
    owner: Field<'a>,
    /// `None` where the value was no map, which has been reported.
    entries: Option<&'a [(Node, Node)]>,
    /// The `key_bit` of each of its keys. Readers ask for many keys, of which a map has few.
    key_bits: u64,
    known: Vec<&'static str>,
    ignored: Vec<&'static str>,
    missing: Vec<&'static str>,
    accepts_any_key: bool,
    problems_before: usize,
    /// Reported only if the map has no other mistake.
    last_resort: Option<Problem>,
}

/// The same for a key in any letter case.
fn key_bit(key: &str) -> u64 {
    let first = key.bytes().next().unwrap_or_default().to_ascii_lowercase();
    1 << ((usize::from(first) * 5 + key.len()) % 64)
}

impl<'a> Field<'a> {
    /// Reads a map whose keys are ours, then reports the keys that `read` did not ask for.
    pub fn object<T>(self, what: &str, read: impl FnOnce(&mut Fields<'a>) -> T) -> T {
        let entries = match &self.node.kind {
            NodeKind::Map(entries) => Some(&**entries),
            _ => self.expected("keys and values"),
        };
        let mut fields = Fields::new(self, entries);
        let value = read(&mut fields);
        fields.finish(what);
        value
    }
}

impl<'a> Fields<'a> {
    fn new(owner: Field<'a>, entries: Option<&'a [(Node, Node)]>) -> Self {
        let keys = entries.into_iter().flatten().filter_map(|(key, _)| key.scalar());
        Self {
            owner,
            entries,
            key_bits: keys.fold(0, |bits, key| bits | key_bit(key.trim_ascii())),
            known: Vec::with_capacity(32),
            ignored: Vec::new(),
            missing: Vec::new(),
            accepts_any_key: false,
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
        if self.key_bits & key_bit(key) == 0 {
            return None;
        }
        let mut found = self.entries?.iter().filter(|(name, _)| name.is_key(key));
        let (_, node) = found.next()?;
        if let Some((again, _)) = found.next() {
            self.owner.reader.report(again.span, Problem::duplicate_key(key));
        }
        Some(Field {
            node,
            name: key,
            ..self.owner
        })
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

    /// The entries of the map under `key`, whose keys the user chooses.
    pub fn entries(&mut self, key: &'static str) -> Vec<(String, Field<'a>)> {
        self.get(key).map(Field::entries).unwrap_or_default()
    }

    /// Whether `key` is there and true.
    pub fn flag(&mut self, key: &'static str) -> bool {
        self.read(key, Field::boolean) == Some(true)
    }

    /// Accepts keys that older files have and that mean nothing now.
    pub fn ignore(&mut self, keys: &[&'static str]) {
        self.ignored.extend(keys);
    }

    /// Accepts whatever other keys there are.
    pub fn ignore_the_rest(&mut self) {
        self.accepts_any_key = true;
    }

    /// Reads the keys that every kind of file may start with.
    pub fn file_header(&mut self) {
        self.ignore(&["$schema"]);
        let Some(field) = self.get("format_version") else {
            return;
        };
        let Some(version) = field.integer(1..=u32::MAX as usize) else {
            return;
        };
        if version > FORMAT_VERSION {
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
        match self.entries {
            // A key that an alias brought in stands elsewhere in the file.
            Some([(first_key, _), ..]) if first_key.span.start >= span.start => first_key.span,
            _ => span,
        }
    }

    fn finish(mut self, what: &str) {
        #[cfg(test)]
        KEYS_READ.with_borrow_mut(|keys| keys.extend(self.known.iter().chain(&self.ignored)));
        for (key, _) in self.entries.unwrap_or_default() {
            if !self.accepts(key) {
                self.report_unknown(key, what);
            }
        }
        for key in &self.missing {
            self.complain(Problem::new(format!("{what} needs `{key}`")));
        }
        let is_sound = self.owner.reader.problem_count() == self.problems_before;
        if is_sound && let Some(problem) = self.last_resort.take() {
            self.complain(problem);
        }
    }

    fn accepts(&self, key: &Node) -> bool {
        let name = key.scalar().unwrap_or_default();
        let is_extension = name.starts_with("x-") || name.starts_with("X-");
        self.accepts_any_key || is_extension || self.known.iter().chain(&self.ignored).any(|known| key.is_key(known))
    }

    fn report_unknown(&mut self, key: &Node, what: &str) {
        let name = key.scalar().unwrap_or_default();
        let synonym = SYNONYMS
            .into_iter()
            .find(|(written, ours)| *written == name && self.known.contains(ours));
        let meant = match synonym {
            Some((_, ours)) => Some(ours),
            None => text::nearest(name, self.known.iter().copied()),
        };
        // A misspelt key is one mistake, not an unknown key and a missing one.
        self.missing.retain(|missing| Some(*missing) != meant);
        let advice = text::suggest(meant.unwrap_or(name), self.known.iter().copied());
        let problem = Problem::new(format!("unknown key `{}` in {what}", text::excerpt(name, 60)));
        self.owner.reader.report(key.span, problem.help(advice));
    }
}
