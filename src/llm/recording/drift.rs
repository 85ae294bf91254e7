//! Values that were one thing in the recording and are another now.

use std::collections::HashMap;
use std::ops::Range;

use serde_json::Value;

use crate::util::json::{as_text, escape};
use crate::util::text;

/// A quote with more short values than this is tried with only the first ones changed.
const MAX_CHOICES: usize = 8;

struct Pair {
    /// The key that the value stood under, if it had one.
    key: Option<String>,
    recorded: String,
    live: String,
}

impl Pair {
    /// Whether the recorded value is unlikely to turn up by chance, as a `3` would.
    fn is_distinctive(&self) -> bool {
        self.recorded.len() >= if self.recorded.parse::<f64>().is_ok() { 5 } else { 3 }
    }

    fn fits_argument(&self, name: &str) -> bool {
        let name = name.to_lowercase().trim_end_matches('s').to_owned();
        match self.key.as_deref().map(str::to_lowercase) {
            Some(key) => !name.is_empty() && (name.ends_with(key.trim_end_matches('s')) || key.ends_with(&name)),
            None => name.ends_with("id") || name.ends_with("number"),
        }
    }
}

/// Pairs by the first word of their recorded value, the newest last.
#[derive(Default)]
pub struct Drift(HashMap<String, Vec<Pair>>);

/// A run of digits, a run of letters and digits, or one other character.
fn first_word(text: &str) -> &str {
    let in_word: fn(char) -> bool =
        if text.starts_with(|c: char| c.is_ascii_digit()) { |c| c.is_ascii_digit() } else { char::is_alphanumeric };
    let end = text.find(|c| !in_word(c)).unwrap_or(text.len());
    &text[..if end == 0 { text.ceil_char_boundary(1) } else { end }]
}

/// The length of the next piece of text that no value starts inside of. An escape such as `\n` is one piece.
fn stride(text: &str) -> usize {
    match text.as_bytes() {
        [b'\\', b'n' | b'r' | b't' | b'\\', ..] => 2,
        _ => first_word(text).len(),
    }
}

fn starts_with_whole(text: &str, value: &str) -> bool {
    let continues = |rest: &str| match value.chars().next_back() {
        Some(last) if last.is_ascii_digit() => rest.starts_with(|c: char| c.is_ascii_digit()),
        last => last.is_some_and(char::is_alphanumeric) && rest.starts_with(char::is_alphanumeric),
    };
    text.strip_prefix(value).is_some_and(|rest| !continues(rest))
}

impl Drift {
    pub fn pair_all(&mut self, recorded: Vec<(Option<String>, String)>, live: Vec<(Option<String>, String)>) {
        for ((key, recorded), (_, live)) in recorded.into_iter().zip(live) {
            self.pair(key, recorded, live);
        }
    }

    pub fn pair_values(&mut self, recorded: &Value, live: &Value) {
        match (recorded, live) {
            (Value::Array(recorded), Value::Array(live)) => {
                recorded.iter().zip(live).for_each(|(recorded, live)| self.pair_values(recorded, live))
            }
            (Value::Object(recorded), _) => {
                recorded.iter().for_each(|(key, recorded)| self.pair_values(recorded, &live[key]))
            }
            _ => self.pair(None, as_text(recorded).into_owned(), as_text(live).into_owned()),
        }
    }

    fn pair(&mut self, key: Option<String>, recorded: String, live: String) {
        if recorded == live || recorded.is_empty() {
            return;
        }
        // Inside JSON text, such as the judge's transcript, a value appears escaped.
        let escaped = (escape(&recorded), escape(&live));
        for (recorded, live) in [escaped, (recorded, live)] {
            let pairs = self.0.entry(first_word(&recorded).to_owned()).or_default();
            pairs.retain(|pair| (&pair.key, &pair.recorded, &pair.live) != (&key, &recorded, &live));
            pairs.push(Pair { key: key.clone(), recorded, live });
        }
    }

    /// The pairs whose recorded value `text` starts with, the newest first.
    fn at<'a>(&'a self, text: &str) -> impl Iterator<Item = &'a Pair> {
        self.0
            .get(first_word(text))
            .into_iter()
            .flatten()
            .rev()
            .filter(move |pair| starts_with_whole(text, &pair.recorded))
    }

    /// Whether the two texts differ in nothing but paired values.
    pub fn explains(&self, mut recorded: &str, mut live: &str) -> bool {
        while !recorded.is_empty() {
            let pair = self
                .at(recorded)
                .filter(|pair| starts_with_whole(live, &pair.live))
                .max_by_key(|pair| pair.recorded.len());
            let (was, is) = pair.map_or_else(
                || (&recorded[..stride(recorded)], &recorded[..stride(recorded)]),
                |pair| (&pair.recorded, &pair.live),
            );
            let Some(rest) = live.strip_prefix(is) else { return false };
            (recorded, live) = (&recorded[was.len()..], rest);
        }
        live.is_empty()
    }

    fn occurrences(&self, text: &str) -> Vec<(Range<usize>, &Pair)> {
        let (mut found, mut at) = (Vec::new(), 0);
        while at < text.len() {
            let pair = self.at(&text[at..]).min_by_key(|pair| std::cmp::Reverse(pair.recorded.len()));
            let end = at + pair.map_or_else(|| stride(&text[at..]), |pair| pair.recorded.len());
            found.extend(pair.map(|pair| (at..end, pair)));
            at = end;
        }
        found
    }

    /// Puts live values in for the distinctive ones, and for the short ones whose bit is set in `choice`.
    fn replace(&self, text: &str, mut choice: usize) -> String {
        let (mut updated, mut copied) = (String::new(), 0);
        for (place, pair) in self.occurrences(text) {
            if pair.is_distinctive() || choice & 1 == 1 {
                updated.extend([&text[copied..place.start], &pair.live]);
                copied = place.end;
            }
            choice >>= usize::from(!pair.is_distinctive());
        }
        updated + &text[copied..]
    }

    pub fn update_text(&self, text: &str) -> String {
        self.replace(text, 0)
    }

    /// A short value changes only where it is a whole argument, under a name like the one that it came with.
    pub fn update_arguments(&self, value: &mut Value, name: &str) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.update_arguments(item, name)),
            Value::Object(fields) => fields.iter_mut().for_each(|(name, value)| self.update_arguments(value, name)),
            leaf => {
                let written = as_text(leaf).into_owned();
                let whole = self.at(&written).find(|pair| pair.recorded == written && pair.fits_argument(name));
                let updated = whole.map_or_else(|| self.update_text(&written), |pair| pair.live.clone());
                if updated != written {
                    *leaf = serde_json::from_str(&updated).ok().filter(|_| !leaf.is_string()).unwrap_or(updated.into());
                }
            }
        }
    }

    /// Updates each string in a judge's answer to the form, if there is one, that the live transcript has.
    pub fn update_quotes(&self, answer: &str, transcript: &str) -> String {
        static STRING: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new(r#""((?:[^"\\]|\\.)*)""#).expect("a fixed pattern"));
        let transcript = text::squash(transcript);
        let update = |groups: &regex::Captures| {
            let Ok(quote) = serde_json::from_str::<String>(&groups[0]) else { return groups[0].to_owned() };
            let short = self.occurrences(&quote).iter().filter(|(_, pair)| !pair.is_distinctive()).count();
            let mut forms = (0..1 << short.min(MAX_CHOICES)).rev().map(|choice| self.replace(&quote, choice));
            Value::from(
                forms.find(|form| transcript.contains(&text::squash(form))).unwrap_or_else(|| self.update_text(&quote)),
            )
            .to_string()
        };
        STRING.replace_all(answer, update).into_owned()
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
            let (recorded, live) = (format!("{around} {old}, {around}"), format!("{around} {new}, {around}"));
            prop_assert!(drift.explains(&recorded, &recorded) && !drift.explains(&recorded, &live));
            drift.pair(None, old, new);
            prop_assert!(drift.explains(&recorded, &live) && !drift.explains(&recorded, &(live.clone() + "!")));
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
        assert!(drift.explains("id 3, 3 teas, 35", "id 12, 3 teas, 35") && !drift.explains("id 3, 35", "id 12, 125"));
        assert_eq!(drift.update_quotes(r#"["id 3, 3 teas"]"#, "id 12, 3 teas"), r#"["id 12, 3 teas"]"#);
    }
}
