//! `mcp-t baseline` and `mcp-t compare`

use serde_json::{Value, json};

use super::options::ShelfFlag;
use super::{Outcome, Output, create};
use crate::author::check_id;
use crate::report::style::{self, DIM, PLAIN, paint};
use crate::report::table::table;
use crate::report::{self, terminal};
use crate::results::compare::Comparison;
use crate::results::{Baseline, Shelf};
use crate::transcript::Status;
use crate::{json, secrets};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    what: What,
    #[command(flatten)]
    shelf: ShelfFlag,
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
    let shelf = arguments.shelf.shelf()?;
    match &arguments.what {
        What::Save { name, run } => {
            let replaced =
                shelf.find_baseline(name).is_ok().then(|| "It replaces the earlier one of that name.".to_owned());
            let (run, path) = shelf.save_baseline(name, &shelf.find(run)?)?;
            let said = format!("The run {} of {}: {}.", run.short_id(), run.suite_name(), report::outcome(&run));
            let notes: Vec<String> = [said].into_iter().chain(replaced).collect();
            create::report(output, "Saved", &[&path], &notes, &format!("mcp-t compare --baseline {name}"));
        }
        What::List => list(&shelf, output),
        What::Delete { name } => {
            let path = shelf.find_baseline(name)?;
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

fn list(shelf: &Shelf, output: Output) {
    let describe = |(name, path): (String, std::path::PathBuf)| match Shelf::read_head(&path) {
        Ok(run) => json!({
            "name": name, "path": path, "run_id": run.run_id, "started": run.local_time().strftime("%Y-%m-%d %H:%M").to_string(),
            "suite": run.suite_name(), "outcome": report::outcome(&run), "summary": run.summary,
        }),
        Err(why) => json!({"name": name, "path": path, "started": "", "suite": "", "outcome": why}),
    };
    let all: Vec<Value> = shelf.baselines().into_iter().map(describe).collect();
    let row = |one: &Value| {
        ["name", "started", "suite", "outcome"].map(|key| paint(PLAIN, &json::as_text(&one[key]))).to_vec()
    };
    match (output.json, all.is_empty()) {
        (true, _) => style::json(&secrets::redacted_json(json!({"baselines": all}))),
        (_, true) => style::out(&paint(DIM, "There are no baselines; save one with `mcp-t baseline save NAME`.")),
        _ => style::out(&table(&["Name", "Started", "Suite", "Outcome"], all.iter().map(row))),
    }
}

#[derive(clap::Args)]
pub struct Compare {
    /// The earlier run and the later one; by default the last two. With --baseline, only the later
    #[arg(value_name = "RUN", num_args = 0..=2)]
    runs: Vec<String>,
    /// The baseline, or the run's file, to compare with
    #[arg(long, value_name = "NAME")]
    baseline: Option<String>,
    #[command(flatten)]
    shelf: ShelfFlag,
}

pub fn compare(arguments: &Compare, output: Output) -> Outcome {
    let shelf = arguments.shelf.shelf()?;
    let open = |wanted: &str| match shelf.find(wanted) {
        Ok(path) => Baseline::read(&path, None),
        Err(why) => Baseline::read(&shelf.find_baseline(wanted).map_err(|_| why)?, Some(wanted)),
    };
    let run = |index: usize, otherwise| open(arguments.runs.get(index).map_or(otherwise, String::as_str));
    let (before, after) = match &arguments.baseline {
        Some(_) if arguments.runs.len() > 1 => {
            return Err("give either two runs, or --baseline and at most one".to_owned().into());
        }
        Some(name) => (shelf.baseline(name)?, run(0, "latest")?),
        None => (run(0, "previous")?, run(1, "latest")?),
    };
    let mut found = Comparison::of(&before, &after.run, &after.outcomes);
    found.warnings.extend((before.run.run_id == after.run.run_id).then(|| "both sides are the same run".to_owned()));
    let code = found.exit_code(&after.run);
    if output.json {
        style::json(&found);
    } else {
        style::out(&format!(
            "{} {}",
            terminal::heading(&after.run),
            paint(DIM, &format!("run {}", after.run.short_id()))
        ));
        terminal::comparison(&found, if code == 0 { Status::Passed } else { Status::Error });
    }
    Ok(code)
}
