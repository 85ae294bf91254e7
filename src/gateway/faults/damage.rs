//! Wrong results that still fit the tool's output schema, so that only the suite's own assertions can notice them.

use serde_json::{Value, json};

use crate::util::json::{escape, leaves};

/// Moves a number far from any id that is in use.
const FAR: i64 = 1_000_003;
/// Each value that is damaged alone costs a validation.
const MAX_SINGLE_TRIES: usize = 200;

/// Other letters and digits between the same punctuation.
fn scrambled(text: &str) -> String {
    let shift = |c: char, first: u8, count: u8| char::from(first + (c as u8 - first + 7) % count);
    let other = text.chars().map(|c| match c {
        'a'..='z' => shift(c, b'a', 26),
        'A'..='Z' => shift(c, b'A', 26),
        '0'..='9' => shift(c, b'0', 10),
        c if c.is_alphanumeric() => 'x',
        c => c,
    });
    let is_short_id = text.len() < 8 && text.ends_with(|c: char| c.is_ascii_digit());
    other.collect::<String>() + if is_short_id { "000003" } else { "" }
}

pub fn other_than(value: &Value) -> Value {
    match value {
        Value::Null => Value::Null,
        Value::Bool(is_so) => (!is_so).into(),
        Value::Number(number) => match number.as_i64() {
            Some(whole) => whole.wrapping_add(FAR).into(),
            None => json!(number.as_f64().map(|real| real * 2.0 + FAR as f64)),
        },
        Value::String(text) => scrambled(text).into(),
        Value::Array(items) => items.iter().map(other_than).collect(),
        Value::Object(fields) => fields
            .iter()
            .map(|(key, field)| (key.clone(), other_than(field)))
            .collect(),
    }
}

fn blank(value: &Value) -> Value {
    match value {
        Value::Null => Value::Null,
        Value::Bool(_) => false.into(),
        Value::Number(_) => 0.into(),
        Value::String(_) => "".into(),
        Value::Array(_) => json!([]),
        Value::Object(fields) => fields.iter().map(|(key, field)| (key.clone(), blank(field))).collect(),
    }
}

/// Changes the structured content as a whole, or else each value whose change the schema allows.
fn with_data(mut result: Value, change: fn(&Value) -> Value, fits: impl Fn(&Value) -> bool) -> Value {
    let Some(data) = result.get("structuredContent").cloned() else {
        return result;
    };
    let singles = leaves(&data)
        .into_iter()
        .take(MAX_SINGLE_TRIES)
        .map(|(pointer, _)| pointer);
    for pointer in [String::new()].into_iter().chain(singles) {
        let mut changed = result.clone();
        if let Some(value) = changed["structuredContent"].pointer_mut(&pointer) {
            *value = change(value);
        }
        if fits(&changed) {
            result = changed;
            if pointer.is_empty() {
                break;
            }
        }
    }
    result
}

pub fn emptied(result: &Value, content: Vec<Value>, fits: impl Fn(&Value) -> bool) -> Value {
    let mut empty = json!({"content": content});
    if let Some(data) = result.get("structuredContent").filter(|_| !fits(&empty)) {
        empty["structuredContent"] = data.clone();
    }
    with_data(empty, blank, fits)
}

pub fn altered(result: &Value, fits: impl Fn(&Value) -> bool) -> Value {
    let mut result = with_data(result.clone(), other_than, fits);
    for block in result
        .get_mut("content")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
    {
        for pointer in ["/text", "/data", "/uri", "/resource/text", "/resource/blob"] {
            if let Some(Value::String(text)) = block.pointer_mut(pointer) {
                *text =
                    serde_json::from_str(text).map_or_else(|_| scrambled(text), |data| other_than(&data).to_string());
            }
        }
    }
    result
}

/// The result of an earlier call, as if it answered these arguments.
pub fn retold(result: &Value, then: &Value, now: &Value) -> Value {
    let mut text = result.to_string();
    for (pointer, old) in leaves(then) {
        if let Some((old, new)) = old
            .as_str()
            .filter(|old| old.len() > 3)
            .zip(now.pointer(&pointer).and_then(Value::as_str))
        {
            text = text.replace(&escape(old), &escape(new));
        }
    }
    serde_json::from_str(&text).unwrap_or_else(|_| result.clone())
}
