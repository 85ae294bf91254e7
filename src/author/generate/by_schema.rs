//! Deterministic cases from the schemas alone: what they allow must not crash, and what they forbid must be refused.

use serde_json::{Value, json};

use super::{Draft, GenerateOptions};
use crate::expect::Schema;
use crate::mcp::{Tool, UriTemplate};
use crate::servers::ServerInventory;
use crate::servers::probe::FOREIGN_ORIGIN;
use crate::util::json::sample;
use crate::util::json::sample::Sampler;

const MAX_CASES_PER_TOOL: usize = 30;
const MAX_RESOURCES: usize = 10;
/// A larger bound is usually that of the number type, and a call with it could keep a tool busy for long.
const MAX_EDGE: f64 = 10_000.0;

fn draft(label: String, tools: &[&str], rank: usize, tag: &str, step: Value) -> Draft {
    Draft {
        label,
        tools: tools.iter().map(|tool| (*tool).to_owned()).collect(),
        rank,
        case: json!({"tags": [tag], "steps": [step]}),
    }
}

/// With `for_tools` false, only the cases for resources and prompts.
pub fn drafts(offer: &ServerInventory, generate_options: &GenerateOptions, for_tools: bool) -> Vec<Draft> {
    let tools = generate_options
        .tools(offer)
        .into_iter()
        .filter(|tool| for_tools && generate_options.is_in_focus(&tool.definition));
    let mut drafts: Vec<Draft> = tools.flat_map(of_tool).collect();
    let is_wanted =
        |definition: &&Value| generate_options.existing.is_none() && generate_options.is_in_focus(definition);
    for resource in offer.resources.iter().filter(is_wanted).take(MAX_RESOURCES) {
        // A client is meant to fetch a web address by itself.
        let Some(uri) = resource["uri"].as_str().filter(|uri| !uri.trim().is_empty() && !uri.starts_with("https://"))
        else {
            continue;
        };
        let step = json!({"read": uri, "expect": [{"path": "$.result.contents", "type": "array"}]});
        drafts.push(draft(format!("read {}", resource["name"].as_str().unwrap_or(uri)), &[], 1, "valid", step));
    }
    for listed in offer.templates.iter().filter(is_wanted).take(MAX_RESOURCES) {
        let Some(template) = UriTemplate::of_listed(listed) else { continue };
        // The values are made up, so there may well be no such resource.
        let step = json!({"read": template.as_str(), "with": template.sample_values(), "allow_error": true});
        let name = listed["name"].as_str().unwrap_or(template.as_str());
        drafts.push(draft(format!("read template {name}"), &[], 1, "valid", step));
    }
    for prompt in offer.prompts.iter().filter(is_wanted) {
        let Some(name) = prompt["name"].as_str().filter(|name| !name.trim().is_empty()) else { continue };
        let required =
            prompt["arguments"].as_array().into_iter().flatten().filter(|argument| argument["required"] == true);
        let with: Value = required.filter_map(|argument| Some((argument["name"].as_str()?, "1"))).collect();
        let step = match with == json!({}) {
            true => json!({"prompt": name, "expect": [{"path": "$.result.messages", "type": "array"}]}),
            false => json!({"prompt": name, "with": with, "allow_error": true}),
        };
        drafts.push(draft(format!("prompt {name}"), &[], 1, "valid", step));
    }
    drafts
}

fn of_tool(tool: &Tool) -> Vec<Draft> {
    let (name, sampler) = (tool.name.as_str(), Sampler::new(tool.input_schema(), FOREIGN_ORIGIN));
    let (schema, valid) = (sampler.flat(tool.input_schema()), sampler.arguments());
    let first = json!({"call": name, "with": valid, "allow_error": true});
    let mut variants: Vec<(usize, String, Value)> = Vec::new();
    // A server may fill in a default that its schema calls required.
    for field in sample::required(&schema).filter(|field| schema["properties"][field].get("default").is_none()) {
        let mut without = valid.clone();
        without.as_object_mut().map(|fields| fields.shift_remove(field));
        variants.push((1, format!("without {field}"), without));
    }
    for (field, property) in sample::properties(&schema) {
        for (rank, what, value) in values(&sampler.flat(property)) {
            let mut arguments = valid.clone();
            arguments[field] = value;
            variants.push((rank, format!("{field} {what}"), arguments));
        }
    }
    variants.sort_by_key(|(rank, ..)| *rank);
    // The schema itself says which side of an edge a value is on, whatever else it has to say about it.
    let (judge, mut sent) = (Schema::compile(tool.input_schema()).ok(), vec![valid]);
    let others = variants.into_iter().filter_map(|(rank, what, arguments)| {
        let is_allowed = judge.as_ref()?.check(&arguments).is_ok();
        if sent.contains(&arguments) || is_allowed && rank <= 2 {
            return None;
        }
        sent.push(arguments.clone());
        let (tag, key, outcome) = if is_allowed {
            ("valid", "allow_error", json!(true))
        } else {
            ("invalid", "expect_error", json!({"invalid_input": true}))
        };
        Some(draft(
            format!("{name} {what}"),
            &[name],
            rank + 1,
            tag,
            json!({"call": name, "with": arguments, key: outcome}),
        ))
    });
    std::iter::once(draft(format!("{name} valid"), &[name], 0, "valid", first))
        .chain(others)
        .take(MAX_CASES_PER_TOOL)
        .collect()
}

/// Values to try for one property, each with its rank and a word for it.
fn values(schema: &Value) -> Vec<(usize, &'static str, Value)> {
    let kind = sample::type_of(schema);
    // Many servers take "1" for 1 or a JSON text for a list, so the wrong value is one that nothing converts.
    let mut values = vec![(2, "wrong type", if kind == "object" { json!(7) } else { json!({"wrong": "type"}) })];
    if let Some(choices @ [first, .., last] | choices @ [first @ last]) = schema["enum"].as_array().map(Vec::as_slice) {
        values.extend([(3, "first choice", first.clone()), (3, "last choice", last.clone())]);
        values.extend(choices.iter().all(Value::is_string).then(|| (3, "not a choice", json!("mcp-t-made-up"))));
    }
    let number = |number: f64| if number.fract() == 0.0 { json!(number as i64) } else { json!(number) };
    let edges = [
        ("minimum", [(0.0, "at minimum"), (-1.0, "below minimum")]),
        ("maximum", [(0.0, "at maximum"), (1.0, "above maximum")]),
        ("exclusiveMinimum", [(1.0, "above minimum"), (0.0, "at minimum")]),
        ("exclusiveMaximum", [(-1.0, "below maximum"), (0.0, "at maximum")]),
    ];
    for (keyword, sides) in edges.into_iter().filter(|_| matches!(kind, "integer" | "number")) {
        let bound = schema[keyword].as_f64().filter(|bound| bound.abs() <= MAX_EDGE);
        values.extend(bound.into_iter().flat_map(|bound| sides.map(|(step, what)| (3, what, number(bound + step)))));
    }
    for (keyword, step, what) in [("minLength", -1, "too short"), ("maxLength", 1, "too long")] {
        let length =
            schema[keyword].as_u64().and_then(|bound| bound.checked_add_signed(step)).filter(|length| *length <= 300);
        values.extend(length.map(|length| (3, what, "a".repeat(length as usize).into())));
    }
    values
}
