//! The way that one request of a trial takes to its server.

use serde_json::Value;

use super::FaultInjector;
use crate::mcp::{McpError, ServerRequestHandler, Tool};
use crate::servers::Connection;

pub struct Route<'a> {
    pub connection: &'a Connection,
    pub injector: Option<&'a FaultInjector<'a>>,
    pub traceparent: Option<String>,
}

impl Route<'_> {
    /// `tool` is the one that the request calls.
    pub async fn request(
        self,
        method: &str,
        mut params: Value,
        tool: Option<&Tool>,
        host: &mut impl ServerRequestHandler,
    ) -> Result<Value, McpError> {
        // A `send` step may bring any `_meta` of its own.
        if let Some(traceparent) = self.traceparent.filter(|_| params.get("_meta").is_none()) {
            params["_meta"]["traceparent"] = traceparent.into();
        }
        match self.injector.zip(tool) {
            Some((injector, tool)) => Box::pin(injector.call(self.connection, tool, params, host)).await,
            None => self.connection.request(method, params, host).await,
        }
    }
}
