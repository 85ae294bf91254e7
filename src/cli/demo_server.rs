//! `mcp-t demo-server`

use super::{Outcome, Output};
use crate::demo;
use crate::report::style;

#[derive(clap::Args)]
pub struct Arguments {
    /// Serve Streamable HTTP on this loopback port instead of stdio; 0 picks a free one
    #[arg(long, value_name = "PORT")]
    http: Option<u16>,
}

pub async fn run(arguments: Arguments, output: Output) -> Outcome {
    let Some(port) = arguments.http else {
        return Ok(demo::serve_stdio().await.map(|()| 0)?);
    };
    let cannot = |error| format!("cannot listen on port {port}: {error}");
    let listener = tokio::net::TcpListener::bind(("127.0.0.1", port)).await.map_err(cannot)?;
    let url = format!("http://{}/mcp", listener.local_addr().map_err(cannot)?);
    style::err(&format!("The demo server is at {url}"));
    if output.json {
        style::json(&serde_json::json!({"url": url}));
    }
    Ok(demo::serve_http(listener).await.map(|()| 0)?)
}
