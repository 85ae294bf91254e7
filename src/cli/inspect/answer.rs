//! How the answer to each command is shown.

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::cli::call::Reply;
use crate::cli::output::Printable;
use crate::cli::portability::portability_table;
use crate::record::McpCall;
use crate::report::style::{DIM, PLAIN, WARNING, paint};
use crate::report::table::table;
use crate::toolbox::inspect::{Answer, USAGES};
use crate::util::json::sample;
use crate::util::text;

impl Serialize for Answer {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Tools(items) | Self::Resources(items) | Self::Prompts(items) => items.serialize(serializer),
            Self::Steps(steps) => serializer.collect_seq(steps.iter().map(Reply::of)),
            Self::Document(document) => document.serialize(serializer),
            Self::Agents(programs) => programs.serialize(serializer),
            Self::Reply(request) => Reply::of(request).serialize(serializer),
            Self::Said(exchange) => exchange.turns.last().serialize(serializer),
            Self::Saved { path, notes, .. } => {
                let notes: Value = notes.iter().map(ToString::to_string).collect();
                json!({"file": path, "notes": notes}).serialize(serializer)
            }
            Self::Help => USAGES.serialize(serializer),
        }
    }
}

impl Printable for Answer {
    fn render(&self) -> Vec<String> {
        match self {
            Self::Tools(tools) => listing(["Tool", "Arguments", "Description"], tools.iter().map(tool_row)),
            Self::Resources(resources) => listing(["URI", "Name", "Description"], resources.iter().map(resource_row)),
            Self::Prompts(prompts) => listing(["Prompt", "Arguments", "Description"], prompts.iter().map(prompt_row)),
            Self::Steps(steps) => listing(["Request", "Parameters", "Reply"], steps.iter().map(step_row)),
            Self::Document(document) => vec![paint(PLAIN, &format!("{document:#}"))],
            Self::Agents(programs) => vec![portability_table(programs)],
            Self::Reply(request) => {
                let mut lines = Reply::of(request).render();
                lines.push(paint(DIM, &text::seconds(request.ms / 1000.0)));
                lines
            }
            // The agent's words were shown as they came.
            Self::Said(exchange) => exchange
                .warnings
                .iter()
                .map(|warning| paint(WARNING, warning))
                .collect(),
            Self::Saved { path, steps, notes } => {
                let mut lines = vec![paint(
                    PLAIN,
                    &format!("Saved {} to {}.", text::count(*steps, "step"), path.display()),
                )];
                lines.extend(notes.iter().map(|note| paint(PLAIN, &note.to_string())));
                lines
            }
            Self::Help => {
                let rows = USAGES
                    .iter()
                    .map(|(name, usage, purpose)| [format!("{name} {usage}"), (*purpose).to_owned()]);
                listing(["Command", "What it does"], rows)
            }
        }
    }
}

fn listing<const COLUMNS: usize>(
    head: [&str; COLUMNS],
    rows: impl ExactSizeIterator<Item = [String; COLUMNS]>,
) -> Vec<String> {
    if rows.len() == 0 {
        return vec![paint(DIM, "There are none.")];
    }
    let paint_row = |row: [String; COLUMNS]| row.iter().map(|cell| paint(PLAIN, &text::excerpt(cell, 100))).collect();
    vec![table(&head, rows.map(paint_row))]
}

pub fn field(item: &Value, key: &str) -> String {
    item[key].as_str().unwrap_or_default().to_owned()
}

pub fn argument_names(prompt: &Value) -> Vec<String> {
    prompt["arguments"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|argument| field(argument, "name"))
        .collect()
}

fn tool_row(tool: &Value) -> [String; 3] {
    let schema = &tool["inputSchema"];
    let mut arguments = Vec::new();
    for (name, _) in sample::properties(schema) {
        let is_required = sample::required(schema).any(|required| required == name);
        arguments.push(if is_required { name.clone() } else { format!("[{name}]") });
    }
    [field(tool, "name"), arguments.join(" "), field(tool, "description")]
}

/// Of a resource or a template.
fn resource_row(item: &Value) -> [String; 3] {
    [
        field(item, "uri") + &field(item, "uriTemplate"),
        field(item, "name"),
        field(item, "description"),
    ]
}

fn prompt_row(prompt: &Value) -> [String; 3] {
    [
        field(prompt, "name"),
        argument_names(prompt).join(" "),
        field(prompt, "description"),
    ]
}

fn step_row(step: &McpCall) -> [String; 3] {
    [step.method.clone(), step.params.to_string(), step.text()]
}
