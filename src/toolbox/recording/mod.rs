//! A session with a server, kept so that it can be replayed or mocked. Fields may be added, but never renamed.

mod difference;
mod session_recorder;
mod store;

use std::io;
use std::path::Path;

pub use difference::Differ;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
pub use session_recorder::SessionRecorder;
pub use store::RecordingStore;

use crate::record::{ActionKind, CaseResult, McpCall, Phase, Run, StepRecord, ToolCall, View};
use crate::servers::ServerInventory;
use crate::util::{files, secrets};

const FORMAT_VERSION: u32 = 1;
const MAX_BYTES: u64 = 1 << 30;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Recording {
    format_version: u32,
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

fn request(action: (ActionKind, &str), arguments: Value) -> Option<McpCall> {
    let (method, params) = match action {
        (ActionKind::Call, name) => ("tools/call", json!({"name": name, "arguments": arguments})),
        (ActionKind::Prompt, name) => ("prompts/get", json!({"name": name, "arguments": arguments})),
        (ActionKind::Read, uri) => ("resources/read", json!({"uri": uri})),
        _ => return None,
    };
    Some(McpCall { method: method.to_owned(), params, ..McpCall::default() })
}

/// Puts the listed items in the place of those with the same `key`.
fn learn(known: &mut Vec<Value>, listed: &[Value], key: &str) {
    known.retain(|old| listed.iter().all(|new| new[key] != old[key]));
    known.extend_from_slice(listed);
}

fn learn_secrets(value: &Value) {
    for (pointer, leaf) in crate::util::json::leaves(value) {
        let name = pointer.rsplit('/').next().unwrap_or_default();
        // A page's token and a bare `key` open nothing, and a replay needs them.
        let is_harmless =
            name == "key" || ["page", "next", "continuation"].iter().any(|word| name.to_lowercase().contains(word));
        if let Some(text) = leaf.as_str()
            && !is_harmless
        {
            secrets::add_data(name, text);
        }
    }
}

impl McpCall {
    pub fn of_call(call: &ToolCall) -> Option<Self> {
        let (action, arguments) = call.action()?;
        let error = call.rpc_error.clone();
        let made = Self {
            result: call.result.clone(),
            error,
            ms: call.execution_time_ms,
            ..request(action, arguments.clone())?
        };
        (made.result.is_some() || made.error.is_some()).then_some(made)
    }

    fn of_step(step: &StepRecord) -> Option<Self> {
        let result = Some(step.result.value()).filter(|result| !result.is_null());
        let error = step
            .error
            .as_ref()
            .filter(|_| result.is_none())
            .map(|message| json!({"code": step.error_code.unwrap_or(-32603), "message": message}));
        let made =
            Self { result, error, ms: step.execution_time_ms, ..request(step.action()?, step.input_params.value())? };
        (made.result.is_some() || made.error.is_some()).then_some(made)
    }
}

impl Recording {
    pub fn new() -> Self {
        Self { format_version: FORMAT_VERSION, created_at: Some(jiff::Timestamp::now().to_string()), ..Self::default() }
    }

    pub fn of_offer(offer: &ServerInventory, steps: Vec<McpCall>) -> Self {
        Self {
            server_name: offer.name.clone(),
            instructions: offer.instructions.clone(),
            tools: offer.definitions(),
            resources: offer.resources.clone(),
            resource_templates: offer.templates.clone(),
            prompts: offer.prompts.clone(),
            steps,
            ..Self::new()
        }
    }

    pub fn of_run(run: &Run, entries: &[CaseResult]) -> Self {
        let mut steps = Vec::new();
        for trial in entries.iter().flat_map(|entry| &entry.trials) {
            let (setup, later): (Vec<_>, Vec<_>) = trial.steps.iter().partition(|step| step.phase == Phase::Setup);
            let of_step = |step: &StepRecord| Some((step.timestamp, McpCall::of_step(step)?));
            let calls = trial.calls().filter_map(|call| Some((call.timestamp, McpCall::of_call(call)?)));
            let mut own: Vec<_> = setup
                .into_iter()
                .filter_map(of_step)
                .chain(calls)
                .chain(later.into_iter().filter_map(of_step))
                .collect();
            own.sort_by_key(|(timestamp, _)| *timestamp);
            steps.extend(own.into_iter().map(|(_, step)| step));
        }
        let server_name = run.server_config["server_info"]["server_name"].as_str().map(str::to_owned);
        let tools = run.tool_lists.iter().flat_map(|list| list.tools.clone()).collect();
        Self {
            server_name,
            instructions: run.tool_lists.iter().find_map(|list| list.instructions.clone()),
            tools,
            steps,
            ..Self::new()
        }
    }

    fn of_mcpspec(file: &Value) -> Option<Self> {
        let step = |step: &Value| {
            let result = json!({"content": crate::util::json::one_or_all(step.get("output")?), "isError": step["isError"] == true});
            let made =
                request((ActionKind::Call, step["tool"].as_str()?), step.get("input").cloned().unwrap_or(json!({})))?;
            Some(McpCall { result: Some(result), ms: step["durationMs"].as_f64().unwrap_or(0.0), ..made })
        };
        Some(Self {
            created_at: file["createdAt"].as_str().map(str::to_owned),
            server_name: file["serverName"].as_str().map(str::to_owned),
            tools: file["tools"].as_array().cloned().unwrap_or_default(),
            steps: file["steps"].as_array()?.iter().map(step).collect::<Option<_>>()?,
            has_only_content: true,
            ..Self::new()
        })
    }

    /// One of ours or of mcpspec's. `None` if the file is a run.
    pub fn read(path: &Path) -> Result<Option<Self>, String> {
        let read = || {
            let written = files::read_text(path, MAX_BYTES).map_err(|error| error.to_string())?;
            let file: Value = serde_json::from_str(&written).map_err(|error| format!("it is not JSON ({error})"))?;
            match (file.get("run_id"), file.get("format_version"), file.get("steps")) {
                (Some(_), ..) => Ok(None),
                (_, Some(_), Some(_)) => files::parse_stored(&written, FORMAT_VERSION).map(Some),
                _ => Self::of_mcpspec(&file)
                    .map(Some)
                    .ok_or("it needs `steps`, as `mcp-t record` and mcpspec write them".to_owned()),
            }
        };
        let checked = |recording: Option<Self>| match recording
            .iter()
            .flat_map(|recording| &recording.steps)
            .position(|step| !step.params.is_object())
        {
            Some(index) => Err(format!("the `params` of step {} have to be an object", index + 1)),
            None => Ok(recording),
        };
        read().and_then(checked).map_err(|why: String| format!("cannot read the recording {}: {why}", path.display()))
    }

    /// Adds to the recording in this file, which other processes may be adding to.
    pub fn add_to(&self, path: &Path) -> Result<(), String> {
        // The file itself is replaced on each save, so its folder is locked. Where that fails, only the turn-taking is lost.
        let _turn =
            path.parent().and_then(|folder| std::fs::File::open(folder).ok()).inspect(|folder| drop(folder.lock()));
        let mut whole = path.exists().then(|| Self::read(path)).transpose()?.flatten().unwrap_or_else(Self::new);
        whole.server_name = self.server_name.clone().or(whole.server_name);
        whole.instructions = self.instructions.clone().or(whole.instructions);
        learn(&mut whole.tools, &self.tools, "name");
        learn(&mut whole.prompts, &self.prompts, "name");
        learn(&mut whole.resources, &self.resources, "uri");
        learn(&mut whole.resource_templates, &self.resource_templates, "uriTemplate");
        whole.steps.extend_from_slice(&self.steps);
        whole.save(path)
    }

    pub fn save(&self, path: &Path) -> Result<(), String> {
        for step in &self.steps {
            let View(reply) = View::of_result(step.result.clone().unwrap_or_default(), Default::default());
            [&step.params, &reply["data"]].into_iter().for_each(learn_secrets);
        }
        let write =
            |out: &mut dyn io::Write| writeln!(out, "{:#}", secrets::redacted_document(serde_json::to_value(self)?));
        files::write_whole(path, write).map_err(|error| format!("cannot write {}: {error}", path.display()))
    }
}
