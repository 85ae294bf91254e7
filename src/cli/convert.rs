//! `mcp-t convert`

use super::destination::DestinationFlags;
use super::next_run::run_command;
use super::output::{Outcome, Output};
use super::written::Written;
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
    let next = run_command(&converted.suites[0].id, None, None);
    let paths = converted.suites.into_iter().map(|suite| suite.path).collect();
    Ok(output.print(&Written::created(paths, next)))
}
