//! The web server. Connections to MCP servers live on one thread, so it hands each API request over to that.

use std::rc::Rc;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::response::{Html, IntoResponse, Response};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tokio::task::LocalSet;
use tokio_util::sync::CancellationToken;

use super::api::Api;
use super::error::ApiError;
use super::gate::Gate;
use super::setup::Setup;
use crate::report::viewer;
use crate::util::secrets;

struct ApiRequest {
    /// Without `/api/`.
    path: String,
    body: Option<Value>,
    reply: oneshot::Sender<Response>,
}

struct Front {
    gate: Gate,
    requests: mpsc::UnboundedSender<ApiRequest>,
}

/// Ends after `interrupt`, once the runs and servers that the page started have ended.
pub async fn serve(listener: TcpListener, gate: Gate, setup: Setup, interrupt: CancellationToken) {
    let (sender, mut requests) = mpsc::unbounded_channel();
    let router = axum::Router::new()
        .fallback(handle)
        .with_state(Arc::new(Front { gate, requests: sender }));
    tokio::spawn(axum::serve(listener, router).into_future());

    let api = Rc::new(Api::new(setup, &interrupt));
    let tasks = LocalSet::new();
    tasks.spawn_local(async move {
        while let Some(Some(request)) = interrupt.run_until_cancelled(requests.recv()).await {
            tokio::task::spawn_local(answer(api.clone(), request));
        }
    });
    tasks.await;
}

async fn answer(api: Rc<Api>, mut request: ApiRequest) {
    let answered = tokio::select! {
        biased;
        answered = api.answer(&request.path, request.body.as_ref()) => answered,
        // The page has stopped waiting, which cancels a call of a tool.
        () = request.reply.closed() => return,
    };
    let response = match answered {
        Ok(json) => ([(header::CONTENT_TYPE, "application/json")], json).into_response(),
        Err(error @ ApiError::NotFound) => refusal(StatusCode::NOT_FOUND, error),
        Err(error) => refusal(StatusCode::BAD_REQUEST, error),
    };
    // The page may have been closed.
    let _ = request.reply.send(response);
}

fn refusal(status: StatusCode, why: impl ToString) -> Response {
    (status, axum::Json(json!({"error": secrets::redact(&why.to_string())}))).into_response()
}

async fn handle(
    State(front): State<Arc<Front>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let response = match front.gate.admit(&uri, &headers) {
        Ok(()) => front.respond(method, uri.path(), &body).await,
        Err(error) => refusal(error.status(), error),
    };
    let protections = [
        (
            header::CONTENT_SECURITY_POLICY,
            format!("{}; frame-ancestors 'none'", viewer::policy(true)),
        ),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff".to_owned()),
        (header::CACHE_CONTROL, "no-store".to_owned()),
    ];
    (protections, response).into_response()
}

impl Front {
    async fn respond(&self, method: Method, path: &str, body: &[u8]) -> Response {
        let body = match method {
            Method::GET => None,
            Method::POST => match serde_json::from_slice(body) {
                Ok(body) => Some(body),
                Err(_) => return refusal(StatusCode::BAD_REQUEST, "the body is not JSON"),
            },
            _ => return refusal(StatusCode::METHOD_NOT_ALLOWED, "use GET or POST"),
        };
        if path == "/" {
            return page();
        }
        let path = path.strip_prefix("/api/").unwrap_or_default().to_owned();
        let (reply, response) = oneshot::channel();
        // A request that cannot be sent drops `reply`, which is seen below.
        let _ = self.requests.send(ApiRequest { path, body, reply });
        response
            .await
            .unwrap_or_else(|_| refusal(StatusCode::BAD_REQUEST, "mcp-t is stopping"))
    }
}

fn page() -> Response {
    let mut page = Vec::new();
    match viewer::page(&mut page, true, |_| Ok(())) {
        Ok(()) => Html(page).into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}
