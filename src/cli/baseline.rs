//! `mcp-t baseline`

use std::path::PathBuf;

use serde::Serialize;

use super::options::StoreFlag;
use super::output::{Outcome, Output, Printable};
use super::written::Written;
use crate::author::check_id;
use crate::record::Summary;
use crate::report;
use crate::report::style::{DIM, PLAIN, paint};
use crate::report::table::table;
use crate::store::{RunStore, StoreError};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    store: StoreFlag,
}

#[derive(clap::Subcommand)]
enum Action {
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
    Ok(match &arguments.action {
        Action::Save { name, run } => {
            let mut saved = save(&store, name, run)?;
            if arguments.store.global {
                saved.next += " --global";
            }
            output.print(&saved)
        }
        Action::List => output.print(&Baselines::of(&store)),
        Action::Delete { name } => {
            RunStore::delete(&store.find_baseline(name)?)?;
            output.print(&Deleted { deleted: name })
        }
    })
}

fn save(store: &RunStore, name: &str, wanted: &str) -> Result<Written, StoreError> {
    let is_replacing = store.find_baseline(name).is_ok();
    let (run, path) = store.save_baseline(name, &store.find(wanted)?)?;
    let mut notes = vec![format!(
        "The run {} of {}: {}.",
        run.short_id(),
        run.suite_name(),
        report::outcome(&run)
    )];
    if is_replacing {
        notes.push("It replaces the earlier one of that name.".to_owned());
    }
    Ok(Written::new("Saved", vec![path], format!("mcp-t compare --baseline {name}")).with_notes(notes))
}

#[derive(Serialize)]
struct Deleted<'a> {
    deleted: &'a str,
}

impl Printable for Deleted<'_> {
    fn render(&self) -> Vec<String> {
        vec![paint(PLAIN, &format!("Deleted the baseline {}.", self.deleted))]
    }
}

#[derive(Serialize)]
struct Baselines {
    baselines: Vec<ListedBaseline>,
}

#[derive(Default, Serialize)]
struct ListedBaseline {
    name: String,
    path: PathBuf,
    #[serde(skip_serializing_if = "Option::is_none")]
    run_id: Option<String>,
    started: String,
    suite: String,
    /// Or why the file cannot be read.
    outcome: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    summary: Option<Summary>,
}

impl Baselines {
    fn of(store: &RunStore) -> Self {
        let describe = |(name, path): (String, PathBuf)| match RunStore::read_summary(&path) {
            Ok(run) => ListedBaseline {
                name,
                path,
                run_id: Some(run.run_id.clone()),
                started: report::started(&run),
                suite: run.suite_name().to_owned(),
                outcome: report::outcome(&run),
                summary: Some(run.summary),
            },
            Err(error) => ListedBaseline {
                name,
                path,
                outcome: error.to_string(),
                ..ListedBaseline::default()
            },
        };
        Self {
            baselines: store.baselines().into_iter().map(describe).collect(),
        }
    }
}

impl Printable for Baselines {
    fn render(&self) -> Vec<String> {
        if self.baselines.is_empty() {
            return vec![paint(
                DIM,
                "There are no baselines; save one with `mcp-t baseline save NAME`.",
            )];
        }
        let row = |baseline: &ListedBaseline| {
            let cells = [&baseline.name, &baseline.started, &baseline.suite, &baseline.outcome];
            cells.map(|cell| paint(PLAIN, cell)).to_vec()
        };
        vec![table(
            &["Name", "Started", "Suite", "Outcome"],
            self.baselines.iter().map(row),
        )]
    }
}
