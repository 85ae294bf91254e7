//! `mcp-t list`

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Outcome, Output};
use crate::report::style;
use crate::report::style::{BOLD, DIM, PLAIN, WARNING, paint};
use crate::report::table::table;
use crate::suite::file::{Problems, Source, Variables};
use crate::suite::{SearchPath, ServerFile, Suite, demo};
use crate::util::environment::Environment;
use crate::util::{json, secrets, text};
use crate::{catalogue, report};

/// How many runs the overview of everything shows.
const RECENT_RUNS: usize = 5;

#[derive(clap::Args)]
pub struct Arguments {
    /// What to list; servers, suites and runs if left out
    what: Option<What>,
    /// List only what is in the global folders
    #[arg(long)]
    global: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum What {
    #[value(alias = "server")]
    Servers,
    #[value(alias = "suite")]
    Suites,
    #[value(alias = "run")]
    Runs,
    #[value(alias = "check")]
    Checks,
}

pub fn run(arguments: &Arguments, output: Output) -> Outcome {
    let variables = Variables::lenient(Arc::new(Environment::load()?));
    let mut document = json!({});
    for what in arguments.what.map_or(vec![What::Servers, What::Suites, What::Runs], |wanted| vec![wanted]) {
        let (key, columns, rows): (_, &[(&str, &str)], _) = match what {
            What::Servers => (
                "servers",
                &[
                    ("Id", "id"),
                    ("Name", "name"),
                    ("Transport", "transport"),
                    ("Address or command", "target"),
                    ("File", "path"),
                ],
                servers(arguments.global, &variables),
            ),
            What::Suites => (
                "suites",
                &[("Id", "id"), ("Name", "name"), ("Type", "suite_type"), ("Cases", "cases"), ("File", "path")],
                suites(arguments.global, &variables),
            ),
            What::Checks => (
                "checks",
                &[("Id", "id"), ("Level", "level"), ("Category", "category"), ("What it checks", "title")],
                catalogue::all().map(|check| json!(check)).collect(),
            ),
            What::Runs => {
                let limit = if arguments.what.is_none() && !output.json { RECENT_RUNS } else { usize::MAX };
                (
                    "runs",
                    &[
                        ("Id", "id"),
                        ("Started", "started"),
                        ("Suite", "suite"),
                        ("Server", "server"),
                        ("Outcome", "outcome"),
                    ],
                    runs(arguments.global, limit)?,
                )
            }
        };
        if !output.json {
            show(key, columns, &rows);
        }
        document[key] = rows.into();
    }
    if output.json {
        style::json(&secrets::redacted_document(document));
    }
    Ok(0)
}

fn show(title: &str, columns: &[(&str, &str)], rows: &[Value]) {
    if rows.is_empty() {
        return style::out(&paint(DIM, &format!("There are no {title}.")));
    }
    let cell = |row: &Value, index: usize, key: &str| match (&row[key], row["error"].as_str()) {
        (Value::Null, Some(error)) if index == 1 => paint(WARNING, &text::excerpt(error, 160)),
        (Value::Null, _) => String::new(),
        (value, _) => paint(PLAIN, &text::excerpt(&json::as_text(value), 100)),
    };
    style::out(&paint(BOLD, &(title[..1].to_uppercase() + &title[1..])));
    let head: Vec<&str> = columns.iter().map(|(title, _)| *title).collect();
    style::out(&table(
        &head,
        rows.iter().map(|row| columns.iter().enumerate().map(|(index, (_, key))| cell(row, index, key)).collect()),
    ));
}

/// A row for each file. One that cannot be read is listed with its first mistake.
fn rows(
    store: SearchPath,
    global: bool,
    describe: impl Fn(&Arc<Source>) -> Result<Value, Problems>,
    built_in: Vec<(String, Value)>,
) -> Vec<Value> {
    let files = store.files(global);
    let with_origin = |mut row: Value, id: &str, path: &str| {
        (row["id"], row["path"]) = (id.into(), path.into());
        row
    };
    let row = |(id, path): &(String, std::path::PathBuf)| {
        let described = Source::read(path).map_err(Problems::from).and_then(|source| describe(&source));
        with_origin(
            described.unwrap_or_else(|problems| json!({"error": problems.to_string().lines().next()})),
            id,
            &path.to_string_lossy(),
        )
    };
    let built_in = built_in.into_iter().filter(|(own, _)| !global && files.iter().all(|(id, _)| id != own));
    files.iter().map(row).chain(built_in.map(|(id, row)| with_origin(row, &id, "built in"))).collect()
}

fn servers(global: bool, variables: &Variables) -> Vec<Value> {
    let describe = |source: &Arc<Source>| {
        let server = ServerFile::read(source, variables, &[])?.describe();
        Ok(
            json!({"name": server["name"], "transport": server["transport"], "target": server.get("url").unwrap_or(&server["command"])}),
        )
    };
    rows(
        SearchPath::Servers,
        global,
        describe,
        vec![(
            demo::ID.to_owned(),
            json!({"name": demo::SERVER_NAME, "transport": "stdio", "target": "mcp-t demo-server"}),
        )],
    )
}

fn suites(global: bool, variables: &Variables) -> Vec<Value> {
    let describe = |source: &Arc<Source>| {
        let suite = Suite::read(&crate::suite::import::as_suite(source.clone())?, variables, None)?;
        Ok(
            json!({"suite_id": suite.id, "name": suite.name, "suite_type": suite.describe()["suite_type"], "cases": suite.cases.len()}),
        )
    };
    let built_in =
        crate::suite::built_in_suites().filter_map(|source| Some((source.id(), describe(&source).ok()?))).collect();
    rows(SearchPath::Suites, global, describe, built_in)
}

fn runs(global: bool, limit: usize) -> Result<Vec<Value>, String> {
    let row = |path: std::path::PathBuf| match crate::store::RunStore::read_head(&path) {
        Err(error) => json!({"error": error, "path": path.to_string_lossy()}),
        Ok(run) => json!({
            "id": run.run_id.chars().take(8).collect::<String>(),
            "run_id": run.run_id,
            "timestamp": run.timestamp,
            "started": run.local_time().strftime("%Y-%m-%d %H:%M").to_string(),
            "suite": run.suite_name(),
            "server": run.server_names(),
            "outcome": report::outcome(&run),
            "replayed": run.replayed,
            "summary": run.summary,
            "path": path.to_string_lossy(),
        }),
    };
    Ok(crate::store::RunStore::new(global)?.files().into_iter().take(limit).map(row).collect())
}
