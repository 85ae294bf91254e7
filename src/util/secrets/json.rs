//! Removes secrets from JSON, and leaves its structure whole: field names, fixed words, ids, times and counts.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Map, Value};

use super::known::known;
use super::search::may_be_in_text;
use super::set::{Scope, Secrets, is_plain_word};

/// The parser stops at 128 levels, and our own files add some around the data.
const MAX_DATA_DEPTH: isize = 100;
const MAX_DOCUMENT_DEPTH: isize = 120;

/// Makes a value from a server, a model or a user fit to be stored or shown: without secrets, and shallow enough to be
/// parsed again.
pub fn redacted_json(mut value: Value) -> Value {
    Redactor {
        secrets: &known(),
        scope: Scope::Everything,
    }
    .data(&mut value, MAX_DATA_DEPTH);
    value
}

/// The same for JSON as text, of which all else stays as it is spelt.
pub fn redacted_json_text(text: &str) -> String {
    if !may_be_in_text(text) {
        return text.to_owned();
    }
    Redactor {
        secrets: &known(),
        scope: Scope::Everything,
    }
    .json_text(text)
    .into_owned()
}

/// Makes such a value fit for a model that takes part in a test.
pub fn json_without_credentials(mut value: Value) -> Value {
    Redactor {
        secrets: &known(),
        scope: Scope::Credentials,
    }
    .data(&mut value, MAX_DATA_DEPTH);
    value
}

/// Makes a document of ours fit to be stored or printed. Programs read it, so only its text and its data change.
pub fn redacted_document(mut document: Value) -> Value {
    Redactor {
        secrets: &known(),
        scope: Scope::Everything,
    }
    .document(&mut document, FieldKind::Other, MAX_DOCUMENT_DEPTH);
    document
}

/// What a field of our documents holds.
#[derive(Clone, Copy, PartialEq)]
enum FieldKind {
    /// A time, a hash or a version, which we made.
    Generated,
    Id,
    Text,
    /// JSON from outside.
    Data,
    /// JSON from outside, in a string.
    JsonText,
    /// Text, unless it is a single word such as `passed`. So no new field can leak text or lose its word.
    Other,
}

impl FieldKind {
    fn named(key: &str) -> Self {
        match key {
            "timestamp" | "started" | "created_at" | "run_id" | "before_run_id" | "after_run_id" | "judged_from"
            | "trace_id" | "definition" | "digest" | "setting" | "plan" | "mcp_t_version" | "protocol_version"
            | "jsonrpc" => Self::Generated,
            "id" | "suite_id" | "test_id" | "name" | "tool" | "tool_name" | "server_name" | "identity" | "model"
            | "models" | "agents" | "judges" | "panel" | "baseline" | "tags" | "path" | "files" | "at" | "method"
            | "level" | "category" | "cwe" | "spec" | "required" | "mimeType" => Self::Id,
            "message" | "text" | "error" | "said_before" | "detail" | "description" | "instructions" | "note"
            | "reasoning" | "criterion" | "success_criteria" | "user_facts" | "user_message" | "request" | "reply"
            | "evidence" => Self::Text,
            "input_params" | "arguments" | "with" | "result" | "answer" | "content" | "data" | "metadata" | "value"
            | "values" | "default" | "examples" | "enum" | "const" => Self::Data,
            "reply_text" => Self::JsonText,
            _ => Self::Other,
        }
    }
}

/// Whether a key of foreign JSON names a field, and is not itself data as an address or a number is.
fn is_field_name(key: &str) -> bool {
    let name = key.strip_prefix("io.modelcontextprotocol/").unwrap_or(key);
    !name.starts_with(char::is_uppercase) && name.chars().all(|c| c.is_ascii_alphabetic() || "_-$".contains(c))
}

/// Whether this member of foreign JSON is part of the structure of MCP or JSON Schema.
fn is_protocol_word(key: &str, value: &Value) -> bool {
    const TYPES: &str = "text image audio resource resource_link object array string number integer boolean null";
    match (key, value) {
        ("type", Value::String(word)) => TYPES.split(' ').any(|known| known == word),
        ("role", Value::String(word)) => word == "user" || word == "assistant",
        ("jsonrpc", Value::String(version)) => version == "2.0",
        ("code", Value::Number(code)) => code.as_i64().is_some_and(|code| (-32768..=-32000).contains(&code)),
        _ => false,
    }
}

/// Whether the text is a step's action with only a name after it, by which reports tell what was called.
fn is_named_action(text: &str) -> bool {
    text.split_once(' ')
        .is_some_and(|(action, name)| matches!(action, "call" | "prompt") && !name.contains(' '))
}

struct Redactor<'a> {
    secrets: &'a Secrets,
    scope: Scope,
}

impl Redactor<'_> {
    fn data(&self, value: &mut Value, levels_left: isize) {
        if self.secrets.is_empty() {
            return limit_depth(value, levels_left);
        }
        let below = levels_left - 1;
        match value {
            Value::String(text) => replace(text, |text| self.secrets.hide(text, self.scope)),
            Value::Number(number) => {
                if let Cow::Owned(clean) = self.secrets.hide(&number.to_string(), self.scope) {
                    *value = clean.into();
                }
            }
            Value::Array(items) => {
                for item in items {
                    self.data(item, below);
                }
            }
            Value::Object(fields) => {
                let is_schema = fields.contains_key("properties");
                for (key, field) in fields.iter_mut() {
                    if is_schema && key == "required" && field.is_array() {
                        self.document(field, FieldKind::Id, below);
                    } else if !is_protocol_word(key, field) {
                        self.data(field, below);
                    }
                }
                self.keys(fields, |key| self.scope_of_data_key(key));
            }
            Value::Null | Value::Bool(_) => {}
        }
        flatten_if_too_deep(value, levels_left);
    }

    fn scope_of_data_key(&self, key: &str) -> Scope {
        if is_field_name(key) {
            Scope::DistinctCredentials
        } else {
            self.scope
        }
    }

    /// Reads each string before it looks for secrets, since an escape such as `\u0041` would hide one.
    fn json_text<'t>(&self, text: &'t str) -> Cow<'t, str> {
        static TOKEN: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"("(?:[^"\\]|\\.)*"|-?[0-9][-+.eE0-9]*)(\s*:)?"#).expect("a valid pattern"));
        let mut key = String::new();
        TOKEN.replace_all(text, |found: &Captures| {
            let token = &found[1];
            let value: Value = serde_json::from_str(token).unwrap_or_default();
            let content = value.as_str().unwrap_or(token);
            let colon = found.get(2).map_or("", |colon| colon.as_str());
            let clean = if !colon.is_empty() {
                content.clone_into(&mut key);
                self.secrets.hide(content, self.scope_of_data_key(content))
            } else if is_protocol_word(&key, &value) {
                content.into()
            } else {
                self.secrets.hide(content, self.scope)
            };
            match clean {
                Cow::Owned(clean) => format!("{}{colon}", Value::from(clean)),
                Cow::Borrowed(_) => found[0].to_owned(),
            }
        })
    }

    fn document(&self, value: &mut Value, field: FieldKind, levels_left: isize) {
        if field == FieldKind::Data {
            return self.data(value, levels_left);
        }
        let below = levels_left - 1;
        match value {
            Value::String(text) => replace(text, |text| self.string(text, field)),
            Value::Array(items) => {
                for item in items {
                    self.document(item, field, below);
                }
            }
            Value::Object(fields) => {
                for (key, member) in fields.iter_mut() {
                    let is_model_of_role = field == FieldKind::Id && matches!(key.as_str(), "agent" | "user" | "judge");
                    self.document(
                        member,
                        if is_model_of_role {
                            FieldKind::Id
                        } else {
                            FieldKind::named(key)
                        },
                        below,
                    );
                }
                self.keys(fields, |key| {
                    if key.contains('@') {
                        self.scope
                    } else {
                        Scope::DistinctCredentials
                    }
                });
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
        flatten_if_too_deep(value, levels_left);
    }

    fn string<'t>(&self, text: &'t str, field: FieldKind) -> Cow<'t, str> {
        match field {
            FieldKind::Generated => text.into(),
            FieldKind::Id => self.secrets.hide_in_id(text),
            FieldKind::JsonText => self.json_text(text),
            FieldKind::Other if is_plain_word(text) || is_named_action(text) => self.secrets.hide_in_id(text),
            FieldKind::Other | FieldKind::Text | FieldKind::Data => self.secrets.hide(text, self.scope),
        }
    }

    /// Keys that become equal are numbered, so that no member is lost.
    fn keys(&self, fields: &mut Map<String, Value>, scope_of: impl Fn(&str) -> Scope) {
        if fields
            .keys()
            .all(|key| self.secrets.find(key, scope_of(key)).is_empty())
        {
            return;
        }
        for (key, value) in std::mem::take(fields) {
            let mut clean = self.secrets.hide(&key, scope_of(&key)).into_owned();
            if fields.contains_key(&clean) {
                clean = format!("{clean} ({})", fields.len() + 1);
            }
            fields.insert(clean, value);
        }
    }
}

fn replace(text: &mut String, hide: impl Fn(&str) -> Cow<'_, str>) {
    if let Cow::Owned(clean) = hide(text) {
        *text = clean;
    }
}

fn limit_depth(value: &mut Value, levels_left: isize) {
    match value {
        Value::Array(items) => {
            for item in items {
                limit_depth(item, levels_left - 1);
            }
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                limit_depth(field, levels_left - 1);
            }
        }
        _ => return,
    }
    flatten_if_too_deep(value, levels_left);
}

fn flatten_if_too_deep(value: &mut Value, levels_left: isize) {
    if levels_left == 0 && (value.is_array() || value.is_object()) {
        *value = value.to_string().into();
    }
}
