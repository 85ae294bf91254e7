//! `mcp-t list`

use std::path::Path;
use std::sync::Arc;

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::output::{Outcome, Output, Printable};
use crate::report::style::{BOLD, DIM, PLAIN, WARNING, paint};
use crate::report::table::table;
use crate::store::{RunStore, StoreError};
use crate::suite::file::{Problems, Source, Variables};
use crate::suite::{self, SearchPath, ServerFile, Suite, demo};
use crate::util::environment::Environment;
use crate::util::{json, text};
use crate::{catalogue, report};

/// How many runs the overview of everything shows.
const RECENT_RUNS: usize = 5;

#[derive(clap::Args)]
pub struct Arguments {
    /// What to list; servers, suites and runs if left out
    what: Option<Listed>,
    /// List only what is in the global folders
    #[arg(long)]
    global: bool,
}

#[derive(Clone, Copy, clap::ValueEnum, strum::Display)]
enum Listed {
    #[value(alias = "server")]
    Servers,
    #[value(alias = "suite")]
    Suites,
    #[value(alias = "run")]
    Runs,
    #[value(alias = "check")]
    Checks,
}

impl Listed {
    fn key(self) -> String {
        self.to_string().to_lowercase()
    }

    /// The title of each, and its key in a row.
    fn columns(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Servers => &[
                ("Id", "id"),
                ("Name", "name"),
                ("Transport", "transport"),
                ("Address or command", "target"),
                ("File", "path"),
            ],
            Self::Suites => &[
                ("Id", "id"),
                ("Name", "name"),
                ("Type", "suite_type"),
                ("Cases", "cases"),
                ("File", "path"),
            ],
            Self::Runs => &[
                ("Id", "id"),
                ("Started", "started"),
                ("Suite", "suite"),
                ("Server", "server"),
                ("Outcome", "outcome"),
            ],
            Self::Checks => &[
                ("Id", "id"),
                ("Level", "level"),
                ("Category", "category"),
                ("What it checks", "title"),
            ],
        }
    }
}

pub fn run(arguments: &Arguments, output: Output) -> Outcome {
    let variables = Variables::lenient(Arc::new(Environment::load()?));
    let wanted = match arguments.what {
        Some(listed) => vec![listed],
        None => vec![Listed::Servers, Listed::Suites, Listed::Runs],
    };
    let most_runs = if arguments.what.is_none() && !output.json {
        RECENT_RUNS
    } else {
        usize::MAX
    };
    let mut lists = Vec::new();
    for listed in wanted {
        let rows = match listed {
            Listed::Servers => server_rows(arguments.global, &variables),
            Listed::Suites => suite_rows(arguments.global, &variables),
            Listed::Runs => run_rows(arguments.global, most_runs)?,
            Listed::Checks => catalogue::all().map(|check| json!(check)).collect(),
        };
        lists.push((listed, rows));
    }
    Ok(output.print(&Lists(lists)))
}

struct Lists(Vec<(Listed, Vec<Value>)>);

impl Serialize for Lists {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(listed, rows)| (listed.key(), rows)))
    }
}

impl Printable for Lists {
    fn render(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (listed, rows) in &self.0 {
            if rows.is_empty() {
                lines.push(paint(DIM, &format!("There are no {}.", listed.key())));
                continue;
            }
            let head: Vec<&str> = listed.columns().iter().map(|(title, _)| *title).collect();
            lines.push(paint(BOLD, &listed.to_string()));
            lines.push(table(&head, rows.iter().map(|row| cells(*listed, row))));
        }
        lines
    }
}

fn cells(listed: Listed, row: &Value) -> Vec<String> {
    let mut cells = Vec::new();
    for (_, key) in listed.columns() {
        cells.push(match &row[key] {
            Value::Null => String::new(),
            value => paint(PLAIN, &text::excerpt(&json::as_text(value), 100)),
        });
    }
    // What cannot be read has no name, so the reason takes that place.
    if let Some(error) = row["error"].as_str() {
        cells[1] = paint(WARNING, &text::excerpt(error, 160));
    }
    cells
}

/// A row for each file, and for each built-in one whose id is free. A file with mistakes is listed with its first.
fn file_rows(
    kind: SearchPath,
    global: bool,
    describe: impl Fn(&Arc<Source>) -> Result<Value, Problems>,
    built_in: Vec<(String, Value)>,
) -> Vec<Value> {
    let mut rows = Vec::new();
    for (id, path) in kind.files(global) {
        let described = Source::read(&path)
            .map_err(Problems::from)
            .and_then(|source| describe(&source));
        let row = described.unwrap_or_else(|problems| json!({"error": problems.to_string().lines().next()}));
        rows.push(with_origin(row, &id, &path.to_string_lossy()));
    }
    for (id, row) in built_in {
        if !global && rows.iter().all(|own| own["id"] != id) {
            rows.push(with_origin(row, &id, "built in"));
        }
    }
    rows
}

fn with_origin(mut row: Value, id: &str, path: &str) -> Value {
    row["id"] = id.into();
    row["path"] = path.into();
    row
}

fn server_rows(global: bool, variables: &Variables) -> Vec<Value> {
    let describe = |source: &Arc<Source>| {
        let server = ServerFile::read(source, variables, &[])?.describe();
        Ok(json!({"name": server.name, "transport": server.transport, "target": server.url.or(server.command)}))
    };
    let demo = json!({"name": demo::SERVER_NAME, "transport": "stdio", "target": "mcp-t demo-server"});
    file_rows(SearchPath::Servers, global, describe, vec![(demo::ID.to_owned(), demo)])
}

fn suite_rows(global: bool, variables: &Variables) -> Vec<Value> {
    let describe = |source: &Arc<Source>| {
        let suite = Suite::read(&suite::import::as_suite(source.clone())?, variables, None)?;
        Ok(json!({
            "suite_id": suite.id,
            "name": suite.name,
            "suite_type": suite.describe().suite_type,
            "cases": suite.cases.len(),
        }))
    };
    let built_in = suite::built_in_suites().filter_map(|source| Some((source.id(), describe(&source).ok()?)));
    file_rows(SearchPath::Suites, global, describe, built_in.collect())
}

fn run_rows(global: bool, most: usize) -> Result<Vec<Value>, StoreError> {
    let files = RunStore::new(global)?.files();
    Ok(files.iter().take(most).map(|path| run_row(path)).collect())
}

fn run_row(path: &Path) -> Value {
    match RunStore::read_summary(path) {
        Err(error) => json!({"error": error.to_string(), "path": path.to_string_lossy()}),
        Ok(run) => json!({
            "id": run.short_id(),
            "run_id": run.run_id,
            "timestamp": run.timestamp,
            "started": report::started(&run),
            "suite": run.suite_name(),
            "server": run.server_names(),
            "outcome": report::outcome(&run),
            "replayed": run.replayed,
            "summary": run.summary,
            "path": path.to_string_lossy(),
        }),
    }
}
