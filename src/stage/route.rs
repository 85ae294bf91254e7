//! The way that one request of a trial takes to its server.

use serde_json::Value;

use super::{Link, Saboteur};
use crate::mcp::{Host, McpError, Tool};

pub struct Route<'a> {
    pub link: &'a Link,
    pub saboteur: Option<&'a Saboteur<'a>>,
    pub traceparent: Option<String>,
}

impl Route<'_> {
    /// `tool` is the one that the request calls.
    pub async fn request(
        self,
        method: &str,
        mut params: Value,
        tool: Option<&Tool>,
        host: &mut impl Host,
    ) -> Result<Value, McpError> {
        // A `send` step may bring any `_meta` of its own.
        if let Some(traceparent) = self.traceparent.filter(|_| params.get("_meta").is_none()) {
            params["_meta"]["traceparent"] = traceparent.into();
        }
        match self.saboteur.zip(tool) {
            Some((saboteur, tool)) => Box::pin(saboteur.call(self.link, tool, params, host)).await,
            None => self.link.request(method, params, host).await,
        }
    }
}
