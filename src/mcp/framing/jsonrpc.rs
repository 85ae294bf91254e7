//! The envelopes of JSON-RPC.

use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value, json};

use crate::mcp::error::RpcError;

/// Sees every frame: whether we sent it, and its text.
pub type Tap = Arc<dyn Fn(bool, &str) + Send + Sync>;

pub fn request(id: impl Into<Value>, method: &str, params: Value) -> Value {
    let mut frame = json!({"jsonrpc": "2.0", "id": id.into(), "method": method});
    // `json!` would copy the parameters, which may be large.
    frame["params"] = params;
    frame
}

/// What `request` gives as text, without building it first.
pub fn request_text(id: u64, method: &str, params: &Value) -> String {
    #[derive(Serialize)]
    struct Request<'a> {
        jsonrpc: &'a str,
        id: u64,
        method: &'a str,
        params: &'a Value,
    }
    let request = Request {
        jsonrpc: "2.0",
        id,
        method,
        params,
    };
    serde_json::to_string(&request).unwrap_or_default()
}

pub fn notification(method: &str, params: Option<Value>) -> Value {
    let mut frame = json!({"jsonrpc": "2.0", "method": method});
    if let Some(params) = params {
        frame["params"] = params;
    }
    frame
}

pub fn reply(id: &Value, outcome: Result<Value, RpcError>) -> Value {
    match outcome {
        Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
        Err(error) => json!({"jsonrpc": "2.0", "id": id, "error": error.to_json()}),
    }
}
