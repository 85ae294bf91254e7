//! Turns the test files of other tools into suites of ours. The readers and the runner see nothing else.

mod autotest;
mod mcpspec;
mod mxcp;
mod patterns;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use mxcp::{endpoint_of, project_around};
use serde_json::Value;

use super::file::{Field, Problem, Problems, Source};
use crate::util::files;

enum Format {
    Mcpspec,
    Autotest,
    Mxcp,
}

fn format_of(source: &Source) -> Option<Format> {
    // Our own suites can be large, and are not parsed twice.
    let is_json = source.path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
    if source.text.contains(if is_json { "\"test_cases\"" } else { "\ntest_cases:" }) {
        return None;
    }
    let keys = source.first_keys();
    let has = |wanted: &str| keys.iter().any(|key| key == wanted);
    let starts = |prefix: &str| keys.iter().any(|key| key.starts_with(prefix));
    match () {
        () if has("suite_id") || has("test_cases") => None,
        () if has("mxcp") => Some(Format::Mxcp),
        () if has("tests") || has("schemaversion") => Some(Format::Mcpspec),
        () if has("case") || has("in") || starts("in") && starts("out") => Some(Format::Autotest),
        () => None,
    }
}

/// The source as a suite of ours, which it may already be.
pub fn as_suite(source: Arc<Source>) -> Result<Arc<Source>, Problems> {
    match format_of(&source) {
        None => Ok(source),
        Some(Format::Mcpspec) => mcpspec::translate(&source),
        Some(Format::Autotest) => autotest::translate(&source),
        Some(Format::Mxcp) => mxcp::translate(&source),
    }
}

/// The files that another tool would run in this folder, if it is laid out for one.
pub fn files_of(folder: &Path) -> Option<Vec<PathBuf>> {
    let is_test = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        name.ends_with("_test.yaml") || name.ends_with("_test.yml")
    };
    let tests: Vec<PathBuf> = files::entries(folder).into_iter().filter(is_test).collect();
    let is_theirs =
        |path: &PathBuf| Source::read(path).is_ok_and(|source| matches!(format_of(&source), Some(Format::Autotest)));
    mxcp::endpoint_files(folder).or(tests.iter().any(is_theirs).then_some(tests))
}

fn only_document(documents: Field) -> Field {
    let all = documents.items();
    all.iter()
        .skip(1)
        .for_each(|more| more.complain(Problem::new("a second YAML document starts here; this file holds one")));
    all.first().copied().unwrap_or(documents)
}

/// Gives a number to each case whose id an earlier one has, which these tools allow.
fn with_own_ids(mut cases: Vec<Value>) -> Vec<Value> {
    let mut counts = std::collections::HashMap::<String, usize>::new();
    for case in &mut cases {
        let id = case["test_id"].as_str().unwrap_or_default().trim().to_owned();
        let count = counts.entry(id.clone()).and_modify(|count| *count += 1).or_insert(1);
        if *count > 1 {
            case["test_id"] = format!("{id} ({count})").into();
        }
    }
    cases
}

fn folder_name(folder: &Path) -> String {
    let whole = std::path::absolute(folder.join(".")).and_then(|path| path.canonicalize()).unwrap_or_default();
    super::file::literal_text(&whole.file_name().map_or("tests".into(), |name| name.to_string_lossy()))
}

/// A key as the next part of a JSONPath.
fn path_part(key: &str) -> String {
    if super::file::is_name(key) { format!(".{key}") } else { format!("[{}]", Value::from(key)) }
}

/// Text in which nothing is a variable.
fn read_label(field: super::file::Field) -> Option<String> {
    field.text().map(|text| super::file::literal_text(&text))
}
