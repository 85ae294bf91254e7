//! What can be scored from a server's lists alone.

use serde_json::{Value, json};

use super::{Measure, Rule, apply, beyond};
use crate::expect::Schema;
use crate::mcp::Tool;
use crate::record::estimated_tokens;
use crate::servers::ServerInventory;
use crate::util::json::sample;
use crate::util::json::sample::Sampler;

const NO_TOOLS: &str = "the server has no tools";

fn of_tools(offer: &ServerInventory, has: impl Fn(&Tool) -> bool) -> Vec<(String, bool)> {
    offer.tools.iter().map(|tool| (tool.name.clone(), has(tool))).collect()
}

/// Each argument's schema comes with its references folded in.
fn of_arguments(offer: &ServerInventory, has: impl Fn(&Value) -> bool) -> Vec<(String, bool)> {
    let of_tool = |tool: &Tool| {
        let sampler = Sampler::new(tool.input_schema(), "");
        let whole = sampler.flat(tool.input_schema());
        sample::properties(&whole)
            .map(|(name, schema)| (format!("{}.{name}", tool.name), has(&sampler.flat(schema))))
            .collect::<Vec<_>>()
    };
    offer.tools.iter().flat_map(of_tool).collect()
}

fn words_in(item: &Value) -> usize {
    // Many scripts put no spaces between words.
    item["description"]
        .as_str()
        .map_or(0, |text| text.split_whitespace().count().max(text.chars().filter(|c| !c.is_ascii()).count() / 2))
}

pub fn documentation(offer: &ServerInventory) -> Measure {
    let others = [&offer.resources, &offer.templates, &offer.prompts].into_iter().flatten();
    let others =
        others.map(|item| (item["name"].as_str().unwrap_or_default().to_owned(), words_in(item) > 0)).collect();
    let rules = vec![
        Rule {
            share: 60.0,
            things: of_tools(offer, |tool| words_in(&tool.definition) >= 3),
            problem: "tools have a description of under three words",
            fix: "Say what each does and when to use it.",
        },
        Rule {
            share: 30.0,
            things: of_arguments(offer, |schema| words_in(schema) > 0),
            problem: "arguments have no description",
            fix: "Give each a `description`, with its form or an example.",
        },
        Rule {
            share: 10.0,
            things: others,
            problem: "resources and prompts have no description",
            fix: "Give each a `description`.",
        },
    ];
    apply(rules, "the server offers nothing")
}

pub fn schemas(offer: &ServerInventory) -> Measure {
    let is_malformed =
        |tool: &Tool| offer.warnings.iter().any(|warning| warning.starts_with(&format!("tool `{}`: ", tool.name)));
    let is_valid = |tool: &Tool| {
        tool.input_schema()["type"] == "object" && Schema::compile(tool.input_schema()).is_ok() && !is_malformed(tool)
    };
    let is_typed = |schema: &Value| ["type", "enum", "const"].iter().any(|key| schema.get(key).is_some());
    let has_hints = |tool: &Tool| {
        ["readOnlyHint", "destructiveHint"].iter().any(|key| tool.definition["annotations"][key].is_boolean())
    };
    let rules = vec![
        Rule {
            share: 30.0,
            things: of_tools(offer, is_valid),
            problem: "tools have an invalid input schema",
            fix: "Make it a valid JSON Schema with `type: object`.",
        },
        Rule {
            share: 35.0,
            things: of_arguments(offer, is_typed),
            problem: "arguments have no type",
            fix: "Give each a `type` or an `enum`.",
        },
        Rule {
            share: 25.0,
            things: of_tools(offer, has_hints),
            problem: "tools do not say whether they write",
            fix: "Set `readOnlyHint` or `destructiveHint` in `annotations`.",
        },
        Rule {
            share: 10.0,
            things: of_tools(offer, |tool| tool.definition["outputSchema"].is_object()),
            problem: "tools have no output schema",
            fix: "Add an `outputSchema`, and return structured content.",
        },
    ];
    apply(rules, NO_TOOLS)
}

pub fn token_cost(offer: &ServerInventory) -> Measure {
    let tokens =
        |tool: &Tool| estimated_tokens(&json!([tool.name, tool.description(), tool.input_schema()]).to_string());
    let largest = offer.tools.iter().max_by_key(|tool| tokens(tool)).ok_or(NO_TOOLS)?;
    let total: usize = offer.tools.iter().map(tokens).sum();
    let problem = format!(
        "the tool list takes about {total} tokens of every request, of which `{}` takes {}",
        largest.name,
        tokens(largest)
    );
    Ok(Vec::from_iter(beyond(
        total as f64,
        (2000.0, 20_000.0),
        1.0,
        problem,
        "Shorten the longest definitions, or offer fewer tools.",
    )))
}
