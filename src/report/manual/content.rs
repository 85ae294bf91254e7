//! What the manual says, as blocks that either format can lay out.

use std::collections::HashMap;

use serde_json::Value;

use super::fields;
use crate::mcp::Tool;
use crate::record::McpCall;
use crate::report::sheets::Sheet;
use crate::servers::ServerInventory;
use crate::util::text;

const MAX_EXAMPLE_CHARS: usize = 1500;
const HINTS: [(&str, &str); 4] = [
    ("readOnlyHint", "only reads"),
    ("destructiveHint", "may destroy data"),
    ("idempotentHint", "is safe to repeat"),
    ("openWorldHint", "reaches outside systems"),
];

pub(super) enum Block {
    Heading { level: usize, title: String },
    Text(String),
    Code(String),
    Table(Sheet),
}

pub struct Manual {
    pub(super) blocks: Vec<Block>,
}

impl Manual {
    /// `name` stands in if the server gives none. `examples` are by tool.
    pub fn of(name: &str, inventory: &ServerInventory, examples: &HashMap<String, McpCall>) -> Self {
        let name = inventory.name.as_deref().unwrap_or(name);
        let version = inventory.version.as_deref().unwrap_or_default();
        let mut manual = Self { blocks: Vec::new() };
        manual.heading(1, format!("{name} {version}").trim());
        manual.text(inventory.instructions.as_deref().unwrap_or_default());

        if !inventory.tools.is_empty() {
            manual.heading(2, "Tools");
        }
        for tool in inventory.tools.iter() {
            manual.add_tool(tool, examples.get(&tool.name));
        }

        let resources: Vec<_> = inventory
            .resources
            .iter()
            .chain(&inventory.templates)
            .map(resource_row)
            .collect();
        if !resources.is_empty() {
            manual.heading(2, "Resources");
            manual.table(Sheet::new(&["URI", "Name", "Type", "Description"], resources));
        }

        if !inventory.prompts.is_empty() {
            manual.heading(2, "Prompts");
        }
        for prompt in &inventory.prompts {
            manual.add_prompt(prompt);
        }
        manual
    }

    fn add_tool(&mut self, tool: &Tool, example: Option<&McpCall>) {
        self.heading(3, &tool.name);
        self.text(tool.description());
        let mut claims = Vec::new();
        for (hint, claim) in HINTS {
            if tool.definition["annotations"][hint] == true {
                claims.push(claim);
            }
        }
        if !claims.is_empty() {
            self.text(&format!("The server says that it {}.", claims.join(", and ")));
        }
        self.table(fields::sheet(tool.input_schema(), "Argument"));
        if let Some(schema) = tool.definition.get("outputSchema") {
            self.table(fields::sheet(schema, "Result"));
        }
        if let Some(example) = example {
            let reply = example.text();
            self.text("In a test run, these arguments:");
            self.code(&format!("{:#}", example.params["arguments"]));
            self.text("gave:");
            match serde_json::from_str::<Value>(&reply) {
                Ok(data) => self.code(&format!("{data:#}")),
                Err(_) => self.code(&reply),
            }
        }
    }

    fn add_prompt(&mut self, prompt: &Value) {
        self.heading(3, &text_of(prompt, "name"));
        self.text(&text_of(prompt, "description"));
        let mut rows = Vec::new();
        for argument in prompt["arguments"].as_array().into_iter().flatten() {
            let required = if argument["required"] == true { "yes" } else { "" };
            rows.push(vec![
                text_of(argument, "name"),
                required.to_owned(),
                text_of(argument, "description"),
            ]);
        }
        self.table(Sheet::new(&["Argument", "Required", "Description"], rows));
    }

    fn heading(&mut self, level: usize, title: &str) {
        self.blocks.push(Block::Heading {
            level,
            title: title.to_owned(),
        });
    }

    fn text(&mut self, text: &str) {
        if !text.trim().is_empty() {
            self.blocks.push(Block::Text(text.to_owned()));
        }
    }

    fn code(&mut self, code: &str) {
        self.blocks
            .push(Block::Code(text::cut_middle(code, MAX_EXAMPLE_CHARS).into_owned()));
    }

    fn table(&mut self, sheet: Sheet) {
        if !sheet.rows.is_empty() {
            self.blocks.push(Block::Table(sheet));
        }
    }
}

fn text_of(item: &Value, key: &str) -> String {
    item[key].as_str().unwrap_or_default().to_owned()
}

/// Of a resource, which has a `uri`, or of a template, which has a `uriTemplate`.
fn resource_row(resource: &Value) -> Vec<String> {
    vec![
        text_of(resource, "uri") + &text_of(resource, "uriTemplate"),
        text_of(resource, "name"),
        text_of(resource, "mimeType"),
        text_of(resource, "description"),
    ]
}
