//! `mcp-t demo-server` and `mcp-t mock`

use std::path::PathBuf;
use std::sync::Arc;

use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ServerHandler, ServiceExt};
use tokio::io::{AsyncReadExt, DuplexStream};

use super::options::StoreFlag;
use super::{Outcome, Output, create, options};
use crate::report::{stream, style};
use crate::toolbox::mock;
use crate::toolbox::mock::{Mock, MockOptions, Mode, OnMissing};
use crate::toolbox::recording::RecordingStore;
use crate::util::files::overwrite;
use crate::util::files::overwrite::Artifact;
use crate::util::{files, text};

#[derive(clap::Args)]
pub struct Listening {
    /// Serve Streamable HTTP on this loopback port instead of stdio; 0 picks a free one
    #[arg(long, visible_alias = "port", value_name = "PORT")]
    http: Option<u16>,
}

const STDOUT_BUFFER: usize = 64 << 10;

/// Prints a server's frames until it ends. Tokio's own stdout gives up on a full non-blocking pipe.
fn forward_to_stdout(mut frames: DuplexStream) -> tokio::task::JoinHandle<()> {
    let runtime = tokio::runtime::Handle::current();
    tokio::task::spawn_blocking(move || {
        let mut buffer = vec![0; STDOUT_BUFFER];
        while let Ok(length @ 1..) = runtime.block_on(frames.read(&mut buffer)) {
            stream::print(|stdout| stdout.write_all(&buffer[..length]));
        }
    })
}

impl Listening {
    /// All connections share one server's state, as they would share a real one's.
    pub async fn serve(&self, what: &str, server: impl ServerHandler + Clone, output: Output) -> Outcome {
        let stopped = |error: &dyn std::fmt::Display| format!("the {what} stopped: {error}");
        let Some(port) = self.http else {
            let (to_client, frames) = tokio::io::duplex(STDOUT_BUFFER);
            let forwarding = forward_to_stdout(frames);
            let served = async {
                let running = server.serve((tokio::io::stdin(), to_client)).await.map_err(|error| stopped(&error))?;
                running.waiting().await.map_err(|error| stopped(&error))
            };
            let ended = served.await;
            forwarding.await.map_err(|error| stopped(&error))?;
            return Ok(ended.map(|_| 0)?);
        };
        let cannot = |error| format!("cannot listen on port {port}: {error}");
        let listener = tokio::net::TcpListener::bind(("127.0.0.1", port)).await.map_err(cannot)?;
        let address = listener.local_addr().map_err(cannot)?;
        style::err(&format!("The {what} is at http://{address}/mcp"));
        if output.json {
            style::json(&serde_json::json!({"url": format!("http://{address}/mcp")}));
        }
        let origins = [format!("http://{address}"), format!("http://localhost:{}", address.port())];
        // With a retry interval, rmcp opens several streams of a session with the same event id.
        let config = StreamableHttpServerConfig::default().with_allowed_origins(origins).with_sse_retry(None);
        let service =
            StreamableHttpService::new(move || Ok(server.clone()), Arc::new(LocalSessionManager::default()), config);
        let listener = axum::serve::ListenerExt::tap_io(listener, |connection| drop(connection.set_nodelay(true)));
        Ok(axum::serve(listener, axum::Router::new().nest_service("/mcp", service))
            .await
            .map(|()| 0)
            .map_err(|error| stopped(&error))?)
    }
}

#[derive(clap::Args)]
pub struct Arguments {
    /// A recording's name or file, or a run
    recording: String,
    /// Which answer a call gets
    #[arg(long, default_value = "match", ignore_case = true)]
    mode: Mode,
    /// How long each answer takes: `original`, or milliseconds
    #[arg(long, value_name = "original|MS", default_value = "0", value_parser = parse_latency)]
    latency: Latency,
    /// What a call gets that the recording cannot answer
    #[arg(long, default_value = "error", ignore_case = true)]
    on_missing: OnMissing,
    /// Of a run, use only the cases with these ids
    #[arg(long = "case", value_name = "ID")]
    cases: Vec<String>,
    /// Write the mock as a script for Node, in place of serving it
    #[arg(long, value_name = "FILE.js", conflicts_with = "http")]
    generate: Option<PathBuf>,
    /// Replace a file there that mcp-t did not write, or that was edited since
    #[arg(long, requires = "generate")]
    force: bool,
    #[command(flatten)]
    listening: Listening,
    #[command(flatten)]
    store: StoreFlag,
}

#[derive(Clone)]
struct Latency(Option<f64>);

fn parse_latency(written: &str) -> Result<Latency, String> {
    (!written.eq_ignore_ascii_case("original")).then(|| options::parse_milliseconds(written)).transpose().map(Latency)
}

pub async fn mock(arguments: Arguments, output: Output) -> Outcome {
    let recording = RecordingStore::new(arguments.store.global)?.open(&arguments.recording, &arguments.cases)?;
    let mock = Mock::new(
        recording,
        MockOptions { mode: arguments.mode, on_missing: arguments.on_missing, latency_ms: arguments.latency.0 },
    );
    let Some(path) = &arguments.generate else {
        return arguments.listening.serve("mock", mock::Server(mock.into()), output).await;
    };
    overwrite::check(path, Artifact::Stamped, arguments.force)?;
    files::write_script(path, &overwrite::stamped(&mock.standalone(), "// ", ""))?;
    create::report(output, "Created", &[path], &[], &text::shell_line(["node", &path.to_string_lossy()]));
    Ok(0)
}
