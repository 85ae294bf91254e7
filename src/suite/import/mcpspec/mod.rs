//! mcpspec collections.

mod assertions;
mod expression;
mod names;

use std::sync::Arc;

use names::Names;
use serde_json::{Value, json};

use super::read_label;
use crate::mcp::Limits;
use crate::suite::file::{Field, Fields, Problem, Problems, Source, literal_text};

const DEFAULT_TIMEOUT_MS: usize = 30_000;

pub fn translate(source: &Arc<Source>) -> Result<Arc<Source>, Problems> {
    source.translated(None, |documents| {
        let root = super::only_document(documents);
        root.object("a collection", |fields| {
            let mut names = Names::new(&source.text);
            fields.ignore(&["schemaVersion"]);
            let environments = fields.get("environments").map(|field| read_environments(field, &mut names));
            let tests = fields.require("tests").map(Field::items).unwrap_or_default();
            let longest = tests.iter().filter_map(|test| read_milliseconds(test.peek("timeout")?)).max();
            let server = fields.get("server").map(|field| read_server(field, &names, longest));
            let cases =
                tests.into_iter().map(|test| test.object("a test", |fields| read_test(test, fields, &mut names)));
            let cases = super::with_own_ids(cases.collect());
            root.becomes(json!({
                "suite_id": literal_text(&source.id()),
                "name": fields.require("name").and_then(read_label),
                "description": fields.read("description", read_label),
                "server": server,
                "isolation": "suite",
                "parallelism": 1,
                "environments": environments,
                "default_environment": fields.read("defaultEnvironment", read_label),
                "test_cases": cases,
            }))
        })
    })
}

fn read_milliseconds(field: Field) -> Option<usize> {
    field.integer(1..=86_400_000)
}

fn read_environments(field: Field, names: &mut Names) -> Value {
    let mut read = |(name, environment): (String, Field)| {
        let variables = environment.object("an environment", |fields| fields.get("variables").map(Field::text_map));
        let ours =
            variables.unwrap_or_default().into_iter().map(|(name, value)| (names.define(&name), literal_text(&value)));
        (literal_text(&name), ours.collect::<Value>())
    };
    field.entries().into_iter().map(&mut read).collect()
}

/// `longest` is the longest `timeout` of any test, which the server's own limit must not undercut.
fn read_server(field: Field, names: &Names, longest: Option<usize>) -> Value {
    let text = |field: Field| field.text().map(|text| names.text(&text));
    let words = |field: Field| Some(field.word()?.split_whitespace().map(|word| names.text(word)).collect::<Vec<_>>());
    let time = |milliseconds: usize| format!("{milliseconds}ms");
    let longest = longest.filter(|longest| *longest as u128 > Limits::default().idle.as_millis());
    if !field.is_map() {
        let (name, command) = (read_label(field).map(|line| crate::util::text::excerpt(&line, 60)), words(field));
        return field.becomes(
            json!({"name": name, "command": command, "inherit_env": true, "tool_timeout": longest.map(time)}),
        );
    }
    field.object("`server`", |fields| {
        let transports = [("stdio", "stdio"), ("sse", "sse"), ("streamable_http", "http")];
        let (transport, url) = (fields.read("transport", |field| field.choice(&transports)), fields.read("url", text));
        let command = fields.read("command", text).map(|program| [vec![program], fields.list("args", text)].concat());
        let env = fields.get("env").map(|env| env.text_map().iter().map(|(name, value)| (literal_text(name), names.text(value))).collect::<Value>());
        let limits = |field: Field| field.object("`timeouts`", |fields| ["connect", "call"].map(|key| fields.read(key, read_milliseconds)));
        let [connect, call] = fields.get("timeouts").map(limits).unwrap_or_default();
        let is_stdio = transport.map_or(command.is_some(), |transport| transport == "stdio");
        let mut server = json!({"name": fields.read("name", read_label).or(command.as_ref().map(|words| crate::util::text::excerpt(&words.join(" "), 60))), "transport": transport, "connection_timeout": connect.map(time), "tool_timeout": call.or(longest).map(time)});
        match is_stdio {
            true => (server["command"], server["env"], server["inherit_env"]) = (json!(command), json!(env), true.into()),
            false => server["url"] = json!(url),
        }
        field.becomes(server)
    })
}

fn read_test(test: Field, fields: &mut Fields, names: &mut Names) -> Value {
    let uses_before = names.uses_of_extracted();
    let name = fields.require("name").and_then(read_label);
    let is_resource = fields.read("type", |field| field.choice(&[("tool", false), ("resource", true)])) == Some(true);
    let (target, with) = (fields.get("call").or(fields.get("tool")), fields.get("with").or(fields.get("input")));
    if target.is_none() {
        fields.complain_if_sound(Problem::new("a test needs `call`"));
    }
    with.filter(|_| is_resource)
        .into_iter()
        .for_each(|with| with.complain(Problem::new("a resource takes no arguments")));
    let expects_error = fields.read("expectError", Field::boolean) == Some(true);
    let mut expect = fields.list("assertions", |field| assertions::read_full(field, names));
    expect.extend(fields.list("expect", |field| assertions::read_short(field, names)).into_iter().flatten());
    let written: Vec<Field> = ["assertions", "expect"].into_iter().filter_map(|key| test.peek(key)).collect();
    match written.first() {
        None if !expects_error => expect.push(test.becomes(assertions::is_structured())),
        Some(list) if !expects_error && written.iter().all(|list| list.items().is_empty()) => {
            list.complain(
                Problem::new("this list is empty, so it checks nothing").help("add an assertion, or remove it"),
            );
        }
        _ => {}
    }
    let timeout = fields.read("timeout", read_milliseconds).unwrap_or(DEFAULT_TIMEOUT_MS);
    let retries = fields.read("retries", |field| field.integer(0..=10)).filter(|retries| *retries > 0);
    let mut step = json!({
        if is_resource { "read" } else { "call" }: target.and_then(Field::word).map(|target| names.text(&target)),
        "with": with.filter(|with| with.json_object().is_some()).map(|with| names.value(with)),
        "data_as": if fields.read("rawResponse", Field::boolean) == Some(true) { "mcpspec_raw" } else { "mcpspec" },
        "loose": true,
        "timeout": format!("{timeout}ms"),
        "retries": retries,
        "expect_error": expects_error.then_some(true),
        "expect": Some(expect).filter(|expect| !expect.is_empty()),
    });
    let saved: Vec<(String, Value)> = fields.list("extract", |field| read_extraction(field, names)).concat();
    let exports =
        Some(Vec::from_iter(saved.iter().map(|(name, _)| name.clone()))).filter(|exports| !exports.is_empty());
    step["save"] = json!(exports.as_ref().map(|_| Value::from_iter(saved)));
    // Each attempt may run out of time, and the pauses between them are at most 30 s.
    let seconds = (timeout / 1000 + 31) * (retries.unwrap_or(0) + 1);
    let tags = fields.list("tags", |field| Some(literal_text(field.word()?.trim_start_matches('@'))));
    test.becomes(json!({
        "test_id": fields.read("id", read_label).or(name.clone()),
        "description": name.filter(|_| test.has("id")),
        "tags": Some(tags).filter(|tags| !tags.is_empty()),
        "lock": (exports.is_some() || names.uses_of_extracted() > uses_before).then_some("extracted"),
        "timeout_seconds": (seconds > 300).then_some(seconds),
        "export": exports,
        "steps": [test.becomes(step)],
    }))
}

/// The variables that one `extract` sets, each with its paths.
fn read_extraction(field: Field, names: &mut Names) -> Option<Vec<(String, Value)>> {
    let (name, path) = field.object("`extract`", |fields| (fields.require("name"), fields.require("path")));
    let (name, path) = (name?.word()?, path?);
    let written = path.word()?;
    let parts = names.extract(&name);
    let paths = |(variable, below): (String, String)| {
        let unusable = |why| path.complain(Problem::new(format!("`{written}` is not a usable path")).help(why));
        Some((variable, assertions::paths(&format!("{written}{below}"), None, names).map_err(unusable).ok()?))
    };
    parts.into_iter().map(paths).collect()
}
