//! The variables of a pinned case, and the paths and patterns with which a step saves one.

use std::collections::BTreeSet;
use std::ops::Range;

use serde_json::{Value, json};

use crate::author::ids::first_free;
use crate::suite::file::{is_name, literal_text};
use crate::util::json::{as_text, carried, changing};
use crate::util::text;

/// How much of the text before a value goes into the pattern that finds it.
const LEAD_BYTES: usize = 24;

pub struct Variable {
    name: String,
    /// What it was when the calls were made.
    value: String,
    first_step: usize,
}

impl Variable {
    pub fn placeholder(&self) -> String {
        format!("${{{}}}", self.name)
    }

    pub fn is_set_at(&self, step: usize) -> bool {
        self.first_step <= step
    }
}

#[derive(Default)]
pub struct PinnedVariables(Vec<Variable>);

impl PinnedVariables {
    pub fn add(&mut self, name: String, value: &str, first_step: usize) {
        self.0.push(Variable {
            name,
            value: value.to_owned(),
            first_step,
        });
    }

    pub fn has_value(&self, value: &str) -> bool {
        self.0.iter().any(|variable| variable.value == value)
    }

    /// A new name, after the argument at `pointer`.
    pub fn name_for(&self, pointer: &str) -> String {
        let key = pointer
            .rsplit('/')
            .find(|key| key.parse::<usize>().is_err())
            .unwrap_or_default();
        let stem = text::variable_name(key).to_lowercase();
        let stem = if is_name(&stem) { stem } else { format!("{stem}_1") };
        first_free(&stem, |name| self.0.iter().all(|variable| variable.name != name))
    }

    /// Where their values stand in a text.
    pub fn find_in(&self, text: &str) -> Vec<(Range<usize>, &Variable)> {
        carried::find(text, self.0.iter().map(|variable| (variable.value.as_str(), variable)))
    }

    /// The value at `pointer` as this step has to write it: with placeholders for the variables, and otherwise escaped.
    pub fn with_placeholders(&self, pointer: &str, leaf: &Value, step: usize) -> Value {
        let text = as_text(leaf);
        let mut found = self.find_in(&text);
        found.retain(|(place, variable)| {
            let is_whole_id = changing::is_key(pointer) && place.len() == text.len();
            variable.is_set_at(step) && (is_whole_id || carried::is_distinctive(&variable.value))
        });
        if found.is_empty() && !leaf.is_string() {
            return leaf.clone();
        }
        let placeholders = found
            .into_iter()
            .map(|(place, variable)| (place, variable.placeholder()));
        carried::replace(&text, placeholders, literal_text).into()
    }
}

/// The JSON path, as a suite writes it, of what `pointer` points at.
pub fn path_to(pointer: &str, document: &Value) -> String {
    let mut path = "$".to_owned();
    let mut parent = document;
    for segment in pointer.split('/').skip(1) {
        let key = segment.replace("~1", "/").replace("~0", "~");
        if parent.is_array()
            && let Ok(index) = key.parse::<usize>()
        {
            path += &format!("[{index}]");
            parent = &parent[index];
        } else {
            path += &if is_name(&key) {
                format!(".{key}")
            } else {
                format!("[{}]", json!(key))
            };
            parent = &parent[&key];
        }
    }
    literal_text(&path)
}

/// How to save a value that stands in a reply's text: by the words before it.
pub fn save_from_text(text: &str, value: &str) -> Option<Value> {
    let (place, ()) = carried::find(text, [(value, ())]).into_iter().next()?;
    let before = &text[..place.start];
    let after_last_changing = changing::spans(before).last().map_or(0, |span| span.end);
    let lead_start = before
        .ceil_char_boundary(before.len().saturating_sub(LEAD_BYTES))
        .max(after_last_changing);
    let lead = regex::escape(&before[lead_start..]);
    let punctuation: BTreeSet<char> = value
        .chars()
        .filter(|letter| !letter.is_alphanumeric() && *letter != '_')
        .collect();
    let punctuation = regex::escape(&String::from_iter(punctuation));
    let pattern = format!(r"{lead}([\w{punctuation}]*\w)");
    let finds_value = regex::Regex::new(&pattern).ok()?.captures(text)?[1] == *value;
    finds_value.then(|| json!({"path": "$.text", "matches": literal_text(&pattern)}))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_value_is_a_variable_only_as_a_whole_id_and_once_it_is_saved() {
        let mut variables = PinnedVariables::default();
        variables.add("id".to_owned(), "3", 1);
        assert_eq!(variables.with_placeholders("/order_id", &json!(3), 1), "${id}");
        assert_eq!(variables.with_placeholders("/order_id", &json!(3), 0), 3);
        assert_eq!(variables.with_placeholders("/quantity", &json!(3), 1), 3);
    }

    #[test]
    fn a_number_is_an_index_only_in_a_list() {
        let document = json!({"items": [{"0": true}]});
        assert_eq!(path_to("/items/0/0", &document), r#"$.items[0]["0"]"#);
    }
}
