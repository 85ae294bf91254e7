//! Serves the demo or a mock, on stdio or on a loopback port.

use std::borrow::Cow;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::header::CONTENT_LENGTH;
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use futures_util::TryStreamExt;
use rmcp::service::ServerInitializeError;
use rmcp::transport::async_rw::DEFAULT_MAX_LINE_LENGTH;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ServerHandler, ServiceExt};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream};
use tokio::net::TcpListener;
use tokio::task::{JoinError, JoinHandle};
use tokio_util::task::AbortOnDropHandle;

use super::exact;
use crate::mcp;

const PIPE_BUFFER: usize = 64 << 10;

/// Why a server stopped.
#[derive(Debug, thiserror::Error)]
pub enum ServeError {
    #[error(transparent)]
    Handshake(#[from] Box<ServerInitializeError>),
    #[error(transparent)]
    Task(#[from] JoinError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

#[derive(Debug, thiserror::Error)]
#[error("cannot listen on port {port}: {cause}")]
pub struct ListenError {
    port: u16,
    cause: io::Error,
}

impl crate::util::UserError for ListenError {}

/// What a server gets for a number that a `Value` would round.
#[derive(Clone, Copy, PartialEq)]
pub enum Numbers {
    Rounded,
    /// As `exact` protects it. The server may also answer with such numbers.
    Exact,
}

/// Serves the client on stdin until it leaves. Tokio's own stdout gives up on a full non-blocking pipe,
/// so the frames go to `write_stdout`, which may block.
pub async fn serve_stdio(
    server: impl ServerHandler,
    numbers: Numbers,
    write_stdout: fn(&[u8]),
) -> Result<(), ServeError> {
    let (to_client, replies) = tokio::io::duplex(PIPE_BUFFER);
    let (to_server, from_client) = tokio::io::duplex(PIPE_BUFFER);
    let _reading = AbortOnDropHandle::new(tokio::spawn(read_stdin(to_server, numbers)));
    let forwarding = forward(replies, write_stdout);
    let served = match server.serve((from_client, to_client)).await {
        Ok(running) => running.waiting().await.map(drop).map_err(ServeError::from),
        Err(error) => Err(Box::new(error).into()),
    };
    forwarding.await?;
    served
}

async fn read_stdin(mut to_server: DuplexStream, numbers: Numbers) -> io::Result<()> {
    let mut stdin = BufReader::new(tokio::io::stdin());
    if numbers == Numbers::Rounded {
        return tokio::io::copy_buf(&mut stdin, &mut to_server).await.map(drop);
    }
    while let Ok(Some(frame)) = mcp::read_frame(&mut stdin).await {
        to_server
            .write_all(format!("{}\n", exact::protect(&frame)).as_bytes())
            .await?;
    }
    Ok(())
}

fn forward(replies: DuplexStream, write: fn(&[u8])) -> JoinHandle<()> {
    let runtime = tokio::runtime::Handle::current();
    tokio::task::spawn_blocking(move || {
        let mut replies = BufReader::with_capacity(PIPE_BUFFER, replies);
        let mut line = String::new();
        while let Ok(1..) = runtime.block_on(replies.read_line(&mut line)) {
            write(exact::restore(&line).as_bytes());
            line.clear();
        }
    })
}

/// rmcp sends each message as one piece of the response's body.
async fn keep_numbers_exact(request: Request, next: Next) -> Response {
    let (mut head, body) = request.into_parts();
    let Ok(body) = axum::body::to_bytes(body, DEFAULT_MAX_LINE_LENGTH).await else {
        return StatusCode::PAYLOAD_TOO_LARGE.into_response();
    };
    head.headers.remove(CONTENT_LENGTH);
    let request = Request::from_parts(head, changed(body, exact::protect).into());
    let mut response = next.run(request).await;
    response.headers_mut().remove(CONTENT_LENGTH);
    response.map(|body| Body::from_stream(body.into_data_stream().map_ok(|piece| changed(piece, exact::restore))))
}

fn changed(bytes: Bytes, change: fn(&str) -> Cow<'_, str>) -> Bytes {
    if let Ok(Cow::Owned(text)) = std::str::from_utf8(&bytes).map(change) {
        return text.into();
    }
    bytes
}

pub struct HttpListener {
    listener: TcpListener,
    address: SocketAddr,
}

impl HttpListener {
    /// Port 0 picks a free one.
    pub async fn bind(port: u16) -> Result<Self, ListenError> {
        let cannot_listen = |cause| ListenError { port, cause };
        let listener = TcpListener::bind(("127.0.0.1", port)).await.map_err(cannot_listen)?;
        let address = listener.local_addr().map_err(cannot_listen)?;
        Ok(Self { listener, address })
    }

    pub fn url(&self) -> String {
        format!("http://{}/mcp", self.address)
    }

    /// All connections share one server's state, as they would share a real one's.
    pub async fn serve(self, server: impl ServerHandler + Clone, numbers: Numbers) -> Result<(), ServeError> {
        let origins = [
            format!("http://{}", self.address),
            format!("http://localhost:{}", self.address.port()),
        ];
        // With a retry interval, rmcp opens several streams of a session with the same event id.
        let config = StreamableHttpServerConfig::default()
            .with_allowed_origins(origins)
            .with_sse_retry(None);
        let sessions = Arc::new(LocalSessionManager::default());
        let service = StreamableHttpService::new(move || Ok(server.clone()), sessions, config);
        let listener = self.listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        let mut router = axum::Router::new().nest_service("/mcp", service);
        if numbers == Numbers::Exact {
            router = router.layer(middleware::from_fn(keep_numbers_exact));
        }
        Ok(axum::serve(listener, router).await?)
    }
}
