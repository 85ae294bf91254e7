//! Tells requests, notices and replies apart, however loosely a server writes them.

use serde_json::Value;

use super::handler::Notice;
use crate::mcp::error::{McpError, ProtocolError, RpcError};

pub enum Message {
    Request {
        id: Value,
        method: String,
        params: Value,
    },
    Notice(Notice),
    Reply {
        id: Option<Value>,
        outcome: Result<Value, McpError>,
    },
}

/// The members of a message. Only a `result` counts if it is null.
#[derive(Default)]
struct Envelope {
    is_rpc: bool,
    id: Option<Value>,
    method: Option<Value>,
    params: Value,
    result: Option<Value>,
    error: Option<Value>,
}

impl Envelope {
    fn take(&mut self, key: &str, value: Value) {
        match key {
            "jsonrpc" => self.is_rpc = true,
            "result" => self.result = Some(value),
            _ if value.is_null() => {}
            "id" => self.id = Some(value),
            "method" => self.method = Some(value),
            "params" => self.params = value,
            "error" => self.error = Some(value),
            _ => {}
        }
    }
}

impl Message {
    /// `None` for JSON that was not meant as JSON-RPC, such as a log line. A reply may lack `jsonrpc`.
    pub fn read(json: Value) -> Option<Self> {
        let Value::Object(fields) = json else { return None };
        let mut envelope = Envelope::default();
        for (key, value) in fields {
            envelope.take(&key, value);
        }
        let Envelope {
            is_rpc,
            id,
            method,
            params,
            result,
            error,
        } = envelope;
        match method {
            Some(Value::String(method)) if is_rpc => {
                return Some(match id {
                    Some(id) => Self::Request { id, method, params },
                    None => Self::Notice(Notice { method, params }),
                });
            }
            Some(_) => return None,
            None => {}
        }
        let outcome = match (error, result) {
            (Some(error), _) if is_rpc || id.is_some() => Err(McpError::Rpc(RpcError::read(&error))),
            (None, Some(result)) if id.is_some() => Ok(result),
            (None, None) if is_rpc && id.is_some() => Err(ProtocolError::EmptyReply.into()),
            _ => return None,
        };
        Some(Self::Reply { id, outcome })
    }
}
