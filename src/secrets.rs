//! The secrets known to this process, and their removal from text.
//!
//! The set is process-wide: a value that is secret for one case is secret in every log line, and
//! tokens are still being learned while cases run.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{LazyLock, PoisonError, RwLock};

use regex::Regex;

use crate::json::escape;
use serde_json::Value;

pub const MARK: &str = "[redacted]";

/// Below this length a value is too likely to be an ordinary word to hide on its name alone.
const SHORTEST: usize = 8;

#[derive(Default)]
struct Secrets {
    values: BTreeSet<String>,
    patterns: Vec<Regex>,
}

static KNOWN: LazyLock<RwLock<Secrets>> = LazyLock::new(RwLock::default);

/// Whether a variable, header, flag or query parameter of this name holds a secret.
pub fn is_secret_name(name: &str) -> bool {
    const ENDINGS: [&str; 11] = [
        "TOKEN",
        "SECRET",
        "PASSWORD",
        "PASSWD",
        "PASSPHRASE",
        "APIKEY",
        "CREDENTIAL",
        "CREDENTIALS",
        "AUTHORIZATION",
        "COOKIE",
        "SIGNATURE",
    ];
    let mut spaced = String::new();
    let mut after_lowercase = false;
    for c in name.chars() {
        if c.is_uppercase() && after_lowercase {
            spaced.push(' ');
        }
        after_lowercase = c.is_lowercase();
        spaced.push(c.to_ascii_uppercase());
    }
    let words: Vec<&str> = spaced.split(|c: char| !c.is_ascii_alphabetic()).collect();
    // TOKEN_URL and KEY_FILE say where a secret is; they do not hold one.
    let locates = matches!(words.last(), Some(&("URL" | "FILE" | "PATH" | "DIR" | "COMMAND")));
    let holds = |word: &&str| matches!(*word, "KEY" | "KEYS" | "PASS") || ENDINGS.iter().any(|end| word.ends_with(end));
    !locates && (words.iter().any(holds) || words.last() == Some(&"AUTH"))
}

/// Hides a value known to be a credential, however short. With `Bearer x`, `x` alone is hidden too.
pub fn add_token(token: &str) {
    KNOWN.write().unwrap_or_else(PoisonError::into_inner).add(token);
}

/// Hides `value` if its name says that it is a secret, and any credentials that it holds as a URL.
pub fn add_named(name: &str, value: &str) {
    if value.trim().chars().count() >= SHORTEST && is_secret_name(name) {
        add_token(value);
    }
    add_from_url(value);
}

pub fn add_from_url(text: &str) {
    // Split by hand, since an address with a variable still in it does not parse.
    let Some((_, rest)) = text.split_once("://") else { return };
    let user = rest.split(['/', '?']).next().and_then(|authority| authority.rsplit_once('@'));
    if let Some((name, password)) = user.and_then(|(user, _)| user.split_once(':')) {
        // The form in which it travels, and may be echoed.
        add_token(&base64::Engine::encode(
            &base64::prelude::BASE64_STANDARD,
            percent_encoding::percent_decode_str(&format!("{name}:{password}")).collect::<Vec<_>>(),
        ));
        add_token(&if password.len() < SHORTEST { format!(":{password}@") } else { password.to_owned() });
    }
    let query = rest.split_once('?').map_or("", |(_, query)| query);
    for (name, value) in form_urlencoded::parse(query.as_bytes()).filter(|(name, _)| is_secret_name(name)) {
        add_token(&if value.len() < SHORTEST { format!("{name}={value}").into() } else { value });
    }
}

/// Hides what follows `--token`, `--api-key=`, `PASSWORD=` and the like on a command line.
pub fn add_from_arguments(arguments: &[String]) {
    for (at, argument) in arguments.iter().enumerate() {
        add_from_url(argument);
        if let Some((name, value)) = argument.split_once(['=', ':']) {
            add_named(name, value);
        } else if let Some(value) =
            arguments.get(at + 1).filter(|next| argument.starts_with('-') && !next.starts_with('-'))
        {
            add_named(argument, value);
        }
    }
}

pub fn add_pattern(pattern: Regex) {
    KNOWN.write().unwrap_or_else(PoisonError::into_inner).patterns.push(pattern);
}

/// The known values, in each form in which they are hidden.
pub fn values() -> Vec<String> {
    KNOWN.read().unwrap_or_else(PoisonError::into_inner).values.iter().cloned().collect()
}

pub fn redact(text: &str) -> Cow<'_, str> {
    KNOWN.read().unwrap_or_else(PoisonError::into_inner).redact(text)
}

/// Where the secrets in `text` are, in order and without overlaps.
pub fn find(text: &str) -> Vec<Range<usize>> {
    KNOWN.read().unwrap_or_else(PoisonError::into_inner).find(text)
}

/// A quick look at JSON text: false means that none of its strings holds a secret.
pub fn may_be_in_json(json: &str) -> bool {
    let known = KNOWN.read().unwrap_or_else(std::sync::PoisonError::into_inner);
    !known.patterns.is_empty() || known.values.iter().any(|value| json.contains(&escape(value)))
}

pub fn redact_in_place(text: &mut String) {
    if let Cow::Owned(clean) = redact(text) {
        *text = clean;
    }
}

/// Redacts every string, key and number of a JSON value that came from outside.
/// Makes a value fit to be stored or shown: without secrets, and shallow enough to be parsed again.
pub fn redacted_json(mut value: Value) -> Value {
    redact_json(&mut value, 0);
    value
}

fn redact_json(value: &mut Value, depth: usize) {
    /// The parser stops at 128 levels, and our own files add some.
    const MAX_DEPTH: usize = 100;
    match value {
        Value::String(text) => redact_in_place(text),
        Value::Number(number) => {
            if let Cow::Owned(clean) = redact(&number.to_string()) {
                *value = clean.into();
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| redact_json(item, depth + 1)),
        Value::Object(fields) => {
            fields.values_mut().for_each(|field| redact_json(field, depth + 1));
            if fields.keys().any(|key| matches!(redact(key), Cow::Owned(_))) {
                let clean = |(key, value): (String, Value)| (redact(&key).into_owned(), value);
                *fields = std::mem::take(fields).into_iter().map(clean).collect();
            }
        }
        Value::Null | Value::Bool(_) => {}
    }
    if depth == MAX_DEPTH && (value.is_array() || value.is_object()) {
        *value = value.to_string().into();
    }
}

impl Secrets {
    fn add(&mut self, token: &str) {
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
        self.values.insert(form_urlencoded::byte_serialize(token.as_bytes()).collect());
        self.values.insert(token.to_owned());
    }

    fn find(&self, text: &str) -> Vec<Range<usize>> {
        let mut found: Vec<Range<usize>> = Vec::new();
        for value in self.values.iter().filter(|value| text.contains(value.as_str())) {
            let places = text.match_indices(value.as_str()).map(|(at, _)| at..at + value.len());
            found.extend(places.filter(|place| value.len() >= SHORTEST || is_whole_word(text, place)));
        }
        for pattern in &self.patterns {
            found.extend(pattern.find_iter(text).map(|hit| hit.range()).filter(|place| !place.is_empty()));
        }
        // Text may be redacted twice, and a pattern may match the mark itself.
        let in_mark = |place: &Range<usize>| {
            let starts = place.end.saturating_sub(MARK.len())..=place.start;
            starts.into_iter().any(|start| text.get(start..start + MARK.len()) == Some(MARK))
        };
        found.retain(|place| !in_mark(place));
        found.sort_by_key(|place| place.start);
        found.dedup_by(|next, kept| {
            let overlaps = next.start < kept.end;
            if overlaps {
                kept.end = kept.end.max(next.end);
            }
            overlaps
        });
        found
    }

    fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let found = self.find(text);
        if found.is_empty() {
            return text.into();
        }
        let mut clean = String::with_capacity(text.len());
        let mut done = 0;
        for place in found {
            clean.push_str(&text[done..place.start]);
            clean.push_str(MARK);
            done = place.end;
        }
        (clean + &text[done..]).into()
    }
}

/// Whether the text at `place` is not just the part of a longer word.
pub fn is_whole_word(text: &str, place: &Range<usize>) -> bool {
    let word = |c: char| c.is_alphanumeric() || c == '_';
    let inner = &text[place.clone()];
    let joins_left = inner.starts_with(word) && text[..place.start].ends_with(word);
    let joins_right = inner.ends_with(word) && text[place.end..].starts_with(word);
    !joins_left && !joins_right
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn names_are_judged_by_whole_words() {
        for name in ["OPENAI_API_KEY", "x-api-key", "apiKey", "PGPASSWORD", "--token", "Authorization", "X-Auth"] {
            assert!(is_secret_name(name), "{name}");
        }
        for name in ["MONKEY", "KEYBOARD", "TOKEN_URL", "AUTHOR", "SSH_AUTH_SOCK", "max_output_tokens", "PATH"] {
            assert!(!is_secret_name(name), "{name}");
        }
    }

    #[test]
    fn a_short_token_is_hidden_only_as_a_word() {
        let mut secrets = Secrets::default();
        secrets.add("Bearer abc");
        assert_eq!(secrets.redact("abc in abcdef"), "[redacted] in abcdef");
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
            let clean = secrets.redact(&text);
            prop_assert!(!clean.contains(&first) && !clean.contains(&second) && !clean.contains('界'));
            prop_assert_eq!(secrets.redact(&clean), clean.as_ref());
        }
    }
}
