//! A collection as a suite, and each of its tests as a case of one step.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::names::Names;
use super::server::{as_time, read_milliseconds, read_server};
use super::{assertions, paths};
use crate::suite::file::{Field, Fields, Problem, Problems, Source, literal_text};
use crate::suite::import::shared::{only_document, read_label, unless_empty, with_distinct_ids};

const DEFAULT_TIMEOUT_MS: usize = 30_000;
/// The time that a case of ours has unless it asks for more.
const DEFAULT_CASE_SECONDS: usize = 300;
const LONGEST_RETRY_PAUSE_SECONDS: usize = 30;

pub fn translate(source: &Arc<Source>) -> Result<Arc<Source>, Problems> {
    source.translated(None, |documents| {
        let root = only_document(documents);
        root.becomes(root.object("a collection", |fields| read_collection(fields, source)))
    })
}

fn read_collection(fields: &mut Fields, source: &Source) -> Value {
    let mut names = Names::new(&source.text);
    fields.ignore(&["schemaVersion"]);
    let environments = fields
        .get("environments")
        .map(|field| read_environments(field, &mut names));
    let tests = fields.require("tests").map(Field::items).unwrap_or_default();
    let longest_test = tests
        .iter()
        .filter_map(|test| read_milliseconds(test.peek("timeout")?))
        .max();
    let server = fields
        .get("server")
        .map(|field| read_server(field, &names, longest_test));
    let mut cases = Vec::new();
    for test in tests {
        cases.push(test.object("a test", |fields| read_test(test, fields, &mut names)));
    }
    json!({
        "suite_id": literal_text(&source.id()),
        "name": fields.require("name").and_then(read_label),
        "description": fields.read("description", read_label),
        "server": server,
        "isolation": "suite",
        "parallelism": 1,
        "environments": environments,
        "default_environment": fields.read("defaultEnvironment", read_label),
        "test_cases": with_distinct_ids(cases),
    })
}

fn read_environments(field: Field, names: &mut Names) -> Value {
    let mut environments = Map::new();
    for (name, environment) in field.entries() {
        let theirs = environment.object("an environment", |fields| fields.get("variables").map(Field::text_map));
        let mut ours = Map::new();
        for (variable, value) in theirs.unwrap_or_default() {
            ours.insert(names.define(&variable), literal_text(&value).into());
        }
        environments.insert(literal_text(&name), ours.into());
    }
    environments.into()
}

fn read_test(test: Field, fields: &mut Fields, names: &mut Names) -> Value {
    let uses_before = names.uses_of_extracted();
    let name = fields.require("name").and_then(read_label);
    let mut step = read_request(fields, names);
    let expects_error = fields.flag("expectError");
    let expect = read_expectations(test, fields, names, expects_error);
    let timeout = fields.read("timeout", read_milliseconds).unwrap_or(DEFAULT_TIMEOUT_MS);
    let retries = fields.read("retries", |field| field.integer(0..=10)).unwrap_or(0);
    step["data_as"] = if fields.flag("rawResponse") {
        "mcpspec_raw"
    } else {
        "mcpspec"
    }
    .into();
    step["loose"] = true.into();
    step["timeout"] = as_time(timeout).into();
    if retries > 0 {
        step["retries"] = retries.into();
    }
    if expects_error {
        step["expect_error"] = true.into();
    }
    step["expect"] = json!(unless_empty(expect));

    let saved = fields.list("extract", |field| read_extraction(field, names)).concat();
    let exports: Vec<String> = saved.iter().map(|(name, _)| name.clone()).collect();
    if !saved.is_empty() {
        step["save"] = Value::from_iter(saved);
    }
    let shares_values = !exports.is_empty() || names.uses_of_extracted() > uses_before;

    // Each attempt may run out of time, and be followed by a pause.
    let seconds = (timeout / 1000 + 1 + LONGEST_RETRY_PAUSE_SECONDS) * (retries + 1);
    let tags = fields.list("tags", |field| {
        Some(literal_text(field.word()?.trim_start_matches('@')))
    });
    let description = if test.has("id") { name.clone() } else { None };
    test.becomes(json!({
        "test_id": fields.read("id", read_label).or(name),
        "description": description,
        "tags": unless_empty(tags),
        "lock": shares_values.then_some("extracted"),
        "timeout_seconds": (seconds > DEFAULT_CASE_SECONDS).then_some(seconds),
        "export": unless_empty(exports),
        "steps": [test.becomes(step)],
    }))
}

/// A step with only its action and its arguments.
fn read_request(fields: &mut Fields, names: &Names) -> Value {
    let action = fields
        .read("type", |field| field.choice(&[("tool", "call"), ("resource", "read")]))
        .unwrap_or("call");
    let target = fields.get("call").or(fields.get("tool"));
    let with = fields.get("with").or(fields.get("input"));
    if target.is_none() {
        fields.complain_if_sound(Problem::new("a test needs `call`"));
    }
    if action == "read"
        && let Some(with) = with
    {
        with.complain(Problem::new("a resource takes no arguments"));
    }
    json!({
        action: target.and_then(Field::word).map(|target| names.text(&target)),
        "with": with.filter(|with| with.json_object().is_some()).map(|with| names.value(with)),
    })
}

fn read_expectations(test: Field, fields: &mut Fields, names: &Names, expects_error: bool) -> Vec<Value> {
    let mut expect = fields.list("assertions", |field| assertions::read_full(field, names));
    expect.extend(
        fields
            .list("expect", |field| assertions::read_short(field, names))
            .concat(),
    );
    if expects_error {
        return expect;
    }
    let lists: Vec<Field> = ["assertions", "expect"]
        .into_iter()
        .filter_map(|key| test.peek(key))
        .collect();
    if lists.is_empty() {
        expect.push(test.becomes(assertions::is_structured()));
    } else if lists.iter().all(|list| list.items().is_empty()) {
        lists[0]
            .complain(Problem::new("this list is empty, so it checks nothing").help("add an assertion, or remove it"));
    }
    expect
}

/// The variables that one `extract` sets, each with its paths.
fn read_extraction(field: Field, names: &mut Names) -> Option<Vec<(String, Value)>> {
    let [name, path] = field.object("`extract`", |fields| ["name", "path"].map(|key| fields.require(key)));
    let name = name?.word()?;
    let path = path?;
    let written = path.word()?;
    let mut saved = Vec::new();
    for (variable, below) in names.extract(&name) {
        match paths::translate(&format!("{written}{below}"), None, names) {
            Ok(paths) => saved.push((variable, paths)),
            Err(error) => {
                path.complain(Problem::new(format!("`{written}` is not a usable path")).help(error.to_string()));
                return None;
            }
        }
    }
    Some(saved)
}
