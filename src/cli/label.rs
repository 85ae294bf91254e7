//! `mcp-t label`

use super::options::StoreFlag;
use super::picking::Picking;
use super::{Outcome, Output, create};
use crate::record::Verdict;
use crate::util::environment::Environment;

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
    store: StoreFlag,
}

pub fn run(arguments: Arguments, output: Output) -> Outcome {
    Environment::load()?;
    let store = arguments.store.store()?;
    let (run, entry) = arguments.picking.entry(&store)?;
    let verdict = if arguments.verdict.eq_ignore_ascii_case("pass") { Verdict::Pass } else { Verdict::Fail };
    let trial = arguments.picking.trial(&entry, |_| false)?;
    let path = store.label((&run, &entry, trial), verdict, arguments.note)?;
    let note =
        format!("Your verdict on `{}` is {}; the run's was {}.", entry.test_id, verdict.word(), trial.status.word());
    create::report(
        output,
        "Saved",
        &[&path],
        &[note],
        if arguments.store.global { "mcp-t calibrate --global" } else { "mcp-t calibrate" },
    );
    Ok(0)
}
