//! The process that a program starts as its MCP server: mcp-t itself, which carries lines to the relay's port.

use std::process::ExitCode;

use reqwest::header::{ACCEPT, CONTENT_TYPE};
use serde_json::{Value, json};
use tokio::io::BufReader;
use url::Url;

use super::listener::EVENT_STREAM;
use crate::mcp::read_frame;
use crate::process::{SpawnError, own_program};
use crate::util::net;

/// The only argument of that process.
const ARGUMENT: &str = "--relay";
/// The address holds a token, so it is no argument, which other users could read.
const ADDRESS_VARIABLE: &str = "MCP_T_RELAY";

/// An entry of `mcpServers`. A program that uses the library needs `mcp-t` on its PATH.
pub fn stdio_server(name: &str, url: &str) -> Result<Value, SpawnError> {
    let program = own_program().or_else(|| which::which("mcp-t").ok());
    Ok(json!({
        "name": name,
        "command": program.ok_or(SpawnError::OwnFileUnknown)?.to_string_lossy(),
        "args": [ARGUMENT],
        "env": [{"name": ADDRESS_VARIABLE, "value": url}],
    }))
}

/// Does that job until its input ends, if this process was started for it. `write_line` writes to stdout.
pub fn serve_as_stdio_relay(write_line: fn(&str)) -> Option<ExitCode> {
    if !std::env::args_os().skip(1).eq([ARGUMENT]) {
        return None;
    }
    let url = net::parse_url(&std::env::var(ADDRESS_VARIABLE).ok()?).ok()?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .ok()?;
    let code = runtime.block_on(carry_lines(url, write_line));
    runtime.shutdown_background();
    Some(code)
}

async fn carry_lines(url: Url, write_line: fn(&str)) -> ExitCode {
    let mut stdin = BufReader::new(tokio::io::stdin());
    let trial_ended = tokio_util::sync::CancellationToken::new();
    while let Some(Ok(Some(line))) = trial_ended.run_until_cancelled(read_frame(&mut stdin)).await {
        if line.is_empty() {
            continue;
        }
        let posting = post(url.clone(), line, write_line);
        let trial_ended = trial_ended.clone();
        tokio::spawn(async move {
            if posting.await.is_none() {
                trial_ended.cancel();
            }
        });
    }
    ExitCode::from(u8::from(trial_ended.is_cancelled()))
}

/// Writes each message of the response. `None` if the relay is no longer there.
async fn post(url: Url, line: String, write_line: fn(&str)) -> Option<()> {
    let request = net::client_for(&url).ok()?.post(url);
    let request = request.header(CONTENT_TYPE, "application/json");
    let response = request.header(ACCEPT, EVENT_STREAM).body(line).send().await.ok()?;
    let is_understood = response.status().is_success() || response.status() == reqwest::StatusCode::BAD_REQUEST;
    if !is_understood {
        return None;
    }
    // The listener writes each message on one line.
    for line in response.text().await.ok()?.lines().filter(|line| !line.is_empty()) {
        write_line(line.strip_prefix("data: ").unwrap_or(line));
    }
    Some(())
}
