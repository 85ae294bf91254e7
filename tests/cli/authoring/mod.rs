//! The commands that write and inspect a project's files.

mod create;
mod drafted_writes;
mod drafts;
mod editors;
mod exploring;
mod generate;
#[cfg(unix)]
mod hints;
mod inspect;
mod many_tools;
#[cfg(unix)]
mod wizards;

use serde_json::Value;

use crate::support::*;

fn parsed(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

/// The file is sound both to mcp-t and to the schema that its first line names.
#[track_caller]
pub fn assert_valid(project: &Project, path: &str) {
    project.mcp_t(&format!("validate {path}")).passed();
    let text = project.read(path);
    let address = text
        .lines()
        .next()
        .unwrap()
        .strip_prefix("# yaml-language-server: $schema=")
        .unwrap();
    let schema = std::fs::read_to_string(project.path(path).parent().unwrap().join(address)).unwrap();
    jsonschema::validate(&serde_json::from_str(&schema).unwrap(), &parsed(&text)).unwrap();
}

fn cases(project: &Project) -> Vec<Value> {
    assert_valid(project, "suites/s.yaml");
    parsed(&project.read("suites/s.yaml"))["test_cases"]
        .as_array()
        .unwrap()
        .clone()
}

fn is_untouched(project: &Project) -> bool {
    std::fs::read_dir(project.path("")).unwrap().next().is_none()
}
