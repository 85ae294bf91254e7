//! `mcp-t clean`

use std::path::PathBuf;

use serde_json::json;

use super::options::StoreFlag;
use super::{Outcome, Output};
use crate::report::style;
use crate::util::text;

#[derive(clap::Args)]
pub struct Arguments {
    /// How many of the newest runs stay
    #[arg(long, value_name = "N")]
    keep: usize,
    /// Only say what would go
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    store: StoreFlag,
}

pub fn run(arguments: &Arguments, output: Output) -> Outcome {
    let store = arguments.store.store()?;
    let (all, old) = (store.files().len(), store.older_than(arguments.keep));
    let files: Vec<&PathBuf> = old.iter().flatten().collect();
    for path in files.iter().filter(|_| !arguments.dry_run) {
        std::fs::remove_file(path).map_err(|error| format!("cannot delete {}: {error}", path.display()))?;
    }
    if output.json {
        style::json(
            &json!({"deleted": old.len(), "kept": all - old.len(), "dry_run": arguments.dry_run, "files": files}),
        );
    } else {
        let verb = if arguments.dry_run { "Would delete" } else { "Deleted" };
        style::out(&format!(
            "{verb} {}, leaving {} and all baselines and labels.",
            text::count(old.len(), "run"),
            all - old.len()
        ));
    }
    Ok(0)
}
