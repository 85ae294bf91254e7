//! `mcp-t merge`

use super::conclusion::conclude;
use super::options::StoreFlag;
use super::output::{Outcome, Output};
use super::reporters::ReporterFlags;
use crate::store::Shards;

#[derive(clap::Args)]
pub struct Arguments {
    /// The shards' runs: ids, files, or folders that hold them
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<String>,
    /// Fail on regressions from this baseline or run file, and forgive the failures that it has too
    #[arg(long, value_name = "NAME")]
    baseline: Option<String>,
    #[command(flatten)]
    reporters: ReporterFlags,
    #[command(flatten)]
    store: StoreFlag,
}

pub async fn run(arguments: Arguments, output: Output) -> Outcome {
    let reports = arguments.reporters.options();
    reports.check(output.json)?;
    let store = arguments.store.store()?;
    let shards = Shards::gather(&store, &arguments.runs)?;
    let baseline = arguments
        .baseline
        .as_deref()
        .map(|name| store.baseline(name))
        .transpose()?;
    if let Some(baseline) = &baseline {
        baseline.check_suites_of(&shards.run)?;
    }
    let journal = shards.journal(&store, baseline.is_some())?;
    let finished = conclude(shards.run, journal, baseline.as_ref(), &reports, output).await?;
    Ok(finished.print(output))
}
