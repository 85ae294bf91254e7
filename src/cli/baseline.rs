//! `mcp-t baseline`

use serde_json::{Value, json};

use super::options::StoreFlag;
use super::{Outcome, Output, create};
use crate::author::check_id;
use crate::report;
use crate::report::style;
use crate::report::style::{DIM, PLAIN, paint};
use crate::report::table::table;
use crate::store::RunStore;
use crate::util::{json, secrets};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    what: What,
    #[command(flatten)]
    store: StoreFlag,
}

#[derive(clap::Subcommand)]
enum What {
    /// Keep a run under a name, in place of any that has it
    Save {
        #[arg(value_parser = check_id)]
        name: String,
        /// `latest`, the start of a run's id, or a file
        #[arg(default_value = "latest")]
        run: String,
    },
    /// List the baselines
    List,
    /// Delete a baseline
    Delete { name: String },
}

pub fn run(arguments: &Arguments, output: Output) -> Outcome {
    let store = arguments.store.store()?;
    match &arguments.what {
        What::Save { name, run } => {
            let replaced =
                store.find_baseline(name).is_ok().then(|| "It replaces the earlier one of that name.".to_owned());
            let (run, path) = store.save_baseline(name, &store.find(run)?)?;
            let said = format!("The run {} of {}: {}.", run.short_id(), run.suite_name(), report::outcome(&run));
            let notes: Vec<String> = [said].into_iter().chain(replaced).collect();
            create::report(output, "Saved", &[&path], &notes, &format!("mcp-t compare --baseline {name}"));
        }
        What::List => list(&store, output),
        What::Delete { name } => {
            let path = store.find_baseline(name)?;
            std::fs::remove_file(&path).map_err(|error| format!("cannot delete {}: {error}", path.display()))?;
            if output.json {
                style::json(&json!({"deleted": name}))
            } else {
                style::out(&paint(PLAIN, &format!("Deleted the baseline {name}.")))
            }
        }
    }
    Ok(0)
}

fn list(store: &RunStore, output: Output) {
    let describe = |(name, path): (String, std::path::PathBuf)| match RunStore::read_head(&path) {
        Ok(run) => json!({
            "name": name, "path": path, "run_id": run.run_id, "started": run.local_time().strftime("%Y-%m-%d %H:%M").to_string(),
            "suite": run.suite_name(), "outcome": report::outcome(&run), "summary": run.summary,
        }),
        Err(why) => json!({"name": name, "path": path, "started": "", "suite": "", "outcome": why}),
    };
    let all: Vec<Value> = store.baselines().into_iter().map(describe).collect();
    let row = |one: &Value| {
        ["name", "started", "suite", "outcome"].map(|key| paint(PLAIN, &json::as_text(&one[key]))).to_vec()
    };
    match (output.json, all.is_empty()) {
        (true, _) => style::json(&secrets::redacted_document(json!({"baselines": all}))),
        (_, true) => style::out(&paint(DIM, "There are no baselines; save one with `mcp-t baseline save NAME`.")),
        _ => style::out(&table(&["Name", "Started", "Suite", "Outcome"], all.iter().map(row))),
    }
}
