//! What may change from run to run in a reply: ids, times.

use regex::{Captures, Regex};
use serde_json::Value;

use super::path::{Path, PathError};
use super::values::{as_text, last_key};
use crate::util::UserError;

pub const MASKED: &str = "[masked]";

#[derive(Debug, thiserror::Error)]
pub enum MaskError {
    #[error(transparent)]
    Path(#[from] PathError),
    #[error("write a field name, a path such as $.data.id, or a regular expression")]
    Pattern,
}

impl UserError for MaskError {}

#[derive(Clone)]
pub enum Mask {
    Path(Path),
    /// The value under a key of this name, at any depth.
    Field(Path),
    /// Text that matches, or its first group.
    Pattern(Regex),
}

impl Mask {
    pub fn parse(written: &str) -> Result<Self, MaskError> {
        if written.starts_with('$') {
            return Ok(Self::Path(Path::parse(written)?));
        }
        let is_field_name = written.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-');
        if is_field_name {
            return Ok(Self::Field(Path::parse(&format!("$..['{written}']"))?));
        }
        Regex::new(written).map(Self::Pattern).map_err(|_| MaskError::Pattern)
    }

    /// The masked values of a view in order, each with the key that it stands under.
    pub fn values(&self, view: &Value) -> Vec<(Option<String>, String)> {
        let mut found = Vec::new();
        match self {
            Self::Path(path) | Self::Field(path) => {
                for pointer in path.pointers(view) {
                    let key = last_key(&pointer);
                    gather_leaves(view.pointer(&pointer).unwrap_or_default(), key, &mut found);
                }
            }
            Self::Pattern(pattern) => {
                let text = view["text"].as_str().unwrap_or_default();
                let matches = pattern
                    .captures_iter(text)
                    .filter_map(|groups| groups.get(1).or(groups.get(0)));
                found.extend(matches.map(|matched| (None, matched.as_str().to_owned())));
            }
        }
        found
    }

    /// Blanks the masked values out.
    pub fn apply(&self, view: &mut Value) {
        match self {
            Self::Path(path) | Self::Field(path) => {
                for pointer in path.pointers(view) {
                    if let Some(value) = view.pointer_mut(&pointer) {
                        *value = MASKED.into();
                    }
                }
            }
            Self::Pattern(pattern) => blank_matches(pattern, view),
        }
    }
}

fn blank_matches(pattern: &Regex, value: &mut Value) {
    match value {
        Value::String(text) => {
            let blank = |groups: &Captures| {
                let whole = groups.get_match();
                let inner = groups.get(1).unwrap_or(whole);
                format!(
                    "{}{MASKED}{}",
                    &text[whole.start()..inner.start()],
                    &text[inner.end()..whole.end()]
                )
            };
            *text = pattern.replace_all(text, blank).into_owned();
        }
        Value::Array(items) => {
            for item in items {
                blank_matches(pattern, item);
            }
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                blank_matches(pattern, field);
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

fn gather_leaves(value: &Value, key: Option<&str>, found: &mut Vec<(Option<String>, String)>) {
    match value {
        Value::Array(items) => {
            for item in items {
                gather_leaves(item, key, found);
            }
        }
        Value::Object(fields) => {
            for (key, field) in fields {
                gather_leaves(field, Some(key), found);
            }
        }
        leaf => found.push((key.map(str::to_owned), as_text(leaf).into_owned())),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_mask_is_a_path_a_field_at_any_depth_or_a_pattern() {
        let masked = |written: &str| {
            let mut view = json!({"id": 1, "data": {"id": 2, "note": "order 17 of 20"}});
            Mask::parse(written).unwrap().apply(&mut view);
            view
        };
        assert_eq!(
            masked("$.id"),
            json!({"id": MASKED, "data": {"id": 2, "note": "order 17 of 20"}})
        );
        assert_eq!(
            masked("id"),
            json!({"id": MASKED, "data": {"id": MASKED, "note": "order 17 of 20"}})
        );
        assert_eq!(masked(r"order (\d+)")["data"]["note"], "order [masked] of 20");
    }
}
