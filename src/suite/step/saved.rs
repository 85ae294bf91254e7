//! The values that a step saves for what comes after it.

use regex::Regex;
use serde_json::Value;

use crate::record::View;
use crate::suite::assertions::read_path;
use crate::suite::file::{Field, Fields, Problem, UNIQUE, is_name};
use crate::util::json::{self, Path};

/// Where in a reply a saved value is.
pub struct Saved {
    pub path: Path,
    /// Picks its first group, or else all that it matches, out of the text at the path.
    pub pattern: Option<Regex>,
    /// The text that the pattern picks is saved as the number that it spells.
    pub is_number: bool,
}

impl Saved {
    pub fn pick(&self, view: &View) -> Option<Value> {
        let value = self.path.select(&view.0)?;
        let Some(pattern) = &self.pattern else {
            return Some(value);
        };
        let text = json::as_text(&value);
        let groups = pattern.captures(&text)?;
        let picked = groups.get(1).unwrap_or(groups.get_match()).as_str();
        match self.is_number {
            true => picked.parse().ok().map(Value::Number),
            false => Some(picked.into()),
        }
    }

    /// The entries of `save`, each with the name of its variable.
    pub(in crate::suite) fn read_all(fields: &mut Fields) -> Vec<(String, Self)> {
        let mut all = Vec::new();
        for (name, field) in fields.entries("save") {
            if !is_name(&name) || name == UNIQUE {
                let problem = Problem::new(format!("`{name}` cannot name a saved value"));
                field.complain(problem.help("use letters, digits and `_`"));
            }
            all.push((name, Self::read(field)));
        }
        all
    }

    fn read(field: Field) -> Self {
        // A name whose path is wrong is still declared, so that its uses are not reported too.
        let stand_in = || Path::parse("$").expect("a fixed path");
        if !field.is_map() {
            return Self {
                path: read_path(field).unwrap_or_else(stand_in),
                pattern: None,
                is_number: false,
            };
        }
        field.object("a saved value", |fields| Self {
            path: fields.require("path").and_then(read_path).unwrap_or_else(stand_in),
            pattern: fields.read("matches", Field::regex),
            is_number: field.has("matches")
                && fields.read("as", |kind| kind.choice(&[("number", true), ("text", false)])) == Some(true),
        })
    }
}
