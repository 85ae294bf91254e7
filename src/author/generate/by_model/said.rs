//! What a user's message says of a call's arguments, and so what an agent can be held to.

use serde_json::Value;

use super::names;
use crate::mcp::Tool;
use crate::util::json::{self, sample};

const NUMBER_WORDS: [&str; 13] = [
    "zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve",
];

/// Whether the message has the value as a person would write it: `in progress` for `in_progress`, `two teas` for 2
/// and `tea`.
pub fn says(message: &str, value: &Value) -> bool {
    let said = spaced(message);
    let written = spaced(&json::as_text(value));
    let in_words = value.as_u64().and_then(|number| NUMBER_WORDS.get(number as usize));
    said.contains(&written) || in_words.is_some_and(|word| said.contains(&format!(" {word} ")))
}

fn spaced(text: &str) -> String {
    let lower = text.to_lowercase();
    let words = lower.split(|letter: char| !letter.is_alphanumeric());
    let words: Vec<String> = words.filter(|word| !word.is_empty()).map(names::singular).collect();
    format!(" {} ", words.join(" "))
}

/// Whether every agent that is told the value has to send it just so. A search phrase or a comment it may reword.
pub fn is_exact(tool: &Tool, pointer: &str, value: &Value) -> bool {
    value.is_number() || names::is_id(pointer) || names::is_choice(tool, value)
}

/// The arguments with only the values that `keeps` wants, or `None` if there is none.
pub fn pruned(value: &Value, pointer: &str, keeps: &dyn Fn(&str, &Value) -> bool) -> Option<Value> {
    match value {
        Value::Object(fields) => {
            let kept = fields
                .iter()
                .filter_map(|(key, field)| Some((key.clone(), pruned(field, &json::below(pointer, key), keeps)?)));
            let kept = serde_json::Map::from_iter(kept);
            (!kept.is_empty()).then(|| kept.into())
        }
        Value::Array(items) => {
            let kept: Vec<Value> = items.iter().filter_map(|item| pruned(item, pointer, keeps)).collect();
            (!kept.is_empty()).then(|| kept.into())
        }
        leaf => keeps(pointer, leaf).then(|| leaf.clone()),
    }
}

/// A parameter's name as a person would say it.
pub fn spoken(pointer: &str) -> String {
    sample::words(names::key_of(pointer)).join(" ")
}
