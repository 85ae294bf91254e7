//! A reply as the server spelt it. Parsing loses that: `19.90` becomes `19.9`, and a very long number its last digits.

use std::collections::HashMap;

use serde_json::Value;
use serde_json::value::RawValue;

use super::handler::{Frame, NoRequestHandler, Notice, ServerRequestHandler};
use crate::mcp::error::{McpError, RpcError};
use crate::util::json::large;
use crate::util::secrets;

/// Keeps the frame of the latest reply. As a handler it serves nothing else.
#[derive(Default)]
pub struct LastReply {
    pub(super) frame: Option<Frame>,
}

impl LastReply {
    /// The text of this outcome's JSON-RPC error or result, without secrets. A result that would be written the same
    /// way again needs none, and an outcome that the server did not send has none.
    pub fn text_of(self, outcome: &Result<Value, McpError>) -> Option<String> {
        let frame = self.frame?;
        let text = match outcome {
            Ok(result) if has_plainly(&frame, result) => None,
            Ok(result) => find(&frame, "result", |sent| sent == result)
                .filter(|text| large::strip_written(text, result) != Some("")),
            Err(McpError::Rpc(error)) => find(&frame, "error", |sent| {
                RpcError::read(sent).to_json() == error.to_json()
            }),
            Err(_) => None,
        };
        text.map(secrets::redacted_json_text)
    }
}

/// A quick look at the usual frame, whose result comes before anything else that has members.
fn has_plainly(frame: &str, result: &Value) -> bool {
    let Some(start) = frame.bytes().skip(1).position(|byte| byte == b'{') else {
        return false;
    };
    let (before, rest) = frame.split_at(start + 1);
    before.ends_with("\"result\":") && large::strip_written(rest, result).is_some()
}

/// The outcome of a task stands inside the result that reports on the task.
fn find<'a>(frame: &'a str, key: &str, is_wanted: impl Fn(&Value) -> bool) -> Option<&'a str> {
    let frame = frame.trim_start_matches('\u{feff}');
    let fits = |text: &&str| large::parse(text).is_ok_and(|sent| is_wanted(&sent));
    let direct = member(frame, key).filter(fits);
    direct.or_else(|| member(member(frame, "result")?, key).filter(fits))
}

fn member<'a>(object: &'a str, key: &str) -> Option<&'a str> {
    let members: HashMap<String, &RawValue> = serde_json::from_str(object).ok()?;
    members.get(key).map(|member| member.get())
}

impl ServerRequestHandler for LastReply {
    const LISTENS: bool = false;

    fn notice(&mut self, _: Notice) {}

    fn replied(&mut self, frame: Option<Frame>) {
        self.frame = frame;
    }

    async fn answer(&mut self, method: &str, params: Value) -> Result<Value, RpcError> {
        NoRequestHandler.answer(method, params).await
    }
}
