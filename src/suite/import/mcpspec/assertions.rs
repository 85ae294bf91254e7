//! The ten assertion types, their shorthands, and their paths.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::Names;
use crate::suite::file::{Field, Problem};
use crate::suite::import::path_part;
use crate::suite::import::patterns::in_our_dialect;

const TYPES: [&str; 10] =
    ["schema", "exists", "equals", "contains", "matches", "type", "length", "latency", "mimetype", "expression"];

/// Our paths for one of theirs, of which the first that matches counts. `function` goes around each.
pub fn paths(written: &str, function: Option<&str>, names: &Names) -> Result<Value, String> {
    static PART: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\.((?:\{\{[\w.]+\}\}|[^.\[\]*])+)|\[(?:\d+|\{\{[\w.]+\}\})\]").expect("a fixed pattern")
    });
    let parts = written.strip_prefix('$').filter(|parts| PART.replace_all(parts, "").is_empty());
    let parts = parts.ok_or("a path is `$`, followed by `.key` and `[0]`")?;
    let below: String = PART
        .captures_iter(parts)
        .map(|part| part.get(1).map_or(part[0].to_owned(), |key| path_part(key.as_str())))
        .collect();
    // Their own examples address the result as it was sent.
    let is_of_result = matches!(below.split(['.', '[']).nth(1), Some("content" | "structuredContent" | "isError"));
    let mut all = Vec::new();
    for root in ["$.data"].into_iter().chain(is_of_result.then_some("$.result")) {
        all.push(function.map_or(format!("{root}{below}"), |function| format!("{function}({root}{below})")));
        all.extend(
            below.strip_suffix(".length").filter(|_| function.is_none()).map(|list| format!("length({root}{list})")),
        );
    }
    let mut all: Vec<Value> = all.iter().map(|path| names.text(path).into()).collect();
    Ok(if all.len() == 1 { all.remove(0) } else { all.into() })
}

pub fn is_structured() -> Value {
    json!({"path": "$.data", "schema": {"type": ["object", "array"]}})
}

fn read_path(path: Option<Field>, function: Option<&str>, names: &Names) -> Option<Value> {
    match path {
        Some(field) => field.parsed(|written| paths(written, function, names)),
        None => paths("$", function, names).ok(),
    }
}

/// The four types that have a shorthand.
fn basic(at: Field, kind: &str, path: Option<Field>, operand: Option<Field>, names: &Names) -> Option<Value> {
    let mut assertion = at.becomes(json!({"path": read_path(path, (kind == "matches").then_some("text"), names)?}));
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

pub fn read_short(entry: Field, names: &Names) -> Option<Vec<Value>> {
    entry.object("`expect`", |fields| {
        let read = |kind| {
            let field = fields.get(kind)?;
            match (kind, &field.items()[..]) {
                ("exists", &[path]) => basic(entry, kind, Some(path), None, names),
                ("equals" | "contains" | "matches", &[path, operand]) => {
                    basic(entry, kind, Some(path), Some(operand), names)
                }
                _ => {
                    field.complain(Problem::new(format!(
                        "`{kind}` takes {}",
                        if kind == "exists" { "a path" } else { "[PATH, VALUE]" }
                    )));
                    None
                }
            }
        };
        let assertions: Vec<Value> = ["exists", "equals", "contains", "matches"].into_iter().filter_map(read).collect();
        if assertions.is_empty() {
            fields.complain_if_sound(Problem::new("this checks nothing"));
        }
        Some(assertions)
    })
}

pub fn read_full(entry: Field, names: &Names) -> Option<Value> {
    entry.object("an assertion", |fields| {
        let Some(kind) = fields.require("type").and_then(|field| field.choice(&TYPES.map(|kind| (kind, kind)))) else {
            fields.ignore_the_rest();
            return None;
        };
        let path = (!matches!(kind, "latency" | "mimetype" | "expression")).then(|| fields.get("path")).flatten();
        Some(entry.becomes(match kind {
            "exists" => return basic(entry, kind, path, None, names),
            "matches" => return basic(entry, kind, path, fields.require("pattern"), names),
            "equals" | "contains" => {
                return basic(entry, kind, path, fields.get_even_null("value").or_else(|| fields.require("value")), names);
            }
            "schema" => json!({"path": read_path(path, None, names)?, "schema": is_structured()["schema"]}),
            "type" => {
                let types = ["string", "number", "boolean", "object", "array", "null"].map(|name| (name, name));
                let named = |field: Field| if entry.has("expected") { field.choice(&types) } else { Some("null") };
                let expected = fields.get_even_null("expected").map_or(Some("object"), named);
                json!({"path": read_path(path, None, names)?, "type": expected?})
            }
            "length" => {
                let operators = [("eq", "equals"), ("gt", "gt"), ("gte", "gte"), ("lt", "lt"), ("lte", "lte")];
                let (test, bound) = (fields.read("operator", |field| field.choice(&operators)), fields.require("value")?);
                let written = bound.word()?;
                let bound = if written.contains("{{") { names.text(&written).into() } else { json!(bound.integer(0..=usize::MAX)?) };
                json!({"path": read_path(path, Some("length"), names)?, test.unwrap_or("equals"): bound})
            }
            "latency" => json!({"path": "$.ms", "lte": fields.read("maxMs", |field| field.number(0.0..=1e9)).unwrap_or(1000.0)}),
            "mimetype" => {
                let blocks = "result.content if result.content is defined else result.contents";
                let first = format!("({blocks}) | selectattr('mimeType', 'defined') | map(attribute='mimeType') | first");
                let expression = format!("(data.mimeType if data.mimeType is defined else ({first})) | default(none) == expected");
                json!({"expression": expression, "with": {"expected": names.text(&fields.require("expected")?.word()?)}})
            }
            _ => fields.require("expr")?.parsed(|written| super::expression::translate(written, names))?,
        }))
    })
}
