//! Tells which tool a file was written for.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{autotest, mcpspec, mxcp};
use crate::suite::file::{Problems, Source};
use crate::util::files;

#[derive(PartialEq)]
enum Format {
    Ours,
    Mcpspec,
    Autotest,
    Mxcp,
}

fn format_of(source: &Source) -> Format {
    // Our own suites can be large, and are not parsed twice.
    let cases_key = if source.is_json() {
        "\"test_cases\""
    } else {
        "\ntest_cases:"
    };
    if source.text.contains(cases_key) {
        return Format::Ours;
    }
    let keys = source.first_keys();
    let has = |wanted: &str| keys.iter().any(|key| key == wanted);
    let has_prefix = |prefix: &str| keys.iter().any(|key| key.starts_with(prefix));
    if has("suite_id") || has("test_cases") {
        Format::Ours
    } else if has("mxcp") {
        Format::Mxcp
    } else if has("tests") || has("schemaversion") {
        Format::Mcpspec
    } else if has("case") || has("in") || (has_prefix("in") && has_prefix("out")) {
        Format::Autotest
    } else {
        Format::Ours
    }
}

/// The source as a suite of ours, which it may already be.
pub fn as_suite(source: Arc<Source>) -> Result<Arc<Source>, Problems> {
    match format_of(&source) {
        Format::Ours => Ok(source),
        Format::Mcpspec => mcpspec::translate(&source),
        Format::Autotest => autotest::translate(&source),
        Format::Mxcp => mxcp::translate(&source),
    }
}

/// The files that another tool would run in this folder, if it is laid out for one.
pub fn files_of(folder: &Path) -> Option<Vec<PathBuf>> {
    mxcp::endpoint_files(folder).or_else(|| autotest_files(folder))
}

fn autotest_files(folder: &Path) -> Option<Vec<PathBuf>> {
    let is_test = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        name.ends_with("_test.yaml") || name.ends_with("_test.yml")
    };
    let tests: Vec<PathBuf> = files::entries(folder).into_iter().filter(is_test).collect();
    let is_theirs = |path: &PathBuf| Source::read(path).is_ok_and(|source| format_of(&source) == Format::Autotest);
    tests.iter().any(is_theirs).then_some(tests)
}
