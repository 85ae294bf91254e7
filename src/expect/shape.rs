//! A pattern for a JSON value: maps may have more keys, lists match item by item, and text may be a regular expression.

use regex::{Regex, RegexBuilder};
use serde_json::Value;

use super::display::show;
use crate::util::{json, text};

/// The one key of a map that stands for a regular expression. With another `$` in front, it is a plain key.
pub const REGEX_KEY: &str = "$regex";

pub enum Shape {
    Exactly(Value),
    Text { regex: Regex, in_any_case: Regex },
    List(Vec<Shape>),
    Map(Vec<(String, Shape)>),
}

#[derive(Debug, thiserror::Error)]
#[error("`{}` is not a valid regular expression", text::excerpt(pattern, 100))]
pub struct InvalidRegex {
    pattern: String,
}

#[derive(Default)]
pub struct ShapeDifferences {
    pub mismatches: Vec<String>,
    /// Where a regular expression matches only if letter case is ignored.
    pub doubts: Vec<String>,
}

impl Shape {
    pub fn parse(value: &Value) -> Result<Self, InvalidRegex> {
        if let Some(pattern) = value[REGEX_KEY].as_str() {
            let build = |ignores_case| {
                let built = RegexBuilder::new(pattern).case_insensitive(ignores_case).build();
                built.map_err(|_| InvalidRegex {
                    pattern: pattern.to_owned(),
                })
            };
            return Ok(Self::Text {
                regex: build(false)?,
                in_any_case: build(true)?,
            });
        }
        match value {
            Value::Array(items) => Ok(Self::List(items.iter().map(Self::parse).collect::<Result<_, _>>()?)),
            Value::Object(fields) => {
                let mut shapes = Vec::new();
                for (key, field) in fields {
                    let key = if key == "$$regex" { REGEX_KEY } else { key };
                    shapes.push((key.to_owned(), Self::parse(field)?));
                }
                Ok(Self::Map(shapes))
            }
            _ => Ok(Self::Exactly(value.clone())),
        }
    }

    pub fn compare(&self, actual: &Value) -> ShapeDifferences {
        let mut differences = ShapeDifferences::default();
        self.compare_at("$", Some(actual), &mut differences);
        differences
    }

    fn compare_at(&self, path: &str, actual: Option<&Value>, found: &mut ShapeDifferences) {
        match (self, actual) {
            (Self::Exactly(wanted), Some(actual)) if json::equal(wanted, actual) => {}
            (Self::Text { regex, .. }, Some(Value::String(text))) if regex.is_match(text) => {}
            (Self::Text { regex, in_any_case }, Some(actual @ Value::String(text))) if in_any_case.is_match(text) => {
                let shown = show(actual);
                found.doubts.push(format!(
                    "{path} is {shown}, which matches /{regex}/ only if letter case is ignored"
                ));
            }
            (Self::List(shapes), Some(Value::Array(items))) if shapes.len() == items.len() => {
                for (index, (shape, item)) in shapes.iter().zip(items).enumerate() {
                    shape.compare_at(&format!("{path}[{index}]"), Some(item), found);
                }
            }
            (Self::Map(shapes), Some(Value::Object(fields))) => {
                for (key, shape) in shapes {
                    shape.compare_at(&format!("{path}.{key}"), fields.get(key), found);
                }
            }
            _ => found.mismatches.push(format!(
                "at {path}: expected {}, got {}",
                self.describe(),
                describe(actual)
            )),
        }
    }

    fn describe(&self) -> String {
        match self {
            Self::Exactly(wanted) => show(wanted),
            Self::Text { regex, .. } => format!("text that matches /{regex}/"),
            Self::List(shapes) => format!("a list of {}", text::count(shapes.len(), "item")),
            Self::Map(_) => "an object".to_owned(),
        }
    }
}

fn describe(actual: Option<&Value>) -> String {
    match actual {
        Some(list @ Value::Array(items)) => format!("{}: {}", text::count(items.len(), "item"), show(list)),
        Some(value) => show(value),
        None => "nothing".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn maps_may_have_more_keys_and_lists_no_more_items() {
        let shape = Shape::parse(&json!({"ids": [1, {"$regex": "^t"}]})).unwrap();
        assert!(
            shape
                .compare(&json!({"ids": [1.0, "tea"], "more": 1}))
                .mismatches
                .is_empty()
        );
        assert_eq!(shape.compare(&json!({"ids": [1, "Tea"]})).doubts.len(), 1);
        assert_eq!(
            shape.compare(&json!({"ids": [1]})).mismatches,
            ["at $.ids: expected a list of 2 items, got 1 item: [1]"]
        );
        assert_eq!(
            shape.compare(&json!({"ids": [2, "tea"]})).mismatches,
            ["at $.ids[0]: expected 1, got 2"]
        );
    }
}
