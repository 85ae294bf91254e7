//! Values as a failed assertion shows them.

use serde_json::Value;

use crate::util::{secrets, text};

/// One short line of JSON.
pub fn show(value: &Value) -> String {
    text::excerpt(&secrets::redacted_json(value.clone()).to_string(), 200)
}

/// The lines in which two values differ, whatever the order of their keys.
pub fn difference(expected: &Value, actual: &Value) -> String {
    let has_lines = |value: &Value| value.as_str().is_some_and(|text| text.trim().contains('\n'));
    let as_plain_text = has_lines(expected) && has_lines(actual);
    let lay_out = |value: &Value| {
        let mut value = secrets::redacted_json(value.clone());
        value.sort_all_objects();
        match value.as_str() {
            Some(text) if as_plain_text => format!("{text}\n"),
            _ => format!("{value:#}\n"),
        }
    };
    text::diff(("expected", &lay_out(expected)), ("actual", &lay_out(actual)))
}
