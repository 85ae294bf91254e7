//! Streamable HTTP in both eras at `/mcp`, and HTTP+SSE at `/sse`.

use std::collections::HashMap;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, Mutex};

use axum::body::{Body, Bytes};
use axum::extract::{ConnectInfo, Query, Request};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{any, get, post};
use axum::{Extension, Json, Router};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::{Stream, StreamExt, stream};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::session::{LEGACY, META, MODERN, Session, error, parse_error, speaks};
use crate::{broken, gate, unless};

struct Known {
    session: Arc<Session>,
    owner: Value,
    /// The last reply, which a faulty server replays to any stream.
    last_reply: Option<Value>,
}

static SESSIONS: LazyLock<Mutex<HashMap<String, Known>>> = LazyLock::new(Mutex::default);
static IS_WEDGED: AtomicBool = AtomicBool::new(false);
static COUNTER: AtomicU64 = AtomicU64::new(100);

pub async fn serve(port: &str) {
    let listener = tokio::net::TcpListener::bind(format!("{}:{port}", unless("NET-5", "0.0.0.0", "127.0.0.1")))
        .await
        .unwrap();
    println!("http://{}", listener.local_addr().unwrap());
    let only_loopback = async |ConnectInfo(peer): ConnectInfo<SocketAddr>, request: Request, next: Next| match peer
        .ip()
        .is_loopback()
    {
        true => next.run(request).await,
        false => StatusCode::FORBIDDEN.into_response(),
    };
    // As Starlette does for a path without its slash: before any check, and to the host that the request names.
    let add_slash =
        async |headers: HeaderMap| Redirect::temporary(&format!("http://{}/mcp/", header(&headers, "host").unwrap()));
    let mut outside_gate = gate::oauth_routes();
    if broken("adds-slash") {
        outside_gate = outside_gate.route("/mcp", any(add_slash));
    }
    let router = Router::new()
        .route(
            unless("adds-slash", "/mcp/", "/mcp"),
            post(message).get(listen).delete(delete),
        )
        .route("/sse", get(open_legacy))
        .route("/messages", post(post_legacy))
        .layer(axum::middleware::from_fn(gate::admit))
        .merge(outside_gate)
        .layer(axum::middleware::from_fn(only_loopback));
    let listener = axum::serve::ListenerExt::tap_io(listener, |socket| socket.set_nodelay(true).unwrap());
    axum::serve(listener, router.into_make_service_with_connect_info::<SocketAddr>())
        .await
        .unwrap();
}

pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn open_session(owner: &Value) -> (String, Arc<Session>) {
    let random = uuid::Uuid::new_v4().to_string();
    let id = if broken("ISO-4") {
        format!("session-{}", COUNTER.fetch_add(1, Ordering::Relaxed))
    } else {
        unless("HTTP-10", random.replace('-', " "), random)
    };
    let session = Arc::new(Session::default());
    SESSIONS.lock().unwrap().insert(
        id.clone(),
        Known {
            session: session.clone(),
            owner: owner.clone(),
            last_reply: None,
        },
    );
    (id, session)
}

fn session_of(headers: &HeaderMap, who: &Value) -> Result<Arc<Session>, StatusCode> {
    let id =
        header(headers, "mcp-session-id").ok_or(unless("HTTP-11", StatusCode::NOT_FOUND, StatusCode::BAD_REQUEST))?;
    let sessions = SESSIONS.lock().unwrap();
    let known = sessions
        .get(id)
        .ok_or(unless("HTTP-12", StatusCode::BAD_REQUEST, StatusCode::NOT_FOUND))?;
    let is_owner = known.owner == *who || broken("ISO-1") || who == "stranger";
    let is_fine = match header(headers, "mcp-protocol-version") {
        Some(version) => LEGACY.contains(&version) || broken("HTTP-13"),
        None => !broken("HTTP-14"),
    };
    is_owner.then_some(()).ok_or(StatusCode::NOT_FOUND)?;
    is_fine.then(|| known.session.clone()).ok_or(StatusCode::BAD_REQUEST)
}

fn events(opening: String, frames: impl Stream<Item = Value> + Send + 'static, with_ids: bool) -> Response {
    let event = move |frame: Value| {
        format!(
            "event: {}\n{}data: {frame}\n\n",
            unless("SSE-2", "reply", "message"),
            if with_ids { event_id() } else { String::new() }
        )
    };
    let body = Body::from_stream(
        stream::iter([opening])
            .chain(frames.map(event))
            .map(Ok::<_, Infallible>),
    );
    (
        [
            ("content-type", "text/event-stream"),
            (unless("HTTP-23", "x-other", "x-accel-buffering"), "no"),
        ],
        body,
    )
        .into_response()
}

fn event_id() -> String {
    format!("id: {}\n", unless("HTTP-8", 1, COUNTER.fetch_add(1, Ordering::Relaxed)))
}

fn received(mut frames: mpsc::UnboundedReceiver<Value>) -> impl Stream<Item = Value> {
    stream::poll_fn(move |context| frames.poll_recv(context))
}

/// Whether the headers of a modern request say what its body does.
fn headers_match(headers: &HeaderMap, frame: &Value) -> bool {
    let params = &frame["params"];
    let decoded = |value: &str| match value.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?=")) {
        Some(encoded) if !broken("HTTP-20") => String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap()).unwrap(),
        _ => value.to_owned(),
    };
    let named = matches!(
        frame["method"].as_str(),
        Some("tools/call" | "resources/read" | "prompts/get")
    );
    let pairs = [
        (
            "HTTP-16",
            "mcp-protocol-version",
            &params["_meta"][format!("{META}protocolVersion")],
        ),
        ("HTTP-17", "mcp-method", &frame["method"]),
        (
            "HTTP-18",
            "mcp-name",
            if named {
                params.get("uri").unwrap_or(&params["name"])
            } else {
                &Value::Null
            },
        ),
        ("HTTP-19", "mcp-param-region", &params["arguments"]["region"]),
    ];
    pairs.into_iter().all(|(id, name, value)| {
        broken(id) || !value.is_string() || header(headers, name).map(decoded).as_deref() == value.as_str()
    })
}

async fn message(Extension(who): Extension<Value>, headers: HeaderMap, body: Bytes) -> Response {
    if IS_WEDGED.load(Ordering::Relaxed) {
        return StatusCode::INTERNAL_SERVER_ERROR.into_response();
    }
    let Ok(frame) = serde_json::from_slice::<Value>(&body) else {
        if broken("gateway-drops-nonsense") {
            return StatusCode::BAD_GATEWAY.into_response();
        }
        return (StatusCode::BAD_REQUEST, Json(parse_error())).into_response();
    };
    if let Some(refusal) = gate::refusal(&who, &headers, &frame) {
        return refusal;
    }
    let is_modern = speaks(MODERN)
        && (header(&headers, "mcp-protocol-version") == Some(MODERN)
            || !frame["params"]["_meta"][format!("{META}protocolVersion")].is_null());
    if is_modern && !headers_match(&headers, &frame) {
        return (StatusCode::BAD_REQUEST, Json(error(&frame["id"], -32020))).into_response();
    }
    let mut opened = None;
    let session = if is_modern {
        Arc::default()
    } else if frame["method"] == "initialize" {
        let (id, session) = open_session(&who);
        opened = Some(id);
        session
    } else {
        match session_of(&headers, &who) {
            Ok(session) => session,
            Err(status) => return status.into_response(),
        }
    };
    let (out, mut frames) = mpsc::unbounded_channel();
    tokio::spawn(session.clone().handle(frame.clone(), who, out));
    let Some(first) = frames.recv().await else {
        return unless("HTTP-2", StatusCode::OK, StatusCode::ACCEPTED).into_response();
    };
    let session_id = header(&headers, "mcp-session-id").unwrap_or_default();
    if frame["method"] == "ping"
        && let Some(known) = SESSIONS.lock().unwrap().get_mut(session_id)
    {
        known.last_reply = Some(first.clone());
    }
    let is_get = frame["method"] == "prompts/get";
    let listener = session.listeners.lock().unwrap().first().cloned();
    let mut response = match first["error"]["code"].as_i64() {
        Some(-32601) if is_modern && !broken("HTTP-21") => (StatusCode::NOT_FOUND, Json(first)).into_response(),
        Some(-32600 | -32022) => (StatusCode::BAD_REQUEST, Json(first)).into_response(),
        Some(-32602) if is_modern => (StatusCode::BAD_REQUEST, Json(first)).into_response(),
        _ if is_get && broken("HTTP-1") => first.to_string().into_response(),
        _ if is_get && broken("HTTP-6") && listener.is_some_and(|listener| listener.send(first.clone()).is_ok()) => {
            events(String::new(), stream::empty(), false)
        }
        _ if frame["method"] == "prompts/list" && broken("polling") => {
            for known in SESSIONS.lock().unwrap().values_mut() {
                known.last_reply = Some(first.clone());
            }
            events("id: later\nretry: 10\ndata:\n\n".to_owned(), stream::empty(), false)
        }
        _ => {
            let priming = if is_modern || broken("HTTP-4") {
                String::new()
            } else {
                format!("{}data:\n\n", event_id())
            };
            let never = stream::pending().take(unless("HTTP-3", 1, 0));
            events(
                priming,
                stream::iter([first]).chain(received(frames)).chain(never),
                !is_modern,
            )
        }
    };
    if let Some(id) = opened {
        response.headers_mut().insert("mcp-session-id", id.parse().unwrap());
    }
    response
}

async fn listen(Extension(who): Extension<Value>, headers: HeaderMap) -> Response {
    let session = match session_of(&headers, &who) {
        _ if !LEGACY.into_iter().any(speaks) => {
            return unless("HTTP-22", StatusCode::BAD_REQUEST, StatusCode::METHOD_NOT_ALLOWED).into_response();
        }
        _ if broken("HTTP-5") => return "<html>Welcome</html>".into_response(),
        Ok(session) => session,
        Err(status) => return status.into_response(),
    };
    if let Some(last) = header(&headers, "last-event-id") {
        let mut replayed = None;
        if broken("HTTP-9") || last == "later" {
            replayed = SESSIONS.lock().unwrap()[header(&headers, "mcp-session-id").unwrap()]
                .last_reply
                .clone();
        }
        return events(":\n\n".to_owned(), stream::iter(replayed), true);
    }
    let (out, frames) = mpsc::unbounded_channel();
    session.listeners.lock().unwrap().push(out);
    events(":\n\n".to_owned(), received(frames), true)
}

async fn delete(headers: HeaderMap) -> StatusCode {
    if broken("exits-on-delete") {
        std::process::exit(3);
    }
    IS_WEDGED.store(broken("wedged-by-delete"), Ordering::Relaxed);
    let removed = SESSIONS
        .lock()
        .unwrap()
        .remove(header(&headers, "mcp-session-id").unwrap_or_default());
    removed.map_or(StatusCode::METHOD_NOT_ALLOWED, |_| StatusCode::OK)
}

async fn open_legacy(Extension(who): Extension<Value>) -> Response {
    let (id, session) = open_session(&who);
    let (out, frames) = mpsc::unbounded_channel();
    session.listeners.lock().unwrap().push(out);
    events(
        unless(
            "SSE-1",
            "event: endpoint\ndata:\n\n".to_owned(),
            format!("event: endpoint\ndata: /messages?id={id}\n\n"),
        ),
        received(frames),
        false,
    )
}

async fn post_legacy(Query(query): Query<HashMap<String, String>>, body: Bytes) -> StatusCode {
    let Ok(frame) = serde_json::from_slice(&body) else {
        return StatusCode::BAD_REQUEST;
    };
    let session = SESSIONS.lock().unwrap()[&query["id"]].session.clone();
    let out = session.listeners.lock().unwrap()[0].clone();
    tokio::spawn(session.handle(frame, json!(null), out));
    StatusCode::ACCEPTED
}
