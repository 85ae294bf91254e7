//! The steps of a suite, as JSON.

use serde_json::{Value, json};

use crate::author::generate::explore::{Operation, Reply, Subject};
use crate::suite::file::literal_text;

/// `arguments` are as the suite will have them.
pub fn asking(operation: &Operation, arguments: Value) -> Value {
    let action = match operation.subject {
        Subject::Tool(_) => "call",
        Subject::Resource(_) => "read",
        Subject::Prompt(_) => "prompt",
    };
    let mut step = json!({action: literal_text(operation.name())});
    if arguments.as_object().is_some_and(|arguments| !arguments.is_empty()) {
        step["with"] = arguments;
    }
    step
}

/// Each entry of `expect` holds one test, so that a failed check can be traced to its entry.
pub fn expecting(mut step: Value, reply: &Reply, expect: Vec<Value>) -> Value {
    if reply.is_data_in_text {
        step["data_as"] = "json".into();
    }
    if !expect.is_empty() {
        step["expect"] = expect.into();
    }
    step
}

pub fn refused_as_invalid(mut step: Value) -> Value {
    step["expect_error"] = json!({"invalid_input": true});
    step
}

/// An entry that holds if no item of the list at `path` has another value under `key`.
pub fn only_items_with(path: &str, key: &str, value: &Value) -> Value {
    let others = format!("{path}[?@[{}] != {value}]", Value::from(key));
    json!({"path": literal_text(&others), "equals": []})
}
