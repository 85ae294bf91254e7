//! `{{variables}}` as ours.

use std::cell::Cell;
use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::record::View;
use crate::suite::file::{Field, is_name, literal_text};
use crate::util::json;

static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{\{([A-Za-z0-9_]+(?:\.[A-Za-z0-9_]+)*)\}\}").expect("a fixed pattern"));

/// Where a variable's value comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    /// An earlier test's `extract`.
    Extracted,
    /// One of the collection's `environments`.
    Environment,
    Process,
}

pub struct Names {
    /// Every `a.b` that the file uses. Our variables have no parts, so each is saved by itself.
    dotted: BTreeSet<String>,
    defined: HashSet<String>,
    extracted: HashSet<String>,
    uses_of_extracted: Cell<usize>,
}

fn our_name(name: &str) -> String {
    let flat = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "__");
    // In an expression, the parts of a reply would hide a variable of their name.
    if is_name(&flat) && !View::KEYS.contains(&name) {
        flat
    } else {
        format!("_{flat}")
    }
}

fn their_path_part(key: &str) -> String {
    if key.parse::<usize>().is_ok() {
        format!("[{key}]")
    } else {
        format!(".{key}")
    }
}

impl Names {
    pub fn new(file: &str) -> Self {
        let dotted = VARIABLE
            .captures_iter(file)
            .map(|found| found[1].to_owned())
            .filter(|name| name.contains('.'))
            .collect();
        Self {
            dotted,
            defined: HashSet::new(),
            extracted: HashSet::new(),
            uses_of_extracted: Cell::new(0),
        }
    }

    /// Notes a variable of an environment, and returns our name for it.
    pub fn define(&mut self, name: &str) -> String {
        self.defined.insert(name.to_owned());
        our_name(name)
    }

    /// Notes an extracted value. Returns our variables for it and its parts, each with its path below the value.
    pub fn extract(&mut self, name: &str) -> Vec<(String, String)> {
        self.extracted.insert(name.to_owned());
        let mut variables = vec![(our_name(name), String::new())];
        for used in &self.dotted {
            if let Some(keys) = used.strip_prefix(name).and_then(|rest| rest.strip_prefix('.')) {
                variables.push((our_name(used), keys.split('.').map(their_path_part).collect()));
            }
        }
        variables
    }

    /// How often an extracted value has been used so far.
    pub fn uses_of_extracted(&self) -> usize {
        self.uses_of_extracted.get()
    }

    /// Our name for a variable, and where its value comes from. Counts as a use.
    pub fn find(&self, name: &str) -> (String, Origin) {
        let whole = name.split('.').next().unwrap_or_default();
        let origin = if self.extracted.contains(whole) {
            self.uses_of_extracted.set(self.uses_of_extracted.get() + 1);
            Origin::Extracted
        } else if self.defined.contains(name) {
            Origin::Environment
        } else {
            Origin::Process
        };
        (our_name(name), origin)
    }

    /// Each stretch of plain text, with the name of the variable that follows it.
    pub fn pieces(written: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
        let names = VARIABLE
            .find_iter(written)
            .map(|found| Some(found.as_str().trim_matches(['{', '}'])));
        VARIABLE.split(written).zip(names.chain([None]))
    }

    pub fn text(&self, written: &str) -> String {
        self.text_with(written, str::to_owned)
    }

    /// `rewrite` gets the text between the variables.
    pub fn text_with(&self, written: &str, rewrite: fn(&str) -> String) -> String {
        let piece = |(plain, name): (&str, Option<&str>)| {
            let plain = rewrite(plain);
            let Some(name) = name else { return literal_text(&plain) };
            // A `$` right before a placeholder would escape it.
            let bare = plain.trim_end_matches('$');
            let dollars = "${DOLLAR:-$}".repeat(plain.len() - bare.len());
            let (variable, _) = self.find(name);
            format!("{}{dollars}${{{variable}}}", literal_text(bare))
        };
        Self::pieces(written).map(piece).collect()
    }

    pub fn value(&self, field: Field) -> Value {
        if field.is_list() {
            return field.items().into_iter().map(|item| self.value(item)).collect();
        }
        if field.is_map() {
            return field
                .entries()
                .into_iter()
                .map(|(key, part)| (literal_text(&key), self.value(part)))
                .collect();
        }
        match field.json() {
            Value::String(text) => self.text(&text).into(),
            // As a variable's text, `1.10` keeps its spelling where text is wanted.
            plain @ (Value::Number(_) | Value::Bool(_)) => match field.text() {
                Some(spelling) if spelling != json::as_text(&plain) => format!("${{AS_WRITTEN:-{spelling}}}").into(),
                _ => plain,
            },
            other => other,
        }
    }
}
