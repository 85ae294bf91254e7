//! What a client and a server have agreed, and what that adds to each request. Every connection keeps one.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use reqwest::header::{HeaderMap, HeaderValue};
use serde_json::{Map, Value, json};

use super::headers::{self, Mirrored};
use super::target::Root;
use crate::record::Revision;

/// The start of the protocol's own keys in `_meta`.
pub const META: &str = "io.modelcontextprotocol/";
pub const SESSION_HEADER: &str = "mcp-session-id";
pub const VERSION_HEADER: &str = "mcp-protocol-version";

#[derive(Default)]
pub struct SessionState {
    /// The capabilities that we declare.
    offered: Value,
    roots: Vec<Root>,
    agreed: Mutex<Agreed>,
}

#[derive(Default)]
struct Agreed {
    revision: Option<Revision>,
    id: Option<HeaderValue>,
    /// The arguments of each tool that go into headers too.
    mirrored: HashMap<String, Vec<Mirrored>>,
}

impl SessionState {
    /// `roots` is declared beside the `offered` capabilities if there are any.
    pub fn new(mut offered: Value, roots: Vec<Root>) -> Self {
        if !roots.is_empty() {
            offered["roots"] = json!({});
        }
        Self {
            offered,
            roots,
            agreed: Mutex::default(),
        }
    }

    fn agreed(&self) -> MutexGuard<'_, Agreed> {
        self.agreed.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn offered(&self) -> &Value {
        &self.offered
    }

    /// `None` until `initialize` has been answered.
    pub fn revision(&self) -> Option<Revision> {
        self.agreed().revision
    }

    pub fn set_revision(&self, revision: Option<Revision>) {
        self.agreed().revision = revision;
    }

    pub fn is_modern(&self) -> bool {
        self.revision().is_some_and(Revision::is_modern)
    }

    /// The session id, on Streamable HTTP.
    pub fn id(&self) -> Option<HeaderValue> {
        self.agreed().id.clone()
    }

    pub fn set_id(&self, id: Option<HeaderValue>) {
        self.agreed().id = id;
    }

    /// Forgets the revision and the id, before another `initialize`.
    pub fn reset(&self) {
        let mut agreed = self.agreed();
        agreed.revision = None;
        agreed.id = None;
    }

    pub fn initialize_params(&self, version: &str) -> Value {
        json!({"protocolVersion": version, "capabilities": self.offered, "clientInfo": client_info()})
    }

    /// The `_meta` that a modern request carries in place of a handshake.
    pub fn modern_meta(&self) -> Map<String, Value> {
        Map::from_iter([
            (format!("{META}protocolVersion"), Revision::MODERN.as_str().into()),
            (format!("{META}clientInfo"), client_info()),
            (format!("{META}clientCapabilities"), self.offered.clone()),
        ])
    }

    /// The result for a request of the server's that needs nobody's decision.
    pub fn routine_answer(&self, method: &str) -> Option<Value> {
        match method {
            "ping" => Some(json!({})),
            "roots/list" if self.offered["roots"].is_object() => Some(json!({"roots": self.roots})),
            _ => None,
        }
    }

    /// Notes which arguments of a listed tool go into headers.
    pub fn learn_tool(&self, tool: &Value) {
        if let Some(name) = tool["name"].as_str()
            && let Ok(mirrored) = headers::mirrored_in(&tool["inputSchema"])
        {
            self.agreed().mirrored.insert(name.to_owned(), mirrored);
        }
    }

    pub fn forget_tools(&self) {
        self.agreed().mirrored.clear();
    }

    /// All the headers that the protocol wants on this frame, over Streamable HTTP.
    pub fn headers_for(&self, frame: &Value) -> HeaderMap {
        let mut headers = if self.is_modern() {
            self.mirroring_headers(frame)
        } else {
            HeaderMap::new()
        };
        headers.extend(self.session_headers());
        headers
    }

    /// The headers that every HTTP request of the session carries, with or without a frame.
    pub fn session_headers(&self) -> HeaderMap {
        let agreed = self.agreed();
        let mut headers = HeaderMap::new();
        // Earlier revisions do not have this header.
        if let Some(revision) = agreed.revision
            && revision >= Revision::Jun2025
        {
            headers.insert(VERSION_HEADER, HeaderValue::from_static(revision.as_str()));
        }
        if let Some(id) = &agreed.id {
            headers.insert(SESSION_HEADER, id.clone());
        }
        headers
    }

    /// The headers in which a modern request repeats its method, its subject and some arguments.
    pub fn mirroring_headers(&self, frame: &Value) -> HeaderMap {
        let Some(method) = frame["method"].as_str() else {
            return HeaderMap::new();
        };
        let params = &frame["params"];
        let agreed = self.agreed();
        let arguments = match (method, params["name"].as_str()) {
            ("tools/call", Some(tool)) => agreed.mirrored.get(tool),
            _ => None,
        };
        headers::for_request(method, params, arguments.map_or(&[], Vec::as_slice))
    }
}

/// Whether `capabilities` has the one at `path`, such as `resources.subscribe`. `false` declares nothing.
pub fn declares(capabilities: &Value, path: &str) -> bool {
    let declared = path.split('.').fold(capabilities, |within, key| &within[key]);
    !matches!(declared, Value::Null | Value::Bool(false))
}

/// The version that a frame names in its `_meta`, as every modern request does. Null if it names none.
pub fn version_in_meta(frame: &Value) -> &Value {
    &frame["params"]["_meta"][format!("{META}protocolVersion")]
}

fn client_info() -> Value {
    json!({"name": "mcp-t", "version": env!("CARGO_PKG_VERSION")})
}

#[cfg(test)]
mod tests {
    use super::*;

    fn session_in(revision: Option<Revision>) -> SessionState {
        let session = SessionState::default();
        session.set_revision(revision);
        session
    }

    #[test]
    fn a_capability_that_is_false_or_null_is_not_declared() {
        let capabilities = json!({"tools": {}, "prompts": false, "logging": null, "resources": {"subscribe": false}});
        for declared in ["tools", "resources"] {
            assert!(declares(&capabilities, declared), "{declared}");
        }
        for undeclared in ["prompts", "logging", "resources.subscribe", "tasks.cancel"] {
            assert!(!declares(&capabilities, undeclared), "{undeclared}");
        }
    }

    #[test]
    fn the_version_header_is_sent_once_a_revision_that_has_it_is_agreed() {
        let header = |revision| {
            session_in(revision)
                .headers_for(&json!({"method": "ping"}))
                .remove(VERSION_HEADER)
        };
        assert_eq!(header(None), None);
        assert_eq!(header(Some(Revision::Nov2024)), None);
        assert_eq!(header(Some(Revision::Mar2025)), None);
        assert_eq!(header(Some(Revision::Jun2025)).unwrap(), "2025-06-18");
        assert_eq!(header(Some(Revision::MODERN)).unwrap(), "2026-07-28");
    }

    #[test]
    fn only_a_modern_tool_call_mirrors_its_arguments() {
        let headers = |revision, method: &str| {
            let session = session_in(Some(revision));
            let properties = json!({"region": {"type": "string", "x-mcp-header": "Region"}});
            session.learn_tool(&json!({"name": "find", "inputSchema": {"properties": properties}}));
            session.headers_for(&json!({"method": method, "params": {"name": "find", "arguments": {"region": "eu"}}}))
        };
        assert_eq!(headers(Revision::MODERN, "tools/call")["mcp-param-region"], "eu");
        assert!(!headers(Revision::MODERN, "prompts/get").contains_key("mcp-param-region"));
        assert!(!headers(Revision::Nov2025, "tools/call").contains_key("mcp-method"));
    }
}
