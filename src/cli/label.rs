//! `mcp-t label`

use super::options::ShelfFlag;
use super::picking::Picking;
use super::{Outcome, Output, create};
use crate::environment::Environment;
use crate::transcript::Verdict;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    picking: Picking,
    /// Whether the conversation met all of its criteria
    #[arg(value_parser = ["pass", "fail"], ignore_case = true)]
    verdict: String,
    /// Why
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    #[command(flatten)]
    shelf: ShelfFlag,
}

pub fn run(arguments: Arguments, output: Output) -> Outcome {
    Environment::load()?;
    let shelf = arguments.shelf.shelf()?;
    let (run, entry) = arguments.picking.entry(&shelf)?;
    let verdict = if arguments.verdict.eq_ignore_ascii_case("pass") { Verdict::Pass } else { Verdict::Fail };
    let trial = arguments.picking.trial(&entry, |_| false)?;
    let path = shelf.label((&run, &entry, trial), verdict, arguments.note)?;
    let note =
        format!("Your verdict on `{}` is {}; the run's was {}.", entry.test_id, verdict.word(), trial.status.word());
    create::report(
        output,
        "Saved",
        &[&path],
        &[note],
        if arguments.shelf.global { "mcp-t calibrate --global" } else { "mcp-t calibrate" },
    );
    Ok(0)
}
