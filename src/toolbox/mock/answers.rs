//! Picks the recorded answer for a request.

use std::collections::HashSet;
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};

use crate::record::McpCall;
use crate::suite::file::Problems;
use crate::toolbox::exact::{self, Decimal};
use crate::toolbox::recording::Recording;
use crate::util::files::overwrite::{self, Artifact};
use crate::util::{files, secrets, text};

const RESOURCE_NOT_FOUND: i64 = -32002;
const INVALID_PARAMS: i64 = -32602;

#[derive(Clone, Copy, PartialEq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// The next recorded answer to the same request, and then its last again
    Match,
    /// As `match`, or else the next answer of the same tool
    Tool,
    /// The next recorded answer of any tool
    Sequential,
}

#[derive(Clone, Copy, PartialEq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum OnMissing {
    Error,
    Empty,
}

#[derive(Clone, Copy, Serialize)]
pub struct MockOptions {
    pub mode: Mode,
    pub on_missing: OnMissing,
    /// `None` for as long as it took then.
    pub latency_ms: Option<f64>,
}

pub struct Mock {
    pub(super) recording: Recording,
    options: MockOptions,
    /// The step after the one that was served last.
    next_step: Mutex<usize>,
}

impl Mock {
    pub fn new(mut recording: Recording, options: MockOptions) -> Self {
        complete_list(&mut recording.tools, "name", &recording.steps, "tools/call");
        complete_list(&mut recording.resources, "uri", &recording.steps, "resources/read");
        complete_list(&mut recording.prompts, "name", &recording.steps, "prompts/get");
        // Clients refuse an empty result, or another tool's, where they were promised a shape.
        let keeps_output_schemas =
            !recording.has_only_content && options.on_missing == OnMissing::Error && options.mode != Mode::Sequential;
        for tool in recording.tools.iter_mut().filter_map(Value::as_object_mut) {
            if !tool.get("inputSchema").is_some_and(|schema| schema["type"] == "object") {
                tool.insert("inputSchema".to_owned(), json!({"type": "object"}));
            }
            tool.shift_remove("execution");
            if !keeps_output_schemas {
                tool.shift_remove("outputSchema");
            }
        }
        for step in &mut recording.steps {
            if step.method != "resources/read" && step.params["arguments"].is_null() {
                step.params = json!({"name": step.subject(), "arguments": {}});
            }
        }
        Self {
            recording,
            options,
            next_step: Mutex::new(0),
        }
    }

    /// The result, or the JSON-RPC error.
    pub(super) async fn answer(&self, method: &str, subject: &str, arguments: &Value) -> Result<Value, Value> {
        let step = self.take_step(method, subject, arguments);
        let ms = self.options.latency_ms.or(step.map(|step| step.ms)).unwrap_or(0.0);
        let pause = Duration::try_from_secs_f64(ms / 1000.0).unwrap_or_default();
        if !pause.is_zero() {
            tokio::time::sleep(pause).await;
        }
        match step {
            Some(step) => step
                .result
                .clone()
                .ok_or_else(|| step.error.clone().unwrap_or_default()),
            None => self.answer_missing(method, subject),
        }
    }

    fn lists_tool(&self, name: &str) -> bool {
        self.recording.tools.iter().any(|tool| tool["name"] == name)
    }

    fn take_step(&self, method: &str, subject: &str, arguments: &Value) -> Option<&McpCall> {
        let steps = &self.recording.steps;
        let mut next_step = self.next_step.lock().unwrap_or_else(PoisonError::into_inner);
        let ahead = *next_step..steps.len();
        let behind = (0..*next_step).rev();
        let mut same_subject = ahead.clone().chain(behind).filter(|index| {
            let step = &steps[*index];
            step.method == method && step.subject() == subject
        });
        let same_request = same_subject
            .clone()
            .find(|index| fits(&steps[*index].params["arguments"], arguments));
        let is_call = method == "tools/call";
        let index = match self.options.mode {
            // Only calls are a sequence, so other requests do not move it on.
            Mode::Sequential if !is_call => return Some(&steps[same_request?]),
            Mode::Sequential if !self.lists_tool(subject) => return None,
            Mode::Sequential => ahead.clone().find(|index| steps[*index].method == method)?,
            Mode::Tool if is_call => same_request.or_else(|| same_subject.next())?,
            Mode::Tool | Mode::Match => same_request?,
        };
        *next_step = index + 1;
        Some(&steps[index])
    }

    fn answer_missing(&self, method: &str, subject: &str) -> Result<Value, Value> {
        let message = format!(
            "The recording has no answer to this request for {}",
            text::excerpt(subject, 200)
        );
        match method {
            "tools/call" if self.lists_tool(subject) => Ok(match self.options.on_missing {
                OnMissing::Empty => json!({"content": []}),
                OnMissing::Error => json!({"content": [{"type": "text", "text": message}], "isError": true}),
            }),
            "resources/read" => Err(json!({"code": RESOURCE_NOT_FOUND, "message": message, "data": {"uri": subject}})),
            _ => Err(json!({"code": INVALID_PARAMS, "message": message})),
        }
    }

    /// Writes the mock as a script for Node that needs no package.
    pub fn write_script(&self, path: &Path, force: bool) -> Result<(), Problems> {
        overwrite::check(path, Artifact::Stamped, force)?;
        let data = secrets::redacted_document(json!({"recording": self.recording, "options": self.options}));
        // As one string literal, none of the recording can become code.
        let literal = json!(exact::restore(&data.to_string()))
            .to_string()
            .replace('\u{2028}', "\\u2028")
            .replace('\u{2029}', "\\u2029");
        let script = include_str!("standalone.js").replacen("\"RECORDED\"", &literal, 1);
        Ok(files::write_script(path, &overwrite::stamped(&script, "// ", ""))?)
    }
}

/// A secret was redacted, so any text may stand in its place.
fn fits(recorded: &Value, asked: &Value) -> bool {
    if let Some(number) = Decimal::of_value(recorded) {
        return Decimal::of_value(asked).is_some_and(|asked| asked.is_same_as(&number));
    }
    match (recorded, asked) {
        (Value::String(recorded), Value::String(_)) if recorded.contains(secrets::MARK) => true,
        (Value::Array(recorded), Value::Array(asked)) => {
            recorded.len() == asked.len()
                && recorded
                    .iter()
                    .zip(asked)
                    .all(|(recorded, asked)| fits(recorded, asked))
        }
        (Value::Object(recorded), Value::Object(asked)) => {
            let has_field = |(key, recorded)| asked.get::<String>(key).is_some_and(|asked| fits(recorded, asked));
            recorded.len() == asked.len() && recorded.iter().all(has_field)
        }
        _ => recorded == asked,
    }
}

/// Lists each subject once, also those that only steps name.
fn complete_list(listed: &mut Vec<Value>, key: &str, steps: &[McpCall], method: &str) {
    for step in steps {
        if step.method == method && step.error.is_none() {
            listed.push(json!({"name": step.subject(), key: step.subject()}));
        }
    }
    let mut seen = HashSet::new();
    listed.retain(|item| item[key].as_str().is_some_and(|name| seen.insert(name.to_owned())));
}
