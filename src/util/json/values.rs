//! Looking into JSON values, and turning them into text.

use std::borrow::Cow;

use serde_json::{Deserializer, Value};

/// How many `$ref`s and combinations deep a schema is followed.
const MAX_SCHEMA_DEPTH: usize = 3;

/// The JSON pointer to a key of the object at `pointer`.
pub fn below(pointer: &str, key: &str) -> String {
    format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// JSON text that is the same for values that differ only in the order of their keys.
pub fn canonical(value: &Value) -> String {
    let mut sorted = value.clone();
    sorted.sort_all_objects();
    sorted.to_string()
}

/// A string as it is, and anything else as JSON.
pub fn as_text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => text.into(),
        other => other.to_string().into(),
    }
}

/// The JSON objects that stand in a text, such as a model's answer with prose around it, each with its own text.
pub fn objects_in(text: &str) -> impl Iterator<Item = (&str, Value)> {
    /// Each failed attempt may read far, so their number is bounded.
    const MAX_ATTEMPTS: usize = 200;
    let mut rest = text;
    let attempt = move || {
        rest = &rest[rest.find('{')?..];
        let mut values = Deserializer::from_str(rest).into_iter::<Value>();
        let Some(Ok(object)) = values.next() else {
            rest = &rest[1..];
            return Some(None);
        };
        let (written, after) = rest.split_at(values.byte_offset());
        rest = after;
        Some(Some((written, object)))
    };
    std::iter::from_fn(attempt).take(MAX_ATTEMPTS).flatten()
}

/// The items of a list, or any other value alone.
pub fn one_or_all(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// Each value that holds no other, with its JSON pointer.
pub fn leaves(value: &Value) -> Vec<(String, &Value)> {
    let mut found = Vec::new();
    gather_leaves(value, String::new(), &mut found);
    found
}

fn gather_leaves<'a>(value: &'a Value, pointer: String, found: &mut Vec<(String, &'a Value)>) {
    match value {
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                gather_leaves(item, format!("{pointer}/{index}"), found);
            }
        }
        Value::Object(fields) => {
            for (key, field) in fields {
                gather_leaves(field, below(&pointer, key), found);
            }
        }
        leaf => found.push((pointer, leaf)),
    }
}

/// The innermost key of a JSON pointer. A list's items go by the list's key.
pub(super) fn last_key(pointer: &str) -> Option<&str> {
    pointer.rsplit('/').find(|part| part.parse::<usize>().is_err())
}

/// Text as it stands between the quotes of a JSON string.
pub fn escape(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

pub fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

/// A schema and those that it refers to or combines.
pub fn alternatives<'a>(schema: &'a Value, root: &'a Value, depth: usize) -> Vec<&'a Value> {
    let mut found = vec![schema];
    if depth >= MAX_SCHEMA_DEPTH {
        return found;
    }
    if let Some(referred) = referred_schema(schema, root) {
        found.extend(alternatives(referred, root, depth + 1));
    }
    for key in ["anyOf", "oneOf", "allOf"] {
        for combined in items_of(&schema[key]) {
            found.extend(alternatives(combined, root, depth + 1));
        }
    }
    found
}

/// What the schema's `$ref` points to, if that is within `root`.
pub(super) fn referred_schema<'a>(schema: &Value, root: &'a Value) -> Option<&'a Value> {
    root.pointer(schema["$ref"].as_str()?.strip_prefix('#')?)
}

/// The items of a list, and none of any other value.
pub(super) fn items_of(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
