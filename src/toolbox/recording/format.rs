//! A recording and its file. Fields may be added, but never renamed.

use std::borrow::Cow;
use std::collections::HashSet;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::error::{FormatError, RecordingError};
use crate::record::McpCall;
use crate::servers::ServerInventory;
use crate::toolbox::exact;
use crate::util::{files, json};

pub(super) const FORMAT_VERSION: u32 = 1;
const MAX_BYTES: u64 = 1 << 30;

/// Its values hold the numbers that `exact` protects.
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
    /// The last field of the file, so that it can be written a step at a time.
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
        let mut text = exact::protect(text);
        let mut file: Value = serde_json::from_str(&text).map_err(FormatError::NotJson)?;
        if file.get("run_id").is_some() {
            return Ok(None);
        }
        if let Cow::Owned(protected) = &mut text
            && let Some(Value::Array(steps)) = file.get_mut("steps")
        {
            steps.iter_mut().for_each(round_duration);
            *protected = format!("{file:#}");
        }
        let recording: Self = if file.get("format_version").is_some() && file.get("steps").is_some() {
            files::parse_stored(&text, FORMAT_VERSION)?
        } else {
            Self::of_mcpspec(&file).ok_or(FormatError::NoSteps)?
        };
        match recording.steps.iter().position(|step| !step.params.is_object()) {
            Some(index) => Err(FormatError::InvalidParams { number: index + 1 }),
            None => Ok(Some(recording)),
        }
    }

    /// Takes over what a later session has shown of the server.
    pub(super) fn update_head(&mut self, later: &Self) {
        self.server_name = later.server_name.clone().or(self.server_name.take());
        self.instructions = later.instructions.clone().or(self.instructions.take());
        merge_listed(&mut self.tools, &later.tools, "name");
        merge_listed(&mut self.prompts, &later.prompts, "name");
        merge_listed(&mut self.resources, &later.resources, "uri");
        merge_listed(&mut self.resource_templates, &later.resource_templates, "uriTemplate");
    }
}

/// A step's duration is read as an ordinary number, however many digits it was given.
pub(super) fn round_duration(step: &mut Value) {
    for key in ["ms", "durationMs"] {
        if let Some(duration) = step.get_mut(key) {
            exact::round(duration);
        }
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

/// Puts the listed items in the place of those with the same `key`.
pub(super) fn merge_listed(known: &mut Vec<Value>, listed: &[Value], key: &str) {
    let replaced: HashSet<&Value> = listed.iter().map(|item| &item[key]).collect();
    known.retain(|old| !replaced.contains(&old[key]));
    known.extend_from_slice(listed);
}
