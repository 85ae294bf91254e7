//! `mcp-t call`

use serde::Serialize;
use serde_json::Value;

use super::options::ConnectionFlags;
use super::output::{FAILED, Outcome, Output, Printable, SUCCESS};
use crate::record::{Failure, McpCall};
use crate::report::style;
use crate::report::style::{PLAIN, WARNING, paint};
use crate::toolbox::call::call;
use crate::util::{secrets, text};

#[derive(clap::Args)]
#[command(
    override_usage = "mcp-t call [OPTIONS] <SERVER> <TOOL> [ARGUMENTS]...\n       mcp-t call [OPTIONS] <TOOL> [ARGUMENTS]... -- <COMMAND>..."
)]
pub struct Arguments {
    /// The server, the tool, and its arguments as one JSON object or as NAME=VALUE
    #[arg(required = true, value_name = "WORD")]
    words: Vec<String>,
    #[command(flatten)]
    connection: ConnectionFlags,
}

#[derive(Debug, thiserror::Error)]
#[error("name a tool; `echo .tools | mcp-t inspect SERVER` lists them")]
struct NoTool;

impl crate::util::UserError for NoTool {}

pub async fn run(arguments: Arguments, output: Output) -> Outcome {
    let mut words = arguments.words.iter().map(String::as_str);
    let server = if arguments.connection.command.is_empty() {
        words.next()
    } else {
        None
    };
    let tool = words.next().ok_or(NoTool)?;
    let written_arguments = match words.collect::<Vec<_>>().as_slice() {
        [object] if object.trim_start().starts_with('{') => (*object).to_owned(),
        pairs => text::shell_line(pairs.iter().copied()),
    };
    let access = arguments.connection.access(server)?;
    match access
        .connected(async |connection| Ok(call(&connection, tool, &written_arguments).await))
        .await?
    {
        Ok(request) => Ok(output.print(&Reply::of(&request))),
        Err(error) if error.is_servers_fault() => {
            let text = secrets::redact(&Failure::from(error).message).into_owned();
            if !output.json {
                style::err(&paint(WARNING, &text));
            }
            Ok(output.print(&NoReply { is_error: true, text }))
        }
        Err(error) => Err(error.into()),
    }
}

/// A request with the server's reply.
#[derive(Serialize)]
pub struct Reply<'a> {
    #[serde(flatten)]
    request: &'a McpCall,
    is_error: bool,
    text: String,
}

impl<'a> Reply<'a> {
    pub fn of(request: &'a McpCall) -> Self {
        Self {
            request,
            is_error: request.is_error(),
            text: request.text(),
        }
    }
}

impl Printable for Reply<'_> {
    fn render(&self) -> Vec<String> {
        let laid_out = match serde_json::from_str::<Value>(&self.text) {
            Ok(data) => format!("{data:#}"),
            Err(_) => self.text.clone(),
        };
        vec![paint(if self.is_error { WARNING } else { PLAIN }, &laid_out)]
    }

    fn exit_code(&self) -> u8 {
        if self.is_error { FAILED } else { SUCCESS }
    }
}

/// The server crashed or hung. A person is told on stderr, since stdout is for the tool's reply.
#[derive(Serialize)]
struct NoReply {
    is_error: bool,
    text: String,
}

impl Printable for NoReply {
    fn render(&self) -> Vec<String> {
        Vec::new()
    }

    fn exit_code(&self) -> u8 {
        FAILED
    }
}
