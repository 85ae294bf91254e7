//! The parts of a reply that will be the same next time, as assertions.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value, json};

use crate::author::generate::explore::Reply;
use crate::author::generate::explore::harvest::{data_path, keys_of};
use crate::author::generate::explore::names::{self, any_among, is_among};
use crate::suite::file::{literal_json, literal_text};
use crate::util::json::{self, carried, changing};
use crate::util::secrets;

const MAX_ITEMS: usize = 2;
const MAX_FIELDS: usize = 16;
const MAX_DEPTH: usize = 6;
const MAX_VALUE_CHARS: usize = 100;
const MAX_LINES: usize = 200;
const BLOB_START_CHARS: usize = 24;
/// Words in the keys of values that follow the clock.
const OF_THE_CLOCK: &str = "age ago day difference dst hour minute month now offset second since today until year";
/// The last words of the keys of values that follow the amount of data.
const OF_THE_AMOUNT: &str = "count index more next page position remaining size total";

static NUMBER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\b\d+(\.\d+)?\b").expect("a fixed pattern"));
/// What `${UNIQUE}` has stood for, in the name of a record that some case has left behind.
static LEFT_BEHIND: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\du[0-9a-f]{11}\b").expect("a fixed pattern"));
static CLOCK_WORDS: LazyLock<Regex> = LazyLock::new(|| {
    let days = "(Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day";
    let months = "January|February|March|April|May|June|July|August|September|October|November|December";
    Regex::new(&format!(
        r"\b({days}|({months}) \d+(, \d+)?|\d+ \w+ ago|\d\d?:\d\d( ?[AP]M)?)\b"
    ))
    .expect("a fixed pattern")
});

/// What is known of the values in a reply.
#[derive(Clone, Default)]
pub struct Stability {
    /// The plain values that the case itself has sent, as text.
    pub sent: Vec<String>,
    /// What stands for `${UNIQUE}`, in a case that makes records. Their ids are others in each run.
    pub unique: Option<String>,
    /// The ids that the server has made in this case, as text.
    pub ids: Vec<String>,
    /// Counts follow data that may grow.
    pub counts_change: bool,
}

impl Stability {
    pub fn having_sent(mut self, arguments: &Value) -> Self {
        let leaves = json::leaves(arguments);
        self.sent
            .extend(leaves.iter().map(|(_, leaf)| json::as_text(leaf).into_owned()));
        self
    }

    pub fn is_own(&self, text: &str) -> bool {
        self.unique.as_ref().is_some_and(|unique| text.contains(unique))
    }

    fn is_of_other_case(&self, text: &str) -> bool {
        LEFT_BEHIND.is_match(text) && !self.is_own(text)
    }

    /// The data without what may change, and with only the start of long lists.
    pub fn of_data(&self, data: &Value) -> Option<Value> {
        self.stable_at("", data)
    }

    fn stable_at(&self, pointer: &str, value: &Value) -> Option<Value> {
        if pointer.matches('/').count() > MAX_DEPTH {
            return None;
        }
        let is_wanted = |position: usize, most: usize, part: &Value| position < most || self.is_own(&part.to_string());
        match value {
            Value::Array(items) => {
                let wanted = items
                    .iter()
                    .filter(|item| !self.is_of_other_case(&item.to_string()))
                    .enumerate()
                    .filter(|(position, item)| is_wanted(*position, MAX_ITEMS, item));
                let kept: Vec<Value> = wanted
                    .filter_map(|(_, item)| self.stable_at(&format!("{pointer}/0"), item))
                    .collect();
                (!kept.is_empty()).then(|| kept.into())
            }
            Value::Object(fields) => {
                let mut kept = Map::new();
                for (key, field) in fields {
                    let is_of_our_environment = std::env::var(key).is_ok_and(|ours| *field == ours);
                    if is_wanted(kept.len(), MAX_FIELDS, field)
                        && !is_of_our_environment
                        && !secrets::is_secret_name(key)
                    {
                        kept.extend(
                            self.stable_at(&json::below(pointer, key), field)
                                .map(|field| (key.clone(), field)),
                        );
                    }
                }
                (!kept.is_empty()).then(|| kept.into())
            }
            leaf => self.is_stable(pointer, leaf).then(|| leaf.clone()),
        }
    }

    fn is_stable(&self, pointer: &str, leaf: &Value) -> bool {
        let text = json::as_text(leaf);
        let key = names::words(keys_of(pointer).next().unwrap_or_default());
        let is_id = changing::is_id_key(pointer) || key.last().is_some_and(|head| is_among(head, names::IDS));
        let has_new_id = |id: &String| (is_id || leaf.is_string()) && has_word(&text, id);
        let was_sent = self.sent.iter().any(|sent| *sent == text);
        if text.contains(secrets::MARK) || self.is_of_other_case(&text) {
            return false;
        }
        // An `owner_id` that was sent may by chance be the id of the record too.
        if is_id && key.len() > 1 && was_sent {
            return true;
        }
        if self.ids.iter().any(has_new_id) {
            return false;
        }
        if leaf.is_string() && was_sent {
            return true;
        }
        let is_of_time = (changing::is_key(pointer) && !is_id) || any_among(&key, OF_THE_CLOCK);
        let is_count = self.counts_change && key.last().is_some_and(|head| is_among(head, OF_THE_AMOUNT));
        let is_made_up = (is_id || any_among(&key, "base blob checksum")) && self.unique.is_some();
        let looks_changing = match leaf {
            Value::String(text) => !is_id && !self.changing_spans(text, false).is_empty(),
            _ => leaf.as_f64().is_some_and(changing::is_recent_time),
        };
        // Only in a record of the case's own is it known that nobody fills the field in.
        let is_unset = leaf.is_null() && self.unique.is_none();
        let is_cursor = any_among(&key, "cursor token");
        !(is_of_time || is_count || is_made_up || looks_changing || is_unset || is_cursor)
            && text.len() <= MAX_VALUE_CHARS
    }

    fn changing_spans(&self, line: &str, with_numbers: bool) -> Vec<Range<usize>> {
        let mut spans: Vec<Range<usize>> = changing::spans(line).collect();
        spans.extend(CLOCK_WORDS.find_iter(line).map(|found| found.range()));
        if with_numbers {
            spans.extend(NUMBER.find_iter(line).map(|found| found.range()));
        }
        let was_sent = |span: &Range<usize>| self.sent.iter().any(|sent| *sent == line[span.clone()]);
        spans.retain(|span| !was_sent(span) && !self.is_own(&line[span.clone()]));
        let ids = carried::find(line, self.ids.iter().map(|id| (id.as_str(), ())));
        spans.extend(ids.into_iter().map(|(span, ())| span));
        spans.sort_by_key(|span| span.start);
        spans
    }

    /// The pieces of the text that lie between what may change.
    pub fn of_text(&self, text: &str) -> Vec<String> {
        let mut pieces: Vec<String> = Vec::new();
        for line in text.lines().filter(|line| !self.is_of_other_case(line)).take(MAX_LINES) {
            let mut start = 0;
            let end_of_line = line.len()..line.len();
            for span in self
                .changing_spans(line, self.counts_change)
                .into_iter()
                .chain([end_of_line])
            {
                let piece = line.get(start..span.start).unwrap_or_default();
                let piece = piece
                    .trim_start_matches([' ', '\t', ':', ',', '.', ')', '-', '|'])
                    .trim_end();
                let piece = self.shortened(piece);
                let says_something =
                    piece.chars().filter(|c| c.is_alphanumeric()).count() > 1 || NUMBER.is_match(&piece);
                if says_something && !pieces.contains(&piece) {
                    pieces.push(piece);
                }
                start = start.max(span.end);
            }
        }
        pieces
    }

    /// A long piece is cut, though never within a value of the case's own.
    fn shortened(&self, piece: &str) -> String {
        if piece.len() <= 2 * MAX_VALUE_CHARS && (piece.len() <= MAX_VALUE_CHARS || self.is_own(piece)) {
            return piece.to_owned();
        }
        let own_word = piece
            .split(|c: char| !c.is_alphanumeric())
            .find(|word| self.is_own(word));
        own_word.map_or_else(|| piece.chars().take(MAX_VALUE_CHARS / 2).collect(), str::to_owned)
    }

    /// The first few pieces, of which those that repeat what was sent come first.
    pub fn telling(&self, mut pieces: Vec<String>, at_most: usize) -> Vec<String> {
        let repeats =
            |piece: &String| self.is_own(piece) || self.sent.iter().any(|sent| sent.len() > 2 && piece.contains(sent));
        pieces.sort_by_key(|piece| !repeats(piece));
        pieces.truncate(at_most);
        pieces
    }

    /// Assertions on the stable values of a reply. There is always one, since an empty reply must not pass.
    pub fn of_reply(&self, reply: &Reply) -> Vec<Value> {
        let values = match &reply.data {
            Some(data) => self.of_data(data).map(having),
            None => saying(self.telling(self.of_text(&reply.text), 2)),
        };
        vec![values.unwrap_or_else(|| anything(reply))]
    }
}

pub fn has_word(text: &str, word: &str) -> bool {
    !carried::find(text, [(word, ())]).is_empty()
}

pub fn having(subset: Value) -> Value {
    json!({"path": "$.data", "subset": literal_json(subset)})
}

pub fn saying(pieces: Vec<String>) -> Option<Value> {
    (!pieces.is_empty()).then(|| json!({"path": "$.text", "contains_all": literal_json(pieces.into())}))
}

pub fn lacking(text: &str) -> Value {
    json!({"not_contains": literal_text(text)})
}

/// Assertions on the times that repeat one which was sent, as `2026-01-01T12:00:00` does `12:00`.
pub fn of_repeated_times(data: &Value, sent: &[String]) -> Vec<Value> {
    let mut expect = Vec::new();
    for (pointer, leaf) in json::leaves(data) {
        let text = leaf.as_str().unwrap_or_default();
        let is_time = |sent: &&String| CLOCK_WORDS.is_match(sent) && text != *sent && text.contains(*sent);
        if let Some(time) = sent.iter().find(is_time).filter(|_| expect.is_empty()) {
            expect.push(json!({"path": literal_text(&data_path(&pointer)), "contains": literal_text(time)}));
        }
    }
    expect
}

/// The least that can be said of a reply.
pub fn anything(reply: &Reply) -> Value {
    match &reply.data {
        Some(data) => json!({"path": "$.data", "type": json::type_name(data)}),
        None if !reply.text.trim().is_empty() => json!({"path": "$.text", "matches": r"\S"}),
        None => json!({"path": "$.result", "type": "object"}),
    }
}

/// The keys of the data and their types, and the keys of the items in its lists.
pub fn shape(data: &Value) -> Value {
    json!({"path": "$.data", "schema": literal_json(schema_of(data, true))})
}

fn schema_of(value: &Value, is_outermost: bool) -> Value {
    let kind = json::type_name(value);
    match value {
        Value::Object(fields) if is_outermost => {
            let is_always_there = |(key, field): &(&String, &Value)| {
                !field.is_null()
                    && !any_among(&names::words(key), "cursor next token")
                    && std::env::var_os(key).is_none()
            };
            let known = fields.iter().filter(is_always_there).take(MAX_FIELDS);
            let properties: Map<String, Value> = known
                .map(|(key, field)| (key.clone(), schema_of(field, false)))
                .collect();
            json!({"type": kind, "required": properties.keys().collect::<Vec<_>>(), "properties": properties})
        }
        Value::Array(items) if items.first().is_some_and(Value::is_object) => {
            let keys = items[0].as_object().into_iter().flat_map(Map::keys);
            let common: Vec<&String> = keys
                .filter(|key| items.iter().all(|item| item.get(key).is_some()))
                .take(MAX_FIELDS)
                .collect();
            json!({"type": kind, "items": {"required": common}})
        }
        _ => json!({"type": kind}),
    }
}

/// Assertions on the first block that is no text, such as an image, if it is the same in both replies.
pub fn of_media(reply: &Reply, again: &Reply) -> Vec<Value> {
    let blocks = ["content", "contents"]
        .into_iter()
        .flat_map(|list| (0..MAX_FIELDS).map(move |index| (list, index)));
    for (list, index) in blocks {
        for field in ["data", "blob", "resource.blob", "resource.text", "uri"] {
            let pointer = format!("/{list}/{index}/{}", field.replace('.', "/"));
            let start = |reply: &Reply| {
                Some(
                    reply
                        .result
                        .pointer(&pointer)?
                        .as_str()?
                        .chars()
                        .take(BLOB_START_CHARS)
                        .collect::<String>(),
                )
            };
            let is_about_itself = list == "contents" && field == "uri";
            if let Some(first) = start(reply).filter(|first| !first.is_empty() && !is_about_itself)
                && start(again).as_ref() == Some(&first)
                && changing::spans(&first).next().is_none()
            {
                return vec![
                    json!({"path": format!("$.result.{list}[{index}].{field}"), "contains": literal_text(&first)}),
                ];
            }
        }
    }
    Vec::new()
}

/// What two replies have in the same places.
pub fn common(one: &Value, other: &Value) -> Value {
    match (one, other) {
        (Value::Object(fields), Value::Object(others)) => {
            let shared = fields
                .iter()
                .filter_map(|(key, field)| Some((key.clone(), common(field, others.get(key)?))));
            shared.collect()
        }
        (Value::Array(items), Value::Array(others)) => {
            let is_same_record = |(item, other): &(&Value, &Value)| item.get("id") == other.get("id");
            items
                .iter()
                .zip(others)
                .filter(is_same_record)
                .map(|(item, other)| common(item, other))
                .collect()
        }
        _ if one == other => one.clone(),
        _ => Value::Null,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn what_follows_the_clock_is_left_out() {
        let data = json!({"zone": "UTC", "datetime": "2026-01-01T10:00:00Z", "day_of_week": "Monday", "is_dst": false});
        assert_eq!(Stability::default().of_data(&data), Some(json!({"zone": "UTC"})));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_piece_is_in_its_text(text in "([a-f界 :.#\n-]|[0-9]{1,8}|2026-01-01|T-123){0,60}") {
            let stability = Stability { ids: vec!["12".to_owned()], counts_change: true, ..Stability::default() };
            for piece in stability.of_text(&text) {
                prop_assert!(text.contains(&piece), "{piece}");
            }
        }
    }
}
