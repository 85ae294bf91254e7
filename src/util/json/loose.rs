//! Values whose types are settled only once it is known what they meet.

use std::borrow::Cow;

use serde_json::Value;

use super::values::{alternatives, below, items_of, type_name};

/// A value from a suite, in which text from a variable may stand for a number or a boolean.
#[derive(Clone, Default)]
pub struct Loose {
    pub value: Value,
    /// JSON pointers to those strings.
    pub untyped: Vec<String>,
    /// Its numbers and booleans may stand for their text.
    pub may_be_text: bool,
}

impl Loose {
    /// The value with such text typed as `model` has it at the same place.
    pub fn like(&self, model: &Value) -> Cow<'_, Value> {
        self.retyped(&|pointer, candidate| {
            model
                .pointer(pointer)
                .is_some_and(|there| type_name(there) == type_name(candidate))
        })
    }

    /// The value with such text typed as a JSON Schema asks.
    pub fn fitting(&self, schema: &Value) -> Value {
        self.retyped(&|pointer, candidate| {
            let schemas = schemas_at(schema, pointer);
            let allows_text = allows_type(&schemas, "string");
            match candidate.as_str() {
                Some(text) => allows_text && !serde_json::from_str(text).is_ok_and(|plain| allows(&schemas, &plain)),
                None => !allows_text && allows(&schemas, candidate),
            }
        })
        .into_owned()
    }

    fn retyped(&self, is_wanted: IsWanted) -> Cow<'_, Value> {
        if !self.may_be_text && self.untyped.is_empty() {
            return Cow::Borrowed(&self.value);
        }
        let mut value = self.value.clone();
        if self.may_be_text {
            spell_out(&mut value, "", is_wanted);
        }
        for pointer in &self.untyped {
            if let Some(place) = value.pointer_mut(pointer)
                && let Some(candidate) = place.as_str().and_then(number_or_boolean)
                && is_wanted(pointer, &candidate)
            {
                *place = candidate;
            }
        }
        Cow::Owned(value)
    }
}

/// Whether a value should replace the one at a JSON pointer, which says the same in another type.
type IsWanted<'a> = &'a dyn Fn(&str, &Value) -> bool;

fn number_or_boolean(text: &str) -> Option<Value> {
    let value: Value = serde_json::from_str(&text.to_lowercase()).ok()?;
    (value.is_number() || value.is_boolean()).then_some(value)
}

/// Turns numbers and booleans into their text where that is wanted.
fn spell_out(value: &mut Value, pointer: &str, is_wanted: IsWanted) {
    match value {
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                spell_out(item, &format!("{pointer}/{index}"), is_wanted);
            }
        }
        Value::Object(fields) => {
            for (key, field) in fields {
                spell_out(field, &below(pointer, key), is_wanted);
            }
        }
        Value::Number(_) | Value::Bool(_) => {
            let text = Value::from(value.to_string());
            if is_wanted(pointer, &text) {
                *value = text;
            }
        }
        Value::Null | Value::String(_) => {}
    }
}

/// The parts of `root` that may describe the value at `pointer`.
fn schemas_at<'a>(root: &'a Value, pointer: &str) -> Vec<&'a Value> {
    let mut schemas = alternatives(root, root, 0);
    for part in pointer.split('/').skip(1) {
        let key = part.replace("~1", "/").replace("~0", "~");
        let children = schemas
            .iter()
            .filter_map(|parent| parent["properties"].get(&key).or(parent.get("items")));
        schemas = children.flat_map(|child| alternatives(child, root, 0)).collect();
    }
    schemas
}

fn allows(schemas: &[&Value], value: &Value) -> bool {
    allows_type(schemas, type_name(value)) || (value.is_number() && allows_type(schemas, "integer"))
}

fn allows_type(schemas: &[&Value], name: &str) -> bool {
    schemas
        .iter()
        .any(|schema| schema["type"] == name || items_of(&schema["type"]).iter().any(|listed| listed == name))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_text_from_a_variable_takes_the_type_that_is_asked_for() {
        let loose = Loose {
            value: json!({"count": "3", "code": "3", "written": "3"}),
            untyped: vec!["/count".to_owned(), "/code".to_owned()],
            may_be_text: false,
        };
        let integer = json!({"type": "integer"});
        let schema =
            json!({"properties": {"count": integer, "code": {"type": ["integer", "string"]}, "written": integer}});
        let expected = json!({"count": 3, "code": "3", "written": "3"});
        assert_eq!(loose.fitting(&schema), expected);
        assert_eq!(*loose.like(&json!({"count": 9, "code": "x", "written": 9})), expected);
    }
}
