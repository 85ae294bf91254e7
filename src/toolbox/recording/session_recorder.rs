//! Makes a recording of the frames that pass between a client and a server.

use std::collections::HashMap;
use std::path::Path;

use serde_json::Value;
use tokio::time::Instant;

use super::error::RecordingError;
use super::format::{Recording, merge_listed};
use crate::mcp::task;
use crate::record::McpCall;
use crate::util::json;

/// The other parameters belong to the connection, and not to the request.
const RECORDED_PARAMS: [&str; 4] = ["name", "arguments", "uri", "taskId"];

struct PendingRequest {
    method: String,
    params: Value,
    sent_at: Instant,
}

#[derive(Default)]
pub struct SessionRecorder {
    /// What has not been saved yet.
    unsaved: Option<Recording>,
    /// By the request's id.
    pending: HashMap<String, PendingRequest>,
    /// The calls that run as tasks, by the task's id.
    tasks: HashMap<String, PendingRequest>,
}

impl SessionRecorder {
    pub fn save(&mut self, path: &Path) -> Result<(), RecordingError> {
        if let Some(recording) = &self.unsaved {
            recording.add_to(path)?;
            self.unsaved = None;
        }
        Ok(())
    }

    pub fn client_sent(&mut self, frame: &str) {
        for message in json::one_or_all(&serde_json::from_str(frame).unwrap_or_default()) {
            let (Some(id), Some(method)) = (message.get("id"), message["method"].as_str()) else {
                continue;
            };
            let mut params = message["params"].as_object().cloned().unwrap_or_default();
            params.retain(|key, _| RECORDED_PARAMS.contains(&key.as_str()));
            let request = PendingRequest {
                method: method.to_owned(),
                params: params.into(),
                sent_at: Instant::now(),
            };
            self.pending.insert(id.to_string(), request);
        }
    }

    pub fn server_sent(&mut self, frame: &str) {
        for message in json::one_or_all(&serde_json::from_str(frame).unwrap_or_default()) {
            if !message["method"].is_string()
                && let Some(id) = message.get("id")
                && let Some(request) = self.pending.remove(&id.to_string())
            {
                self.take_reply(request, message);
            }
        }
    }

    fn take_reply(&mut self, request: PendingRequest, reply: &Value) {
        let result = &reply["result"];
        match (request.method.as_str(), task::created_id(result)) {
            ("tools/call", Some(task_id)) => {
                self.tasks.insert(task_id.to_owned(), request);
            }
            // The client calls again, as one that takes tasks.
            ("tools/call", None) if task::demands_extension(&reply["error"]["data"]) => {}
            ("tasks/result", _) => self.end_task(&request, reply),
            // The state of a finished task holds `result` or `error`, as a reply does.
            ("tasks/get", _) if result.get("result").or(result.get("error")).is_some() => {
                self.end_task(&request, result)
            }
            _ => self.record(request, reply),
        }
    }

    fn end_task(&mut self, request: &PendingRequest, reply: &Value) {
        if let Some(task_id) = request.params["taskId"].as_str()
            && let Some(call) = self.tasks.remove(task_id)
        {
            self.record(call, reply);
        }
    }

    fn recording(&mut self) -> &mut Recording {
        self.unsaved.get_or_insert_default()
    }

    fn record(&mut self, request: PendingRequest, reply: &Value) {
        let result = &reply["result"];
        let listed = |key: &str| result[key].as_array().map_or(&[][..], Vec::as_slice);
        match request.method.as_str() {
            "initialize" | "server/discover" if result.is_object() => {
                let info = result
                    .get("serverInfo")
                    .unwrap_or(&result["_meta"]["io.modelcontextprotocol/serverInfo"]);
                self.recording().server_name = info["name"].as_str().map(str::to_owned);
                self.recording().instructions = result["instructions"].as_str().map(str::to_owned);
            }
            "tools/list" => merge_listed(&mut self.recording().tools, listed("tools"), "name"),
            "prompts/list" => merge_listed(&mut self.recording().prompts, listed("prompts"), "name"),
            "resources/list" => merge_listed(&mut self.recording().resources, listed("resources"), "uri"),
            "resources/templates/list" => {
                merge_listed(
                    &mut self.recording().resource_templates,
                    listed("resourceTemplates"),
                    "uriTemplate",
                );
            }
            "tools/call" | "resources/read" | "prompts/get" if result["resultType"] != "input_required" => {
                self.recording().steps.push(McpCall {
                    method: request.method,
                    params: request.params,
                    result: reply.get("result").cloned(),
                    error: reply.get("error").cloned(),
                    ms: request.sent_at.elapsed().as_micros() as f64 / 1000.0,
                });
            }
            _ => {}
        }
    }
}
