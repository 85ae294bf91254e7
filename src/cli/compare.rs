//! `mcp-t compare`

use serde::Serialize;

use super::options::StoreFlag;
use super::output::{Outcome, Output, Printable};
use crate::record::{Comparison, Run};
use crate::report::style::{DIM, paint};
use crate::report::terminal;
use crate::util::UserError;

#[derive(clap::Args)]
pub struct Arguments {
    /// The earlier run and the later one; by default the last two. With --baseline, only the later
    #[arg(value_name = "RUN", num_args = 0..=2)]
    runs: Vec<String>,
    /// The baseline, or the run's file, to compare with
    #[arg(long, value_name = "NAME")]
    baseline: Option<String>,
    #[command(flatten)]
    store: StoreFlag,
}

#[derive(Debug, thiserror::Error)]
#[error("give either two runs, or --baseline and at most one")]
struct TooManyRuns;

impl UserError for TooManyRuns {}

#[derive(Serialize)]
struct Compared {
    #[serde(flatten)]
    comparison: Comparison,
    #[serde(skip)]
    later: Run,
}

impl Printable for Compared {
    fn render(&self) -> Vec<String> {
        let run_id = paint(DIM, &format!("run {}", self.later.short_id()));
        let mut lines = vec![format!("{} {run_id}", terminal::heading(&self.later))];
        lines.extend(terminal::comparison(&self.comparison, &self.later));
        lines
    }

    fn exit_code(&self) -> u8 {
        self.comparison.exit_code(&self.later)
    }
}

pub fn run(arguments: &Arguments, output: Output) -> Outcome {
    let store = arguments.store.store()?;
    let first = arguments.runs.first().map(String::as_str);
    let second = arguments.runs.get(1).map(String::as_str);
    let (before, later_run) = match &arguments.baseline {
        Some(_) if second.is_some() => return Err(TooManyRuns.into()),
        Some(name) => (store.open_baseline(name)?, first),
        None => (store.run_or_baseline(first.unwrap_or("previous"))?, second),
    };
    let after = store.run_or_baseline(later_run.unwrap_or("latest"))?;
    let (comparison, later) = Comparison::of_stored(before, after)?;
    Ok(output.print(&Compared { comparison, later }))
}
