//! Finds the assertions of `verify`, by holding a reading call from after a write against the same call from before.

use serde_json::{Map, Value, json};

use super::made_call::MadeCall;
use super::names;
use super::own_records::{OwnRecords, is_unmistakable};
use crate::author::pin::path_to;
use crate::suite::file::literal_text;
use crate::util::json::{self, carried, changing};

/// An agent may put a longer text in its own words.
const MAX_VALUE_CHARS: usize = 100;
const MAX_ASSERTIONS: usize = 4;

/// What shows that a write has happened.
#[derive(Default)]
pub struct EndState {
    /// The step's `expect`. With none, the record is gone and reading it is an error.
    pub assertions: Vec<Value>,
    /// The values of the write that it asserts, which any agent therefore has to be told.
    pub given: Vec<Value>,
    /// How `save` finds the id of the new record, for the teardown.
    pub id_source: Option<Value>,
}

pub struct Comparison<'a> {
    pub write: &'a MadeCall<'a>,
    pub before: &'a MadeCall<'a>,
    pub after: &'a MadeCall<'a>,
    pub records: &'a OwnRecords,
    /// The calls of the setup.
    pub earlier: &'a [&'a MadeCall<'a>],
    /// The id of the record that the write made.
    pub new_id: Option<&'a Value>,
}

impl Comparison<'_> {
    /// `None` if the reading call shows no change that would be the same next time.
    pub fn end_state(&self) -> Option<EndState> {
        if self.after.broke_down() || (self.after.is_refused() && self.before.is_refused()) {
            return None;
        }
        if self.after.is_error() {
            return Some(EndState::default());
        }
        let mut found = EndState::default();
        self.compare(&self.before.data, &self.after.data, "/data", &mut found);
        if found.assertions.is_empty() {
            self.compare_texts(&mut found);
        }
        found.assertions.truncate(MAX_ASSERTIONS);
        (!found.assertions.is_empty()).then_some(found)
    }

    fn compare(&self, before: &Value, after: &Value, pointer: &str, found: &mut EndState) {
        match after {
            _ if before == after => {}
            Value::Object(fields) => {
                for (key, field) in fields {
                    self.compare(&before[key], field, &json::below(pointer, key), found);
                }
            }
            Value::Array(items) => {
                let earlier = before.as_array().map(Vec::as_slice).unwrap_or_default();
                let mut new_items = items.iter().filter(|item| !earlier.contains(item));
                new_items.any(|item| self.compare_item(earlier, item, pointer, found));
            }
            leaf if self.is_telling(pointer, leaf, !before.is_null(), found) => {
                let value = self.records.value(self.after.tool, pointer, leaf);
                found
                    .assertions
                    .push(json!({"path": self.path(pointer), "equals": value}));
            }
            _ => {}
        }
    }

    /// Asserts that a list has this new or changed item. Returns whether the item has anything to assert.
    fn compare_item(&self, earlier: &[Value], item: &Value, pointer: &str, found: &mut EndState) -> bool {
        let Some(fields) = item.as_object() else { return false };
        let identifies = |key: &str, value: &Value| {
            Some(value) != self.new_id && self.records.owns(self.after.tool, key, value) && is_short(value)
        };
        let identity = fields.iter().find(|(key, value)| identifies(key, value));
        let former = identity.and_then(|(key, value)| earlier.iter().find(|former| former[key] == *value));
        let mut subset = Map::new();
        for (key, value) in fields {
            let is_changed = former.is_none_or(|former| former[key] != *value);
            if is_changed && self.is_telling(key, value, former.is_some(), found) {
                subset.insert(key.clone(), value.clone());
            }
        }
        if subset.is_empty() {
            return false;
        }
        subset.extend(identity.map(|(key, value)| (key.clone(), value.clone())));
        let subset = self.records.value(self.after.tool, "", &subset.into());
        found
            .assertions
            .push(json!({"path": self.path(pointer), "contains_item": subset}));
        found.id_source = self.id_source(fields, pointer);
        true
    }

    /// Finds the new record's id by its marked name.
    fn id_source(&self, fields: &Map<String, Value>, pointer: &str) -> Option<Value> {
        let (id_key, _) = fields
            .iter()
            .find(|(key, value)| names::is_id(key) && Some(*value) == self.new_id)?;
        let (name_key, name) = fields.iter().find(|(_, value)| self.records.is_marked(value))?;
        let filter = format!("[?@[{}] == {name}][{}]", json!(name_key), json!(id_key));
        let filter = self.records.value(self.after.tool, "", &filter.into());
        let path = self.path(pointer) + filter.as_str()?;
        // A filter gives a list, out of which the pattern picks the only item.
        self.saving(&path, r#"[^\[\]",]+"#)
    }

    /// Finds it on the line that has the marker.
    fn id_source_in_text(&self) -> Option<Value> {
        let id = json::as_text(self.new_id?);
        let marker = &self.records.marker;
        let line = self.after.text.lines().find(|line| line.contains(marker))?;
        let (place, ()) = carried::find(line, [(&*id, ())]).into_iter().next()?;
        let lead = regex::escape(&line[..place.start]);
        let rest = if lead.contains(marker) { "" } else { marker };
        let pattern = literal_text(&format!(r"(?m)^{lead}([\w-]+).*{rest}"));
        self.saving("$.text", &pattern.replace(marker, "${UNIQUE}"))
    }

    fn saving(&self, path: &str, pattern: &str) -> Option<Value> {
        let mut source = json!({"path": path, "matches": pattern});
        if self.new_id?.is_number() {
            source["as"] = "number".into();
        }
        Some(source)
    }

    /// Whether a value that differs from before is owed to the write: it was given, or is a state such as `closed`.
    fn is_telling(&self, pointer: &str, value: &Value, replaces_another: bool, found: &mut EndState) -> bool {
        if !is_short(value) || (names::is_id(pointer) && Some(value) == self.new_id) {
            return false;
        }
        if self.is_given(pointer, value) {
            found.given.push(value.clone());
            return true;
        }
        let is_word = value
            .as_str()
            .is_some_and(|text| self.is_stable(text) && !text.contains('\n'));
        replaces_another && !changing::is_key(pointer) && (is_word || value.is_boolean())
    }

    fn is_given(&self, pointer: &str, value: &Value) -> bool {
        self.write
            .values()
            .iter()
            .any(|(given_at, given)| match (value.as_str(), given.as_str()) {
                (Some(text), Some(given)) => text == given || given.contains(&format!("'{text}'")),
                // A count or a version can equal any small number by chance.
                _ => value == *given && changing::last_word(pointer) == changing::last_word(given_at),
            })
    }

    fn is_stable(&self, text: &str) -> bool {
        let without_own = self.records.text(text);
        let has_new_id = self.new_id.is_some_and(|id| mentions(text, &json::as_text(id)));
        !has_new_id && changing::spans(&without_own).next().is_none()
    }

    fn compare_texts(&self, found: &mut EndState) {
        let before = if self.before.is_refused() {
            ""
        } else {
            &self.before.text
        };
        let after = &self.after.text;
        for value in self.pieces(self.write) {
            if mentions(after, &value) && !mentions(before, &value) {
                found.assertions.push(self.about_text("contains", &value));
                found.given.push(value.into());
            }
        }
        if !found.assertions.is_empty() {
            found.id_source = self.id_source_in_text();
            return;
        }
        let mut known: Vec<String> = self.earlier.iter().flat_map(|call| self.pieces(call)).collect();
        let ids = self.records.ids.iter().map(|id| json::as_text(&id.value).into_owned());
        known.extend(ids.filter(|id| is_unmistakable(id)));
        known.sort_by_key(|value| !value.contains(&self.records.marker));
        if let Some(gone) = known
            .iter()
            .find(|value| mentions(before, value) && !after.contains(*value))
        {
            found.assertions.push(self.about_text("not_contains", gone));
            return;
        }
        // Of JSON, all that can be asserted has been found.
        let is_new = |line: &&str| line.len() <= MAX_VALUE_CHARS && !before.contains(line) && self.is_stable(line);
        if !before.is_empty()
            && json::objects_in(after).next().is_none()
            && let Some(line) = after.lines().map(str::trim).find(is_new)
        {
            found
                .assertions
                .push(json!({"path": "$.text", "contains": self.records.text(line)}));
        }
    }

    /// The texts of a call that a result may repeat: whole arguments, names of files, and what a statement quotes.
    fn pieces(&self, call: &MadeCall) -> Vec<String> {
        let mut pieces: Vec<String> = Vec::new();
        for (_, value) in call.values() {
            let Some(text) = value.as_str() else { continue };
            let marked = text
                .split(['/', ' ', '(', '\n'])
                .filter(|word| word.contains(&self.records.marker));
            let quoted = text.split('\'').skip(1).step_by(2);
            for piece in std::iter::once(text).chain(quoted).chain(marked) {
                let is_plain = carried::is_distinctive(piece) && is_short(&piece.into()) && !piece.contains('\n');
                if is_plain && !pieces.iter().any(|known| known == piece) {
                    pieces.push(piece.to_owned());
                }
            }
        }
        pieces
    }

    fn about_text(&self, test: &str, text: &str) -> Value {
        json!({"path": "$.text", test: self.records.value(self.after.tool, "", &text.into())})
    }

    fn path(&self, pointer: &str) -> String {
        path_to(pointer, &json!({"data": self.after.data})).replace(&self.records.marker, "${UNIQUE}")
    }
}

fn is_short(value: &Value) -> bool {
    match value {
        Value::String(text) => !text.is_empty() && text.chars().count() <= MAX_VALUE_CHARS,
        other => other.is_number() || other.is_boolean(),
    }
}

pub fn mentions(text: &str, value: &str) -> bool {
    !carried::find(text, [(value, ())]).is_empty()
}
