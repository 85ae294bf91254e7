//! A server's manual: its tools, resources and prompts, with examples from runs.

mod render;

use std::collections::HashMap;

use serde_json::Value;

use super::sheets::Sheet;
use crate::mcp::Tool;
use crate::record::McpCall;
use crate::servers::ServerInventory;
use crate::util::json::sample::Sampler;
use crate::util::json::{as_text, sample};
use crate::util::{json, text};

const MAX_DEPTH: usize = 6;
const MAX_FIELDS: usize = 300;
const MAX_EXAMPLE_CHARS: usize = 1500;
const LIMITS: [&str; 12] = [
    "default",
    "format",
    "pattern",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "examples",
];

enum Block {
    Heading(usize, String),
    Text(String),
    Code(String),
    Table(Sheet),
}

pub struct Manual(Vec<Block>);

/// A row for each field of a schema, with dotted names for nested ones.
struct Fields<'a> {
    root: &'a Value,
    rows: Vec<Vec<String>>,
    /// The references that are being unfolded, so that a recursive one ends.
    within: Vec<String>,
}

impl Fields<'_> {
    fn of(schema: &Value, first: &'static str) -> Block {
        let mut fields = Fields { root: schema, rows: Vec::new(), within: Vec::new() };
        fields.add_all(schema, "");
        Block::Table(Sheet { head: vec![first, "Type", "Required", "Description"], rows: fields.rows })
    }

    fn kind(&self, schema: &Value, depth: usize) -> String {
        let one = |branch: &Value| match (branch.get("enum").or(branch.get("const")), branch.get("items")) {
            (Some(values), _) => json::one_or_all(values).iter().map(Value::to_string).collect(),
            (_, Some(items)) if depth < MAX_DEPTH => vec![format!("list of {}", self.kind(items, depth + 1))],
            _ => branch
                .get("type")
                .map(json::one_or_all)
                .unwrap_or_default()
                .iter()
                .map(|name| as_text(name).into_owned())
                .collect(),
        };
        let mut kinds: Vec<String> =
            json::alternatives(schema, self.root, 0).into_iter().take(8).flat_map(one).collect();
        kinds.dedup();
        if kinds.is_empty() { "any".to_owned() } else { text::excerpt(&kinds.join(" or "), 300) }
    }

    fn add_all(&mut self, schema: &Value, path: &str) {
        for branch in json::alternatives(schema, self.root, 0) {
            if branch["$ref"].as_str().is_some_and(|target| self.within.iter().any(|open| open == target)) {
                return;
            }
        }
        let (depth, branches) = (self.within.len(), json::alternatives(schema, self.root, 0));
        if path.matches(['.', '[']).count() > MAX_DEPTH {
            return;
        }
        self.within.extend(branches.iter().filter_map(|branch| branch["$ref"].as_str()).map(str::to_owned));
        for branch in branches {
            branch.get("items").into_iter().for_each(|items| self.add_all(items, &format!("{path}[]")));
            for (name, field) in sample::properties(branch) {
                self.add(
                    field,
                    if path.is_empty() { name.clone() } else { format!("{path}.{name}") },
                    sample::required(branch).any(|own| own == name),
                );
            }
        }
        self.within.truncate(depth);
    }

    fn add(&mut self, field: &Value, path: String, is_required: bool) {
        if self.rows.len() >= MAX_FIELDS || self.rows.iter().any(|row| row[0] == path) {
            return;
        }
        let flat = Sampler::new(self.root, "").flat(field);
        let limits = LIMITS
            .iter()
            .filter_map(|key| Some(format!("{key}: {}", flat.get(key).filter(|value| !value.is_null())?)))
            .collect::<Vec<_>>()
            .join(", ");
        let limits = if limits.is_empty() { limits } else { format!(" ({limits})") };
        let description = format!("{}{limits}", flat["description"].as_str().unwrap_or_default());
        self.rows.push(vec![
            path.clone(),
            self.kind(field, 0),
            if is_required { "yes" } else { "" }.to_owned(),
            description.trim().to_owned(),
        ]);
        self.add_all(field, &path);
    }
}

fn text_of(item: &Value, key: &str) -> String {
    item[key].as_str().unwrap_or_default().to_owned()
}

fn of_tool(tool: &Tool, example: Option<&McpCall>) -> Vec<Block> {
    let hints = [
        ("readOnlyHint", "only reads"),
        ("destructiveHint", "may destroy data"),
        ("idempotentHint", "is safe to repeat"),
        ("openWorldHint", "reaches outside systems"),
    ];
    let hints: Vec<&str> = hints
        .into_iter()
        .filter(|(key, _)| tool.definition["annotations"][key] == true)
        .map(|(_, words)| words)
        .collect();
    let mut blocks = vec![Block::Heading(3, tool.name.clone()), Block::Text(tool.description().to_owned())];
    blocks
        .extend((!hints.is_empty()).then(|| Block::Text(format!("The server says that it {}.", hints.join(", and ")))));
    blocks.push(Fields::of(tool.input_schema(), "Argument"));
    blocks.extend(tool.definition.get("outputSchema").map(|schema| Fields::of(schema, "Result")));
    if let Some(example) = example {
        let reply = serde_json::from_str::<Value>(&example.text()).map_or(example.text(), |data| format!("{data:#}"));
        let code = |text: &str| Block::Code(text::cut_middle(text, MAX_EXAMPLE_CHARS).into_owned());
        blocks.extend([
            Block::Text("In a test run, these arguments:".to_owned()),
            code(&format!("{:#}", example.params["arguments"])),
            Block::Text("gave:".to_owned()),
            code(&reply),
        ]);
    }
    blocks
}

impl Manual {
    pub fn of(name: &str, offer: &ServerInventory, examples: &HashMap<String, McpCall>) -> Self {
        let title =
            format!("{} {}", offer.name.as_deref().unwrap_or(name), offer.version.as_deref().unwrap_or_default());
        let mut blocks = vec![
            Block::Heading(1, title.trim().to_owned()),
            Block::Text(offer.instructions.clone().unwrap_or_default()),
        ];
        let mut section = |title: &str, own: Vec<Block>| {
            blocks.extend((!own.is_empty()).then(|| Block::Heading(2, title.to_owned())).into_iter().chain(own))
        };
        section("Tools", offer.tools.iter().flat_map(|tool| of_tool(tool, examples.get(&tool.name))).collect());
        let row = |item: &Value| {
            vec![
                text_of(item, "uri") + &text_of(item, "uriTemplate"),
                text_of(item, "name"),
                text_of(item, "mimeType"),
                text_of(item, "description"),
            ]
        };
        let rows: Vec<_> = offer.resources.iter().chain(&offer.templates).map(row).collect();
        section(
            "Resources",
            Vec::from_iter(
                (!rows.is_empty())
                    .then(|| Block::Table(Sheet { head: vec!["URI", "Name", "Type", "Description"], rows })),
            ),
        );
        let of_prompt = |prompt: &Value| {
            let row = |one: &Value| {
                vec![
                    text_of(one, "name"),
                    if one["required"] == true { "yes" } else { "" }.to_owned(),
                    text_of(one, "description"),
                ]
            };
            let arguments = Sheet {
                head: vec!["Argument", "Required", "Description"],
                rows: prompt["arguments"].as_array().into_iter().flatten().map(row).collect(),
            };
            [
                Block::Heading(3, text_of(prompt, "name")),
                Block::Text(text_of(prompt, "description")),
                Block::Table(arguments),
            ]
        };
        section("Prompts", offer.prompts.iter().flat_map(of_prompt).collect());
        blocks.retain(|block| {
            !matches!(block, Block::Text(text) if text.trim().is_empty())
                && !matches!(block, Block::Table(sheet) if sheet.rows.is_empty())
        });
        Self(blocks)
    }
}
