//! Finds the id of a new record in a reply, and says how a step can save it.

use regex::Regex;
use serde_json::{Value, json};

use crate::author::generate::explore::Reply;
use crate::author::generate::explore::harvest::{ID_SHAPE, data_path, is_usable, keys_of};
use crate::author::generate::explore::names::{self, IDS, is_among};
use crate::suite::file::literal_text;
use crate::util::json;

const TOKEN: &str = r"[\w-]*\d[\w-]*";

pub struct NewId {
    pub value: Value,
    path: String,
    pattern: Option<String>,
}

impl NewId {
    /// The value in the type that tools take it in, and the entry of `save` that gives it so.
    pub fn saved(self, as_number: bool) -> (Value, Value) {
        let number = self
            .value
            .as_str()
            .and_then(|text| text.parse::<u64>().ok())
            .filter(|_| as_number);
        let path = literal_text(&self.path);
        match (number, self.pattern) {
            (Some(number), pattern) => {
                let pattern = pattern.unwrap_or_else(|| r"\d+".to_owned());
                (number.into(), json!({"path": path, "matches": pattern, "as": "number"}))
            }
            (None, Some(pattern)) => (self.value, json!({"path": path, "matches": pattern})),
            (None, None) => (self.value, path.into()),
        }
    }
}

pub struct IdSearch<'a> {
    pub noun: &'a str,
    /// The words for the ids that tools ask for, such as `id` or `key`.
    pub wanted_heads: Vec<&'a str>,
    /// What the call was given, which is the id of something else if it is one.
    pub sent: Vec<String>,
    pub unique: &'a str,
}

impl IdSearch<'_> {
    pub fn in_reply(&self, reply: &Reply) -> Option<NewId> {
        let Some(data) = &reply.data else {
            return self.in_text(&reply.text, "", "");
        };
        let (pointer, value) = self.in_data(data).or_else(|| {
            // A bare acknowledgement may name the id in its message.
            let leaves = json::leaves(data);
            let (pointer, message) = leaves.into_iter().find(|(pointer, _)| pointer.ends_with("/message"))?;
            Some((pointer, message))
        })?;
        let path = data_path(&pointer);
        if pointer.ends_with("/message") {
            return Some(NewId {
                path,
                ..self.in_text(value.as_str()?, "", "")?
            });
        }
        Some(NewId {
            value: value.clone(),
            path,
            pattern: None,
        })
    }

    /// In a list, the id of the item that has the mark.
    pub fn in_list(&self, reply: &Reply, mark: &str) -> Option<NewId> {
        let Some(data) = &reply.data else {
            let line = reply.text.lines().find(|line| line.contains(mark))?;
            let (before, after) = line.split_once(mark)?;
            let before_mark = self.in_text(&format!("{before}{mark}"), "", &format!(r"[^\n}}]*{mark}"));
            return before_mark.or_else(|| self.in_text(&format!("{mark}{after}"), &format!(r"{mark}[^\n}}]*?"), ""));
        };
        let leaves = json::leaves(data);
        let (pointer, marked) = leaves
            .iter()
            .find(|(_, leaf)| leaf.as_str().is_some_and(|text| text.contains(mark)))?;
        let (item, key) = pointer.rsplit_once('/')?;
        let (list, _) = item
            .rsplit_once('/')
            .filter(|(_, index)| index.parse::<usize>().is_ok())?;
        let (id_pointer, id) = self.in_data(data.pointer(item)?)?;
        let below = data_path(&id_pointer).replacen("$.data", "", 1);
        let path = format!("{}[?@[{}] == {marked}]{below}", data_path(list), Value::from(key));
        // A filter gives a list, from whose text the one id is picked.
        Some(NewId {
            value: json::as_text(id).as_ref().into(),
            path,
            pattern: Some(r#"[^\[\]"]+"#.to_owned()),
        })
    }

    fn in_data<'v>(&self, data: &'v Value) -> Option<(String, &'v Value)> {
        let rank = |pointer: &str| {
            let mut keys = keys_of(pointer).map(names::words);
            let key = keys.next()?;
            let (head, qualifiers) = key.split_last()?;
            let is_its_own = qualifiers
                .iter()
                .all(|word| word == self.noun || is_among(word, "new created inserted"));
            let is_wanted = self.wanted_heads.contains(&head.as_str());
            let is_id = is_wanted || (is_among(head, IDS) && head != "code");
            let is_under_noun = !qualifiers.is_empty()
                || keys
                    .next()
                    .is_some_and(|parent| parent.iter().any(|word| word == self.noun));
            (is_id && is_its_own).then(|| (!is_wanted, !is_under_noun, pointer.matches('/').count()))
        };
        let usable = json::leaves(data)
            .into_iter()
            .filter(|(_, leaf)| is_usable(leaf) && !leaf.is_boolean() && !leaf.to_string().contains(self.unique));
        let ranked = usable.filter_map(|(pointer, leaf)| Some((rank(&pointer)?, pointer, leaf)));
        ranked
            .min_by_key(|(rank, ..)| *rank)
            .map(|(_, pointer, leaf)| (pointer, leaf))
    }

    /// Only what is called an id or looks like one counts: the 5 of "You have 5 notes" is somebody's id too.
    fn in_text(&self, text: &str, before: &str, after: &str) -> Option<NewId> {
        let noun = regex::escape(self.noun);
        let patterns = [
            format!(r#"(?i)\b{noun}(?:[ _]?(?:id|number|no))?[ :=#'"(\[]+({TOKEN})"#),
            r#"(?i)\bid['"*]*[:=]['"* #]*([\w-]+)"#.to_owned(),
            format!(r#"(?i)\bid [#'"]?({TOKEN})"#),
            r"#(\d+)".to_owned(),
            format!("({ID_SHAPE})"),
        ];
        for (position, pattern) in patterns.into_iter().enumerate() {
            let pattern = format!("{before}{pattern}{after}");
            let Some(id) = Regex::new(&pattern)
                .ok()
                .and_then(|regex| Some(regex.captures(text)?.get(1)?.as_str()))
            else {
                continue;
            };
            let is_of_other = position > 0 && self.sent.iter().any(|sent| sent == id);
            if !is_of_other && !id.contains(self.unique) {
                return Some(NewId {
                    value: id.into(),
                    path: "$.text".to_owned(),
                    pattern: Some(pattern),
                });
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id_in(text: &str) -> Option<Value> {
        let search = IdSearch {
            noun: "note",
            wanted_heads: vec!["id"],
            sent: vec!["T-1".to_owned()],
            unique: "u123",
        };
        let reply = Reply::of_result(json!({"content": [{"type": "text", "text": text}]}));
        search.in_reply(&reply).map(|id| id.value)
    }

    #[test]
    fn an_id_is_found_in_words_and_in_data() {
        for text in [
            "Created note N-7.",
            "Saved (id: N-7)",
            "N-7 is there",
            "On T-1: note 'N-7'",
            r#"{"user": {"name": "a"}, "note": {"id": "N-7"}}"#,
        ] {
            assert_eq!(id_in(text), Some("N-7".into()), "{text}");
        }
    }

    #[test]
    fn neither_a_count_nor_another_records_id_is_taken_for_one() {
        for text in [
            "You have 5 notes",
            "Added to T-1",
            "Created note title1u123",
            r#"{"count": 5, "user_id": 3}"#,
        ] {
            assert_eq!(id_in(text), None, "{text}");
        }
    }
}
