//! `{{variables}}` as ours.

use std::cell::Cell;
use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::suite::file::{Field, is_name, literal_text};
use crate::transcript::View;

static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{\{([A-Za-z0-9_]+(?:\.[A-Za-z0-9_]+)*)\}\}").expect("a fixed pattern"));

pub struct Names {
    /// Every `a.b` that the file uses. Our variables have no parts, so each is saved by itself.
    dotted: BTreeSet<String>,
    defined: HashSet<String>,
    extracted: HashSet<String>,
    uses_of_extracted: Cell<usize>,
}

fn ours(name: &str) -> String {
    let flat = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "__");
    // In an expression, the parts of a reply would hide a variable of their name.
    if is_name(&flat) && !View::KEYS.contains(&name) { flat } else { format!("_{flat}") }
}

impl Names {
    pub fn new(file: &str) -> Self {
        let dotted =
            VARIABLE.captures_iter(file).map(|found| found[1].to_owned()).filter(|name| name.contains('.')).collect();
        Self { dotted, defined: HashSet::new(), extracted: HashSet::new(), uses_of_extracted: Cell::new(0) }
    }

    /// Notes a variable of an environment, and returns our name for it.
    pub fn define(&mut self, name: &str) -> String {
        self.defined.insert(name.to_owned());
        ours(name)
    }

    /// Notes an extracted value. Returns our variables for it and its parts, each with its path below the value.
    pub fn extract(&mut self, name: &str) -> Vec<(String, String)> {
        self.extracted.insert(name.to_owned());
        let parts =
            self.dotted.iter().filter_map(|used| used.strip_prefix(name)).filter(|below| below.starts_with('.'));
        let as_path = |below: &str| {
            let part = |key: &str| if key.parse::<usize>().is_ok() { format!("[{key}]") } else { format!(".{key}") };
            below.split('.').skip(1).map(part).collect()
        };
        [""].into_iter().chain(parts).map(|below| (ours(&format!("{name}{below}")), as_path(below))).collect()
    }

    pub fn uses_of_extracted(&self) -> usize {
        self.uses_of_extracted.get()
    }

    fn is_extracted(&self, name: &str) -> bool {
        let is_extracted = name.split('.').next().is_some_and(|whole| self.extracted.contains(whole));
        self.uses_of_extracted.set(self.uses_of_extracted.get() + usize::from(is_extracted));
        is_extracted
    }

    /// How an expression of ours gets at a variable.
    pub fn in_expression(&self, name: &str) -> Option<String> {
        let as_text = || self.defined.contains(name).then(|| format!("\"${{{}}}\"", ours(name)));
        self.is_extracted(name).then(|| ours(name)).or_else(as_text)
    }

    pub fn text(&self, written: &str) -> String {
        let (mut text, mut done) = (String::new(), 0);
        for found in VARIABLE.find_iter(written) {
            let (before, name) = (&written[done..found.start()], found.as_str().trim_matches(['{', '}']));
            self.is_extracted(name);
            // A `$` right before a placeholder would escape it.
            let bare = before.trim_end_matches('$');
            text += &format!(
                "{}{}${{{}}}",
                literal_text(bare),
                "${DOLLAR:-$}".repeat(before.len() - bare.len()),
                ours(name)
            );
            done = found.end();
        }
        text + &literal_text(&written[done..])
    }

    pub fn value(&self, field: Field) -> Value {
        if field.is_list() {
            return field.items().into_iter().map(|item| self.value(item)).collect();
        } else if field.is_map() {
            return field.entries().into_iter().map(|(key, part)| (literal_text(&key), self.value(part))).collect();
        }
        match field.json() {
            Value::String(text) => self.text(&text).into(),
            // As a variable's text, `1.10` keeps its spelling where text is wanted.
            Value::Number(number) => match field.text().filter(|spelling| *spelling != number.to_string()) {
                Some(spelling) => format!("${{AS_WRITTEN:-{spelling}}}").into(),
                None => number.into(),
            },
            other => other,
        }
    }
}
