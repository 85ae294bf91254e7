//! Values as YAML 1.1 types them, which is what MXCP reads.

use serde_json::Value;

use crate::suite::file::{Field, escaped_json, literal_text};

pub fn read_value(field: Field) -> Value {
    if field.is_list() {
        return field.items().into_iter().map(read_value).collect();
    }
    if field.is_map() {
        return field
            .entries()
            .into_iter()
            .map(|(key, part)| (literal_text(&key), read_value(part)))
            .collect();
    }
    let value = field.json();
    if value.is_number()
        && let Some(spelling) = field.text()
        && has_loose_exponent(&spelling)
    {
        return spelling.into();
    }
    if field.is_plain()
        && let Some(typed) = value.as_str().and_then(typed_in_older_yaml)
    {
        return typed;
    }
    escaped_json(value)
}

pub fn read_object(field: Field) -> Option<Value> {
    field.json_object()?;
    Some(read_value(field))
}

/// A power of ten needs both a point and a sign, so `1e3` is text.
fn has_loose_exponent(number: &str) -> bool {
    number.contains(['e', 'E']) && !(number.contains('.') && number[1..].contains(['+', '-']))
}

/// The boolean or number that YAML 1.1 sees in what is text to YAML 1.2.
fn typed_in_older_yaml(text: &str) -> Option<Value> {
    match text {
        "yes" | "Yes" | "YES" | "on" | "On" | "ON" => return Some(true.into()),
        "no" | "No" | "NO" | "off" | "Off" | "OFF" => return Some(false.into()),
        _ => {}
    }
    if !text.starts_with(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let digits = text.replace('_', "");
    if let Some(hex) = digits.strip_prefix("0x") {
        i64::from_str_radix(hex, 16).ok().map(Value::from)
    } else if digits.starts_with('0') {
        i64::from_str_radix(&digits, 8).ok().map(Value::from)
    } else {
        digits.parse().ok().map(Value::Number)
    }
}
