//! The two variables of a profile that get their values only when a trial starts.

use serde_json::{Map, Value};

const HOME: &str = "${AGENT_HOME}";
const SERVER: &str = "${SERVER}";

/// Values that leave both as they are written, for `TrialValues` to find.
pub fn kept_for_trial() -> [(String, Value); 2] {
    [
        ("AGENT_HOME".to_owned(), HOME.into()),
        ("SERVER".to_owned(), SERVER.into()),
    ]
}

pub struct TrialValues<'a> {
    pub home: &'a str,
    pub servers: &'a [String],
}

impl TrialValues<'_> {
    /// One copy for each server if the word names `${SERVER}`, and otherwise one in all.
    pub fn words(&self, word: &str) -> Vec<String> {
        let word = word.replace(HOME, self.home);
        if !word.contains(SERVER) {
            return vec![word];
        }
        self.servers.iter().map(|name| word.replace(SERVER, name)).collect()
    }

    /// Text as it is, and anything else as JSON.
    pub fn text(&self, value: &Value) -> String {
        match self.json(value) {
            Value::String(text) => text,
            other => other.to_string(),
        }
    }

    /// Repeats keys and items as `words` does. A key with empty text is left out, so that settings can be optional.
    pub fn json(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.words(text).concat().into(),
            Value::Array(items) => items.iter().flat_map(|item| self.items(item)).collect(),
            Value::Object(entries) => {
                let mut filled = Map::new();
                for (key, value) in entries.iter().filter(|(_, value)| *value != "") {
                    filled.extend(self.words(key).into_iter().map(|key| (key, self.json(value))));
                }
                filled.into()
            }
            other => other.clone(),
        }
    }

    fn items(&self, item: &Value) -> Vec<Value> {
        match item.as_str() {
            Some(word) => self.words(word).into_iter().map(Value::from).collect(),
            None => vec![self.json(item)],
        }
    }
}
