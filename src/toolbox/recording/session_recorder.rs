//! Makes a recording of the frames that pass between a client and a server.

use std::collections::{HashMap, VecDeque};

use serde_json::Value;
use tokio::time::Instant;

use super::error::RecordingError;
use super::format::{Recording, merge_listed};
use super::growing::{Addition, GrowingFile};
use super::writer::learn_secrets_in;
use crate::mcp::task;
use crate::record::McpCall;
use crate::toolbox::exact;
use crate::util::json;

/// The other parameters belong to the connection, and not to the request.
const RECORDED_PARAMS: [&str; 4] = ["name", "arguments", "uri", "taskId"];
/// A late answer is still recorded for this many of the latest cancelled calls.
const MAX_CANCELLED: usize = 100;

struct PendingRequest {
    method: String,
    params: Value,
    sent_at: Instant,
}

/// What a client has cancelled. Most servers never answer it.
enum Cancelled {
    Request(String),
    Task(String),
}

pub struct SessionRecorder {
    file: GrowingFile,
    unsaved: Option<Addition>,
    /// By the request's id.
    pending: HashMap<String, PendingRequest>,
    /// The calls that run as tasks, by the task's id.
    tasks: HashMap<String, PendingRequest>,
    cancelled: VecDeque<Cancelled>,
}

impl SessionRecorder {
    pub(super) fn new(file: GrowingFile) -> Self {
        Self {
            file,
            unsaved: None,
            pending: HashMap::new(),
            tasks: HashMap::new(),
            cancelled: VecDeque::new(),
        }
    }

    pub fn save(&mut self) -> Result<(), RecordingError> {
        if self.unsaved.is_some() || self.file.may_hold_secret() {
            self.file.add(self.unsaved.get_or_insert_default())?;
            self.unsaved = None;
        }
        Ok(())
    }

    pub fn client_sent(&mut self, frame: &str) {
        for message in json::one_or_all(&exact::parse(frame).unwrap_or_default()) {
            self.note_cancellation(message);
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
            // Even a request that is never answered may show what is secret in an earlier reply.
            learn_secrets_in(&request.params);
            self.pending.insert(id.to_string(), request);
        }
    }

    fn note_cancellation(&mut self, message: &Value) {
        let params = &message["params"];
        let cancelled = match message["method"].as_str() {
            Some("notifications/cancelled") => Cancelled::Request(params["requestId"].to_string()),
            Some("tasks/cancel") => Cancelled::Task(json::as_text(&params["taskId"]).into_owned()),
            _ => return,
        };
        self.cancelled.push_back(cancelled);
        if self.cancelled.len() > MAX_CANCELLED {
            match self.cancelled.pop_front() {
                Some(Cancelled::Request(id)) => self.pending.remove(&id),
                Some(Cancelled::Task(id)) => self.tasks.remove(&id),
                None => None,
            };
        }
    }

    pub fn server_sent(&mut self, frame: &str) {
        for message in json::one_or_all(&exact::parse(frame).unwrap_or_default()) {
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
        &mut self.unsaved.get_or_insert_default().head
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
                self.unsaved.get_or_insert_default().add_step(&McpCall {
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
