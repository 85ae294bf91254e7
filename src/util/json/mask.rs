//! What may change from run to run in a reply: ids, times.

use regex::Regex;
use serde_json::Value;

use super::{Path, as_text};

pub const MASKED: &str = "[masked]";

#[derive(Clone)]
pub enum Mask {
    Path(Path),
    /// The value under a key of this name, at any depth.
    Field(Path),
    /// Text that matches, or its first group.
    Pattern(Regex),
}

impl Mask {
    pub fn parse(written: &str) -> Result<Self, String> {
        if written.starts_with('$') {
            Path::parse(written).map(Self::Path)
        } else if written.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-') {
            Path::parse(&format!("$..['{written}']")).map(Self::Field)
        } else {
            let advice = |_| "write a field name, a path such as $.data.id, or a regular expression".to_owned();
            Regex::new(written).map(Self::Pattern).map_err(advice)
        }
    }

    /// The masked values of a view in order, each with the key that it stands under.
    pub fn values(&self, view: &Value) -> Vec<(Option<String>, String)> {
        let mut found = Vec::new();
        match self {
            Self::Path(path) | Self::Field(path) => {
                for pointer in path.pointers(view) {
                    let key = pointer.rsplit('/').find(|part| part.parse::<usize>().is_err());
                    leaves(view.pointer(&pointer).unwrap_or_default(), key, &mut found);
                }
            }
            Self::Pattern(pattern) => {
                let text = view["text"].as_str().unwrap_or_default();
                let matches = pattern.captures_iter(text).filter_map(|groups| groups.get(1).or(groups.get(0)));
                found.extend(matches.map(|matched| (None, matched.as_str().to_owned())));
            }
        }
        found
    }

    /// Blanks the masked values out.
    pub fn apply(&self, view: &mut Value) {
        match (self, view) {
            (Self::Path(path) | Self::Field(path), view) => {
                for pointer in path.pointers(view) {
                    view.pointer_mut(&pointer).into_iter().for_each(|value| *value = MASKED.into());
                }
            }
            (Self::Pattern(pattern), Value::String(text)) => {
                let blank = |groups: &regex::Captures| {
                    let whole = groups.get_match();
                    let inner = groups.get(1).unwrap_or(whole);
                    format!("{}{MASKED}{}", &text[whole.start()..inner.start()], &text[inner.end()..whole.end()])
                };
                *text = pattern.replace_all(text, blank).into_owned();
            }
            (_, Value::Array(items)) => items.iter_mut().for_each(|item| self.apply(item)),
            (_, Value::Object(fields)) => fields.values_mut().for_each(|value| self.apply(value)),
            _ => {}
        }
    }
}

fn leaves(value: &Value, key: Option<&str>, found: &mut Vec<(Option<String>, String)>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| leaves(item, key, found)),
        Value::Object(fields) => fields.iter().for_each(|(key, value)| leaves(value, Some(key), found)),
        leaf => found.push((key.map(str::to_owned), as_text(leaf).into_owned())),
    }
}
