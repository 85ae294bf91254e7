//! JSON-RPC and the opening, in all five revisions.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::{broken, features, flag, hazards, unless};

pub type Out = tokio::sync::mpsc::UnboundedSender<Value>;
/// A result, or an error's code.
pub type Reply = Result<Value, i64>;

pub const LEGACY: [&str; 4] = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"];
pub const MODERN: &str = "2026-07-28";
pub const META: &str = "io.modelcontextprotocol/";

#[derive(Default)]
pub struct Session {
    pub revision: Mutex<String>,
    client: Mutex<Value>,
    pub counter: AtomicU64,
    /// Where messages go that belong to no request.
    pub listeners: Mutex<Vec<Out>>,
}

/// One request, as the methods see it.
pub struct Call<'a> {
    pub session: &'a Session,
    pub id: &'a Value,
    pub method: &'a str,
    pub params: &'a Value,
    pub revision: &'a str,
    pub client: &'a Value,
    pub who: &'a Value,
    pub out: &'a Out,
}

pub fn notification(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "method": format!("notifications/{method}"), "params": params})
}

pub fn error(id: &Value, code: i64) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": "refused"}})
}

pub fn parse_error() -> Value {
    if broken("crash-on-bad-json") || broken("RATE-4") {
        eprintln!("uncaught SyntaxError");
        std::process::exit(3);
    }
    error(&Value::Null, unless("ERR-2", -32603, -32700))
}

pub fn encode(frame: &Value) -> Vec<u8> {
    let in_latin_1 = |c: char| u8::try_from(c).unwrap();
    let text = frame.to_string();
    let text = unless("lone-surrogate", text.replace("café", "caf\\udce9"), text);
    let text = unless(
        "not-a-number",
        text.replace("\"Hello\"", "\"Jane is ill\",\"ratio\":NaN"),
        text,
    );
    let text = unless("in-array", format!("[{text}]"), text);
    if broken("RPC-1") {
        text.chars().map(in_latin_1).collect()
    } else {
        text.into_bytes()
    }
}

pub fn speaks(revision: &str) -> bool {
    flag("only").is_none_or(|only| only.split(',').any(|one| one == revision))
        && (revision == MODERN || !broken("PORT-11"))
}

impl Call<'_> {
    pub fn is_modern(&self) -> bool {
        self.revision == MODERN
    }

    pub fn send(&self, frame: Value) {
        let _ = self.out.send(frame);
    }

    pub fn request(&self, method: &str, params: Value) {
        let id = unless("RPC-9", 7, self.session.counter.fetch_add(1, Ordering::Relaxed));
        self.send(json!({"jsonrpc": "2.0", "id": format!("s{id}"), "method": method, "params": params}));
    }
}

impl Session {
    pub async fn handle(self: Arc<Self>, frame: Value, who: Value, out: Out) {
        if let Some(path) = flag("frames") {
            crate::append_line(&path, &frame);
        }
        let reply = match frame.as_array() {
            Some(_) if broken("RPC-11") => Some(error(&Value::Null, -32600)),
            Some(batch) => Some(
                futures_util::future::join_all(batch.iter().map(|one| self.reply(one, &who, &out)))
                    .await
                    .into_iter()
                    .flatten()
                    .collect(),
            ),
            None => self.reply(&frame, &who, &out).await,
        };
        let times = if broken("reply-twice") && frame["method"] == "prompts/list" {
            2
        } else {
            1
        };
        for reply in reply.iter().cycle().take(times) {
            drop(out.send(reply.clone()));
        }
    }

    async fn reply(&self, frame: &Value, who: &Value, out: &Out) -> Option<Value> {
        let id = &frame["id"];
        let params = &frame["params"];
        let is_json_rpc = frame["jsonrpc"] == "2.0" || broken("ERR-3");
        let method = match frame["method"].as_str() {
            Some(method) if is_json_rpc => method,
            _ if frame.get("result").is_some() || frame.get("error").is_some() => return None,
            _ => return Some(error(id, -32600)),
        };
        if flag("crash-on").is_some_and(|name| name == method) || broken("PORT-10") && method == "server/discover" {
            eprintln!("uncaught TypeError");
            std::process::exit(3);
        }
        if id.is_null() {
            let is_answered = broken("RPC-7") && method.contains("made-up")
                || broken("NOTE-3") && method == "notifications/cancelled";
            return is_answered.then(|| error(id, -32601));
        }
        if flag("ignore").is_some_and(|name| name == method || params["name"] == name) {
            return None;
        }
        if flag("hang-on").is_some_and(|name| name == method) {
            std::thread::sleep(std::time::Duration::MAX);
        }
        let meta = |key: &str| &params["_meta"][format!("{META}{key}")];
        let is_modern = !meta("protocolVersion").is_null() && speaks(MODERN) && !broken("PORT-10");
        let (revision, client) = match is_modern {
            true => (MODERN.to_owned(), meta("clientCapabilities").clone()),
            false => (
                self.revision.lock().unwrap().clone(),
                self.client.lock().unwrap().clone(),
            ),
        };
        let call = Call {
            session: self,
            id,
            method,
            params,
            revision: &revision,
            client: &client,
            who,
            out,
        };
        let outcome = match is_modern.then(|| self.check_meta(&call)).flatten() {
            Some(code) => Err(code),
            None => self.dispatch(&call).await?,
        };
        let mut reply = outcome.map_or_else(
            |code| error(id, code),
            |result| json!({"jsonrpc": "2.0", "id": id, "result": result}),
        );
        if reply["error"]["code"] == -32022 && !broken("LIFE-14") {
            reply["error"]["data"] = json!({"supported": [MODERN], "requested": meta("protocolVersion")});
        }
        if is_modern && reply.get("result").is_some() {
            modernise(method, &mut reply["result"]);
        }
        if broken("RPC-2") && method == "resources/subscribe" {
            return None;
        }
        Some(spoil(method, reply))
    }

    fn check_meta(&self, call: &Call) -> Option<i64> {
        let meta = |key: &str| &call.params["_meta"][format!("{META}{key}")];
        let is_first = self.counter.fetch_add(1, Ordering::Relaxed) == 0;
        if meta("protocolVersion") != MODERN && !broken("LIFE-9") {
            return Some(-32022);
        }
        let lacks_capabilities = call.client.is_null() && !broken("LIFE-11");
        let lacks_client_info = meta("clientInfo").is_null() && broken("LIFE-12");
        let has_unknown_level = meta("logLevel").as_str().is_some_and(|level| level != "debug") && !broken("LOG-3");
        if lacks_capabilities || lacks_client_info || has_unknown_level {
            return Some(-32602);
        }
        let skipped_discovery = is_first && call.method != "server/discover" && broken("LIFE-10");
        skipped_discovery.then_some(-32600)
    }

    async fn dispatch(&self, call: &Call<'_>) -> Option<Reply> {
        Some(match call.method {
            "initialize" => self.initialize(call),
            "ping" if !call.is_modern() => Ok(unless("LIFE-6", json!({"pong": true}), json!({}))),
            "server/discover" if call.is_modern() => {
                Ok(json!({"supportedVersions": [MODERN], "capabilities": capabilities()}))
            }
            "subscriptions/listen" if call.is_modern() => return features::listen(call).await,
            _ if flag("hazards").is_some() => hazards::serve(call).await,
            _ => features::serve(call).await,
        })
    }

    fn initialize(&self, call: &Call) -> Reply {
        let asked = call.params["protocolVersion"].as_str().unwrap();
        let client = &call.params["capabilities"];
        let spoken: Vec<&str> = LEGACY.into_iter().filter(|revision| speaks(revision)).collect();
        let newest = *spoken.last().ok_or(-32022)?;
        if broken("LIFE-7") && client.as_object().unwrap().keys().any(|name| name.contains("made-up"))
            || broken("refuse-versions") && !spoken.contains(&asked)
        {
            return Err(-32602);
        }
        let agreed = if broken("LIFE-2") && asked == newest {
            LEGACY[2]
        } else if spoken.contains(&asked) || broken("LIFE-3") {
            asked
        } else {
            unless("LIFE-4", LEGACY[0], newest)
        };
        *self.revision.lock().unwrap() = agreed.to_owned();
        *self.client.lock().unwrap() = client.clone();
        if broken("LIFE-5") && client.get("roots").is_some() {
            call.request("roots/list", json!({}));
        }
        Ok(json!({
            "protocolVersion": agreed,
            "capabilities": capabilities(),
            "serverInfo": unless("LIFE-1", json!({"name": "specimen"}), info()),
        }))
    }
}

fn info() -> Value {
    json!({"name": unless("PORT-2", "specimen ".repeat(6), "specimen".to_owned()), "version": "1"})
}

fn capabilities() -> Value {
    let mut all = json!({
        "tools": {"listChanged": !broken("CAP-3")},
        "resources": {"subscribe": true},
        "prompts": {},
        "logging": {},
        "completions": {},
        "tasks": {"list": {}, "requests": {"tools": {"call": {}}}},
        "extensions": {unless("CAP-5", "feature", "com.example/feature"): {"ratio": 0.5, "none": null}},
    });
    for (id, name) in [
        ("CAP-2", "prompts"),
        ("LOG-1", "logging"),
        ("COMP-1", "completions"),
        ("RPC-13", "extensions"),
        ("REQ-1", "tasks"),
    ] {
        all.as_object_mut()
            .unwrap()
            .retain(|key, _| !(broken(id) && key == name));
    }
    all
}

fn modernise(method: &str, result: &mut Value) {
    if result.get("resultType").is_none() {
        result["resultType"] = if broken("RPC-13") && method == "prompts/get" {
            "done"
        } else {
            "complete"
        }
        .into();
    }
    if !broken("LIFE-13") {
        result["_meta"][format!("{META}serverInfo")] = info();
    }
    if method.ends_with("/list") || matches!(method, "server/discover" | "resources/read") {
        result["ttlMs"] = unless("CACHE-1", -1, 0).into();
        result["cacheScope"] = result["cacheScope"].as_str().unwrap_or("private").into();
    }
    if broken("LIFE-8") && method == "server/discover" {
        result.as_object_mut().unwrap().remove("supportedVersions");
    }
}

/// Faults of the envelope.
fn spoil(method: &str, mut reply: Value) -> Value {
    if broken("RPC-3") && method == "prompts/list" || broken("RPC-4") && reply["id"] == -1 {
        reply["id"] = reply["id"].to_string().into();
    }
    if broken("errors-without-id") && method == "tools/call" && reply.get("error").is_some() {
        reply["id"] = Value::Null;
    }
    if broken("RPC-5") && method == "prompts/list" {
        reply["error"] = Value::Null;
    }
    if broken("RPC-6") && method.contains("made-up") {
        reply["error"]["message"] = Value::Null;
    }
    reply
}
