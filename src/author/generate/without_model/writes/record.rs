//! A record that a case has made.

use serde_json::Value;

use crate::author::generate::explore::Slot;
use crate::author::generate::explore::names::{NAMES, is_among};
use crate::suite::file::literal_json;
use crate::util::json;

/// A value as it is now, with the variable that will hold it when the case runs.
#[derive(Clone, PartialEq)]
pub struct Term {
    pub value: Value,
    pub variable: Option<String>,
}

impl Term {
    pub fn plain(value: impl Into<Value>) -> Self {
        Self {
            value: value.into(),
            variable: None,
        }
    }

    pub fn written(&self) -> Value {
        match &self.variable {
            Some(variable) => format!("${{{variable}}}").into(),
            None => literal_json(self.value.clone()),
        }
    }

    pub fn text(&self) -> String {
        json::as_text(&self.value).into_owned()
    }
}

/// A value that was sent for a record.
#[derive(Clone)]
pub struct Field {
    pub slot: Slot,
    pub term: Term,
    /// It names another record.
    pub is_link: bool,
}

#[derive(Clone, Default)]
pub struct Record {
    /// Its position among the kinds.
    pub kind: usize,
    /// What the server has named it.
    pub id: Option<Term>,
    pub fields: Vec<Field>,
    /// The position of the field by which the user has named it.
    pub key: Option<usize>,
    /// The positions of the records that it was made under.
    pub parents: Vec<usize>,
    pub is_removed: bool,
    /// The steps that have changed or removed it, without their assertions.
    pub steps: Vec<Value>,
}

impl Record {
    pub fn field(&self, slot: &Slot) -> Option<&Field> {
        self.fields.iter().find(|field| field.slot.words == slot.words)
    }

    pub fn key(&self) -> Option<&Field> {
        self.fields.get(self.key?)
    }

    /// What names it in this slot: its id or its key, and never another value, which another record may have too.
    pub fn handle(&self, slot: &Slot) -> Option<Term> {
        let key = self.key().filter(|key| !slot.is_id() || key.slot.is_reference());
        let asks_for_key = is_among(slot.head(), NAMES) || key.is_some_and(|key| key.slot.head() == slot.head());
        let key = key.map(|key| &key.term);
        let handle = if asks_for_key {
            key.or(self.id.as_ref())
        } else {
            self.id.as_ref().or(key)
        };
        handle.filter(|term| slot.fitted(&term.value).is_some()).cloned()
    }

    /// The words in its own values that nothing else on the server has.
    pub fn marks(&self, unique: &str) -> Vec<String> {
        let own = self.fields.iter().filter(|field| !field.is_link);
        own.filter_map(|field| mark_in(&field.term.text(), unique)).collect()
    }

    pub fn set(&mut self, field: Field) {
        match self
            .fields
            .iter_mut()
            .find(|known| known.slot.words == field.slot.words)
        {
            Some(known) => *known = field,
            None => self.fields.push(field),
        }
    }
}

pub fn mark_in(text: &str, unique: &str) -> Option<String> {
    text.rsplit(|c: char| !c.is_alphanumeric())
        .find(|word| word.contains(unique))
        .map(str::to_owned)
}
