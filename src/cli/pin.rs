//! `mcp-t pin`

use super::destination::DestinationFlags;
use super::next_run::run_command;
use super::output::{Outcome, Output};
use super::picking::Picking;
use super::written::Written;
use crate::author::pin::pin_trial;
use crate::record::Status;
use crate::store::RunStore;
use crate::util::json::Mask;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    picking: Picking,
    #[command(flatten)]
    destination: DestinationFlags,
    /// What else changes from run to run: a field name, a path, or a regular expression
    #[arg(long, value_parser = Mask::parse)]
    mask: Vec<Mask>,
}

pub fn run(arguments: &Arguments, output: Output) -> Outcome {
    let (run, result) = arguments
        .picking
        .result(&RunStore::new(arguments.destination.global)?)?;
    let trial = arguments
        .picking
        .trial(&result, |trial| trial.status == Status::Passed)?;
    let pinned = pin_trial(
        &run,
        &result,
        trial,
        &arguments.mask,
        &arguments.destination.destination()?,
    )?;
    let next = run_command(&pinned.file.id, None, None);
    Ok(output.print(&Written::created(vec![pinned.file.path], next).with_notes(pinned.notes)))
}
