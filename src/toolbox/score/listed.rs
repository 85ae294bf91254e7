//! What can be scored from a server's lists alone.

use serde_json::{Value, json};

use super::measure::{Loss, Measure, NotMeasured, Rule, Scale, Subject, apply_rules};
use crate::expect::Schema;
use crate::mcp::Tool;
use crate::record::estimated_tokens;
use crate::servers::ServerInventory;
use crate::util::json::sample;
use crate::util::json::sample::Sampler;

const TOKENS_OF_TOOL_LIST: Scale = Scale {
    good: 2000.0,
    bad: 20_000.0,
};

fn of_tools(inventory: &ServerInventory, keeps_rule: impl Fn(&Tool) -> bool) -> Vec<Subject> {
    inventory
        .tools
        .iter()
        .map(|tool| Subject {
            name: tool.name.clone(),
            keeps_rule: keeps_rule(tool),
        })
        .collect()
}

/// Each argument's schema comes with its references folded in.
fn of_arguments(inventory: &ServerInventory, keeps_rule: impl Fn(&Value) -> bool) -> Vec<Subject> {
    let mut subjects = Vec::new();
    for tool in &inventory.tools {
        let sampler = Sampler::new(tool.input_schema(), "");
        let whole = sampler.flat(tool.input_schema());
        for (argument, schema) in sample::properties(&whole) {
            let name = format!("{}.{argument}", tool.name);
            subjects.push(Subject {
                name,
                keeps_rule: keeps_rule(&sampler.flat(schema)),
            });
        }
    }
    subjects
}

/// How many words its description has.
fn words_in(item: &Value) -> usize {
    let description = item["description"].as_str().unwrap_or_default();
    // Many scripts put no spaces between words.
    let letters_beyond_ascii = description.chars().filter(|letter| !letter.is_ascii()).count();
    description.split_whitespace().count().max(letters_beyond_ascii / 2)
}

pub fn documentation(inventory: &ServerInventory) -> Measure {
    let mut others = Vec::new();
    for item in inventory
        .resources
        .iter()
        .chain(&inventory.templates)
        .chain(&inventory.prompts)
    {
        let name = item["name"].as_str().unwrap_or_default().to_owned();
        others.push(Subject {
            name,
            keeps_rule: words_in(item) > 0,
        });
    }
    let rules = [
        Rule {
            share: 60.0,
            subjects: of_tools(inventory, |tool| words_in(&tool.definition) >= 3),
            problem: "tools have a description of under three words",
            fix: "Say what each does and when to use it.",
        },
        Rule {
            share: 30.0,
            subjects: of_arguments(inventory, |schema| words_in(schema) > 0),
            problem: "arguments have no description",
            fix: "Give each a `description`, with its form or an example.",
        },
        Rule {
            share: 10.0,
            subjects: others,
            problem: "resources and prompts have no description",
            fix: "Give each a `description`.",
        },
    ];
    apply_rules(&rules).ok_or(NotMeasured::NothingOffered)
}

pub fn schemas(inventory: &ServerInventory) -> Measure {
    let is_valid = |tool: &Tool| {
        let schema = tool.input_schema();
        schema["type"] == "object" && Schema::compile(schema).is_ok() && !inventory.malformed_tools.contains(&tool.name)
    };
    let is_typed = |schema: &Value| ["type", "enum", "const"].iter().any(|key| schema.get(key).is_some());
    let has_hints = |tool: &Tool| {
        ["readOnlyHint", "destructiveHint"]
            .iter()
            .any(|key| tool.definition["annotations"][key].is_boolean())
    };
    let rules = [
        Rule {
            share: 30.0,
            subjects: of_tools(inventory, is_valid),
            problem: "tools have an invalid input schema",
            fix: "Make it a valid JSON Schema with `type: object`.",
        },
        Rule {
            share: 35.0,
            subjects: of_arguments(inventory, is_typed),
            problem: "arguments have no type",
            fix: "Give each a `type` or an `enum`.",
        },
        Rule {
            share: 25.0,
            subjects: of_tools(inventory, has_hints),
            problem: "tools do not say whether they write",
            fix: "Set `readOnlyHint` or `destructiveHint` in `annotations`.",
        },
        Rule {
            share: 10.0,
            subjects: of_tools(inventory, |tool| tool.definition["outputSchema"].is_object()),
            problem: "tools have no output schema",
            fix: "Add an `outputSchema`, and return structured content.",
        },
    ];
    apply_rules(&rules).ok_or(NotMeasured::NoTools)
}

pub fn token_cost(inventory: &ServerInventory) -> Measure {
    let largest = inventory
        .tools
        .iter()
        .max_by_key(|tool| tokens_of(tool))
        .ok_or(NotMeasured::NoTools)?;
    let total: usize = inventory.tools.iter().map(tokens_of).sum();
    let Some(points) = TOKENS_OF_TOOL_LIST.lost_share(total as f64) else {
        return Ok(Vec::new());
    };
    let problem = format!(
        "the tool list takes about {total} tokens of every request, of which `{}` takes {}",
        largest.name,
        tokens_of(largest)
    );
    Ok(vec![Loss {
        points,
        problem,
        fix: "Shorten the longest definitions, or offer fewer tools.".to_owned(),
    }])
}

fn tokens_of(tool: &Tool) -> usize {
    estimated_tokens(&json!([tool.name, tool.description(), tool.input_schema()]).to_string())
}
