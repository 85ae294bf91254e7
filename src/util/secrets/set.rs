//! A set of secrets, and where they stand in a text.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;

use regex::Regex;

use crate::util::json::escape;
use crate::util::words::is_whole_word;

pub const MARK: &str = "[redacted]";

/// Below this length a value is too likely to be an ordinary word to hide on its name alone.
pub(super) const SHORTEST: usize = 8;

#[derive(Default)]
pub(super) struct Secrets {
    pub(super) values: BTreeSet<String>,
    pub(super) patterns: Vec<Regex>,
}

/// How much is hidden.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scope {
    /// Credentials, and matches of `redact` patterns.
    Everything,
    Credentials,
    /// Only credentials that cannot turn up by chance, as the password `postgres` does in the name of a test.
    DistinctCredentials,
}

/// Whether the text could be an ordinary word, or one of ours such as `server_crash`.
pub(super) fn is_plain_word(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_')
}

fn may_turn_up_by_chance(value: &str) -> bool {
    const LONGEST_WORD: usize = 24;
    value.len() < SHORTEST || (value.len() <= LONGEST_WORD && is_plain_word(value))
}

fn percent_encoded(token: &str, unencoded: &str) -> String {
    let mut encoded = String::new();
    for byte in token.bytes() {
        if byte.is_ascii_alphanumeric() || unencoded.as_bytes().contains(&byte) {
            encoded.push(char::from(byte));
        } else {
            encoded += percent_encoding::percent_encode_byte(byte);
        }
    }
    encoded
}

impl Secrets {
    pub(super) fn is_empty(&self) -> bool {
        self.values.is_empty() && self.patterns.is_empty()
    }

    pub(super) fn add(&mut self, token: &str) {
        let token = token.trim();
        let token = match token.split_once(' ') {
            Some((scheme, rest)) if ["bearer", "basic", "token"].contains(&&*scheme.to_lowercase()) => rest.trim(),
            _ => token,
        };
        if token.is_empty() || token.contains("${") || self.values.contains(token) {
            return;
        }
        // Servers echo secrets inside JSON text and URLs.
        for escaped in [escape(token), escape(token).replace('/', "\\/")] {
            self.values.extend([escape(&escaped), escaped]);
        }
        self.values
            .insert(form_urlencoded::byte_serialize(token.as_bytes()).collect());
        // Each language's encoder leaves other marks as they are.
        for unencoded in ["-._~", "-._~/", "-._~!*'()", "-._"] {
            let encoded = percent_encoded(token, unencoded);
            self.values.extend([encoded.replace("%20", "+"), encoded]);
        }
        // Echoed as a JSON number, digits beyond 64 bits are rounded, and most of them still show.
        if token.bytes().all(|byte| byte.is_ascii_digit())
            && let Ok(number) = token.parse::<serde_json::Number>()
        {
            self.values.insert(number.to_string());
        }
        self.values.insert(token.to_owned());
    }

    pub(super) fn find(&self, text: &str, scope: Scope) -> Vec<Range<usize>> {
        let mut found: Vec<Range<usize>> = Vec::new();
        for value in self.values.iter().filter(|value| text.contains(value.as_str())) {
            if scope == Scope::DistinctCredentials && may_turn_up_by_chance(value) {
                continue;
            }
            let places = text
                .match_indices(value.as_str())
                .map(|(start, _)| start..start + value.len());
            found.extend(places.filter(|place| value.len() >= SHORTEST || is_whole_word(text, place)));
        }
        if scope == Scope::Everything {
            for pattern in &self.patterns {
                found.extend(
                    pattern
                        .find_iter(text)
                        .map(|hit| hit.range())
                        .filter(|place| !place.is_empty()),
                );
            }
        }
        // Text may be redacted twice, and a pattern may match the mark itself.
        found.retain(|place| !is_inside_mark(text, place));
        without_overlaps(found)
    }

    /// Runs are matched by their ids, so no pattern changes one.
    pub(super) fn hide_in_id<'a>(&self, id: &'a str) -> Cow<'a, str> {
        // A server without a file goes by its address or its command line, which may hold a short password.
        let may_hold_settings = id.contains(['@', '=']);
        self.hide(
            id,
            if may_hold_settings {
                Scope::Everything
            } else {
                Scope::DistinctCredentials
            },
        )
    }

    pub(super) fn hide<'a>(&self, text: &'a str, scope: Scope) -> Cow<'a, str> {
        if self.is_empty() {
            return text.into();
        }
        let found = self.find(text, scope);
        if found.is_empty() {
            return text.into();
        }
        let mut clean = String::with_capacity(text.len());
        let mut copied_to = 0;
        for place in found {
            clean.push_str(&text[copied_to..place.start]);
            clean.push_str(MARK);
            copied_to = place.end;
        }
        (clean + &text[copied_to..]).into()
    }
}

fn is_inside_mark(text: &str, place: &Range<usize>) -> bool {
    let mut possible_starts = place.end.saturating_sub(MARK.len())..=place.start;
    possible_starts.any(|start| text.get(start..start + MARK.len()) == Some(MARK))
}

/// The places in order, with those that overlap joined.
fn without_overlaps(mut places: Vec<Range<usize>>) -> Vec<Range<usize>> {
    places.sort_by_key(|place| place.start);
    let mut joined: Vec<Range<usize>> = Vec::new();
    for place in places {
        match joined.last_mut() {
            Some(last) if place.start < last.end => last.end = last.end.max(place.end),
            _ => joined.push(place),
        }
    }
    joined
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::Value;

    use super::*;

    #[test]
    fn a_short_token_is_hidden_only_as_a_word() {
        let mut secrets = Secrets::default();
        secrets.add("Bearer abc");
        assert_eq!(secrets.hide("abc in abcdef", Scope::Everything), "[redacted] in abcdef");
    }

    #[test]
    fn a_secret_of_many_digits_is_hidden_also_as_a_rounded_number() {
        let digits = "987654321987654321987654321";
        let mut secrets = Secrets::default();
        secrets.add(digits);
        let echoed: Value = serde_json::from_str(digits).unwrap();
        assert_eq!(secrets.hide(&echoed.to_string(), Scope::Everything), MARK);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_spelling_of_a_secret_survives(
            first in "[A-C\"/+é]{8,12}", second in "[A-C]{8,12}", around in "[A-C 界]{0,9}",
        ) {
            let mut secrets = Secrets::default();
            secrets.add(&first);
            secrets.add(&second);
            secrets.patterns.push(Regex::new("red|界+").unwrap());
            let text = format!("{around}{first}{second}{around}{}", Value::from(first.as_str()));
            let clean = secrets.hide(&text, Scope::Everything);
            prop_assert!(!clean.contains(&first) && !clean.contains(&second) && !clean.contains('界'));
            prop_assert_eq!(secrets.hide(&clean, Scope::Everything), clean.as_ref());
        }
    }
}
