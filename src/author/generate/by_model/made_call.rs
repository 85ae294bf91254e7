//! A call that was made while drafting, with what came back.

use serde_json::Value;

use crate::author::generate::explore::{Operation, Prober, RefusalKind, Reply};
use crate::mcp::Tool;
use crate::util::json;

/// Sends the calls of one tryout.
pub struct Sender<'a, 'p> {
    pub prober: &'a mut Prober<'p>,
    pub operations: &'a [Operation],
}

impl Sender<'_, '_> {
    /// Whether the call may be made has been decided before.
    pub async fn send<'t>(&mut self, tool: &'t Tool, arguments: Value) -> MadeCall<'t> {
        let mut operations = self.operations.iter();
        let reply = match operations.find(|operation| operation.tool() == Some(&tool.name)) {
            Some(operation) => self.prober.write(operation, &arguments).await,
            None => Reply::default(),
        };
        MadeCall::new(tool, arguments, reply)
    }
}

pub struct MadeCall<'a> {
    pub tool: &'a Tool,
    pub arguments: Value,
    /// `$.text` of the result, or the error. Without secrets, like `data`.
    pub text: String,
    /// `$.data`, or null.
    pub data: Value,
    /// A step gets `data` only with `data_as: json`.
    pub is_data_in_text: bool,
    pub refusal: Option<RefusalKind>,
}

impl<'a> MadeCall<'a> {
    pub fn new(tool: &'a Tool, arguments: Value, reply: Reply) -> Self {
        Self {
            tool,
            arguments,
            refusal: reply.refusal.as_ref().map(|refusal| refusal.kind),
            text: reply.refusal.map_or(reply.text, |refusal| refusal.message),
            data: reply.data.unwrap_or_default(),
            is_data_in_text: reply.is_data_in_text,
        }
    }

    pub fn is_refused(&self) -> bool {
        self.refusal.is_some()
    }

    /// Whether a step would see an error. Some servers refuse in an ordinary result.
    pub fn is_error(&self) -> bool {
        self.refusal == Some(RefusalKind::Error)
    }

    /// Whether the server crashed on it, or never answered.
    pub fn broke_down(&self) -> bool {
        matches!(self.refusal, Some(RefusalKind::InternalError | RefusalKind::NoAnswer))
    }

    /// The result as a model is told of it.
    pub fn outcome(&self) -> String {
        if self.text.is_empty() && !self.data.is_null() {
            self.data.to_string()
        } else {
            self.text.clone()
        }
    }

    pub fn values(&self) -> Vec<(String, &Value)> {
        values_of(&self.arguments)
    }
}

/// The strings and numbers among arguments, with their pointers.
pub fn values_of(arguments: &Value) -> Vec<(String, &Value)> {
    let mut leaves = json::leaves(arguments);
    leaves.retain(|(_, leaf)| leaf.is_number() || leaf.as_str().is_some_and(|text| !text.trim().is_empty()));
    leaves
}
