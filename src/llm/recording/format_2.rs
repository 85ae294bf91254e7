//! Format 2 holds what a role was given by the suite, the server and the other roles, and none of our own wording.

use serde_json::{Value, json};

use super::file::{Part, PartKind, numbered};
use crate::llm::message::{JudgeBrief, Message};
use crate::llm::request::Request;
use crate::llm::system_prompt::{Prompt, SystemPrompt};

/// The values of the simulated user's prompts that come from the case.
const PERSONA: [(&str, PartKind); 4] = [
    ("goal", PartKind::Goal),
    ("facts", PartKind::Facts),
    ("style", PartKind::Style),
    ("patience", PartKind::Patience),
];

pub fn parts(request: Request) -> Vec<Part> {
    let mut parts = prompt_parts(request.system);
    parts.extend(Part::of_tools(request));
    for message in request.messages {
        match message {
            Message::User(text) => parts.push(Part::new(PartKind::Message, text)),
            Message::Brief(brief) => parts.extend(brief_parts(brief)),
            Message::Results(results) => parts.extend(results.iter().map(Part::of_result)),
            Message::Framing(_) | Message::Assistant(_) => {}
        }
    }
    parts
}

fn prompt_parts(prompt: &SystemPrompt) -> Vec<Part> {
    let mut parts = Vec::new();
    if let Some(text) = &prompt.supplied_text {
        parts.push(Part::new(PartKind::System, text));
    }
    match prompt.kind {
        Some(Prompt::Agent) => parts.extend(instruction_parts(&prompt.values)),
        Some(Prompt::User | Prompt::Elicitation) => {
            for (name, kind) in PERSONA {
                parts.push(Part::new(kind, prompt.values[name].as_str().unwrap_or_default()));
            }
        }
        // The judge's criteria are in its messages, and the other two are never recorded.
        Some(
            Prompt::Judge | Prompt::Kinds | Prompt::Generate | Prompt::Explain | Prompt::Rewrite | Prompt::Support,
        )
        | None => {}
    }
    parts.retain(|part| !part.text.is_empty());
    parts
}

fn instruction_parts(values: &Value) -> Vec<Part> {
    let servers = values["servers"].as_array().map(Vec::as_slice).unwrap_or_default();
    let mut parts = Vec::new();
    for server in servers {
        let instructions = server["instructions"].as_str().unwrap_or_default();
        if instructions.is_empty() {
            continue;
        }
        // A lone server may go by its address or its command line, which differ from one machine to the next.
        let text = match server["name"].as_str() {
            Some(name) if servers.len() > 1 => format!("{name}: {instructions}"),
            _ => instructions.to_owned(),
        };
        parts.push(Part::new(PartKind::Instructions, text));
    }
    parts
}

fn brief_parts(brief: &JudgeBrief) -> [Part; 2] {
    let mut lines = brief.events.clone();
    if let Some(stop_reason) = brief.stop_reason {
        lines.push(json!({"completion_reason": stop_reason}).to_string());
    }
    let criteria = numbered(&brief.criteria);
    [
        Part::new(PartKind::Criteria, criteria.trim_end()),
        Part::new(PartKind::Transcript, lines.join("\n")),
    ]
}
