//! `mcp-t clean`

use std::path::PathBuf;

use serde::Serialize;

use super::options::StoreFlag;
use super::output::{Outcome, Output, Printable};
use crate::store::RunStore;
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

#[derive(Serialize)]
struct Cleaned {
    deleted: usize,
    kept: usize,
    dry_run: bool,
    files: Vec<PathBuf>,
}

impl Printable for Cleaned {
    fn render(&self) -> Vec<String> {
        let verb = if self.dry_run { "Would delete" } else { "Deleted" };
        let runs = text::count(self.deleted, "run");
        vec![format!(
            "{verb} {runs}, leaving {} and all baselines and labels.",
            self.kept
        )]
    }
}

pub fn run(arguments: &Arguments, output: Output) -> Outcome {
    let store = arguments.store.store()?;
    let old_runs = store.older_than(arguments.keep);
    let cleaned = Cleaned {
        deleted: old_runs.len(),
        kept: store.files().len().saturating_sub(old_runs.len()),
        dry_run: arguments.dry_run,
        files: old_runs.concat(),
    };
    if !arguments.dry_run {
        for path in &cleaned.files {
            RunStore::delete(path)?;
        }
    }
    Ok(output.print(&cleaned))
}
