//! A reply as the server spelt it. Parsing loses that: `19.90` becomes `19.9`, and a very long number its last digits.

use std::collections::HashMap;

use serde_json::Value;
use serde_json::value::RawValue;

use super::handler::{NoRequestHandler, Notice, ServerRequestHandler};
use crate::mcp::error::{McpError, RpcError};
use crate::util::secrets;

/// Keeps the frame of the latest reply. As a handler it serves nothing else.
#[derive(Default)]
pub struct LastReply {
    pub(super) frame: String,
}

impl LastReply {
    /// The text of this outcome's JSON-RPC error or result, without secrets. A result that would be written the same
    /// way again needs none, and an outcome that the server did not send has none.
    pub fn text_of(&self, outcome: &Result<Value, McpError>) -> Option<String> {
        let text = match outcome {
            Ok(result) if self.frame.contains(&result.to_string()) => None,
            Ok(result) => self.find("result", |sent| sent == result),
            Err(McpError::Rpc(error)) => self.find("error", |sent| RpcError::read(sent).to_json() == error.to_json()),
            Err(_) => None,
        };
        text.map(secrets::redacted_json_text)
    }

    /// The outcome of a task stands inside the result that reports on the task.
    fn find(&self, key: &str, is_wanted: impl Fn(&Value) -> bool) -> Option<&str> {
        let frame = self.frame.trim_start_matches('\u{feff}');
        let fits = |text: &&str| serde_json::from_str(text).is_ok_and(|sent| is_wanted(&sent));
        let direct = member(frame, key).filter(fits);
        direct.or_else(|| member(member(frame, "result")?, key).filter(fits))
    }
}

fn member<'a>(object: &'a str, key: &str) -> Option<&'a str> {
    let members: HashMap<String, &RawValue> = serde_json::from_str(object).ok()?;
    members.get(key).map(|member| member.get())
}

impl ServerRequestHandler for LastReply {
    const LISTENS: bool = false;

    fn notice(&mut self, _: Notice) {}

    fn replied(&mut self, frame: String) {
        self.frame = frame;
    }

    async fn answer(&mut self, method: &str, params: Value) -> Result<Value, RpcError> {
        NoRequestHandler.answer(method, params).await
    }
}
