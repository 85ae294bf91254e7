//! Serves the viewer over all stored runs. The page can pick among the project's files, and never names a command or a path.

mod gate;
mod launch;
mod runs;
mod servers;

use std::rc::Rc;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::response::{Html, IntoResponse, Response};
pub use gate::Gate;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use crate::report::viewer;
use crate::store::RunStore;
use crate::suite::file::Variables;
use crate::util::secrets;

pub struct Setup {
    pub store: RunStore,
    pub variables: Variables,
    /// For the runs that the page starts.
    pub flags: Vec<String>,
}

struct Ui {
    setup: Setup,
    interrupt: CancellationToken,
    runs: runs::Cache,
    launch: launch::Launch,
    servers: servers::Connections,
}

/// Connections to servers live on one thread, so the web server hands each request over.
struct Ask {
    path: String,
    /// Only a POST has one.
    body: Option<Value>,
    reply: oneshot::Sender<Answer>,
}

/// `None` where there is no such thing.
type Answer = Result<Option<Value>, String>;

impl Ui {
    async fn answer(self: &Rc<Self>, path: &str, body: Option<&Value>) -> Answer {
        Ok(match (&path.split('/').collect::<Vec<_>>()[..], body) {
            (["runs"], None) => Some(self.history()),
            (["runs", id], None) => self.run(id)?,
            (["runs", id, "case"], Some(body)) => self.case(id, body)?,
            (["runs", id, "label"], Some(body)) => self.label(id, body)?,
            (["compare", before, after], None) => self.compare(before, after)?,
            (["project"], None) => Some(launch::project()),
            (["launch"], None) => Some(self.launched()),
            (["launch"], Some(body)) => Some(self.start(body)?),
            (["stop"], Some(_)) => Some(self.stop()),
            (["tools"], Some(body)) => Some(self.ask_server(body).await?),
            _ => None,
        })
    }
}

async fn respond(
    State((gate, asks)): State<(Arc<Gate>, mpsc::UnboundedSender<Ask>)>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let refuse = |status, why: &str| (status, axum::Json(json!({"error": secrets::redact(why)}))).into_response();
    let body = (method == Method::POST).then(|| serde_json::from_slice::<Value>(&body)).transpose();
    let response = match (gate.admits(&uri, &headers), uri.path().strip_prefix("/api/"), body) {
        (Err((status, why)), ..) => refuse(status, why),
        _ if ![Method::GET, Method::POST].contains(&method) => {
            refuse(StatusCode::METHOD_NOT_ALLOWED, "use GET or POST")
        }
        (_, _, Err(_)) => refuse(StatusCode::BAD_REQUEST, "the body is not JSON"),
        (_, None, _) if uri.path() == "/" => {
            let mut page = Vec::new();
            viewer::page(&mut page, true, |_| Ok(()))
                .map_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response(), |()| Html(page).into_response())
        }
        (_, path, Ok(body)) => {
            let (reply, answer) = oneshot::channel();
            let _ = asks.send(Ask { path: path.unwrap_or_default().to_owned(), body, reply });
            match answer.await.unwrap_or(Err("mcp-t is stopping".to_owned())) {
                Ok(Some(value)) => axum::Json(value).into_response(),
                Ok(None) => refuse(StatusCode::NOT_FOUND, "there is nothing of that name"),
                Err(why) => refuse(StatusCode::BAD_REQUEST, &why),
            }
        }
    };
    let guards = [
        (header::CONTENT_SECURITY_POLICY, format!("{}; frame-ancestors 'none'", viewer::policy(true))),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff".to_owned()),
        (header::CACHE_CONTROL, "no-store".to_owned()),
    ];
    (guards, response).into_response()
}

/// Ends after `interrupt`, once the runs and servers that the page started have ended.
pub async fn serve(listener: TcpListener, gate: Gate, setup: Setup, interrupt: CancellationToken) {
    let (sender, mut asks) = mpsc::unbounded_channel::<Ask>();
    tokio::spawn(
        axum::serve(listener, axum::Router::new().fallback(respond).with_state((Arc::new(gate), sender))).into_future(),
    );
    let ui = Rc::new(Ui {
        setup,
        interrupt,
        runs: Default::default(),
        launch: Default::default(),
        servers: Default::default(),
    });
    let tasks = tokio::task::LocalSet::new();
    tasks.spawn_local(async move {
        while let Some(Some(Ask { path, body, reply })) = ui.interrupt.run_until_cancelled(asks.recv()).await {
            let ui = ui.clone();
            tokio::task::spawn_local(async move { reply.send(ui.answer(&path, body.as_ref()).await) });
        }
    });
    tasks.await;
}
