//! `mcp-t report`

use serde_json::json;

use super::options::StoreFlag;
use super::reporters::ReporterFlags;
use super::{Outcome, Output};
use crate::report::style;
use crate::store::RunStore;

#[derive(clap::Args)]
pub struct Arguments {
    /// `latest`, the start of a run's id, or a file
    #[arg(default_value = "latest")]
    run: String,
    #[command(flatten)]
    reporters: ReporterFlags,
    /// Open the report's file in the browser
    #[arg(long)]
    open: bool,
    #[command(flatten)]
    store: StoreFlag,
}

pub async fn run(arguments: Arguments, output: Output) -> Outcome {
    let (reporters, path) = (arguments.reporters.or_html(), arguments.store.store()?.find(&arguments.run)?);
    reporters.check(output.json)?;
    reporters.check_beside(&path)?;
    if arguments.open && reporters.takes_stdout() {
        return Err("--open needs a file; name one with --output".to_owned().into());
    }
    let (run, entries) = RunStore::read(&path)?;
    let mut reports = reporters.open(&run, &path)?;
    entries
        .iter()
        .try_for_each(|entry| reports.add(entry))
        .map_err(|error| format!("cannot write the report: {error}"))?;
    let (written, troubles) = reports.write().await;
    if !troubles.is_empty() {
        return Err(troubles.join("\n").into());
    }
    for path in written.iter().filter(|_| arguments.open) {
        let address = std::path::absolute(path).ok().and_then(|path| url::Url::from_file_path(path).ok());
        address
            .iter()
            .try_for_each(|address| webbrowser::open(address.as_str()))
            .map_err(|error| format!("cannot open a browser: {error}"))?;
    }
    if output.json {
        style::json(&json!({"run_id": run.run_id, "files": written}));
    }
    Ok(0)
}
