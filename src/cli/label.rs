//! `mcp-t label`

use super::options::StoreFlag;
use super::output::{Outcome, Output};
use super::picking::Picking;
use super::written::Written;
use crate::record::Verdict;
use crate::util::environment::Environment;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    picking: Picking,
    /// Whether the conversation met all of its criteria
    #[arg(value_parser = ["pass", "fail"], ignore_case = true)]
    verdict: String,
    /// Why; without it, an earlier note stays
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    #[command(flatten)]
    store: StoreFlag,
}

pub fn run(arguments: Arguments, output: Output) -> Outcome {
    let environment = Environment::load()?;
    let store = arguments.store.store()?;
    let (run, result) = arguments.picking.result(&store)?;
    let trial = arguments.picking.trial(&result, |_| false)?;
    let verdict = if arguments.verdict.eq_ignore_ascii_case("pass") {
        Verdict::Pass
    } else {
        Verdict::Fail
    };
    let path = store.label(&run, &result, trial, verdict, arguments.note)?;

    let note = format!(
        "Your verdict on `{}` is {}; the run's was {}.",
        result.test_id,
        verdict.word(),
        trial.status.word()
    );
    // Calibrating takes a judge.
    let mut next = match crate::llm::default_model(&environment) {
        Ok(Some(_)) => "mcp-t calibrate".to_owned(),
        _ => format!("mcp-t show run {}", run.short_id()),
    };
    if arguments.store.global {
        next += " --global";
    }
    Ok(output.print(&Written::new("Saved", vec![path], next).with_notes([note])))
}
