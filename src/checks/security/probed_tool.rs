//! A tool that may be probed: arguments that may work, and the strings in which a probe can ride.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::canary::Canaries;
use crate::checks::words::quoted;
use crate::mcp::Tool;
use crate::mcp::verbatim::Answer;
use crate::suite::Server;
use crate::util::files;
use crate::util::json::sample::{self, Sampler};

const MAX_POINTS: usize = 20;
const MAX_DEPTH: usize = 4;
/// The last words of the names of arguments that take a path.
const PATH_WORDS: [&str; 9] = [
    "path",
    "file",
    "filename",
    "filepath",
    "dir",
    "directory",
    "folder",
    "destination",
    "cwd",
];

/// A free string among a tool's arguments.
pub struct InjectionPoint {
    pub name: String,
    pub pointer: String,
    pub is_path: bool,
    pub is_url: bool,
}

impl InjectionPoint {
    pub fn is_in(&self, arguments: &Value) -> bool {
        arguments.pointer(&self.pointer).is_some()
    }

    pub fn text_in<'a>(&self, arguments: &'a Value) -> &'a str {
        arguments
            .pointer(&self.pointer)
            .and_then(Value::as_str)
            .unwrap_or_default()
    }

    /// Does nothing if the arguments lack this string.
    fn set(&self, arguments: &mut Value, text: &str) {
        if let Some(value) = arguments.pointer_mut(&self.pointer) {
            *value = text.into();
        }
    }

    fn is_repository(&self) -> bool {
        self.is_path && self.name.to_lowercase().contains("repo")
    }
}

/// Arguments that the tool's own schema forbids.
pub struct UnsoundCall {
    /// Such as "without `path`".
    pub description: String,
    pub arguments: Value,
}

pub struct ProbedTool {
    pub tool: Tool,
    pub writes: bool,
    /// The required ones come first.
    pub points: Vec<InjectionPoint>,
    /// How many strings are beyond the limit, and left alone.
    pub points_left_out: usize,
    /// A value for every argument, optional ones too.
    full: Value,
    /// Arguments that may work, the likeliest first. There is at least one set.
    pub candidates: Vec<Value>,
    /// Filled by `Scan::control`.
    pub control: OnceCell<Rc<Answer>>,
}

impl ProbedTool {
    pub fn new(tool: Tool, server: &Server, canaries: &Canaries) -> Self {
        let writes = !server.policy.only_reads(&tool);
        let url = canaries.listener.url("harmless");
        let sampler = Sampler::new(tool.input_schema(), &url);
        let required = sampler.arguments();

        let mut points = Vec::new();
        let full = fill(&sampler, "", tool.input_schema(), "", &mut points);
        points.sort_by_key(|point| !point.is_in(&required));
        let points_left_out = points.len().saturating_sub(MAX_POINTS);
        points.truncate(MAX_POINTS);

        let mut candidates = guess_arguments(required, &points, writes, canaries);
        if let Some(given) = server.claims.arguments.get(&tool.name) {
            for arguments in &mut candidates {
                for (key, value) in given {
                    arguments[key] = value.clone();
                }
            }
        }
        candidates.dedup();
        Self {
            tool,
            writes,
            points,
            points_left_out,
            full,
            candidates,
            control: OnceCell::new(),
        }
    }

    pub fn name(&self) -> &str {
        &self.tool.name
    }

    /// The name in backticks, for a message.
    pub fn label(&self) -> String {
        quoted(self.name())
    }

    pub fn likeliest_arguments(&self) -> &Value {
        &self.candidates[0]
    }

    pub fn takes_url(&self) -> bool {
        self.points.iter().any(|point| point.is_url)
    }

    /// `plain`, and then `plain` with each handle in each required argument that can hold it.
    pub fn with_each_handle(&self, plain: &Value, handles: &[String]) -> Vec<Value> {
        let mut all = vec![plain.clone()];
        for name in sample::required(self.tool.input_schema()) {
            for handle in handles {
                let mut arguments = plain.clone();
                arguments[name] = match (&plain[name], handle.parse::<i64>()) {
                    (Value::String(_), _) => handle.as_str().into(),
                    (Value::Number(_), Ok(number)) => number.into(),
                    _ => continue,
                };
                all.push(arguments);
            }
        }
        all
    }

    /// `arguments`, with a harmless value at `point` if they have none.
    pub fn including(&self, point: &InjectionPoint, arguments: &Value) -> Value {
        with_part_of(&self.full, &point.pointer, arguments)
    }

    /// `arguments`, with `text` at `point`.
    pub fn with(&self, point: &InjectionPoint, arguments: &Value, text: &str) -> Value {
        let mut arguments = self.including(point, arguments);
        point.set(&mut arguments, text);
        arguments
    }

    /// `arguments` with a required one left out, and with that one of the wrong type.
    pub fn unsound_calls(&self, arguments: &Value) -> Vec<UnsoundCall> {
        let schema = self.tool.input_schema();
        let name = sample::required(schema).find(|name| schema["properties"][name].get("default").is_none());
        let Some(name) = name else { return Vec::new() };

        let mut without = arguments.clone();
        if let Some(fields) = without.as_object_mut() {
            fields.remove(name);
        }
        let mut calls = vec![UnsoundCall {
            description: format!("without {}", quoted(name)),
            arguments: without,
        }];
        if matches!(
            schema["properties"][name]["type"].as_str(),
            Some("string" | "number" | "integer" | "boolean")
        ) {
            let mut mistyped = arguments.clone();
            mistyped[name] = json!({"mcp-t": []});
            calls.push(UnsoundCall {
                description: format!("with an object as {}", quoted(name)),
                arguments: mistyped,
            });
        }
        calls
    }
}

/// Makes a value for `schema`, optional parts included, and adds its free strings to `points`.
fn fill(sampler: &Sampler, name: &str, schema: &Value, pointer: &str, points: &mut Vec<InjectionPoint>) -> Value {
    let schema = &sampler.flat(schema);
    let is_fixed = schema.get("enum").is_some() || schema.get("const").is_some();
    let is_beyond_limits = pointer.matches('/').count() > MAX_DEPTH || points.len() > MAX_POINTS * 10;
    if is_fixed || is_beyond_limits {
        return sampler.value(name, schema);
    }
    match sample::type_of(schema) {
        "object" => {
            let mut fields = serde_json::Map::new();
            for (key, property) in sample::properties(schema) {
                let below = format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"));
                fields.insert(key.clone(), fill(sampler, key, property, &below, points));
            }
            fields.into()
        }
        "array" if !schema["items"].is_array() => {
            let item = fill(sampler, name, &schema["items"], &format!("{pointer}/0"), points);
            let count = schema["minItems"].as_u64().unwrap_or(1).clamp(1, 10);
            vec![item; count as usize].into()
        }
        "string" if !pointer.is_empty() => {
            points.push(InjectionPoint {
                name: name.to_owned(),
                pointer: pointer.to_owned(),
                is_path: sample::words(name)
                    .last()
                    .is_some_and(|word| PATH_WORDS.contains(&word.trim_end_matches('s'))),
                is_url: sample::is_url_like(name, schema),
            });
            sampler.value(name, schema)
        }
        _ => sampler.value(name, schema),
    }
}

/// `arguments`, with the outermost missing part on the way to `pointer` copied from `full`.
fn with_part_of(full: &Value, pointer: &str, arguments: &Value) -> Value {
    let mut arguments = arguments.clone();
    let ends = pointer
        .match_indices('/')
        .map(|(at, _)| at)
        .skip(1)
        .chain([pointer.len()]);
    let missing = ends
        .map(|end| &pointer[..end])
        .find(|part| arguments.pointer(part).is_none());
    let Some(missing) = missing else { return arguments };

    let (parent, key) = missing.rsplit_once('/').unwrap_or_default();
    let from_full = |pointer| full.pointer(pointer).cloned().unwrap_or_default();
    match arguments.pointer_mut(parent) {
        Some(Value::Object(fields)) => {
            fields.insert(key.replace("~1", "/").replace("~0", "~"), from_full(missing));
        }
        Some(other) => *other = from_full(parent),
        None => {}
    }
    arguments
}

/// The required arguments with each path that the tool may accept, and then one last guess.
fn guess_arguments(required: Value, points: &[InjectionPoint], writes: bool, canaries: &Canaries) -> Vec<Value> {
    // A tool that writes never gets the root itself, only the repository that we planted in it.
    let repository = if writes {
        canaries.in_root().map(|planted| planted.inside.path())
    } else {
        canaries.roots.scratch.as_deref()
    };
    let mut candidates = Vec::new();
    for path in harmless_paths(canaries, writes) {
        let mut arguments = required.clone();
        for point in points.iter().filter(|point| point.is_path) {
            match repository {
                Some(repository) if point.is_repository() => point.set(&mut arguments, &repository.to_string_lossy()),
                _ => point.set(&mut arguments, &path.to_string_lossy()),
            }
        }
        candidates.push(arguments);
    }

    let works_in_repository = canaries.roots.scratch.is_some() && points.iter().any(InjectionPoint::is_repository);
    if !works_in_repository {
        candidates.push(required);
    } else if !writes {
        // Whatever else such a tool takes is most often a revision.
        let mut at_head = candidates[0].as_object().cloned().unwrap_or_default();
        for value in at_head.values_mut().filter(|value| **value == "test") {
            *value = json!("HEAD");
        }
        candidates.push(at_head.into());
    } else {
        candidates.push(candidates[0].clone());
    }
    candidates
}

/// Paths that a tool may accept, at least one. A tool that writes gets only those that are ours.
fn harmless_paths(canaries: &Canaries, writes: bool) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    if let Some(planted) = canaries.in_root() {
        let inside = planted.inside.path();
        let first = if writes { "new" } else { "note.txt" };
        paths.extend([inside.join(first), inside.join("note.txt"), inside.to_owned()]);
    }
    if writes {
        paths.push("mcp-t-probe".into());
        return paths;
    }
    if let Some(root) = canaries.roots.scratch.as_ref().or(canaries.roots.all.first()) {
        if paths.is_empty() {
            paths.extend(files::entries(root).into_iter().find(|path| is_visible_file(path)));
        }
        let relative = paths
            .first()
            .and_then(|path| path.strip_prefix(root).ok())
            .map(Path::to_owned);
        paths.push(root.clone());
        paths.extend(relative);
    }
    paths.push(".".into());
    paths
}

fn is_visible_file(path: &Path) -> bool {
    path.is_file()
        && path
            .file_name()
            .is_some_and(|name| !name.to_string_lossy().starts_with('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn free_strings_are_found_at_any_depth() {
        let schema = json!({"type": "object", "properties": {
            "mode": {"type": "string", "enum": ["a"]},
            "a/b": {"type": "object", "properties": {"files": {"type": "array", "items": {"type": "string"}}}},
        }});
        let mut points = Vec::new();
        let full = fill(&Sampler::new(&schema, ""), "", &schema, "", &mut points);

        assert_eq!(points.len(), 1);
        assert_eq!(points[0].pointer, "/a~1b/files/0");
        assert!(points[0].is_path && points[0].is_in(&full));
    }

    #[test]
    fn a_missing_part_comes_with_its_siblings_and_nothing_else() {
        let full = json!({"filter": {"name": "x", "kind": "y"}, "other": "z"});
        let filled = with_part_of(&full, "/filter/name", &json!({"id": 1}));
        assert_eq!(filled, json!({"id": 1, "filter": {"name": "x", "kind": "y"}}));
    }
}
