//! A server that answers from a recording.

mod server;

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};
pub use server::Server;

use super::recording::Recording;
use crate::record::McpCall;
use crate::util::{json, secrets, text};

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
    recording: Recording,
    options: MockOptions,
    /// The step after the one that was served last.
    next: Mutex<usize>,
}

/// A secret was redacted, so any value may stand in its place.
fn fits(recorded: &Value, asked: &Value) -> bool {
    match (recorded, asked) {
        (Value::String(recorded), Value::String(_)) if recorded.contains(secrets::MARK) => true,
        (Value::Array(recorded), Value::Array(asked)) => {
            recorded.len() == asked.len() && recorded.iter().zip(asked).all(|(a, b)| fits(a, b))
        }
        (Value::Object(recorded), Value::Object(asked)) => {
            recorded.len() == asked.len() && recorded.iter().all(|(key, a)| asked.get(key).is_some_and(|b| fits(a, b)))
        }
        _ => json::equal(recorded, asked),
    }
}

/// Lists each subject once, also those that only steps name.
fn complete(listed: &mut Vec<Value>, key: &str, steps: &[McpCall], method: &str) {
    let used = steps
        .iter()
        .filter(|step| step.method == method && step.error.is_none())
        .map(|step| json!({"name": step.subject(), key: step.subject()}));
    let mut seen = HashSet::new();
    listed.extend(used);
    listed.retain(|item| item[key].as_str().is_some_and(|name| seen.insert(name.to_owned())));
}

impl Mock {
    pub fn new(mut recording: Recording, options: MockOptions) -> Self {
        let Recording { tools, resources, prompts, steps, has_only_content, .. } = &mut recording;
        complete(tools, "name", steps, "tools/call");
        complete(resources, "uri", steps, "resources/read");
        complete(prompts, "name", steps, "prompts/get");
        for tool in tools.iter_mut().filter_map(Value::as_object_mut) {
            if !tool.get("inputSchema").is_some_and(|schema| schema["type"] == "object") {
                tool.insert("inputSchema".to_owned(), json!({"type": "object"}));
            }
            // Clients refuse an empty result, or another tool's, where they were promised a shape.
            tool.retain(|key, _| {
                key != "execution"
                    && (key != "outputSchema"
                        || !*has_only_content
                            && options.on_missing == OnMissing::Error
                            && options.mode != Mode::Sequential)
            });
        }
        for step in
            steps.iter_mut().filter(|step| step.method != "resources/read" && step.params["arguments"].is_null())
        {
            step.params = json!({"name": step.subject(), "arguments": {}});
        }
        Self { recording, options, next: Mutex::new(0) }
    }

    fn find(&self, method: &str, subject: &str, arguments: &Value) -> Option<&McpCall> {
        let (steps, mut next) = (&self.recording.steps, self.next.lock().unwrap_or_else(PoisonError::into_inner));
        let nearest = |is_wanted: &dyn Fn(&McpCall) -> bool| {
            (*next..steps.len())
                .chain((0..*next).rev())
                .find(|index| steps[*index].method == method && is_wanted(&steps[*index]))
        };
        let same = || nearest(&|step| step.subject() == subject && fits(&step.params["arguments"], arguments));
        let found = match self.options.mode {
            Mode::Sequential if method != "tools/call" => return same().map(|index| &steps[index]),
            Mode::Sequential => (*next..steps.len()).find(|index| steps[*index].method == method),
            Mode::Tool => same().or_else(|| nearest(&|step| step.subject() == subject && method == "tools/call")),
            Mode::Match => same(),
        }?;
        *next = found + 1;
        Some(&steps[found])
    }

    /// The result, or the JSON-RPC error.
    async fn answer(&self, method: &str, subject: &str, arguments: Value) -> Result<Value, Value> {
        let is_listed = self.recording.tools.iter().any(|tool| tool["name"] == subject);
        let step = Some(())
            .filter(|()| method != "tools/call" || is_listed || self.options.mode != Mode::Sequential)
            .and_then(|()| self.find(method, subject, &arguments));
        let pause = self
            .options
            .latency_ms
            .or(step.map(|step| step.ms))
            .and_then(|ms| Duration::try_from_secs_f64(ms / 1000.0).ok());
        if let Some(pause) = pause.filter(|pause| !pause.is_zero()) {
            tokio::time::sleep(pause).await;
        }
        let missing = format!("The recording has no answer to this request for {}", text::excerpt(subject, 200));
        match (step, method, self.options.on_missing) {
            (Some(step), ..) => step.result.clone().ok_or_else(|| step.error.clone().unwrap_or_default()),
            (_, "tools/call", OnMissing::Empty) if is_listed => Ok(json!({"content": []})),
            (_, "tools/call", _) if is_listed => {
                Ok(json!({"content": [{"type": "text", "text": missing}], "isError": true}))
            }
            (_, "resources/read", _) => Err(json!({"code": -32002, "message": missing, "data": {"uri": subject}})),
            _ => Err(json!({"code": -32602, "message": missing})),
        }
    }

    /// A script for Node that needs no package. The recording is one string literal in it, so none of it can become code.
    pub fn standalone(&self) -> String {
        let data = secrets::redacted_document(json!({"recording": self.recording, "manner": self.options})).to_string();
        let literal = Value::from(data).to_string().replace('\u{2028}', "\\u2028").replace('\u{2029}', "\\u2029");
        include_str!("standalone.js").replacen("\"RECORDED\"", &literal, 1)
    }
}
