//! The relay's port. It speaks Streamable HTTP without sessions, and passes each request on to the trial.

use std::io;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;

const MAX_REQUEST_BYTES: usize = 16 << 20;
const WAITING_REQUESTS: usize = 64;
pub const EVENT_STREAM: &str = "text/event-stream";

pub struct Request {
    /// The place of its server among those of the trial.
    pub(super) server: usize,
    pub(super) message: Value,
    /// Takes any notifications, and last the reply.
    pub(super) replies: oneshot::Sender<Vec<Value>>,
}

impl Request {
    pub fn is_tool_call(&self) -> bool {
        self.message["method"] == "tools/call"
    }
}

pub struct Listener {
    base_url: String,
    pub requests: mpsc::Receiver<Request>,
    _serving: AbortOnDropHandle<io::Result<()>>,
}

#[derive(Clone)]
struct Door {
    /// Any program or web page on this machine can reach the port, but only the agent knows this.
    token: String,
    server_count: usize,
    requests: mpsc::Sender<Request>,
}

impl Listener {
    pub async fn open(server_count: usize) -> io::Result<Self> {
        let listener = TcpListener::bind(("127.0.0.1", 0)).await?;
        let token = uuid::Uuid::new_v4().simple().to_string();
        let base_url = format!("http://{}/{token}", listener.local_addr()?);
        let (sender, requests) = mpsc::channel(WAITING_REQUESTS);
        let door = Door {
            token,
            server_count,
            requests: sender,
        };
        let app = axum::Router::new()
            .fallback(receive)
            .layer(DefaultBodyLimit::max(MAX_REQUEST_BYTES))
            .with_state(door);
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        Ok(Self {
            base_url,
            requests,
            _serving: AbortOnDropHandle::new(tokio::spawn(axum::serve(listener, app).into_future())),
        })
    }

    pub fn url(&self, server: usize) -> String {
        format!("{}/{server}/mcp", self.base_url)
    }
}

impl Door {
    fn server_at(&self, path: &str) -> Option<usize> {
        let (token, server) = path.trim_matches('/').strip_suffix("/mcp")?.split_once('/')?;
        // Comparing hashes takes no time that depends on how much of a guess is right.
        if Sha256::digest(token) != Sha256::digest(&self.token) {
            return None;
        }
        server.parse().ok().filter(|server| *server < self.server_count)
    }
}

async fn receive(State(door): State<Door>, method: Method, uri: Uri, headers: HeaderMap, body: Bytes) -> Response {
    let Some(server) = door.server_at(uri.path()) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    if method != Method::POST {
        return StatusCode::METHOD_NOT_ALLOWED.into_response();
    }
    let Ok(message @ Value::Object(_)) = serde_json::from_slice(&body) else {
        let error = json!({"code": -32700, "message": "send one JSON-RPC message"});
        let reply = json!({"jsonrpc": "2.0", "id": null, "error": error});
        return (StatusCode::BAD_REQUEST, axum::Json(reply)).into_response();
    };
    if message.get("id").is_none() || message.get("method").is_none() {
        return StatusCode::ACCEPTED.into_response();
    }
    // The trial may be busy with a long call, or with the user.
    if message["method"] == "ping" {
        return axum::Json(json!({"jsonrpc": "2.0", "id": message["id"], "result": {}})).into_response();
    }
    let (replies, replied) = oneshot::channel();
    let request = Request {
        server,
        message,
        replies,
    };
    let _ = door.requests.send(request).await;
    match replied.await {
        Ok(messages) => encode(messages, &headers),
        Err(_) => (StatusCode::GONE, "the conversation has ended").into_response(),
    }
}

/// Plain JSON, unless there is more to say than the reply and the client can hear it.
fn encode(mut messages: Vec<Value>, headers: &HeaderMap) -> Response {
    let accepted = headers.get(header::ACCEPT).and_then(|value| value.to_str().ok());
    if messages.len() > 1 && accepted.is_some_and(|types| types.contains(EVENT_STREAM)) {
        let events: Vec<String> = messages.iter().map(|message| format!("data: {message}\n\n")).collect();
        return ([(header::CONTENT_TYPE, EVENT_STREAM)], events.concat()).into_response();
    }
    axum::Json(messages.pop()).into_response()
}
