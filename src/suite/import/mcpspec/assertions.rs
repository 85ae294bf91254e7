//! The ten assertion types and their shorthands.

use serde_json::{Value, json};

use super::names::Names;
use super::{expression, paths};
use crate::suite::file::{Field, Fields, Problem};
use crate::suite::import::patterns::in_our_dialect;

const TYPES: [&str; 10] = [
    "schema",
    "exists",
    "equals",
    "contains",
    "matches",
    "type",
    "length",
    "latency",
    "mimetype",
    "expression",
];

/// What a test without assertions checks.
pub fn is_structured() -> Value {
    json!({"path": "$.data", "schema": structured_schema()})
}

fn structured_schema() -> Value {
    json!({"type": ["object", "array"]})
}

/// Without a path, the whole response is meant.
fn read_path(path: Option<Field>, function: Option<&str>, names: &Names) -> Option<Value> {
    match path {
        Some(field) => field.parsed(|written| paths::translate(written, function, names)),
        None => paths::translate("$", function, names).ok(),
    }
}

/// The four types that have a shorthand.
fn read_basic(kind: &str, path: Option<Field>, operand: Option<Field>, names: &Names) -> Option<Value> {
    let function = if kind == "matches" { Some("text") } else { None };
    let mut assertion = json!({"path": read_path(path, function, names)?});
    assertion[kind] = match kind {
        "exists" => true.into(),
        "matches" => names.text_with(&operand?.text()?, in_our_dialect).into(),
        _ => names.value(operand?),
    };
    if kind == "contains" {
        assertion["schema"] = json!({"type": ["string", "array"]});
    }
    Some(assertion)
}

/// An item of `expect`, such as `equals: [PATH, VALUE]`.
pub fn read_short(item: Field, names: &Names) -> Option<Vec<Value>> {
    item.object("`expect`", |fields| {
        let mut assertions = Vec::new();
        for kind in ["exists", "equals", "contains", "matches"] {
            if let Some(assertion) = fields.read(kind, |field| read_shorthand(kind, field, names)) {
                assertions.push(item.becomes_with_nulls(assertion));
            }
        }
        if assertions.is_empty() {
            fields.complain_if_sound(Problem::new("this checks nothing"));
        }
        Some(assertions)
    })
}

fn read_shorthand(kind: &str, field: Field, names: &Names) -> Option<Value> {
    let takes_value = kind != "exists";
    match field.items()[..] {
        [path] if !takes_value => read_basic(kind, Some(path), None, names),
        [path, operand] if takes_value => read_basic(kind, Some(path), Some(operand), names),
        _ => {
            let form = if takes_value { "[PATH, VALUE]" } else { "a path" };
            field.complain(Problem::new(format!("`{kind}` takes {form}")));
            None
        }
    }
}

/// An item of `assertions`, which has a `type`.
pub fn read_full(item: Field, names: &Names) -> Option<Value> {
    item.object("an assertion", |fields| {
        let Some(kind) = fields.require("type").and_then(|field| field.one_of(TYPES)) else {
            fields.ignore_the_rest();
            return None;
        };
        let takes_path = !matches!(kind, "latency" | "mimetype" | "expression");
        let path = if takes_path { fields.get("path") } else { None };
        let assertion = match kind {
            "exists" => read_basic(kind, path, None, names)?,
            "matches" => read_basic(kind, path, fields.require("pattern"), names)?,
            "equals" | "contains" => {
                let value = fields.get_even_null("value").or_else(|| fields.require("value"));
                read_basic(kind, path, value, names)?
            }
            "schema" => json!({"path": read_path(path, None, names)?, "schema": structured_schema()}),
            "type" => {
                let expected = read_expected_type(item, fields);
                json!({"path": read_path(path, None, names)?, "type": expected?})
            }
            "length" => read_length(path, fields, names)?,
            "latency" => {
                let limit = fields.read("maxMs", |field| field.number(0.0..=1e9)).unwrap_or(1000.0);
                json!({"path": "$.ms", "lte": limit})
            }
            "mimetype" => read_mime_type(fields, names)?,
            _ => fields
                .require("expr")?
                .parsed(|written| expression::translate(written, names))?,
        };
        Some(item.becomes_with_nulls(assertion))
    })
}

fn read_expected_type(item: Field, fields: &mut Fields) -> Option<&'static str> {
    match fields.get_even_null("expected") {
        None => Some("object"),
        // YAML reads `expected: null` as no value at all.
        Some(_) if !item.has("expected") => Some("null"),
        Some(field) => field.one_of(["string", "number", "boolean", "object", "array", "null"]),
    }
}

fn read_length(path: Option<Field>, fields: &mut Fields, names: &Names) -> Option<Value> {
    let operators = [
        ("eq", "equals"),
        ("gt", "gt"),
        ("gte", "gte"),
        ("lt", "lt"),
        ("lte", "lte"),
    ];
    let test = fields
        .read("operator", |field| field.choice(&operators))
        .unwrap_or("equals");
    let value = fields.require("value")?;
    let written = value.word()?;
    let bound = if written.contains("{{") {
        json!(names.text(&written))
    } else {
        json!(value.integer(0..=usize::MAX)?)
    };
    Some(json!({"path": read_path(path, Some("length"), names)?, test: bound}))
}

fn read_mime_type(fields: &mut Fields, names: &Names) -> Option<Value> {
    let expected = names.text(&fields.require("expected")?.word()?);
    let blocks = "result.content if result.content is defined else result.contents";
    let first = format!("({blocks}) | selectattr('mimeType', 'defined') | map(attribute='mimeType') | first");
    let expression = format!("(data.mimeType if data.mimeType is defined else ({first})) | default(none) == expected");
    Some(json!({"expression": expression, "with": {"expected": expected}}))
}
