//! Makes a recording of the frames that pass between a client and a server.

use std::collections::HashMap;
use std::path::Path;

use serde_json::Value;
use tokio::time::Instant;

use super::Recording;
use crate::mcp::task;
use crate::record::McpCall;
use crate::util::json;

#[derive(Default)]
pub struct SessionRecorder {
    /// What has not been saved yet.
    recording: Recording,
    has_news: bool,
    /// By id.
    asked: HashMap<String, (McpCall, Instant)>,
    /// The calls that run as tasks, by the task's id.
    tasks: HashMap<String, (McpCall, Instant)>,
}

impl SessionRecorder {
    pub fn save_news(&mut self, path: &Path) -> Result<(), String> {
        if self.has_news {
            self.recording.add_to(path)?;
            (self.recording, self.has_news) = Default::default();
        }
        Ok(())
    }

    pub fn hear(&mut self, is_from_client: bool, frame: &str) {
        for message in json::one_or_all(&serde_json::from_str(frame).unwrap_or_default()) {
            match (message.get("id").map(Value::to_string), message["method"].as_str()) {
                (Some(id), Some(method)) if is_from_client => {
                    // The rest belongs to the connection, and not to the request.
                    let is_own =
                        |(key, _): &(&String, &Value)| ["name", "arguments", "uri", "taskId"].contains(&key.as_str());
                    let params = message["params"]
                        .as_object()
                        .into_iter()
                        .flatten()
                        .filter(is_own)
                        .map(|(key, value)| (key, value.clone()))
                        .collect();
                    self.asked.insert(
                        id,
                        (McpCall { method: method.to_owned(), params, ..McpCall::default() }, Instant::now()),
                    );
                }
                (Some(id), None) if !is_from_client => self.answer(&id, message),
                _ => {}
            }
        }
    }

    fn answer(&mut self, id: &str, reply: &Value) {
        let Some((asked, since)) = self.asked.remove(id) else { return };
        let result = &reply["result"];
        match (asked.method.as_str(), task::created_id(result)) {
            ("tools/call", Some(task)) => _ = self.tasks.insert(task.to_owned(), (asked, since)),
            // The client calls again, as one that takes tasks.
            ("tools/call", None) if task::demands_extension(&reply["error"]["data"]) => {}
            ("tasks/result", _) => self.end_task(&asked, reply),
            // The state of a finished task holds `result` or `error`, as a reply does.
            ("tasks/get", _) if result.get("result").or(result.get("error")).is_some() => self.end_task(&asked, result),
            _ => self.record(asked, since, reply),
        }
    }

    fn end_task(&mut self, asked: &McpCall, reply: &Value) {
        if let Some((call, since)) = asked.params["taskId"].as_str().and_then(|task| self.tasks.remove(task)) {
            self.record(call, since, reply);
        }
    }

    fn record(&mut self, asked: McpCall, since: Instant, reply: &Value) {
        let (recording, result) = (&mut self.recording, &reply["result"]);
        let learn = |known: &mut Vec<Value>, key: &str, name: &str| {
            super::learn(known, result[key].as_array().map_or(&[], Vec::as_slice), name);
        };
        match asked.method.as_str() {
            "initialize" | "server/discover" if result.is_object() => {
                let info = result.get("serverInfo").unwrap_or(&result["_meta"]["io.modelcontextprotocol/serverInfo"]);
                (recording.server_name, recording.instructions) =
                    (info["name"].as_str().map(str::to_owned), result["instructions"].as_str().map(str::to_owned));
            }
            "tools/list" => learn(&mut recording.tools, "tools", "name"),
            "prompts/list" => learn(&mut recording.prompts, "prompts", "name"),
            "resources/list" => learn(&mut recording.resources, "resources", "uri"),
            "resources/templates/list" => learn(&mut recording.resource_templates, "resourceTemplates", "uriTemplate"),
            "tools/call" | "resources/read" | "prompts/get" if result["resultType"] != "input_required" => {
                let ms = since.elapsed().as_micros() as f64 / 1000.0;
                recording.steps.push(McpCall {
                    result: reply.get("result").cloned(),
                    error: reply.get("error").cloned(),
                    ms,
                    ..asked
                });
            }
            _ => return,
        }
        self.has_news = true;
    }
}
