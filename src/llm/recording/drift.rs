//! Values that were one thing in the recording and are another now.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use crate::util::json::{as_text, escape};
use crate::util::text;

/// A quote with more short values than this is tried with only the first ones changed.
const MAX_CHOICES: usize = 8;

/// Longer than a verdict or a kind, which are strings of a judge's answer too.
const SHORTEST_QUOTE: usize = 8;

static JSON_STRING: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#""((?:[^"\\]|\\.)*)""#).expect("a fixed pattern"));

/// One value, as it was recorded and as it is now.
#[derive(PartialEq)]
struct ValuePair {
    /// The key that the value stood under, if it had one.
    key: Option<String>,
    recorded: String,
    live: String,
}

impl ValuePair {
    /// Whether the recorded value is unlikely to turn up by chance, as a `3` would.
    fn is_distinctive(&self) -> bool {
        let is_number = self.recorded.parse::<f64>().is_ok();
        let shortest = if is_number { 5 } else { 3 };
        self.recorded.len() >= shortest
    }

    /// Whether an argument of this name is likely to hold the value, as `order_ids` is for the key `id`.
    fn fits_argument(&self, name: &str) -> bool {
        let name = name.to_lowercase().trim_end_matches('s').to_owned();
        match self.key.as_deref().map(str::to_lowercase) {
            Some(key) => !name.is_empty() && (name.ends_with(key.trim_end_matches('s')) || key.ends_with(&name)),
            None => name.ends_with("id") || name.ends_with("number"),
        }
    }
}

#[derive(Default)]
pub struct Drift {
    /// By the first word of their recorded value, the newest last.
    pairs: HashMap<String, Vec<ValuePair>>,
}

impl Drift {
    /// Pairs what a mask found in a recorded result and in the live one. Each value comes with its key.
    pub fn pair_all(&mut self, recorded: Vec<(Option<String>, String)>, live: Vec<(Option<String>, String)>) {
        for ((key, recorded), (_, live)) in recorded.into_iter().zip(live) {
            self.pair(key, recorded, live);
        }
    }

    pub fn pair_values(&mut self, recorded: &Value, live: &Value) {
        match (recorded, live) {
            (Value::Array(recorded), Value::Array(live)) => {
                for (recorded, live) in recorded.iter().zip(live) {
                    self.pair_values(recorded, live);
                }
            }
            (Value::Object(fields), _) => {
                for (key, recorded) in fields {
                    self.pair_values(recorded, &live[key]);
                }
            }
            _ => self.pair(None, as_text(recorded).into_owned(), as_text(live).into_owned()),
        }
    }

    pub fn pair(&mut self, key: Option<String>, recorded: String, live: String) {
        if recorded == live || recorded.is_empty() {
            return;
        }
        // Inside JSON text, such as the judge's transcript, a value appears escaped.
        self.add(ValuePair {
            key: key.clone(),
            recorded: escape(&recorded),
            live: escape(&live),
        });
        self.add(ValuePair { key, recorded, live });
    }

    fn add(&mut self, pair: ValuePair) {
        let pairs = self.pairs.entry(first_word(&pair.recorded).to_owned()).or_default();
        pairs.retain(|known| *known != pair);
        pairs.push(pair);
    }

    /// The pairs whose recorded value `text` starts with, the newest first.
    fn pairs_starting<'a>(&'a self, text: &str) -> impl Iterator<Item = &'a ValuePair> {
        let candidates = self.pairs.get(first_word(text)).map(Vec::as_slice).unwrap_or_default();
        candidates
            .iter()
            .rev()
            .filter(move |pair| starts_with_whole(text, &pair.recorded))
    }

    /// Whether the two texts differ in nothing but paired values.
    pub fn explains(&self, mut recorded: &str, mut live: &str) -> bool {
        while !recorded.is_empty() {
            let fitting = self
                .pairs_starting(recorded)
                .filter(|pair| starts_with_whole(live, &pair.live));
            if let Some(pair) = fitting.max_by_key(|pair| pair.recorded.len()) {
                recorded = &recorded[pair.recorded.len()..];
                live = &live[pair.live.len()..];
                continue;
            }
            let piece = next_piece(recorded);
            let Some(rest) = live.strip_prefix(piece) else {
                return false;
            };
            recorded = &recorded[piece.len()..];
            live = rest;
        }
        live.is_empty()
    }

    /// Where recorded values stand in the text. Of several at one place, the longest and then the newest counts.
    fn occurrences(&self, text: &str) -> Vec<(Range<usize>, &ValuePair)> {
        let mut found = Vec::new();
        let mut at = 0;
        while at < text.len() {
            match self
                .pairs_starting(&text[at..])
                .min_by_key(|pair| Reverse(pair.recorded.len()))
            {
                Some(pair) => {
                    let end = at + pair.recorded.len();
                    found.push((at..end, pair));
                    at = end;
                }
                None => at += next_piece(&text[at..]).len(),
            }
        }
        found
    }

    /// Puts live values in for the distinctive ones. Each short one takes the next bit of `choice`, and changes if
    /// that is set.
    fn replace(&self, text: &str, mut choice: usize) -> String {
        let mut updated = String::new();
        let mut copied = 0;
        for (place, pair) in self.occurrences(text) {
            if !pair.is_distinctive() {
                let is_chosen = choice & 1 == 1;
                choice >>= 1;
                if !is_chosen {
                    continue;
                }
            }
            updated.push_str(&text[copied..place.start]);
            updated.push_str(&pair.live);
            copied = place.end;
        }
        updated + &text[copied..]
    }

    /// Puts live values in for the distinctive ones.
    pub fn update_text(&self, text: &str) -> String {
        self.replace(text, 0)
    }

    /// A short value changes only where it is a whole argument, under a name like the one that it came with.
    pub fn update_arguments(&self, value: &mut Value, name: &str) {
        match value {
            Value::Array(items) => {
                for item in items {
                    self.update_arguments(item, name);
                }
            }
            Value::Object(fields) => {
                for (name, field) in fields {
                    self.update_arguments(field, name);
                }
            }
            scalar => self.update_scalar(scalar, name),
        }
    }

    fn update_scalar(&self, scalar: &mut Value, name: &str) {
        let written = as_text(scalar).into_owned();
        let whole = self
            .pairs_starting(&written)
            .find(|pair| pair.recorded == written && pair.fits_argument(name));
        let updated = match whole {
            Some(pair) => pair.live.clone(),
            None => self.update_text(&written),
        };
        if updated == written {
            return;
        }
        *scalar = match serde_json::from_str(&updated) {
            Ok(parsed) if !scalar.is_string() => parsed,
            _ => updated.into(),
        };
    }

    /// Updates each string in a judge's answer to the form, if there is one, that the live transcript has.
    pub fn update_quotes(&self, answer: &str, transcript: &str) -> String {
        let transcript = text::squash(transcript);
        let update = |string: &Captures| match serde_json::from_str::<String>(&string[0]) {
            Ok(quote) => Value::from(self.update_quote(&quote, &transcript)).to_string(),
            Err(_) => string[0].to_owned(),
        };
        JSON_STRING.replace_all(answer, update).into_owned()
    }

    /// Whether a judge's answer quotes this text.
    pub fn is_quoted(text: &str, answer: &str) -> bool {
        let text = text::squash(text);
        JSON_STRING
            .find_iter(answer)
            .filter(|string| !answer[string.end()..].trim_start().starts_with(':'))
            .filter_map(|string| serde_json::from_str::<String>(string.as_str()).ok())
            .map(|quote| text::squash(&quote))
            .any(|quote| quote == text || (quote.len() >= SHORTEST_QUOTE && text.contains(&quote)))
    }

    /// Any short value in the quote may or may not be the paired one, so each combination is tried.
    fn update_quote(&self, quote: &str, squashed_transcript: &str) -> String {
        let short_values = self
            .occurrences(quote)
            .iter()
            .filter(|(_, pair)| !pair.is_distinctive())
            .count();
        let combinations = 1 << short_values.min(MAX_CHOICES);
        for choice in (0..combinations).rev() {
            let form = self.replace(quote, choice);
            if squashed_transcript.contains(&text::squash(&form)) {
                return form;
            }
        }
        self.update_text(quote)
    }
}

/// A run of digits, a run of letters and digits, or one other character.
fn first_word(text: &str) -> &str {
    let end = match text.chars().next() {
        Some(first) if first.is_ascii_digit() => text.find(|c: char| !c.is_ascii_digit()),
        Some(first) if first.is_alphanumeric() => text.find(|c: char| !c.is_alphanumeric()),
        first => first.map(char::len_utf8),
    };
    &text[..end.unwrap_or(text.len())]
}

/// The next piece of text that no value starts inside of. An escape such as `\n` is one piece.
fn next_piece(text: &str) -> &str {
    match text.as_bytes() {
        [b'\\', b'n' | b'r' | b't' | b'\\', ..] => &text[..2],
        _ => first_word(text),
    }
}

/// Whether the text starts with the value, and not with a longer number or word.
fn starts_with_whole(text: &str, value: &str) -> bool {
    let Some(rest) = text.strip_prefix(value) else {
        return false;
    };
    match value.chars().next_back() {
        Some(last) if last.is_ascii_digit() => !rest.starts_with(|c: char| c.is_ascii_digit()),
        Some(last) if last.is_alphanumeric() => !rest.starts_with(char::is_alphanumeric),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn only_paired_values_may_differ(old in "[a-f0-9]{6}-[a-f0-9]{4}", new in "[a-f0-9]{3,9}", around in "[x-zé \"{]{0,8}") {
            let mut drift = Drift::default();
            let recorded = format!("{around} {old}, {around}");
            let live = format!("{around} {new}, {around}");
            prop_assert!(drift.explains(&recorded, &recorded));
            prop_assert!(!drift.explains(&recorded, &live));
            drift.pair(None, old, new);
            prop_assert!(drift.explains(&recorded, &live));
            prop_assert!(!drift.explains(&recorded, &(live.clone() + "!")));
            prop_assert_eq!(drift.update_text(&recorded), live);
        }
    }

    #[test]
    fn a_short_id_changes_and_an_equal_quantity_stays() {
        let mut drift = Drift::default();
        drift.pair(Some("id".to_owned()), "3".to_owned(), "12".to_owned());
        let mut arguments = json!({"order_id": 3, "quantity": 3, "note": "3 teas"});
        drift.update_arguments(&mut arguments, "");
        assert_eq!(arguments, json!({"order_id": 12, "quantity": 3, "note": "3 teas"}));
        assert!(drift.explains("id 3, 3 teas, 35", "id 12, 3 teas, 35"));
        assert!(!drift.explains("id 3, 35", "id 12, 125"));
        assert_eq!(
            drift.update_quotes(r#"["id 3, 3 teas"]"#, "id 12, 3 teas"),
            r#"["id 12, 3 teas"]"#
        );
    }
}
