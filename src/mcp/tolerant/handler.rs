//! The caller's side of what a server sends unasked.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::mcp::error::RpcError;

/// The text of a message as it came. It may be large, so it is shared.
pub type Frame = Arc<String>;

/// A notification from the server.
pub struct Notice {
    pub method: String,
    pub params: Value,
}

/// Which of a server's questions someone will be there to answer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ClientCapabilities {
    Nothing,
    Forms,
    FormsAndSampling,
}

impl ClientCapabilities {
    pub(super) fn to_json(self) -> Value {
        match self {
            Self::Nothing => json!({}),
            Self::Forms => json!({"elicitation": {}}),
            Self::FormsAndSampling => json!({"sampling": {}, "elicitation": {}}),
        }
    }
}

/// Whoever made a call: hears what the server reports meanwhile, and answers what it asks.
pub trait ServerRequestHandler {
    /// Whether messages that name no request should come here.
    const LISTENS: bool = true;

    fn notice(&mut self, notice: Notice);

    /// Sees the frame of each reply, if it came from the server.
    fn replied(&mut self, _frame: Option<Frame>) {}

    fn answer(&mut self, method: &str, params: Value) -> impl Future<Output = Result<Value, RpcError>>;
}

pub struct NoRequestHandler;

impl ServerRequestHandler for NoRequestHandler {
    const LISTENS: bool = false;

    fn notice(&mut self, _: Notice) {}

    async fn answer(&mut self, method: &str, _: Value) -> Result<Value, RpcError> {
        Err(RpcError::not_served(method))
    }
}
