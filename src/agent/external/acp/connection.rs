//! JSON-RPC with a program: our requests, and the answers to its own.

use std::sync::Arc;

use serde_json::{Value, json};
use tokio::time::timeout;

use crate::agent::external::error::{Awaited, ExternalError};
use crate::agent::external::profile::{AcpSettings, Command};
use crate::agent::external::program::Program;
use crate::util::text;

const PROTOCOL_VERSION: u64 = 1;
const AUTHENTICATION_REQUIRED: i64 = -32000;
/// Gemini CLI gives the model's HTTP status as the code.
const UNAUTHORIZED: i64 = 401;
const METHOD_NOT_FOUND: i64 = -32601;

pub struct Connection {
    pub program: Program,
    /// The variables from which it takes its key.
    key_names: Vec<String>,
    pub settings: Arc<AcpSettings>,
    last_id: u64,
    /// The method of the request that has that id.
    last_method: &'static str,
}

/// What a message from the program comes to.
pub enum Heard {
    /// The result of our last request.
    Result(Value),
    Update(Value),
    /// It was refused one of its own tools, which has this title.
    RefusedTool(String),
    Nothing,
}

impl Connection {
    pub fn new(program: Program, command: &Command, settings: &Arc<AcpSettings>) -> Self {
        Self {
            program,
            key_names: command.keys.clone(),
            settings: settings.clone(),
            last_id: 0,
            last_method: "",
        }
    }

    /// Returns the version that the program gives for itself.
    pub async fn greet(&mut self) -> Result<Option<String>, ExternalError> {
        let params = json!({
            "protocolVersion": PROTOCOL_VERSION,
            "clientInfo": {"name": "mcp-t", "version": env!("CARGO_PKG_VERSION")},
            "clientCapabilities": {
                "fs": {"readTextFile": false, "writeTextFile": false},
                "terminal": false,
                // Without this, a program's warnings arrive as its model's words.
                "session": {"notices": {}},
            },
        });
        self.send_request("initialize", params).await;
        let result = self.result_in_time(Awaited::Greeting).await?;
        if result["protocolVersion"] != PROTOCOL_VERSION {
            let version = text::excerpt(&result["protocolVersion"].to_string(), 20);
            return Err(ExternalError::OtherVersion(version));
        }
        let version = result["agentInfo"]["version"].as_str();
        Ok(version.map(|version| text::excerpt(version, 100)))
    }

    /// Shows whether the program has what it needs to begin, such as a login. Returns the model that it would ask.
    pub async fn try_session(&mut self) -> Result<Option<String>, ExternalError> {
        self.ask_for_session(Vec::new()).await;
        let session = self.result_in_time(Awaited::Session).await?;
        let mut options = session["configOptions"].as_array().into_iter().flatten();
        let model = match options.find(|option| option["category"] == "model") {
            Some(option) => &option["currentValue"],
            None => &session["models"]["currentModelId"],
        };
        Ok(model.as_str().map(|model| text::excerpt(model, 100)))
    }

    pub async fn ask_for_session(&mut self, servers: Vec<Value>) {
        let workspace = &self.program.workspace;
        let mut params = json!({"cwd": workspace.working_folder.to_string_lossy(), "mcpServers": servers});
        if let Some(meta) = &self.settings.session_meta {
            params["_meta"] = workspace.values().json(meta);
        }
        self.send_request("session/new", params).await;
    }

    pub async fn send_request(&mut self, method: &'static str, params: Value) {
        self.last_id += 1;
        self.last_method = method;
        let request = json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params});
        self.program.send(&request).await;
    }

    /// For a request during which the program needs no tools.
    async fn result_in_time(&mut self, awaited: Awaited) -> Result<Value, ExternalError> {
        let limit = self.settings.start_timeout;
        let waiting = async {
            loop {
                let message = self.program.receive().await?;
                if let Heard::Result(result) = self.hear(message).await? {
                    return Ok(result);
                }
            }
        };
        let outcome = timeout(limit, waiting).await;
        outcome.unwrap_or_else(|_| Err(self.slow_start(awaited)))
    }

    pub fn slow_start(&self, awaited: Awaited) -> ExternalError {
        ExternalError::SlowStart {
            awaited,
            limit: self.settings.start_timeout,
            last_words: self.program.last_words(),
        }
    }

    /// Answers the message if it is a request.
    pub async fn hear(&mut self, mut message: Value) -> Result<Heard, ExternalError> {
        let id = message.get("id").cloned();
        match (message["method"].as_str(), id) {
            (Some("session/update"), None) => Ok(Heard::Update(message["params"]["update"].clone())),
            (Some("session/request_permission"), Some(id)) => Ok(self.decide(id, &message["params"]).await),
            (Some(method), Some(id)) => {
                let error = json!({"code": METHOD_NOT_FOUND, "message": format!("mcp-t does not serve {method}")});
                let reply = json!({"jsonrpc": "2.0", "id": id, "error": error});
                self.program.send(&reply).await;
                Ok(Heard::Nothing)
            }
            (None, Some(id)) if id == self.last_id => match message.get("error") {
                Some(error) if !error.is_null() => Err(self.refusal(error)),
                _ => Ok(Heard::Result(message["result"].take())),
            },
            _ => Ok(Heard::Nothing),
        }
    }

    /// Allows a server's tool, since the gateway guards those, and the program's own only if they are meant to be on.
    async fn decide(&mut self, id: Value, request: &Value) -> Heard {
        let mark = self.settings.server_tool_mark.as_ref();
        let is_marked = mark.is_some_and(|mark| mark.query(request).iter().any(|found| is_set(found)));
        let is_allowed = is_marked || !self.settings.own_tools_off;
        let kinds = if is_allowed {
            ["allow_once", "allow_always"]
        } else {
            ["reject_once", "reject_always"]
        };
        let options = request["options"].as_array().map(Vec::as_slice).unwrap_or_default();
        let of_kind = |kind: &str| options.iter().find(|option| option["kind"] == kind);
        let outcome = match kinds.into_iter().find_map(of_kind) {
            Some(option) => json!({"outcome": "selected", "optionId": option["optionId"]}),
            None => json!({"outcome": "cancelled"}),
        };
        let reply = json!({"jsonrpc": "2.0", "id": id, "result": {"outcome": outcome}});
        self.program.send(&reply).await;
        if is_allowed {
            return Heard::Nothing;
        }
        let title = request["toolCall"]["title"].as_str().unwrap_or("no title");
        Heard::RefusedTool(text::excerpt(title, 100))
    }

    fn refusal(&self, error: &Value) -> ExternalError {
        let mut said = error["message"].as_str().unwrap_or("no message").to_owned();
        if !error["data"].is_null() {
            said += &format!(" {}", error["data"]);
        }
        let said = text::excerpt(&said, 600);
        if error["code"] != AUTHENTICATION_REQUIRED && error["code"] != UNAUTHORIZED {
            let method = self.last_method;
            return ExternalError::Refused { method, said };
        }
        let advice = match self.key_names.as_slice() {
            [] => "give it a key in the environment".to_owned(),
            keys => format!("check the key in {}", keys.join(" or ")),
        };
        ExternalError::NeedsLogin { said, advice }
    }
}

fn is_set(value: &Value) -> bool {
    !matches!(value, Value::Null | Value::Bool(false))
}
