//! What a comparison says of changed tool definitions.

use serde_json::{Value, json};

use super::baselines::switches;
use crate::support::*;

#[test]
fn changes_in_tool_definitions_are_shown_and_breaking_ones_marked() {
    let input = |properties: Value, required: Value| {
        json!({
            "inputSchema": {"type": "object", "properties": properties, "required": required},
        })
    };
    let one = |schema: Value| input(json!({"a": schema}), json!([]));
    let output = |schema: Value| {
        json!({
            "inputSchema": {},
            "outputSchema": {"$defs": {"A": schema}, "properties": {"a": {"$ref": "#/$defs/A"}}},
        })
    };
    let text = json!({"type": "string"});
    let number = json!({"type": "number"});
    let changes = [
        (one(text.clone()), Value::Null, "removed", true),
        (Value::Null, one(text.clone()), "added", false),
        (
            input(json!({}), json!([])),
            one(text.clone()),
            "the argument `a` is new",
            false,
        ),
        (
            input(json!({}), json!([])),
            input(json!({"a": text}), json!(["a"])),
            "is new and required",
            true,
        ),
        (
            one(text.clone()),
            input(json!({"a": text}), json!(["a"])),
            "is required now",
            true,
        ),
        (
            input(json!({"a": text}), json!(["a"])),
            one(text.clone()),
            "is no longer required",
            false,
        ),
        (one(text.clone()), input(json!({}), json!([])), "is gone", true),
        (
            one(text.clone()),
            one(number.clone()),
            "was string, and is number",
            true,
        ),
        (
            one(json!({"type": "integer"})),
            one(number.clone()),
            "was integer, and is number",
            false,
        ),
        (
            one(text.clone()),
            one(json!({"anyOf": [text, {"type": "null"}]})),
            "is null or string",
            false,
        ),
        (
            one(json!({"enum": [1, 2]})),
            one(json!({"enum": [1]})),
            "was 1 or 2, and is 1",
            true,
        ),
        (
            one(json!({"enum": [1]})),
            one(json!({"enum": [1, 2]})),
            "and is 1 or 2",
            false,
        ),
        (
            one(json!({"items": {"maximum": 9}})),
            one(json!({"items": {"maximum": 5}})),
            "`a[]` had the maximum 9, and has 5",
            true,
        ),
        (
            one(json!({"minLength": 9})),
            one(json!({"minLength": 5})),
            "minLength 9",
            false,
        ),
        (
            output(text.clone()),
            output(json!({"type": ["string", "null"]})),
            "the result's `a` was string",
            true,
        ),
        (
            output(number),
            output(json!({"type": "integer"})),
            "the result's `a` was number",
            false,
        ),
        (
            json!({"inputSchema": {}, "description": "Old"}),
            json!({"inputSchema": {}, "description": "New"}),
            "its description changed",
            false,
        ),
        (
            json!({"inputSchema": {}, "annotations": {"readOnlyHint": true}}),
            json!({"inputSchema": {}}),
            "no longer marked read-only",
            true,
        ),
    ];
    let mut project = Project::new();
    let before: Vec<&Value> = changes.iter().map(|(old, ..)| old).collect();
    let after: Vec<&Value> = changes.iter().map(|(_, new, ..)| new).collect();
    for definitions in [before, after] {
        let mut tools = Vec::new();
        for (index, definition) in definitions.into_iter().enumerate() {
            if !definition.is_null() {
                let mut tool = definition.clone();
                tool["name"] = json!(format!("t{index}"));
                tools.push(tool);
            }
        }
        project = project.fixture(&[&format!("--tools={}", json!(tools))], "");
        switches(&project, "a").run("").passed();
    }
    let found = project.mcp_t("compare --json").passed().json["tool_changes"]
        .as_array()
        .unwrap()
        .clone();
    for (index, (.., words, is_breaking)) in changes.iter().enumerate() {
        let change = found
            .iter()
            .find(|change| change["tool"] == format!("t{index}"))
            .expect(words);
        assert_has(change["change"].as_str().unwrap(), words);
        assert_eq!(change["breaking"], *is_breaking, "{words}");
    }
    assert_eq!(found.len(), changes.len());
}
