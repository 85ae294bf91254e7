//! `mcp-t validate`

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::json;

use super::options::VariableFlags;
use super::{Outcome, Output};
use crate::record::Status;
use crate::report::style;
use crate::report::style::{DIM, PLAIN, WARNING, paint};
use crate::suite::file::{Problem, Problems, Source, Variables};
use crate::suite::{EditorConfig, SearchPath, ServerFile, Suite};
use crate::util::text;
use crate::{run, suite};

#[derive(clap::Args)]
pub struct Arguments {
    /// Ids, files or folders of suites and servers; all of the project's if left out
    #[arg(value_name = "WHAT")]
    wanted: Vec<String>,
    #[command(flatten)]
    variables: VariableFlags,
}

/// Reads a file as what its keys, or else its folder, say it is. Returns words for what it holds.
fn read(source: &Arc<Source>, variables: &Variables) -> Result<String, Problems> {
    if let Some(config) = EditorConfig::read(&source.path) {
        config.check_syntax()?;
        config.names().into_iter().try_for_each(|name| config.server_file(Some(name), variables).map(drop))?;
        return Ok(format!("an editor's configuration with {}", text::count(config.names().len(), "server")));
    }
    let literal = source.literal().unwrap_or_default();
    let has = |keys: [&str; 2]| {
        literal.as_object().is_some_and(|fields| fields.keys().any(|key| keys.contains(&key.to_lowercase().as_str())))
    };
    if !has(["suite_id", "test_cases"]) && (has(["command", "url"]) || source.folder().ends_with("servers")) {
        return ServerFile::read(source, variables, &[]).map(|_| "a server".to_owned());
    }
    let (suite, mut problems) = (Suite::read(source, variables, None)?, Problems::default());
    // A reference that holds an unset variable names nothing yet.
    if !suite.servers.is_empty()
        && suite
            .servers
            .iter()
            .all(|choice| !choice.server.as_ref().is_err_and(|reference| reference.written.contains('$')))
    {
        run::check_references(&suite, &suite.find_servers()?, &mut problems);
    }
    if suite.cases.is_empty() && source.whole().is_none() {
        problems
            .push(Problem::new(format!("{} has no cases", source.path.display())).help("add some under `test_cases`"));
    }
    problems.or(format!("a {} suite with {}", suite.kind.word(), text::count(suite.cases.len(), "case")))
}

/// The variables that a sound file needs, and that have no value here.
pub fn unset_variables(path: &Path, variables: &Variables) -> Vec<String> {
    suite::read_suite(path)
        .ok()
        .and_then(|source| read(&source, variables).err())
        .map(|problems| problems.unset_variables())
        .unwrap_or_default()
}

fn paths(wanted: &str) -> Result<Vec<PathBuf>, Problems> {
    let editors = EditorConfig::find(wanted, None).map(|(config, _)| config.path);
    let path = editors.as_deref().unwrap_or(Path::new(wanted));
    let by_id = |shelf: SearchPath| shelf.files(false).into_iter().find(|(id, _)| id == wanted).map(|(_, path)| path);
    let mut found: Vec<PathBuf> = [SearchPath::Suites, SearchPath::Servers].into_iter().filter_map(by_id).collect();
    if path.is_file() {
        found = vec![path.to_owned()];
    } else if path.is_dir() && found.is_empty() {
        // In a project's own folder, only the two shelves are ours.
        let shelves = shelves_in(path);
        let folders = if shelves.iter().any(|shelf| shelf.is_dir()) { &shelves[..] } else { &[path.to_owned()] };
        found = suite::import::files_of(path)
            .unwrap_or_else(|| folders.iter().flat_map(|folder| suite::files_in(folder)).collect());
    }
    let ids: Vec<String> = [SearchPath::Suites, SearchPath::Servers]
        .into_iter()
        .flat_map(|shelf| shelf.files(false))
        .map(|(id, _)| id)
        .collect();
    let nothing = || {
        Problem::new(format!("there is no suite or server file for `{wanted}`"))
            .help(text::suggest(wanted, ids.iter().map(String::as_str)))
    };
    Some(found).filter(|found| !found.is_empty()).ok_or_else(|| nothing().into())
}

fn shelves_in(project: &Path) -> Vec<PathBuf> {
    [SearchPath::Suites, SearchPath::Servers]
        .into_iter()
        .flat_map(SearchPath::in_project)
        .map(|shelf| project.join(shelf))
        .collect()
}

pub fn run(arguments: &Arguments, output: Output) -> Outcome {
    let (_, strict) = arguments.variables.load()?;
    let mut lenient = strict.clone();
    lenient.lenient = true;
    let own = || shelves_in("".as_ref()).iter().flat_map(|shelf| suite::files_in(shelf)).collect();
    let all: Vec<PathBuf> = if arguments.wanted.is_empty() {
        own()
    } else {
        arguments.wanted.iter().map(|wanted| paths(wanted)).collect::<Result<Vec<_>, _>>()?.concat()
    };
    if all.is_empty() {
        return Err(Problem::new("there is nothing to validate in suites/ or servers/")
            .help("name a file, or start with `mcp-t init`")
            .into());
    }
    let (mut problems, mut files) = (Problems::default(), Vec::new());
    for path in &all {
        let held = problems.keep(suite::read_suite(path).and_then(|source| read(&source, &lenient)));
        let unset = if held.is_some() { unset_variables(path, &strict) } else { Vec::new() };
        if !output.json {
            let status = if held.is_some() { Status::Passed } else { Status::Failed };
            let needs = if unset.is_empty() { String::new() } else { format!("; a run needs {}", unset.join(", ")) };
            let words = format!("{}{}", paint(DIM, held.as_deref().unwrap_or("see below")), paint(WARNING, &needs));
            style::out(&format!(
                "{} {} {words}",
                paint(style::of(status), style::mark(status)),
                paint(PLAIN, &path.display().to_string())
            ));
        }
        files.push(json!({"path": path, "valid": held.is_some(), "unset_variables": unset}));
    }
    let (errors, outcome) = (problems.to_json(), problems.or(0));
    if output.json {
        style::json(&json!({"valid": outcome.is_ok(), "files": files, "errors": errors}));
    }
    Ok(outcome.unwrap_or_else(|problems| {
        style::err(&format!("\n{}", problems.render()));
        2
    }))
}
