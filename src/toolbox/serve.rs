//! Serves the demo or a mock, on stdio or on a loopback port.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::serve::ListenerExt;
use rmcp::service::ServerInitializeError;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ServerHandler, ServiceExt};
use tokio::io::{AsyncReadExt, DuplexStream};
use tokio::net::TcpListener;
use tokio::task::{JoinError, JoinHandle};

const STDOUT_BUFFER: usize = 64 << 10;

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

/// Serves the client on stdin until it leaves. Tokio's own stdout gives up on a full non-blocking pipe,
/// so the frames go to `write_stdout`, which may block.
pub async fn serve_stdio(server: impl ServerHandler, write_stdout: fn(&[u8])) -> Result<(), ServeError> {
    let (to_client, frames) = tokio::io::duplex(STDOUT_BUFFER);
    let forwarding = forward(frames, write_stdout);
    let served = match server.serve((tokio::io::stdin(), to_client)).await {
        Ok(running) => running.waiting().await.map(drop).map_err(ServeError::from),
        Err(error) => Err(Box::new(error).into()),
    };
    forwarding.await?;
    served
}

fn forward(mut frames: DuplexStream, write: fn(&[u8])) -> JoinHandle<()> {
    let runtime = tokio::runtime::Handle::current();
    tokio::task::spawn_blocking(move || {
        let mut buffer = vec![0; STDOUT_BUFFER];
        while let Ok(length @ 1..) = runtime.block_on(frames.read(&mut buffer)) {
            write(&buffer[..length]);
        }
    })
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
    pub async fn serve(self, server: impl ServerHandler + Clone) -> Result<(), ServeError> {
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
        Ok(axum::serve(listener, axum::Router::new().nest_service("/mcp", service)).await?)
    }
}
