//! The tests that an assertion can apply to a value.

use std::cmp::Ordering;
use std::fmt;

use regex::Regex;
use serde_json::{Number, Value};

use super::display::{difference, show};
use super::{Expression, Schema, Shape};
use crate::record::Failure;
use crate::util::json;
use crate::util::json::{Loose, Mask};

const MAX_MISMATCHES: usize = 10;

pub enum Test {
    Equals(Loose),
    NotEquals(Loose),
    Subset(Loose),
    Contains(Loose),
    NotContains(Loose),
    ContainsItem(Loose),
    ContainsAll(Vec<Loose>),
    HasFields(Loose),
    LacksFields(Vec<String>),
    Shape(Box<Shape>),
    Exists,
    Absent,
    Matches(Regex),
    NotMatches(Regex),
    Type(&'static str),
    Length(Bound),
    Compare(Bound),
    Schema(Schema),
    MimeType(String),
    Expression(Expression),
    Snapshot { name: Option<String>, masks: Vec<Mask> },
}

pub struct Bound {
    pub symbol: &'static str,
    pub holds: fn(Ordering) -> bool,
    pub limit: Number,
}

impl Bound {
    fn allows(&self, number: &Number) -> bool {
        (self.holds)(json::compare(number, &self.limit))
    }
}

/// `whole` without the keys that `part` does not mention, so that a diff shows only what matters.
fn narrowed(whole: &Value, part: &Value) -> Value {
    match (whole, part) {
        (Value::Object(whole), Value::Object(part)) => part
            .iter()
            .filter_map(|(key, part)| Some((key.clone(), narrowed(whole.get(key)?, part))))
            .collect(),
        _ => whole.clone(),
    }
}

fn only_keys(whole: &Value, part: &Value) -> Value {
    part.as_object()
        .into_iter()
        .flatten()
        .filter_map(|(key, _)| Some((key, whole.get(key)?.clone())))
        .collect()
}

/// An object, or the items of a list.
fn objects_in(actual: &Value) -> Result<&[Value], Failure> {
    match actual {
        Value::Array(items) => Ok(items),
        Value::Object(_) => Ok(std::slice::from_ref(actual)),
        _ => Err(wrong_type(actual, "an object or a list")),
    }
}

fn ensure(holds: bool, otherwise: impl FnOnce() -> String) -> Result<(), Failure> {
    if holds {
        Ok(())
    } else {
        Err(Failure::failed(otherwise()))
    }
}

fn wrong_type(actual: &Value, needed: &str) -> Failure {
    Failure::failed(format!(
        "must be {needed} for this assertion, but is the {} {}",
        json::type_name(actual),
        show(actual)
    ))
}

/// A list or an object never equals a plain value, so a test that they differ could never fail.
fn could_equal(a: &Value, b: &Value) -> bool {
    a.is_null() || b.is_null() || (a.is_array(), a.is_object()) == (b.is_array(), b.is_object())
}

/// Part of a text, a member of a list, or a key of an object.
fn contains(actual: &Value, wanted: &Loose) -> Result<bool, Failure> {
    match actual {
        Value::String(text) => Ok(text.contains(&*json::as_text(&wanted.value))),
        Value::Array(items) => Ok(items.iter().any(|item| json::equal(item, &wanted.like(item)))),
        Value::Object(fields) if wanted.value.is_string() => Ok(fields.contains_key(&*json::as_text(&wanted.value))),
        Value::Object(_) if wanted.value.is_object() => Ok(json::is_subset(&wanted.like(actual), actual)),
        _ => Err(wrong_type(actual, "text or a list")),
    }
}

fn as_text(actual: &Value) -> Result<std::borrow::Cow<'_, str>, Failure> {
    if actual.is_array() || actual.is_object() || actual.is_null() {
        Err(wrong_type(actual, "text"))
    } else {
        Ok(json::as_text(actual))
    }
}

/// Whether a text matches, or any in a list of them.
fn any_matches(pattern: &Regex, actual: &Value) -> Result<bool, Failure> {
    let texts = actual.as_array().map_or(std::slice::from_ref(actual), Vec::as_slice);
    texts
        .iter()
        .try_fold(false, |found, text| Ok(pattern.is_match(&as_text(text)?) || found))
}

pub fn mime_type(wanted: &str, found: &[&str]) -> Result<(), Failure> {
    let fits = |found: &&str| {
        let essence = found.split(';').next().unwrap_or_default().trim().to_lowercase();
        wanted
            .strip_suffix('*')
            .map_or(essence == wanted, |family| essence.starts_with(family))
    };
    ensure(found.iter().any(fits), || {
        format!(
            "has no content of type {wanted}; it has {}",
            if found.is_empty() {
                "no MIME type".to_owned()
            } else {
                found.join(", ")
            }
        )
    })
}

impl Test {
    pub fn is_about_text(&self) -> bool {
        match self {
            Self::Equals(wanted) | Self::NotEquals(wanted) | Self::Contains(wanted) | Self::NotContains(wanted) => {
                wanted.value.is_string()
            }
            Self::ContainsAll(wanted) => wanted.iter().all(|wanted| wanted.value.is_string()),
            other => matches!(other, Self::Matches(_) | Self::NotMatches(_)),
        }
    }

    pub fn is_negative(&self) -> bool {
        matches!(self, Self::NotContains(_) | Self::NotMatches(_) | Self::NotEquals(_))
    }

    /// Whether a path that matches nothing is what this test asks for.
    pub fn asserts_absence(&self, path_yields_list: bool) -> bool {
        match self {
            Self::Absent => true,
            Self::Length(bound) => path_yields_list && bound.limit.as_u64() == Some(0) && bound.symbol == "=",
            Self::Equals(wanted) => path_yields_list && wanted.value.as_array().is_some_and(Vec::is_empty),
            _ => false,
        }
    }

    /// A fault's message continues a sentence whose subject is the value.
    pub fn apply(&self, actual: &Value) -> Result<(), Failure> {
        let it_is = || format!("; it is {}", show(actual));
        let lacks = if actual.is_array() {
            "has no item equal to"
        } else {
            "does not contain"
        };
        match self {
            Self::Equals(wanted) => ensure(json::equal(actual, &wanted.like(actual)), || {
                format!("is not as expected\n{}", difference(&wanted.value, actual))
            }),
            Self::NotEquals(wanted) if !could_equal(&wanted.value, actual) => {
                Err(wrong_type(actual, &format!("comparable with {}", show(&wanted.value))))
            }
            Self::NotEquals(wanted) => ensure(!json::equal(actual, &wanted.like(actual)), || {
                format!("must differ from {}, but is the same", show(actual))
            }),
            Self::Subset(wanted) => ensure(json::is_subset(&wanted.like(actual), actual), || {
                format!(
                    "does not have all of the subset\n{}",
                    difference(&wanted.value, &narrowed(actual, &wanted.value))
                )
            }),
            Self::Contains(wanted) => ensure(contains(actual, wanted)?, || {
                format!("{lacks} {}{}", show(&wanted.value), it_is())
            }),
            Self::NotContains(wanted) => {
                let items = actual.as_array().map_or(&[][..], Vec::as_slice);
                if !items.is_empty() && !items.iter().any(|item| could_equal(&wanted.value, item)) {
                    return Err(wrong_type(
                        actual,
                        &format!("a list of values like {}", show(&wanted.value)),
                    ));
                }
                let is_there = contains(actual, wanted)?
                    || items
                        .iter()
                        .any(|item| item.is_object() && json::is_subset(&wanted.like(item), item));
                ensure(!is_there, || {
                    format!("must not contain {}{}", show(&wanted.value), it_is())
                })
            }
            Self::ContainsItem(wanted) => {
                let items = actual.as_array().ok_or_else(|| wrong_type(actual, "a list"))?;
                ensure(
                    items.iter().any(|item| json::is_subset(&wanted.like(item), item)),
                    || format!("has no item like {}{}", show(&wanted.value), it_is()),
                )
            }
            Self::ContainsAll(wanted) => {
                let mut missing = Vec::new();
                for wanted in wanted {
                    missing.extend((!contains(actual, wanted)?).then(|| show(&wanted.value)));
                }
                ensure(missing.is_empty(), || {
                    format!("{lacks} {}{}", missing.join(", "), it_is())
                })
            }
            Self::HasFields(wanted) => {
                let holds = objects_in(actual)?
                    .iter()
                    .any(|object| json::has_fields(object, &wanted.like(object)));
                ensure(holds, || match actual.is_array() {
                    true => format!("has no item with {}{}", show(&wanted.value), it_is()),
                    false => format!(
                        "does not have these fields\n{}",
                        difference(&wanted.value, &only_keys(actual, &wanted.value))
                    ),
                })
            }
            Self::LacksFields(keys) => {
                let objects = objects_in(actual)?;
                if !objects.is_empty() && !objects.iter().any(Value::is_object) {
                    return Err(wrong_type(actual, "a list of objects"));
                }
                let found = keys
                    .iter()
                    .find(|key| objects.iter().any(|object| object.get(key).is_some()));
                found.map_or(Ok(()), |key| {
                    Err(Failure::failed(format!("must not have the field `{key}`")))
                })
            }
            Self::Shape(_) if actual.is_null() => Err(Failure::failed("is expected, and did not come")),
            Self::Shape(shape) => {
                let mismatches = shape.compare(actual).mismatches;
                ensure(mismatches.is_empty(), || {
                    let error = actual
                        .get("error")
                        .map(|error| format!("\nits error is {}", show(error)))
                        .unwrap_or_default();
                    format!(
                        "is not as expected\n{}{error}",
                        mismatches[..mismatches.len().min(MAX_MISMATCHES)].join("\n")
                    )
                })
            }
            Self::Absent => Err(Failure::failed(format!("must be absent{}", it_is()))),
            Self::Matches(pattern) => ensure(any_matches(pattern, actual)?, || {
                format!("does not match /{pattern}/{}", it_is())
            }),
            Self::NotMatches(pattern) => ensure(!any_matches(pattern, actual)?, || {
                format!("must not match /{pattern}/{}", it_is())
            }),
            Self::Type(wanted) => {
                let is_integer = *wanted == "integer" && actual.as_f64().is_some_and(|number| number.fract() == 0.0);
                ensure(is_integer || json::type_name(actual) == *wanted, || {
                    format!(
                        "is not of type {wanted}; it is the {} {}",
                        json::type_name(actual),
                        show(actual)
                    )
                })
            }
            Self::Length(bound) => {
                let length = match actual {
                    Value::String(text) => text.chars().count(),
                    Value::Array(items) => items.len(),
                    Value::Object(fields) => fields.len(),
                    _ => return Err(wrong_type(actual, "text, a list or an object")),
                };
                ensure(bound.allows(&length.into()), || {
                    let wanted = bound.to_string();
                    format!(
                        "has length {length}, expected {}{}",
                        wanted.trim_start_matches("= "),
                        it_is()
                    )
                })
            }
            Self::Compare(bound) => {
                let number = actual
                    .as_number()
                    .cloned()
                    .or_else(|| actual.as_str()?.trim().parse().ok())
                    .ok_or_else(|| wrong_type(actual, "a number"))?;
                ensure(bound.allows(&number), || format!("is {number}, expected {bound}"))
            }
            Self::Schema(schema) => schema
                .check(actual)
                .map_err(|faults| Failure::failed(format!("does not fit the schema: {faults}"))),
            Self::MimeType(wanted) => mime_type(wanted, &[&as_text(actual)?]),
            Self::Exists => Ok(()),
            Self::Expression(_) | Self::Snapshot { .. } => Err(Failure::error("cannot be checked that way here")),
        }
    }
}

impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.symbol, self.limit)
    }
}

impl fmt::Display for Test {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Equals(wanted) => write!(f, "equals {}", show(&wanted.value)),
            Self::NotEquals(wanted) => write!(f, "differs from {}", show(&wanted.value)),
            Self::Subset(wanted) => write!(f, "has the subset {}", show(&wanted.value)),
            Self::Contains(wanted) => write!(f, "contains {}", show(&wanted.value)),
            Self::NotContains(wanted) => write!(f, "does not contain {}", show(&wanted.value)),
            Self::ContainsItem(wanted) => write!(f, "has an item like {}", show(&wanted.value)),
            Self::ContainsAll(wanted) => {
                write!(
                    f,
                    "contains all of {}",
                    show(&wanted.iter().map(|wanted| wanted.value.clone()).collect())
                )
            }
            Self::HasFields(wanted) => write!(f, "has the fields {}", show(&wanted.value)),
            Self::LacksFields(keys) => write!(f, "lacks the fields {}", keys.join(", ")),
            Self::Shape(_) => f.write_str("is as expected"),
            Self::Exists => f.write_str("exists"),
            Self::Absent => f.write_str("is absent"),
            Self::Matches(pattern) => write!(f, "matches /{pattern}/"),
            Self::NotMatches(pattern) => write!(f, "does not match /{pattern}/"),
            Self::Type(wanted) => write!(f, "is of type {wanted}"),
            Self::Length(bound) => write!(f, "has length {bound}"),
            Self::Compare(bound) => bound.fmt(f),
            Self::Schema(_) => f.write_str("fits the schema"),
            Self::MimeType(wanted) => write!(f, "has the MIME type {wanted}"),
            Self::Expression(expression) => expression.fmt(f),
            Self::Snapshot { .. } => f.write_str("matches its snapshot"),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn loose(value: Value) -> Loose {
        Loose {
            value,
            ..Loose::default()
        }
    }

    #[test]
    fn contains_looks_at_text_members_and_keys() {
        let test = Test::Contains(loose(json!("tea")));
        for holding in [json!("green tea"), json!(["tea"]), json!({"tea": 1})] {
            assert!(test.apply(&holding).is_ok(), "{holding}");
        }
        for failing in [json!("Tea"), json!(["green tea"]), json!({"item": "tea"}), json!(7)] {
            assert!(test.apply(&failing).is_err(), "{failing}");
        }
    }

    #[test]
    fn a_negative_test_that_could_never_fail_fails() {
        assert!(Test::NotContains(loose(json!("tea"))).apply(&json!(["scone"])).is_ok());
        assert!(
            Test::NotContains(loose(json!("tea")))
                .apply(&json!([{"item": "tea"}]))
                .is_err()
        );
        assert!(Test::NotEquals(loose(json!(1))).apply(&json!(2)).is_ok());
        assert!(Test::NotEquals(loose(json!(1))).apply(&json!([1])).is_err());
    }

    #[test]
    fn numbers_are_equal_by_value_and_never_to_text() {
        assert!(Test::Equals(loose(json!(1))).apply(&json!(1.0)).is_ok());
        assert!(Test::Equals(loose(json!(1))).apply(&json!("1")).is_err());
    }
}
