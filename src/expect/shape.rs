//! A pattern for a JSON value: maps may have more keys, lists match item by item, and text may be a regular expression.

use regex::{Regex, RegexBuilder};
use serde_json::Value;

use super::test::show;
use crate::util::{json, text};

/// The one key of a map that stands for a regular expression. With another `$` in front, it is a plain key.
pub const REGEX_KEY: &str = "$regex";

pub enum Shape {
    Exactly(Value),
    Text { regex: Regex, in_any_case: Regex },
    List(Vec<Shape>),
    Map(Vec<(String, Shape)>),
}

#[derive(Default)]
pub struct Comparison {
    pub mismatches: Vec<String>,
    /// Where a regular expression matches only if letter case is ignored.
    pub doubts: Vec<String>,
}

impl Shape {
    pub fn parse(value: &Value) -> Result<Self, String> {
        Ok(match (value, value[REGEX_KEY].as_str()) {
            (_, Some(pattern)) => {
                let [regex, in_any_case] = [false, true].map(|ignores_case| {
                    let built = RegexBuilder::new(pattern).case_insensitive(ignores_case).build();
                    built.map_err(|_| format!("`{}` is not a valid regular expression", text::excerpt(pattern, 100)))
                });
                Self::Text { regex: regex?, in_any_case: in_any_case? }
            }
            (Value::Array(items), _) => Self::List(items.iter().map(Self::parse).collect::<Result<_, _>>()?),
            (Value::Object(fields), _) => Self::Map(
                fields
                    .iter()
                    .map(|(key, part)| {
                        Ok((if key == "$$regex" { REGEX_KEY } else { key }.to_owned(), Self::parse(part)?))
                    })
                    .collect::<Result<_, String>>()?,
            ),
            _ => Self::Exactly(value.clone()),
        })
    }

    pub fn compare(&self, actual: &Value) -> Comparison {
        let mut comparison = Comparison::default();
        self.compare_at("$", Some(actual), &mut comparison);
        comparison
    }

    fn compare_at(&self, path: &str, actual: Option<&Value>, found: &mut Comparison) {
        let expected = match (self, actual) {
            (Self::Exactly(wanted), Some(actual)) if json::equal(wanted, actual) => return,
            (Self::Text { regex, .. }, Some(Value::String(text))) if regex.is_match(text) => return,
            (Self::Text { regex, in_any_case }, Some(actual @ Value::String(text))) if in_any_case.is_match(text) => {
                return found.doubts.push(format!(
                    "{path} is {}, which matches /{regex}/ only if letter case is ignored",
                    show(actual)
                ));
            }
            (Self::List(shapes), Some(Value::Array(items))) if shapes.len() == items.len() => {
                let mut pairs = shapes.iter().zip(items).enumerate();
                return pairs.by_ref().for_each(|(index, (shape, item))| {
                    shape.compare_at(&format!("{path}[{index}]"), Some(item), found)
                });
            }
            (Self::Map(shapes), Some(Value::Object(fields))) => {
                return shapes
                    .iter()
                    .for_each(|(key, shape)| shape.compare_at(&format!("{path}.{key}"), fields.get(key), found));
            }
            (Self::Exactly(wanted), _) => show(wanted),
            (Self::Text { regex, .. }, _) => format!("text that matches /{regex}/"),
            (Self::List(shapes), _) => format!("a list of {}", text::count(shapes.len(), "item")),
            (Self::Map(_), _) => "an object".to_owned(),
        };
        let got = match actual {
            Some(list @ Value::Array(items)) => format!("{}: {}", text::count(items.len(), "item"), show(list)),
            other => other.map_or("nothing".to_owned(), show),
        };
        found.mismatches.push(format!("at {path}: expected {expected}, got {got}"));
    }
}
