//! One server of an editor's file, in the keys of our own server files.

use std::path::Path;

use serde_json::{Map, Value, json};

use super::placeholders::Placeholders;
use crate::suite::file::literal_text;

/// The editors' keys and ours. Where an entry has two for one of ours, the later wins.
const RENAMED: [(&str, &str); 11] = [
    ("command", "command"),
    ("args", "args"),
    ("env", "env"),
    ("cwd", "cwd"),
    ("url", "url"),
    ("serverUrl", "url"),
    ("httpUrl", "url"),
    ("headers", "headers"),
    ("http_headers", "headers"),
    ("startup_timeout_sec", "connection_timeout"),
    ("tool_timeout_sec", "tool_timeout"),
];
/// Keys that narrow the tools a model sees, with their key under our `tools`.
const TOOL_LISTS: [(&str, &str); 5] = [
    ("includeTools", "include"),
    ("enabled_tools", "include"),
    ("excludeTools", "exclude"),
    ("disabledTools", "exclude"),
    ("disabled_tools", "exclude"),
];
const READ_OTHERWISE: [&str; 7] = [
    "type",
    "envFile",
    "env_vars",
    "env_http_headers",
    "bearer_token_env_var",
    "disabled",
    "enabled",
];
/// Keys that only say how the editor treats a server. Its trust in one allows no tool here.
const EDITORS_OWN: [&str; 10] = [
    "autoApprove",
    "alwaysAllow",
    "alwaysLoad",
    "trust",
    "required",
    "description",
    "dev",
    "gallery",
    "version",
    "timeout",
];

type Settings = Map<String, Value>;

pub fn is_server(entry: &Value) -> bool {
    RENAMED
        .iter()
        .any(|(theirs, ours)| ["command", "url"].contains(ours) && entry[theirs].is_string())
}

pub fn is_switched_on(entry: &Value) -> bool {
    entry["disabled"] != true && entry["enabled"] != false
}

pub fn is_known_key(key: &str) -> bool {
    let is_translated = RENAMED.iter().chain(&TOOL_LISTS).any(|(theirs, _)| *theirs == key);
    is_translated || READ_OTHERWISE.contains(&key) || EDITORS_OWN.contains(&key)
}

/// `env_file` holds the variables of the entry's `envFile`.
pub fn settings(entry: &Value, placeholders: Placeholders, env_file: Vec<(String, String)>) -> Settings {
    let mut settings = Settings::new();
    for (theirs, ours) in RENAMED {
        if !entry[theirs].is_null() {
            settings.insert(ours.to_owned(), placeholders.translate(&entry[theirs]));
        }
    }
    // Any other transport is found by itself, and editors name it in many ways.
    if entry["type"] == "sse" {
        settings.insert("transport".to_owned(), "sse".into());
    }
    join_command(&mut settings);
    set_folder(&mut settings, placeholders.workspace);
    for (name, value) in env_file.into_iter().rev() {
        add_unless_set(&mut settings, "env", &name, literal_text(&value).into());
    }
    add_named_variables(&mut settings, entry);
    add_tool_lists(&mut settings, entry);
    settings
}

fn add_unless_set(settings: &mut Settings, key: &str, name: &str, value: Value) {
    if let Value::Object(values) = settings.entry(key).or_insert(json!({})) {
        values.entry(name).or_insert(value);
    }
}

/// To an editor, `command` is one program, whatever spaces it has. Alone and naming no file, it is a command line.
fn join_command(settings: &mut Settings) {
    let Some(program) = settings.get("command").and_then(Value::as_str) else {
        return;
    };
    let program = program.trim().to_owned();
    let arguments = match settings.get("args") {
        None => Vec::new(),
        Some(Value::Array(arguments)) => arguments.clone(),
        Some(_) => return,
    };
    settings.shift_remove("args");
    let is_line = arguments.is_empty() && !Path::new(&program).is_file();
    let program = Value::from(program);
    settings["command"] = if is_line {
        program
    } else {
        std::iter::once(program).chain(arguments).collect()
    };
}

/// A command starts in its project's folder, and a relative `cwd` counts from there.
fn set_folder(settings: &mut Settings, workspace: &Path) {
    if !settings.contains_key("command") || workspace == Path::new(".") {
        return;
    }
    let workspace = literal_text(&workspace.to_string_lossy());
    if let Value::String(cwd) = settings.entry("cwd").or_insert(workspace.as_str().into())
        && !cwd.starts_with(['$', '~'])
    {
        *cwd = Path::new(&workspace).join(&cwd).display().to_string();
    }
}

/// Codex has no placeholders. It names the variables that hold values.
fn add_named_variables(settings: &mut Settings, entry: &Value) {
    for passed in entry["env_vars"].as_array().into_iter().flatten() {
        if let Some(name) = passed.as_str().or(passed["name"].as_str()) {
            add_unless_set(settings, "env", name, format!("${{{name}:-}}").into());
        }
    }
    for (header, variable) in entry["env_http_headers"].as_object().into_iter().flatten() {
        if let Some(variable) = variable.as_str() {
            add_unless_set(settings, "headers", header, format!("${{{variable}}}").into());
        }
    }
    if let Some(variable) = entry["bearer_token_env_var"].as_str() {
        settings.insert("authorization_token".to_owned(), format!("${{{variable}}}").into());
    }
}

fn add_tool_lists(settings: &mut Settings, entry: &Value) {
    for (theirs, ours) in TOOL_LISTS {
        match &entry[theirs] {
            Value::Null => {}
            // An empty `include` of ours would show every tool.
            Value::Array(names) if names.is_empty() && ours == "include" => {
                add_unless_set(settings, "tools", "exclude", json!(["*"]));
            }
            Value::Array(names) if names.is_empty() => {}
            names => add_unless_set(settings, "tools", ours, names.clone()),
        }
    }
}
