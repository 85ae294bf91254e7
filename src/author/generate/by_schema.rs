//! Deterministic cases from the schemas alone: what they allow must not crash, and what they forbid must be refused.

use serde_json::{Map, Value, json};

use super::options::{Draft, GenerateOptions};
use super::summary::Proof;
use crate::expect::Schema;
use crate::mcp::verbatim::FOREIGN_ORIGIN;
use crate::mcp::{Tool, UriTemplate};
use crate::servers::ServerInventory;
use crate::util::json::sample;
use crate::util::json::sample::Sampler;

const MAX_CASES_PER_TOOL: usize = 30;
const MAX_RESOURCES: usize = 10;
/// A larger bound is usually that of the number type, and a call with it could keep a tool busy for long.
const MAX_EDGE: f64 = 10_000.0;
const MAX_TEXT_LENGTH: u64 = 300;

/// How arguments depart from valid ones, the most telling way first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Departure {
    MissingField,
    WrongType,
    Edge,
}

impl Departure {
    /// A tool's valid call has rank 0, and resources and prompts have rank 1.
    fn rank(self) -> usize {
        match self {
            Self::MissingField => 2,
            Self::WrongType => 3,
            Self::Edge => 4,
        }
    }
}

struct Variant {
    departure: Departure,
    label: String,
    arguments: Value,
}

pub fn for_tools(inventory: &ServerInventory, options: &GenerateOptions) -> Vec<Draft> {
    let mut tools = options.tools(inventory);
    tools.retain(|tool| options.is_in_focus(&tool.definition));
    tools.into_iter().flat_map(for_tool).collect()
}

/// A suite that is updated gets none.
pub fn for_resources_and_prompts(inventory: &ServerInventory, options: &GenerateOptions) -> Vec<Draft> {
    if options.existing.is_some() {
        return Vec::new();
    }
    let is_wanted = |definition: &&Value| options.is_in_focus(definition);
    let mut drafts = Vec::new();
    drafts.extend(
        inventory
            .resources
            .iter()
            .filter(is_wanted)
            .take(MAX_RESOURCES)
            .filter_map(for_resource),
    );
    drafts.extend(
        inventory
            .templates
            .iter()
            .filter(is_wanted)
            .take(MAX_RESOURCES)
            .filter_map(for_template),
    );
    drafts.extend(inventory.prompts.iter().filter(is_wanted).filter_map(for_prompt));
    drafts
}

fn draft_without_tool(label: String, step: Value) -> Draft {
    Draft {
        label,
        tools: Vec::new(),
        rank: 1,
        case: json!({"tags": ["valid"], "steps": [step]}),
        proof: Proof::Untried,
    }
}

fn for_resource(resource: &Value) -> Option<Draft> {
    let uri = resource["uri"].as_str()?;
    // A client is meant to fetch a web address by itself.
    if uri.trim().is_empty() || uri.starts_with("https://") {
        return None;
    }
    let name = resource["name"].as_str().unwrap_or(uri);
    let step = json!({"read": uri, "expect": [{"path": "$.result.contents", "type": "array"}]});
    Some(draft_without_tool(format!("read {name}"), step))
}

fn for_template(listed: &Value) -> Option<Draft> {
    let template = UriTemplate::of_listed(listed)?;
    let name = listed["name"].as_str().unwrap_or(template.as_str());
    // The values are made up, so there may well be no such resource.
    let step = json!({"read": template.as_str(), "with": template.sample_values(), "allow_error": true});
    Some(draft_without_tool(format!("read template {name}"), step))
}

fn for_prompt(prompt: &Value) -> Option<Draft> {
    let name = prompt["name"].as_str().filter(|name| !name.trim().is_empty())?;
    let mut arguments = Map::new();
    for argument in prompt["arguments"].as_array().into_iter().flatten() {
        if argument["required"] == true
            && let Some(name) = argument["name"].as_str()
        {
            arguments.insert(name.to_owned(), "1".into());
        }
    }
    let step = if arguments.is_empty() {
        json!({"prompt": name, "expect": [{"path": "$.result.messages", "type": "array"}]})
    } else {
        json!({"prompt": name, "with": arguments, "allow_error": true})
    };
    Some(draft_without_tool(format!("prompt {name}"), step))
}

fn call_draft(tool: &Tool, label: &str, rank: usize, arguments: &Value, is_allowed: bool) -> Draft {
    let mut step = json!({"call": tool.name, "with": arguments});
    if is_allowed {
        step["allow_error"] = true.into();
    } else {
        step["expect_error"] = json!({"invalid_input": true});
    }
    let tag = if is_allowed { "valid" } else { "invalid" };
    Draft {
        label: format!("{} {label}", tool.name),
        tools: vec![tool.name.clone()],
        rank,
        case: json!({"tags": [tag], "steps": [step]}),
        proof: Proof::Untried,
    }
}

fn for_tool(tool: &Tool) -> Vec<Draft> {
    let sampler = Sampler::new(tool.input_schema(), FOREIGN_ORIGIN);
    let valid = sampler.arguments();
    let mut drafts = vec![call_draft(tool, "valid", 0, &valid, true)];
    // The schema itself says which side of an edge a value is on, whatever else it has to say about it.
    let Ok(schema) = Schema::compile(tool.input_schema()) else {
        return drafts;
    };
    let variants = variants(tool, &sampler, &valid);
    let mut sent = vec![valid];
    for Variant {
        departure,
        label,
        arguments,
    } in variants
    {
        if drafts.len() == MAX_CASES_PER_TOOL {
            break;
        }
        let is_allowed = schema.check(&arguments).is_ok();
        let is_worth_a_case = !is_allowed || departure == Departure::Edge;
        if is_worth_a_case && !sent.contains(&arguments) {
            drafts.push(call_draft(tool, &label, departure.rank(), &arguments, is_allowed));
            sent.push(arguments);
        }
    }
    drafts
}

/// Arguments that each differ from `valid` in one field.
fn variants(tool: &Tool, sampler: &Sampler, valid: &Value) -> Vec<Variant> {
    let schema = sampler.flat(tool.input_schema());
    let mut variants = Vec::new();
    for field in sample::required(&schema) {
        // A server may fill in a default that its schema calls required.
        if schema["properties"][field].get("default").is_some() {
            continue;
        }
        let mut arguments = valid.clone();
        if let Some(fields) = arguments.as_object_mut() {
            fields.shift_remove(field);
        }
        variants.push(Variant {
            departure: Departure::MissingField,
            label: format!("without {field}"),
            arguments,
        });
    }
    for (field, property) in sample::properties(&schema) {
        let property = sampler.flat(property);
        let mut add = |departure, what: &str, value| {
            let mut arguments = valid.clone();
            arguments[field] = value;
            variants.push(Variant {
                departure,
                label: format!("{field} {what}"),
                arguments,
            });
        };
        add(Departure::WrongType, "wrong type", value_of_wrong_type(&property));
        for (what, value) in [
            choice_edges(&property),
            number_edges(&property),
            length_edges(&property),
        ]
        .concat()
        {
            add(Departure::Edge, what, value);
        }
    }
    variants.sort_by_key(|variant| variant.departure);
    variants
}

/// Many servers take "1" for 1 or a JSON text for a list, so this is a value that nothing converts.
fn value_of_wrong_type(schema: &Value) -> Value {
    if sample::type_of(schema) == "object" {
        json!(7)
    } else {
        json!({"wrong": "type"})
    }
}

/// Values to try, each with words for it.
type Edges = Vec<(&'static str, Value)>;

fn choice_edges(schema: &Value) -> Edges {
    let choices = schema["enum"].as_array().map_or(&[][..], Vec::as_slice);
    let (Some(first), Some(last)) = (choices.first(), choices.last()) else {
        return Vec::new();
    };
    let mut edges = vec![("first choice", first.clone()), ("last choice", last.clone())];
    if choices.iter().all(Value::is_string) {
        edges.push(("not a choice", json!("mcp-t-made-up")));
    }
    edges
}

fn number_edges(schema: &Value) -> Edges {
    const STEPS_FROM_BOUND: [(&str, f64, &str); 8] = [
        ("minimum", 0.0, "at minimum"),
        ("minimum", -1.0, "below minimum"),
        ("maximum", 0.0, "at maximum"),
        ("maximum", 1.0, "above maximum"),
        ("exclusiveMinimum", 1.0, "above minimum"),
        ("exclusiveMinimum", 0.0, "at minimum"),
        ("exclusiveMaximum", -1.0, "below maximum"),
        ("exclusiveMaximum", 0.0, "at maximum"),
    ];
    let mut edges = Vec::new();
    if !matches!(sample::type_of(schema), "integer" | "number") {
        return edges;
    }
    for (keyword, step, what) in STEPS_FROM_BOUND {
        if let Some(bound) = schema[keyword].as_f64()
            && bound.abs() <= MAX_EDGE
        {
            let number = bound + step;
            edges.push((
                what,
                if number.fract() == 0.0 {
                    json!(number as i64)
                } else {
                    json!(number)
                },
            ));
        }
    }
    edges
}

fn length_edges(schema: &Value) -> Edges {
    let mut edges = Vec::new();
    for (keyword, step, what) in [("minLength", -1, "too short"), ("maxLength", 1, "too long")] {
        if let Some(length) = schema[keyword]
            .as_u64()
            .and_then(|bound| bound.checked_add_signed(step))
            && length <= MAX_TEXT_LENGTH
        {
            edges.push((what, "a".repeat(length as usize).into()));
        }
    }
    edges
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_sides_of_a_bound_are_tried_unless_it_is_huge() {
        let edges = number_edges(&json!({"type": "integer", "minimum": 1, "maximum": u32::MAX}));
        assert_eq!(edges, [("at minimum", json!(1)), ("below minimum", json!(0))]);
    }

    #[test]
    fn no_text_is_shorter_than_an_empty_one() {
        let edges = length_edges(&json!({"type": "string", "minLength": 0, "maxLength": 2}));
        assert_eq!(edges, [("too long", json!("aaa"))]);
    }
}
