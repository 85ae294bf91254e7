//! What a server answered, without its secrets, and whether that was a refusal.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde_json::Value;

use super::names::{self, any_among};
use crate::record::{McpCall, View};
use crate::util::{json, secrets};

const INTERNAL_ERROR: i64 = -32603;

/// Many servers report a failure as an ordinary result.
static SOUNDS_REFUSED: LazyLock<Regex> = LazyLock::new(|| {
    let start = r"(\w+ )?error\s*[:-]|error\b|failed\b|failure:|invalid\b|unknown\b|cannot\b|can't|could not|couldn't|unable to|access denied|no such\b|missing\b|\S+: error\b";
    let anywhere = r"not found|does not exist|doesn't exist|already exists|must be\b|is required";
    Regex::new(&format!(
        r"(?i)\A\W*({start})|\A.{{0,120}}\b({anywhere}).{{0,200}}\s*\z"
    ))
    .expect("a fixed pattern")
});
static SOUNDS_EMPTY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\A\W*\z|\A.{0,60}\b(no|none|nothing|0|empty)\b.{0,120}\s*\z").expect("a fixed pattern")
});
static NAMED_VALUE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"([\w-]+)['"]?\s*[:=]\s*['"]?([^\s'",]+)"#).expect("a fixed pattern"));

#[derive(Clone, Copy, PartialEq)]
pub enum RefusalKind {
    /// A tool's error, or a JSON-RPC error.
    Error,
    /// The JSON-RPC error that a tool's crash arrives as.
    InternalError,
    /// A result that says in words or in a field that it failed.
    InResult,
    /// The server ended, or gave no answer in time.
    NoAnswer,
    /// The call might have written, and so was never made.
    NotSent,
}

impl RefusalKind {
    /// Whether a step sees it as an error.
    pub fn fails_a_step(self) -> bool {
        matches!(self, Self::Error | Self::InternalError)
    }
}

#[derive(Clone)]
pub struct Refusal {
    pub kind: RefusalKind,
    pub message: String,
}

#[derive(Clone, Default)]
pub struct Reply {
    pub text: String,
    /// An object or a list. Structured content that only wraps the text is none.
    pub data: Option<Value>,
    /// `$.data` holds such a wrapper, and `data` is the JSON in the text.
    pub is_data_in_text: bool,
    pub result: Value,
    pub refusal: Option<Refusal>,
}

impl Reply {
    pub(super) fn refused(kind: RefusalKind, message: &str) -> Self {
        let message = secrets::redact(message).into_owned();
        Self {
            refusal: Some(Refusal { kind, message }),
            ..Self::default()
        }
    }

    pub(super) fn of_call(call: McpCall) -> Self {
        if call.is_error() {
            let is_internal = call.error.as_ref().is_some_and(|error| error["code"] == INTERNAL_ERROR);
            let kind = if is_internal {
                RefusalKind::InternalError
            } else {
                RefusalKind::Error
            };
            return Self::refused(kind, &call.text());
        }
        let result = call.result.unwrap_or_default();
        Self::of_result(result.clone()).learn_secrets();
        Self::of_result(secrets::redacted_json(result))
    }

    pub fn of_result(result: Value) -> Self {
        let View(mut view) = View::of_result(result, Duration::ZERO);
        let text = view["text"].as_str().unwrap_or_default().to_owned();
        let mut data = Some(view["data"].take());
        let wraps_text = data.as_ref().is_some_and(|data| wraps(data, &text));
        if wraps_text {
            data = serde_json::from_str(&text).ok();
        }
        let data = data.filter(|data| data.is_object() || data.is_array());
        let has_failed = match &data {
            Some(data) => reports_failure(data),
            None => SOUNDS_REFUSED.is_match(&text),
        };
        Self {
            refusal: has_failed.then(|| Refusal {
                kind: RefusalKind::InResult,
                message: text.clone(),
            }),
            is_data_in_text: wraps_text && data.is_some(),
            result: view["result"].take(),
            text,
            data,
        }
    }

    /// Makes the credentials that it holds under their usual names known, so that redaction finds them.
    fn learn_secrets(&self) {
        for (pointer, leaf) in self.data.iter().flat_map(json::leaves) {
            if let Some(text) = leaf.as_str() {
                let (parent, key) = pointer.rsplit_once('/').unwrap_or_default();
                secrets::add_data(key, text);
                if key.eq_ignore_ascii_case("value") {
                    self.labels_at(parent).for_each(|label| secrets::add_data(label, text));
                }
            }
        }
        for pair in NAMED_VALUE.captures_iter(&self.text) {
            secrets::add_data(&pair[1], &pair[2]);
        }
    }

    /// What names the value of a setting such as `{"name": "DB_PASSWORD", "value": …}`.
    fn labels_at(&self, pointer: &str) -> impl Iterator<Item = &str> {
        let setting = self.data.as_ref().and_then(|data| data.pointer(pointer));
        ["name", "Name", "key", "Key"]
            .into_iter()
            .filter_map(move |label| setting?[label].as_str())
    }

    pub fn is_success(&self) -> bool {
        self.refusal.is_none()
    }

    /// Its data as JSON, or else its text.
    pub fn content(&self) -> String {
        self.data.as_ref().map_or_else(|| self.text.clone(), Value::to_string)
    }

    /// Whether it says that there is nothing to show.
    pub fn is_empty(&self) -> bool {
        let Some(data) = &self.data else {
            let has_other_blocks = self.text.is_empty() && self.result.to_string().contains("\"mimeType\"");
            return SOUNDS_EMPTY.is_match(&self.text) && !has_other_blocks;
        };
        let mut lists = Vec::new();
        gather_lists(data, &mut lists);
        let names_a_record = json::leaves(data)
            .iter()
            .any(|(pointer, _)| any_among(&names::words(pointer), "id name title"));
        let has_only_empty_lists = !lists.is_empty() && lists.iter().all(|list| list.is_empty());
        json::leaves(data).is_empty() || (has_only_empty_lists && !names_a_record)
    }

    /// Whether it says that it is one page of several, or could be.
    pub fn is_page(&self) -> bool {
        let leaves = self.data.iter().flat_map(json::leaves);
        let mut keys = leaves.filter(|(pointer, _)| pointer.matches('/').count() <= 2);
        keys.any(|(pointer, _)| any_among(&names::words(&pointer), "cursor next more page offset pagination"))
    }
}

/// SDKs put a plain return value into the only field of an object.
fn wraps(data: &Value, text: &str) -> bool {
    data.as_object()
        .is_some_and(|fields| fields.len() == 1 && fields.values().all(|field| field == text))
}

fn reports_failure(data: &Value) -> bool {
    let has_error = match &data["error"] {
        Value::String(message) => !message.is_empty(),
        error => error.is_object() || *error == true,
    };
    // A record of a failed job has an `error` too.
    let is_record = data.get("id").is_some();
    data["ok"] == false || data["success"] == false || data["found"] == false || (has_error && !is_record)
}

fn gather_lists<'v>(value: &'v Value, lists: &mut Vec<&'v Vec<Value>>) {
    match value {
        Value::Array(items) => lists.push(items),
        Value::Object(fields) => fields.values().for_each(|field| gather_lists(field, lists)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn saying(text: &str) -> Reply {
        Reply::of_result(json!({"content": [{"type": "text", "text": text}]}))
    }

    #[test]
    fn a_failure_in_an_ordinary_result_is_a_refusal() {
        for text in [
            "Error: no",
            "Database error: locked",
            "Ticket 7 not found.",
            r#"{"ok": false}"#,
            r#"{"error": "no"}"#,
        ] {
            assert!(!saying(text).is_success(), "{text}");
        }
        for text in [
            "Errors: 0",
            "#1 Page not found\n#2 Printer",
            r#"{"id": 1, "error": "disk"}"#,
            r#"{"error": null}"#,
        ] {
            assert!(saying(text).is_success(), "{text}");
        }
    }
}
