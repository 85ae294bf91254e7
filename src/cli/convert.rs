//! `mcp-t convert`

use super::destination::DestinationFlags;
use super::output::{Outcome, Output};
use super::written::{Written, run_command};
use crate::author::convert::convert;

#[derive(clap::Args)]
pub struct Arguments {
    /// A file or folder of mcpspec, mcp-autotest or MXCP tests
    #[arg(value_name = "FILE")]
    written: String,
    #[command(flatten)]
    destination: DestinationFlags,
}

pub fn run(arguments: &Arguments, output: Output) -> Outcome {
    let converted = convert(&arguments.written, &arguments.destination.destination()?)?;
    let next = run_command(&converted.suites[0].id, converted.names_server);
    let paths = converted.suites.into_iter().map(|suite| suite.path).collect();
    Ok(output.print(&Written::created(paths, next)))
}
