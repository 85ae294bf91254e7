//! What a pinned step expects: all of the reply that it once got, apart from what changes from run to run.

use std::collections::HashSet;
use std::ops::Range;

use serde_json::{Value, json};

use super::variables::{PinnedVariables, path_to};
use crate::record::View;
use crate::suite::file::literal_text;
use crate::util::json::{as_text, carried, changing};
use crate::util::{json, secrets};

/// A longer text is held only to its start.
const MAX_TEXT_BYTES: usize = 1000;
const MAX_LIST_ITEMS: usize = 20;
const MAX_SIDE_CHECKS: usize = 8;
const ANY_TEXT: &str = "^.+?$";

pub struct Reply {
    /// As assertions see it.
    pub view: Value,
    /// The view after the user's masks.
    pub masked: Value,
    /// The values that had been sent by then.
    pub sent: HashSet<String>,
}

enum TextTest {
    Equals(Value),
    /// A pattern with room for what changes, and a variable that has to be among that.
    Matches {
        pattern: String,
        contains: Option<String>,
    },
}

impl TextTest {
    fn at(self, path: &str) -> Value {
        match self {
            Self::Equals(text) => json!({"path": path, "equals": text}),
            Self::Matches {
                pattern,
                contains: None,
            } => json!({"path": path, "matches": pattern}),
            Self::Matches {
                pattern,
                contains: Some(text),
            } => {
                json!({"path": path, "matches": pattern, "contains": text})
            }
        }
    }
}

pub struct Expectations<'a> {
    pub reply: &'a Reply,
    pub variables: &'a PinnedVariables,
    /// The index of the step.
    pub step: usize,
}

impl Expectations<'_> {
    pub fn add_to(&self, step: &mut Value) {
        if let Some(error) = self.reply.masked.get("error") {
            step["expect_error"] = self.expected_error(error);
            return;
        }
        let checks = self.checks();
        if !checks.is_empty() {
            step["expect"] = checks.into();
        }
    }

    fn expected_error(&self, error: &Value) -> Value {
        match error["message"].as_str() {
            None | Some("") => error.get("code").cloned().unwrap_or(true.into()),
            Some(message) => match self.text_test(message) {
                TextTest::Equals(message) => message,
                TextTest::Matches { pattern, .. } => json!({"matches": pattern}),
            },
        }
    }

    fn checks(&self) -> Vec<Value> {
        let mut checks = Vec::new();
        let mut side_checks = Vec::new();
        let text = self.reply.masked["text"].as_str().unwrap_or_default();
        match self.stable_part("/data", &mut side_checks) {
            Some(data) if data == json!({}) || data == json!([]) => {}
            Some(data) if data.is_object() || data.is_array() => checks.push(json!({"path": "$.data", "subset": data})),
            Some(data) => checks.push(json!({"path": "$.data", "equals": data})),
            None if side_checks.is_empty() && !text.is_empty() => checks.push(self.text_test(text).at("$.text")),
            None => {}
        }
        checks.extend(side_checks.into_iter().take(MAX_SIDE_CHECKS));
        if let Some(mime_type) = View(self.reply.view.clone()).mime_types().first() {
            checks.push(json!({"mime_type": literal_text(mime_type)}));
        }
        checks
    }

    /// The part of the data that stays the same. What cannot stand in a subset gets one of `side_checks`.
    fn stable_part(&self, pointer: &str, side_checks: &mut Vec<Value>) -> Option<Value> {
        let real = self.reply.view.pointer(pointer)?;
        let masked = self.reply.masked.pointer(pointer)?;
        let mut stable_child = |key: &str| self.stable_part(&json::below(pointer, key), side_checks);
        match masked {
            Value::Array(items) if items.is_empty() => {
                side_checks.push(json!({"path": path_to(pointer, &self.reply.view), "length": 0}));
                None
            }
            Value::Array(items) => {
                let indexes = 0..items.len().min(MAX_LIST_ITEMS);
                Some(indexes.filter_map(|index| stable_child(&index.to_string())).collect())
            }
            Value::Object(fields) => Some(
                fields
                    .keys()
                    .filter_map(|key| Some((literal_text(key), stable_child(key)?)))
                    .collect(),
            ),
            _ => self.stable_leaf(pointer, real, masked, side_checks),
        }
    }

    fn stable_leaf(&self, pointer: &str, real: &Value, masked: &Value, side_checks: &mut Vec<Value>) -> Option<Value> {
        let written = self.variables.with_placeholders(pointer, real, self.step);
        if is_one_placeholder(&written) || masked.is_null() || masked.is_boolean() {
            return Some(written);
        }
        let looks_changing = changing::is_value(pointer, real) || masked.as_f64().is_some_and(changing::is_recent_time);
        let changes = masked != real || looks_changing && !self.reply.sent.contains(&*as_text(real));
        let path = path_to(pointer, &self.reply.view);
        match masked.as_str().map(|text| self.text_test(text)) {
            None if !changes => return Some(written),
            Some(TextTest::Equals(text)) if !changes => return Some(text),
            Some(TextTest::Matches { pattern, contains }) if pattern != ANY_TEXT && !changing::is_key(pointer) => {
                side_checks.push(TextTest::Matches { pattern, contains }.at(&path));
            }
            _ => side_checks.push(json!({"path": path, "type": json::type_name(real)})),
        }
        None
    }

    fn text_test(&self, text: &str) -> TextTest {
        let variables = self.variables.find_in(text);
        let mut gaps: Vec<Range<usize>> = changing::spans(text).collect();
        gaps.retain(|span| {
            let found = &text[span.clone()];
            found == secrets::MARK || !self.reply.sent.contains(found)
        });
        gaps.extend(variables.iter().map(|(place, _)| place.clone()));

        // The variables that this step can write as placeholders.
        let mut usable = variables;
        usable
            .retain(|(place, variable)| variable.is_set_at(self.step) && carried::is_distinctive(&text[place.clone()]));
        let is_filled = |gap: &Range<usize>| {
            usable
                .iter()
                .any(|(place, _)| place.start <= gap.start && gap.end <= place.end)
        };
        if text.len() <= MAX_TEXT_BYTES && gaps.iter().all(is_filled) {
            return TextTest::Equals(self.variables.with_placeholders("", &text.into(), self.step));
        }
        let contains = usable.first().map(|(_, variable)| variable.placeholder());
        TextTest::Matches {
            pattern: pattern_with_gaps(text, gaps),
            contains,
        }
    }
}

fn is_one_placeholder(written: &Value) -> bool {
    written
        .as_str()
        .is_some_and(|text| text.starts_with("${") && text.find('}') == Some(text.len() - 1))
}

/// A pattern for the start of `text` that takes anything in the gaps, which may overlap.
fn pattern_with_gaps(text: &str, mut gaps: Vec<Range<usize>>) -> String {
    // `\$\{` is no placeholder, but `\$<` would be.
    let escape = |part: &str| literal_text(&regex::escape(part));
    let start = &text[..text.floor_char_boundary(MAX_TEXT_BYTES)];
    gaps.retain(|gap| gap.start < start.len());
    gaps.sort_by_key(|gap| gap.start);
    let mut pattern = "^".to_owned();
    let mut covered = 0;
    for gap in gaps {
        if gap.start >= covered {
            pattern += &escape(&start[covered..gap.start]);
            pattern += ".+?";
        }
        covered = covered.max(gap.end);
    }
    pattern += &escape(start.get(covered..).unwrap_or_default());
    if start.len() == text.len() {
        pattern.push('$');
    }
    pattern
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_gaps_are_one() {
        assert_eq!(
            pattern_with_gaps("Order 12345 is open.", vec![8..11, 6..10]),
            r"^Order .+? is open\.$"
        );
    }

    #[test]
    fn a_long_text_is_held_only_to_its_start() {
        let text = "a".repeat(MAX_TEXT_BYTES + 1);
        assert_eq!(pattern_with_gaps(&text, Vec::new()), format!("^{}", &text[1..]));
    }
}
