//! `mcp-t demo-server` and `mcp-t mock`

use std::path::PathBuf;

use rmcp::ServerHandler;
use serde::Serialize;

use super::options::{self, StoreFlag};
use super::output::{Outcome, Output, Printable, SUCCESS};
use super::written::Written;
use crate::report::{stream, style};
use crate::toolbox::Shop;
use crate::toolbox::mock::{Mock, MockOptions, MockServer, Mode, OnMissing};
use crate::toolbox::recording::RecordingStore;
use crate::toolbox::serve::{HttpListener, Numbers, ServeError, serve_stdio};
use crate::util::text;

#[derive(clap::Args)]
pub struct Listening {
    /// Serve Streamable HTTP on this loopback port instead of stdio; 0 picks a free one
    #[arg(long, visible_alias = "port", value_name = "PORT")]
    http: Option<u16>,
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

/// Milliseconds, or `None` for as long as the recorded answer took.
#[derive(Clone)]
struct Latency(Option<f64>);

fn parse_latency(written: &str) -> Result<Latency, Box<dyn std::error::Error + Send + Sync>> {
    if written.eq_ignore_ascii_case("original") {
        return Ok(Latency(None));
    }
    Ok(Latency(Some(options::parse_milliseconds(written)?)))
}

pub async fn demo(listening: Listening, output: Output) -> Outcome {
    listening
        .serve("demo server", Shop::default(), Numbers::Rounded, output)
        .await
}

pub async fn mock(arguments: Arguments, output: Output) -> Outcome {
    let recording = RecordingStore::new(arguments.store.global)?.open(&arguments.recording, &arguments.cases)?;
    let options = MockOptions {
        mode: arguments.mode,
        on_missing: arguments.on_missing,
        latency_ms: arguments.latency.0,
    };
    let mock = Mock::new(recording, options);
    let Some(path) = arguments.generate else {
        let server = MockServer::new(mock);
        return arguments.listening.serve("mock", server, Numbers::Exact, output).await;
    };
    mock.write_script(&path, arguments.force)?;
    let next = text::shell_line(["node", &path.to_string_lossy()]);
    Ok(output.print(&Written::created(vec![path], next)))
}

#[derive(Debug, thiserror::Error)]
#[error("the {name} stopped: {cause}")]
struct ServerStopped {
    name: &'static str,
    cause: ServeError,
}

impl crate::util::UserError for ServerStopped {}

impl Listening {
    async fn serve(
        &self,
        name: &'static str,
        server: impl ServerHandler + Clone,
        numbers: Numbers,
        output: Output,
    ) -> Outcome {
        let served = match self.http {
            None => serve_stdio(server, numbers, |bytes| stream::print(|stdout| stdout.write_all(bytes))).await,
            Some(port) => {
                let listener = HttpListener::bind(port).await?;
                style::err(&format!("The {name} is at {}", listener.url()));
                output.print(&Address { url: listener.url() });
                listener.serve(server, numbers).await
            }
        };
        served.map_err(|cause| ServerStopped { name, cause })?;
        Ok(SUCCESS)
    }
}

/// For a program that starts the server. A person reads it on stderr.
#[derive(Serialize)]
struct Address {
    url: String,
}

impl Printable for Address {
    fn render(&self) -> Vec<String> {
        Vec::new()
    }
}
