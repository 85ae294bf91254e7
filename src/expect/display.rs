//! Values as a failed assertion shows them.

use serde_json::Value;

use crate::util::{secrets, text};

/// Of a text that is shown. Far more than is kept, since runs of spaces shrink.
const MAX_READ_BYTES: usize = 1 << 20;

/// One short line of JSON.
pub fn show(value: &Value) -> String {
    let shown = match value {
        Value::String(whole) => {
            // Redaction comes first, as a cut secret no longer matches.
            let clean = secrets::redact(whole);
            serde_json::to_string(&clean[..clean.floor_char_boundary(MAX_READ_BYTES)])
        }
        _ => serde_json::to_string(&secrets::redacted_json(value.clone())),
    };
    text::excerpt(&shown.unwrap_or_default(), 200)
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
