//! Eval files: one prompt to the agent, and what it must call and say.

use serde_json::{Value, json};

use super::values::read_object;
use crate::suite::file::{Field, Fields, Problem, literal_text};
use crate::suite::import::shared::{read_label, unless_empty, with_distinct_ids};

/// Their names of models, and ours.
const MODELS: [(&str, &str); 4] = [
    ("claude-4-opus", "anthropic/claude-opus-4-0"),
    ("claude-4-sonnet", "anthropic/claude-sonnet-4-0"),
    ("gpt-4o", "openai/gpt-4o"),
    ("gpt-4.1", "openai/gpt-4.1"),
];

pub fn read(fields: &mut Fields) -> Value {
    let name = fields.require("suite").and_then(read_label);
    let model = fields.read("model", read_label).map(our_model_name);
    let tests = fields.require("tests").map(Field::items).unwrap_or_default();
    let cases = tests
        .into_iter()
        .map(|test| test.object("a test", |fields| read_test(test, fields)));
    json!({
        "suite_id": name,
        "name": name,
        "description": fields.read("description", read_label),
        "models": model.map(|model| json!({"agent": model})),
        "test_cases": with_distinct_ids(cases.collect()),
    })
}

fn our_model_name(theirs: String) -> String {
    match MODELS.iter().find(|(known, _)| *known == theirs) {
        Some((_, ours)) => (*ours).to_owned(),
        None => theirs,
    }
}

fn read_tool(field: Field) -> Option<String> {
    let name = field.text()?;
    if name.contains("://") {
        return field.refuse(
            &name,
            "the agent reads a resource through a tool, so assert on its answer instead",
        );
    }
    Some(literal_text(&globset::escape(name.trim())))
}

fn read_call(call: Field) -> Option<Value> {
    call.object("`must_call`", |fields| {
        let with = fields.read("args", read_object).filter(|with| *with != json!({}));
        let name = fields.require("tool").and_then(read_tool)?;
        Some(call.becomes(json!({"name": name, "exact": with.is_some().then_some(true), "with": with})))
    })
}

/// `test` is `matches` or `not_matches`. MXCP compares without regard to letter case.
fn read_answer_text(field: Field, test: &str) -> Option<Value> {
    let pattern = format!("(?i){}", regex::escape(&field.prose()?));
    Some(field.becomes(json!({"path": "$.text", test: pattern})))
}

#[derive(Default)]
struct EvalExpectations {
    tools: Option<Value>,
    answer: Vec<Value>,
}

fn read_expectations(field: Field) -> EvalExpectations {
    field.object("`assertions`", |fields| {
        let called = fields.list("must_call", read_call);
        let never = fields.list("must_not_call", read_tool);
        let mut answer = fields.list("answer_contains", |text| read_answer_text(text, "matches"));
        answer.extend(fields.list("answer_not_contains", |text| read_answer_text(text, "not_matches")));
        let mut tools = None;
        if !called.is_empty() || !never.is_empty() {
            tools = Some(field.becomes(json!({"called": unless_empty(called), "never": unless_empty(never)})));
        } else if answer.is_empty() {
            fields.complain_if_sound(Problem::new("this test checks nothing, so it could never fail"));
        }
        EvalExpectations { tools, answer }
    })
}

fn read_test(test: Field, fields: &mut Fields) -> Value {
    let expected = fields.require("assertions").map(read_expectations).unwrap_or_default();
    test.becomes(json!({
        "test_id": fields.require("name").and_then(read_label),
        "description": fields.read("description", read_label),
        "user_context": fields.read("user_context", read_object),
        "steps": [{"say": fields.require("prompt").and_then(read_label)}],
        "expect_tools": expected.tools,
        "expect_answer": unless_empty(expected.answer),
    }))
}
