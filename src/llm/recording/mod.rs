//! The stored form of one trial's model requests and replies.

mod drift;
mod hidden;
mod player;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub use player::Player;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Message, Reply, Request};
use crate::record::{Role, Roles};
use crate::util::{files, secrets};

const FORMAT_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Recording {
    format_version: u32,
    models: BTreeMap<Role, String>,
    /// The judges after the first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    panel: Vec<String>,
    /// The trial's variables: `UNIQUE` and whatever steps saved.
    values: BTreeMap<String, Value>,
    exchanges: Vec<Exchange>,
}

#[derive(Serialize, Deserialize)]
struct Exchange {
    role: Role,
    /// How many parts the request shares with this role's previous one. They are not stored again.
    kept: usize,
    request: Vec<Part>,
    reply: Reply,
    /// What stood at each redaction mark of the reply.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    hidden: Vec<hidden::Hidden>,
}

/// A piece of a request that a model did not write. Its own replies are in the recording already.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Part {
    kind: PartKind,
    text: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    data: Option<Value>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum PartKind {
    System,
    Tool,
    Message,
    Result,
    Error,
}

impl Part {
    fn as_stored(&self) -> Self {
        let text = secrets::redact(&self.text).into_owned();
        Self { kind: self.kind, text, data: self.data.clone().map(secrets::redacted_json) }
    }
}

fn parts(request: Request) -> Vec<Part> {
    let part = |kind, text: &str| Part { kind, text: text.to_owned(), data: None };
    let mut parts = vec![part(PartKind::System, request.system)];
    // Some servers list their tools in another order at every start.
    let mut tools: Vec<_> = request.tools.into_iter().flat_map(|offer| offer.originals()).collect();
    tools.sort_by_key(|tool| &tool.name);
    for tool in tools {
        let mut schema = tool.schema.clone();
        schema.sort_all_objects();
        parts.push(part(PartKind::Tool, &format!("{}: {}\n{schema}", tool.name, tool.description)));
    }
    for message in request.messages {
        match message {
            Message::User(text) => parts.push(part(PartKind::Message, text)),
            Message::Assistant(_) => {}
            Message::Results(results) => parts.extend(results.iter().map(|result| Part {
                data: result.data.clone(),
                ..part(if result.is_error { PartKind::Error } else { PartKind::Result }, &result.text)
            })),
        }
    }
    parts
}

fn shared_start(a: &[Part], b: &[Part]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

pub struct Recorder {
    path: PathBuf,
    recording: Recording,
    previous: Roles<Vec<Part>>,
}

impl Recorder {
    pub fn new(path: PathBuf, models: BTreeMap<Role, String>, panel: Vec<String>) -> Self {
        let recording =
            Recording { format_version: FORMAT_VERSION, models, panel, values: BTreeMap::new(), exchanges: Vec::new() };
        Self { path, recording, previous: Roles::default() }
    }

    pub fn note_values(&mut self, values: &BTreeMap<String, Value>) {
        self.recording.values.extend(values.clone());
    }

    pub fn add(&mut self, role: Role, request: Request, reply: &Reply) {
        let parts = parts(request);
        let kept = shared_start(&self.previous[role], &parts);
        let hidden = hidden::describe(reply, &parts);
        self.recording.exchanges.push(Exchange {
            role,
            kept,
            request: parts[kept..].to_vec(),
            reply: reply.clone(),
            hidden,
        });
        self.previous[role] = parts;
    }

    pub fn save(&self) -> Result<(), String> {
        let written = files::write_whole(&self.path, |out| {
            serde_json::to_writer_pretty(
                &mut *out,
                &secrets::redacted_document(serde_json::to_value(&self.recording)?),
            )?;
            writeln!(out)
        });
        written.map_err(|error| format!("cannot write the recording {}: {error}", self.path.display()))
    }
}
