//! Eval files: one prompt to the agent, and what it must call and say.

use serde_json::{Value, json};

use super::{read_context, read_label};
use crate::suite::file::{Field, Fields, Problem, literal_text};

const MODELS: [(&str, &str); 4] = [
    ("claude-4-opus", "anthropic/claude-opus-4-0"),
    ("claude-4-sonnet", "anthropic/claude-sonnet-4-0"),
    ("gpt-4o", "openai/gpt-4o"),
    ("gpt-4.1", "openai/gpt-4.1"),
];

pub fn read(fields: &mut Fields) -> Value {
    let name = fields.require("suite").and_then(read_label);
    let model = fields.read("model", read_label);
    let model = model
        .map(|theirs| MODELS.iter().find(|(known, _)| *known == theirs).map_or(theirs, |(_, ours)| (*ours).to_owned()));
    let tests = fields.require("tests").map(Field::items).unwrap_or_default();
    let cases = tests.into_iter().map(|test| test.object("a test", |fields| read_test(test, fields)));
    json!({
        "suite_id": name,
        "name": name,
        "description": fields.read("description", read_label),
        "models": model.map(|model| json!({"agent": model})),
        "test_cases": crate::suite::import::with_own_ids(cases.collect()),
    })
}

fn read_tool(field: Field) -> Option<String> {
    field.parsed(|name| match name.contains("://") {
        true => Err("the agent reads a resource through a tool, so assert on its answer instead".to_owned()),
        false => Ok(literal_text(&globset::escape(name))),
    })
}

fn read_call(call: Field) -> Option<Value> {
    call.object("`must_call`", |fields| {
        let with = fields.read("args", read_context).filter(|with| *with != json!({}));
        Some(call.becomes(json!({"name": fields.require("tool").and_then(read_tool)?, "exact": with.as_ref().map(|_| true), "with": with})))
    })
}

fn read_test(test: Field, fields: &mut Fields) -> Value {
    let some = |items: Vec<Value>| Some(items).filter(|items| !items.is_empty());
    let read_assertions =
        |field: Field| {
            field.object("`assertions`", |fields| {
                let called = some(fields.list("must_call", read_call));
                let never = some(fields.list("must_not_call", |name| Some(read_tool(name)?.into())));
                let answer =
                    [("answer_contains", "matches"), ("answer_not_contains", "not_matches")].map(|(theirs, ours)| {
                        fields.list(theirs, |text| {
                            Some(text.becomes(
                                json!({"path": "$.text", ours: format!("(?i){}", regex::escape(&text.prose()?))}),
                            ))
                        })
                    });
                let tools = (called.is_some() || never.is_some())
                    .then(|| field.becomes(json!({"called": called, "never": never})));
                if tools.is_none() && answer.iter().all(Vec::is_empty) {
                    fields.complain_if_sound(Problem::new("this test checks nothing, so it could never fail"));
                }
                (tools, some(answer.concat()))
            })
        };
    let (tools, answer) = fields.require("assertions").map(read_assertions).unwrap_or_default();
    test.becomes(json!({
        "test_id": fields.require("name").and_then(read_label),
        "description": fields.read("description", read_label),
        "user_context": fields.read("user_context", read_context),
        "steps": [{"say": fields.require("prompt").and_then(read_label)}],
        "expect_tools": tools,
        "expect_answer": answer,
    }))
}
