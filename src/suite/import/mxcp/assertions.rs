//! What a test of an endpoint expects of its `result`.

use serde_json::{Value, json};

use super::values::read_value;
use crate::suite::file::{Field, Fields, Problem, literal_text};
use crate::suite::import::shared::read_label;

/// `is_text` says that the endpoint returns a string.
pub fn read_assertions(fields: &mut Fields, is_text: bool) -> Vec<Value> {
    let mut assertions = Vec::new();
    if let Some(field) = fields.get_even_null("result") {
        assertions.push(equals(field));
    }
    if let Some(field) = fields.get("result_contains") {
        assertions.push(contains(field));
    }
    if let Some(field) = fields.get("result_not_contains") {
        assertions.push(on_data(field, json!({"lacks_fields": field.each(read_label)})));
    }
    if let Some(field) = fields.get("result_contains_item") {
        assertions.push(has_item(field));
    }
    if let Some(field) = fields.get("result_contains_all") {
        if field.items().is_empty() {
            field.complain(Problem::new("this is empty, so it checks nothing"));
        }
        assertions.extend(field.items().into_iter().map(has_item));
    }
    assertions.extend(fields.read("result_length", has_length));
    assertions.extend(fields.read("result_contains_text", |field| contains_text(field, is_text)));
    assertions
}

fn on_data(field: Field, mut tests: Value) -> Value {
    tests["path"] = "$.data".into();
    field.becomes(tests)
}

fn holds(field: Field, expression: &str) -> Value {
    field.becomes(json!({"expression": expression}))
}

fn equals(field: Field) -> Value {
    // An empty list and null both come as no content at all.
    match read_value(field) {
        Value::Null => holds(field, "data is none or result.content == []"),
        Value::Array(items) if items.is_empty() => holds(field, "data == [] or result.content == []"),
        value => on_data(field, json!({"equals": value})),
    }
}

fn contains(field: Field) -> Value {
    if field.is_map() {
        on_data(field, json!({"has_fields": read_value(field)}))
    } else {
        has_item(field)
    }
}

fn has_item(field: Field) -> Value {
    let test = if field.is_map() { "has_fields" } else { "contains" };
    // Set afterwards, so that a null item is not left out.
    let mut assertion = on_data(field, json!({"type": "array"}));
    assertion[test] = read_value(field);
    assertion
}

fn has_length(field: Field) -> Option<Value> {
    let length = field.integer(0..=usize::MAX)?;
    Some(on_data(field, json!({"type": "array", "length": length})))
}

fn contains_text(field: Field, is_text: bool) -> Option<Value> {
    let wanted = field.prose()?;
    if is_text {
        return Some(on_data(field, json!({"contains": literal_text(&wanted)})));
    }
    let quoted = literal_text(&Value::from(wanted).to_string());
    Some(holds(
        field,
        &format!("{quoted} in (data | json_text) or {quoted} in (data | python_text)"),
    ))
}
