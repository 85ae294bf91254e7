//! The values that a case gives to its own records.

use serde_json::{Value, json};

use super::script::Script;
use crate::author::generate::explore::candidates::{self, Fit};
use crate::author::generate::explore::names::{any_among, is_among};
use crate::author::generate::explore::{Operation, Origin, Slot};

/// Switches that change how a call works, and not what a record holds.
const CONTROLS: &str = "all append cascade confirm dry force hard ignore include notify overwrite permanent preview recursive \
    replace send silent skip verbose";
const DATES: &str = "at date datetime deadline due end start until when";
/// With its serial and `${UNIQUE}`, a mark stays under the 20 characters that look like a credential.
const MAX_WORD_CHARS: usize = 5;
const MAX_FOLDERS: usize = 2;

/// Whether an optional slot is worth a value.
pub fn is_worth_filling(slot: &Slot) -> bool {
    let is_plain =
        !slot.is_id() && !slot.is_path() && !slot.is_address() && !slot.is_for_paging() && slot.kind() != "object";
    is_plain && !any_among(&slot.words, CONTROLS) && !any_among(&slot.words, "base encoding format mode parent version")
}

impl Script<'_, '_> {
    /// Letters and digits only, which any server takes as a name and any search as one word.
    pub fn new_mark(&mut self, word: &str) -> String {
        let word: String = word
            .chars()
            .filter(char::is_ascii_alphabetic)
            .take(MAX_WORD_CHARS)
            .collect();
        let serial = self.next_serial();
        format!(
            "{}{serial}{}",
            if word.is_empty() { "text" } else { &word },
            self.unique
        )
    }

    /// Such a word for a slot that may allow only a short one.
    fn new_mark_for(&mut self, word: &str, slot: &Slot) -> String {
        let mark = self.new_mark(word);
        if slot.schema["maxLength"]
            .as_u64()
            .is_some_and(|most| most < mark.len() as u64)
        {
            self.new_mark("a")
        } else {
            mark
        }
    }

    /// Names that nothing on the server has, so that a call with one can replace nothing.
    pub fn new_names(&mut self, slot: &Slot, noun: &str, is_path: bool) -> Vec<Value> {
        let mut name = self.new_mark_for(noun, slot);
        if is_path && !is_among(noun, "dir directory folder") {
            name += ".txt";
        }
        let mut names = Vec::new();
        if is_path {
            names.extend(
                self.folders()
                    .iter()
                    .map(|folder| format!("{}/{name}", folder.trim_end_matches('/'))),
            );
        }
        names.push(name);
        names.into_iter().filter_map(|name| slot.fitted(&name.into())).collect()
    }

    /// The folders that the server has listed.
    fn folders(&self) -> Vec<String> {
        let mut folders: Vec<String> = Vec::new();
        for seen in &self.knowledge.findings.observations {
            let operation = &self.knowledge.operations[seen.operation];
            let paths = operation
                .slots
                .iter()
                .filter(|slot| slot.is_path() && operation.is_listing());
            folders.extend(paths.filter_map(|slot| Some(slot.value_in(&seen.arguments)?.as_str()?.to_owned())));
        }
        folders.dedup();
        folders.truncate(MAX_FOLDERS);
        folders
    }

    /// The value with which reading tools were called under this name, as for a repository or a workspace.
    pub fn context_value(&self, slot: &Slot) -> Option<Value> {
        let is_place = (slot.is_reference() && !slot.qualifiers().is_empty() && !slot.is_id())
            || is_among(
                slot.head(),
                "bucket collection database namespace org organization owner repo repository tenant workspace",
            );
        let mut values = self
            .knowledge
            .findings
            .values
            .under(slot.head())
            .filter(|_| is_place && slot.is_required);
        Some(
            values
                .find(|found| found.origin == Origin::Accepted && found.key == slot.words)?
                .value
                .clone(),
        )
    }

    /// Values for a field, the most telling first. `turn` tells the records of one case apart.
    pub fn field_values(&mut self, operation: &Operation, slot: &Slot, turn: usize) -> Vec<Value> {
        let mut choices = slot.choices();
        if slot.kind() == "boolean" && any_among(&slot.words, CONTROLS) {
            return vec![any_among(&slot.words, "confirm").into()];
        }
        if !choices.is_empty() {
            let start = turn % choices.len();
            choices.rotate_left(start);
            return choices;
        }
        let seen = candidates::for_slot(operation, slot, &self.knowledge.findings.values, &[]);
        // An id is never made up, since some record may have it.
        let least = if slot.is_id() { Fit::Likely } else { Fit::Invented };
        let seen = seen
            .into_iter()
            .filter(|candidate| candidate.fit >= least)
            .map(|candidate| candidate.value);
        let own = if slot.is_id() || slot.is_address() {
            Vec::new()
        } else {
            self.own_values(slot)
        };
        let mut values: Vec<Value> = own.iter().filter_map(|value| slot.fitted(value)).collect();
        // A path that was seen is that of somebody's file.
        values.extend(seen.filter(|_| !slot.is_path()));
        values
    }

    fn own_values(&mut self, slot: &Slot) -> Vec<Value> {
        let serial = self.next_serial();
        let format = slot.schema["format"].as_str().unwrap_or_default();
        let date = format!("2030-{:02}-{:02}", 1 + serial / 28 % 12, 1 + serial % 28);
        match slot.kind() {
            "integer" | "number" => vec![json!(11 + serial % 9), json!(2 + serial % 3)],
            "object" => vec![json!({"note": self.new_mark("note")})],
            _ if format == "date" => vec![date.into()],
            _ if format == "date-time" => vec![format!("{date}T10:00:00Z").into()],
            _ if is_among(slot.head(), DATES) => vec![date.clone().into(), format!("{date}T10:00:00Z").into()],
            _ if format == "email" || slot.head() == "email" => {
                vec![format!("{}@example.com", self.new_mark("user")).into()]
            }
            _ if !format.is_empty() || is_among(slot.head(), "time timezone tz") => Vec::new(),
            _ if slot.is_path() => self.new_names(slot, slot.head(), true),
            _ => vec![self.new_mark_for(slot.head(), slot).into()],
        }
    }
}
