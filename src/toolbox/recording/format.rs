//! A recording and its file. Fields may be added, but never renamed.

use std::fs::File;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::error::{FormatError, RecordingError};
use crate::record::{McpCall, View};
use crate::servers::ServerInventory;
use crate::util::files::WriteError;
use crate::util::{files, json, secrets};

const FORMAT_VERSION: u32 = 1;
const MAX_BYTES: u64 = 1 << 30;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Recording {
    pub(super) format_version: u32,
    pub created_at: Option<String>,
    pub server_name: Option<String>,
    pub instructions: Option<String>,
    pub tools: Vec<Value>,
    pub resources: Vec<Value>,
    pub resource_templates: Vec<Value>,
    pub prompts: Vec<Value>,
    pub steps: Vec<McpCall>,
    /// It is mcpspec's, which keeps only the content of results.
    #[serde(skip)]
    pub has_only_content: bool,
}

impl Recording {
    pub(super) fn new() -> Self {
        Self {
            format_version: FORMAT_VERSION,
            created_at: Some(jiff::Timestamp::now().to_string()),
            ..Self::default()
        }
    }

    pub fn of_inventory(inventory: &ServerInventory, steps: Vec<McpCall>) -> Self {
        Self {
            server_name: inventory.name.clone(),
            instructions: inventory.instructions.clone(),
            tools: inventory.definitions(),
            resources: inventory.resources.clone(),
            resource_templates: inventory.templates.clone(),
            prompts: inventory.prompts.clone(),
            steps,
            ..Self::new()
        }
    }

    fn of_mcpspec(file: &Value) -> Option<Self> {
        Some(Self {
            created_at: file["createdAt"].as_str().map(str::to_owned),
            server_name: file["serverName"].as_str().map(str::to_owned),
            tools: file["tools"].as_array().cloned().unwrap_or_default(),
            steps: file["steps"]
                .as_array()?
                .iter()
                .map(step_of_mcpspec)
                .collect::<Option<_>>()?,
            has_only_content: true,
            ..Self::new()
        })
    }

    /// One of ours or of mcpspec's. `None` if the file is a run.
    pub(super) fn read(path: &Path) -> Result<Option<Self>, RecordingError> {
        let parsed = files::read_text(path, MAX_BYTES)
            .map_err(FormatError::from)
            .and_then(|text| Self::parse(&text));
        parsed.map_err(|cause| RecordingError::Unreadable {
            path: path.to_owned(),
            cause,
        })
    }

    fn parse(text: &str) -> Result<Option<Self>, FormatError> {
        let file: Value = serde_json::from_str(text).map_err(FormatError::NotJson)?;
        if file.get("run_id").is_some() {
            return Ok(None);
        }
        let recording: Self = if file.get("format_version").is_some() && file.get("steps").is_some() {
            files::parse_stored(text, FORMAT_VERSION)?
        } else {
            Self::of_mcpspec(&file).ok_or(FormatError::NoSteps)?
        };
        match recording.steps.iter().position(|step| !step.params.is_object()) {
            Some(index) => Err(FormatError::InvalidParams { number: index + 1 }),
            None => Ok(Some(recording)),
        }
    }

    /// Adds to the recording in this file, which other processes may be adding to.
    pub(super) fn add_to(&self, path: &Path) -> Result<(), RecordingError> {
        let _lock = lock_folder_of(path);
        let stored = if path.exists() { Self::read(path)? } else { None };
        let mut whole = stored.unwrap_or_else(Self::new);
        whole.server_name = self.server_name.clone().or(whole.server_name);
        whole.instructions = self.instructions.clone().or(whole.instructions);
        merge_listed(&mut whole.tools, &self.tools, "name");
        merge_listed(&mut whole.prompts, &self.prompts, "name");
        merge_listed(&mut whole.resources, &self.resources, "uri");
        merge_listed(&mut whole.resource_templates, &self.resource_templates, "uriTemplate");
        whole.steps.extend_from_slice(&self.steps);
        whole.save(path)
    }

    pub fn save(&self, path: &Path) -> Result<(), RecordingError> {
        for step in &self.steps {
            let View(reply) = View::of_result(step.result.clone().unwrap_or_default(), Default::default());
            register_secrets(&step.params);
            register_secrets(&reply["data"]);
        }
        let document = secrets::redacted_document(json!(self));
        let write = |file: &mut dyn io::Write| writeln!(file, "{document:#}");
        Ok(files::write_whole(path, write).map_err(|cause| WriteError::new(path, cause))?)
    }
}

fn step_of_mcpspec(step: &Value) -> Option<McpCall> {
    let arguments = step.get("input").cloned().unwrap_or(json!({}));
    Some(McpCall {
        method: "tools/call".to_owned(),
        params: json!({"name": step["tool"].as_str()?, "arguments": arguments}),
        result: Some(json!({"content": json::one_or_all(step.get("output")?), "isError": step["isError"] == true})),
        error: None,
        ms: step["durationMs"].as_f64().unwrap_or(0.0),
    })
}

/// The file itself is replaced on each save, so its folder is locked. Where that fails, only the turn-taking is lost.
fn lock_folder_of(path: &Path) -> Option<File> {
    let folder = File::open(path.parent()?).ok()?;
    folder.lock().ok()?;
    Some(folder)
}

/// Puts the listed items in the place of those with the same `key`.
pub(super) fn merge_listed(known: &mut Vec<Value>, listed: &[Value], key: &str) {
    known.retain(|old| listed.iter().all(|new| new[key] != old[key]));
    known.extend_from_slice(listed);
}

fn register_secrets(value: &Value) {
    for (pointer, leaf) in json::leaves(value) {
        let name = pointer.rsplit('/').next().unwrap_or_default();
        // A page's token and a bare `key` open nothing, and a replay needs them.
        let is_harmless = name == "key"
            || ["page", "next", "continuation"]
                .iter()
                .any(|word| name.to_lowercase().contains(word));
        if !is_harmless && let Some(text) = leaf.as_str() {
            secrets::add_data(name, text);
        }
    }
}
