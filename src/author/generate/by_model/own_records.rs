//! The records that a draft has made. It may change no others, and a case has to make them anew for each trial.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::made_call::{MadeCall, values_of};
use super::names;
use crate::author::ids::first_free;
use crate::author::pin::path_to;
use crate::mcp::Tool;
use crate::record::Effect;
use crate::suite::file::{is_name, literal_text};
use crate::util::json::{self, carried, sample};
use crate::util::secrets;

/// Keys on the way to the id of a new record, besides the record's own noun.
const WRAPPERS: [&str; 9] = [
    "created", "data", "guid", "id", "item", "key", "number", "result", "uuid",
];

/// Captures the table of a statement that writes.
static WRITTEN_TABLE: LazyLock<Regex> = LazyLock::new(|| {
    let verbs = r"(insert|replace)(\s+or\s+\w+)?\s+into|update|delete\s+from|(create|alter|drop)\s+table(\s+if(\s+not)?\s+exists)?";
    Regex::new(&format!(
        r#"(?i)^\s*({verbs})\s+["`]?(?<table>\w+)["`]?(\s+set\b|\s+where\b|\s+values\b|\s+add\b|\s*\(|\s*;?\s*$)"#
    ))
    .expect("a fixed pattern")
});

/// The id that the server gave to a new record.
pub struct MintedId {
    pub variable: String,
    pub value: Value,
    /// Under `save`, this finds it in the result of the call.
    pub source: Value,
    /// The tool that made the record.
    pub creator: String,
}

pub struct OwnRecords {
    /// Stands in the names of the records, and becomes `${UNIQUE}`.
    pub marker: String,
    pub ids: Vec<MintedId>,
}

/// The table that a single SQL statement writes to.
pub fn written_table(text: &str) -> Option<&str> {
    let is_single = !text.trim_end().trim_end_matches(';').contains(';');
    let table = WRITTEN_TABLE.captures(text)?.name("table")?;
    is_single.then_some(table.as_str())
}

impl OwnRecords {
    pub fn new() -> Self {
        Self {
            marker: format!("u{}", 10_000 + uuid::Uuid::new_v4().as_u128() % 90_000),
            ids: Vec::new(),
        }
    }

    pub fn is_marked(&self, value: &Value) -> bool {
        value.as_str().is_some_and(|text| text.contains(&self.marker))
    }

    /// The id that this argument of the tool holds. A ticket and a user may both be number 3.
    pub fn id_at(&self, tool: &Tool, pointer: &str, value: &Value) -> Option<&MintedId> {
        let text = json::as_text(value);
        let key = names::key_of(pointer);
        let mut subject = names::nouns(key);
        subject.retain(|word| !names::is_id(word));
        let named_by = if subject.is_empty() { &tool.name } else { key };
        self.ids.iter().find(|id| {
            let is_of_that_kind = names::is_id(pointer) && names::share_noun(&id.creator, named_by);
            json::as_text(&id.value) == text && (is_unmistakable(&text) || is_of_that_kind)
        })
    }

    pub fn owns(&self, tool: &Tool, pointer: &str, value: &Value) -> bool {
        // `u123/../notes.txt` has the marker, and is somebody else's file.
        let is_marked = self.is_marked(value) && !json::as_text(value).contains("..");
        is_marked || self.id_at(tool, pointer, value).is_some()
    }

    /// Whether a call that writes can reach only these records, or makes a new one.
    pub fn admits(&self, tool: &Tool, arguments: &Value, effect: Effect) -> bool {
        let values = values_of(arguments);
        let mut statements = values.iter().filter(|(pointer, _)| names::is_statement(pointer));
        if let Some((_, statement)) = statements.next() {
            let table = statement.as_str().and_then(written_table);
            return table.is_some_and(|table| table.contains(&self.marker));
        }
        let locators = values.iter().filter(|(pointer, _)| names::is_locator(tool, pointer));
        let (own, foreign): (Vec<_>, Vec<_>) = locators.partition(|(pointer, value)| self.owns(tool, pointer, value));
        if effect == Effect::Destroys {
            return !own.is_empty() && foreign.is_empty();
        }
        if names::surely_creates(tool) {
            return foreign.iter().all(|(pointer, _)| names::is_id(pointer));
        }
        if own.iter().any(|(pointer, _)| names::is_id(pointer)) {
            // Such as the user to whom a ticket of our own is assigned.
            let is_bystander = |pointer: &str| !names::is_id(pointer) || !is_subject_id(tool, pointer);
            return foreign.iter().all(|(pointer, _)| is_bystander(pointer));
        }
        let is_new = names::may_create(tool) && values.iter().any(|(_, value)| self.is_marked(value));
        foreign.is_empty() && (is_new || !own.is_empty())
    }

    /// Puts the marker into the name of a new record, where the model has left it out.
    pub fn mark(&self, tool: &Tool, arguments: &mut Value) {
        let mut free = values_of(arguments);
        free.retain(|(_, value)| value.is_string() && !names::is_choice(tool, value));
        let is_its_name = |pointer: &str| names::is_name(pointer) && names::is_locator(tool, pointer);
        let name = free.iter().find(|(pointer, _)| is_its_name(pointer));
        if name.map_or(free.iter().any(|(_, value)| self.is_marked(value)), |(_, name)| {
            self.is_marked(name)
        }) {
            return;
        }
        let Some((pointer, value)) = name.or_else(|| free.iter().find(|(pointer, _)| names::is_text(pointer))) else {
            return;
        };
        let text = json::as_text(value);
        let marked = match text.rsplit_once('.') {
            _ if text.contains(' ') || name.is_none() => format!("{text} {}", self.marker),
            Some((stem, ending)) if !ending.contains('/') => format!("{stem}_{}.{ending}", self.marker),
            _ => format!("{text}_{}", self.marker),
        };
        let pointer = pointer.clone();
        if let Some(place) = arguments.pointer_mut(&pointer) {
            *place = marked.into();
        }
    }

    /// Learns the id of the record that the call made, if its result has one. Returns its place among `ids`.
    pub fn learn(&mut self, call: &MadeCall, are_ids_numbers: bool) -> Option<usize> {
        let nouns = names::nouns(&call.tool.name);
        let (value, source) = id_in_data(call, &nouns).or_else(|| id_in_text(call, &nouns, are_ids_numbers))?;
        let text = json::as_text(&value);
        let is_given = |(pointer, given): &(String, &Value)| names::is_id(pointer) && json::as_text(given) == text;
        if self.is_marked(&value) || call.values().iter().any(is_given) {
            return None;
        }
        let stem = nouns
            .last()
            .filter(|noun| is_name(noun))
            .map_or("record", String::as_str);
        let variable = first_free(stem, |name| self.ids.iter().all(|id| id.variable != name));
        self.ids.push(MintedId {
            variable,
            value,
            source,
            creator: call.tool.name.clone(),
        });
        Some(self.ids.len() - 1)
    }

    /// A text as a case has to write it: with variables for what each trial makes anew, and otherwise escaped.
    pub fn text(&self, text: &str) -> String {
        self.with_variables(text, |_| true)
    }

    fn with_variables(&self, text: &str, replaces: impl Fn(&str) -> bool) -> String {
        let text = secrets::redact(text);
        let ids: Vec<_> = self.ids.iter().map(|id| (json::as_text(&id.value), id)).collect();
        let replaced = ids.iter().filter(|(value, _)| replaces(value));
        let found = carried::find(&text, replaced.map(|(value, id)| (&**value, *id)));
        let placeholders = found.into_iter().map(|(place, id)| (place, id.placeholder()));
        carried::replace(&text, placeholders, |rest| {
            literal_text(rest).replace(&self.marker, "${UNIQUE}")
        })
    }

    /// The same for the tool's arguments, or for a part of its result, at `pointer`.
    pub fn value(&self, tool: &Tool, pointer: &str, value: &Value) -> Value {
        match value {
            Value::Array(items) => items.iter().map(|item| self.value(tool, pointer, item)).collect(),
            Value::Object(fields) => fields
                .iter()
                .map(|(key, field)| (literal_text(key), self.value(tool, &json::below(pointer, key), field)))
                .collect(),
            leaf => match (self.id_at(tool, pointer, leaf), leaf.as_str()) {
                (Some(id), _) => id.placeholder().into(),
                (None, Some(text)) => self.with_variables(text, is_unmistakable).into(),
                (None, None) => leaf.clone(),
            },
        }
    }
}

impl MintedId {
    pub fn placeholder(&self) -> String {
        format!("${{{}}}", self.variable)
    }
}

/// Whether an id can be known without a look at its key.
pub fn is_unmistakable(id: &str) -> bool {
    carried::is_distinctive(id) && id.parse::<f64>().is_err()
}

/// `id` and `ticket_id` are what `assign_ticket` works on, and `user_id` is not.
fn is_subject_id(tool: &Tool, pointer: &str) -> bool {
    let key = names::key_of(pointer);
    sample::words(key).len() == 1 || names::share_noun(key, &tool.name)
}

/// An id in a list, or under `owner`, is that of another record.
fn id_in_data(call: &MadeCall, nouns: &[String]) -> Option<(Value, Value)> {
    let belongs = |word: &String| WRAPPERS.contains(&word.as_str()) || nouns.contains(word);
    let is_new_id = |pointer: &str| {
        let is_in_list = pointer.split('/').any(|key| key.parse::<usize>().is_ok());
        names::is_id(pointer) && !is_in_list && sample::words(pointer).iter().all(belongs)
    };
    let (pointer, value) = values_of(&call.data)
        .into_iter()
        .find(|(pointer, _)| is_new_id(pointer))?;
    let path = path_to(&format!("/data{pointer}"), &json!({"data": call.data}));
    Some((value.clone(), path.into()))
}

fn id_in_text(call: &MadeCall, nouns: &[String], are_ids_numbers: bool) -> Option<(Value, Value)> {
    if json::objects_in(&call.text).next().is_some() {
        return None;
    }
    let lead = nouns.last().map_or("id", String::as_str);
    let pattern = format!(r"(?i)\b(?:id|{lead})\b[ :=#]+([\w-]*\d[\w-]*)");
    let finder = Regex::new(&pattern).ok()?;
    let mut ids = finder
        .captures_iter(&call.text)
        .filter_map(|groups| Some(groups.get(1)?.as_str()));
    let id = ids.next()?;
    // Of two ids, the wrong one would have somebody else's record removed.
    if ids.any(|other| other != id) {
        return None;
    }
    let is_repeated = call
        .values()
        .iter()
        .any(|(_, given)| given.as_str().is_some_and(|given| given.contains(id)) && is_unmistakable(id));
    if is_repeated {
        return None;
    }
    let mut source = json!({"path": "$.text", "matches": pattern});
    match id.parse::<u64>() {
        Ok(number) if are_ids_numbers => {
            source["as"] = "number".into();
            Some((number.into(), source))
        }
        _ => Some((id.into(), source)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::Effect::{Destroys, Writes};

    fn admits(name: &str, arguments: Value, effect: Effect) -> bool {
        let ticket = MintedId {
            variable: "ticket".to_owned(),
            value: 3.into(),
            source: Value::Null,
            creator: "create_ticket".to_owned(),
        };
        let records = OwnRecords {
            marker: "u123".to_owned(),
            ids: vec![ticket],
        };
        let tool = Tool {
            name: name.to_owned(),
            definition: json!({}).into(),
        };
        records.admits(&tool, &arguments, effect)
    }

    #[test]
    fn a_write_may_make_a_record_or_change_one_of_its_own() {
        for (name, arguments, effect) in [
            ("create_order", json!({"item": "tea"}), Writes),
            ("create_task", json!({"list_id": 9, "title": "a"}), Writes),
            ("delete_ticket", json!({"id": 3}), Destroys),
            ("assign_ticket", json!({"ticket_id": 3, "user_id": 9}), Writes),
            ("add_comment", json!({"ticket_id": 3, "text": "a"}), Writes),
            ("write_file", json!({"path": "/a/u123.txt", "content": "a"}), Destroys),
            (
                "create_branch",
                json!({"repo_path": "/a", "branch_name": "u123"}),
                Writes,
            ),
            ("run", json!({"sql": "DELETE FROM a_u123 WHERE b = 1;"}), Destroys),
        ] {
            assert!(admits(name, arguments.clone(), effect), "{name} {arguments}");
        }
    }

    #[test]
    fn no_other_record_may_be_changed() {
        for (name, arguments, effect) in [
            ("delete_ticket", json!({"id": 4}), Destroys),
            ("delete_user", json!({"id": 3}), Destroys),
            ("assign_ticket", json!({"ticket_id": 9, "user_id": 3}), Writes),
            ("rename_project", json!({"project_id": 9, "name": "u123"}), Writes),
            ("add_comment", json!({"ticket_id": 9, "text": "u123"}), Writes),
            ("add_member", json!({"group": "admins"}), Writes),
            ("write_file", json!({"path": "/a/b.txt", "content": "u123"}), Destroys),
            ("write_file", json!({"path": "/u123/../b.txt"}), Destroys),
            ("move_file", json!({"source": "/b", "destination": "/u123"}), Writes),
            ("reset", json!({}), Destroys),
            ("commit", json!({"repo_path": "/a", "message": "u123"}), Writes),
            ("run", json!({"sql": "DELETE FROM users WHERE a != 'u123'"}), Destroys),
            ("run", json!({"sql": "DROP TABLE u123, users"}), Destroys),
            (
                "run",
                json!({"sql": "DELETE FROM u123 WHERE 1; DROP TABLE users"}),
                Destroys,
            ),
        ] {
            assert!(!admits(name, arguments.clone(), effect), "{name} {arguments}");
        }
    }
}
