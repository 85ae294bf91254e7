//! The secrets known to this process, and their removal from text.
//!
//! The set is process-wide: a value that is secret for one case is secret in every log line, and
//! tokens are still being learned while cases run.
//!
//! Credentials are hidden from everyone, models included. Matches of `redact` patterns are hidden only in what is
//! stored or shown, so that a pattern cannot change a verdict.

mod json;
mod names;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{LazyLock, PoisonError, RwLock, RwLockReadGuard};

pub use json::{json_without_credentials, redacted_document, redacted_json};
pub use names::is_secret_name;
use regex::Regex;

use super::json::escape;

pub const MARK: &str = "[redacted]";

/// Below this length a value is too likely to be an ordinary word to hide on its name alone.
const SHORTEST: usize = 8;

#[derive(Default)]
struct Secrets {
    values: BTreeSet<String>,
    patterns: Vec<Regex>,
}

static KNOWN: LazyLock<RwLock<Secrets>> = LazyLock::new(RwLock::default);

/// How much is hidden.
#[derive(Clone, Copy, PartialEq)]
enum Scope {
    /// Credentials, and matches of `redact` patterns.
    Everything,
    Credentials,
    /// Only credentials that cannot turn up by chance, as the password `postgres` does in the name of a test.
    DistinctCredentials,
}

fn known() -> RwLockReadGuard<'static, Secrets> {
    KNOWN.read().unwrap_or_else(PoisonError::into_inner)
}

/// Hides a value known to be a credential, however short. With `Bearer x`, `x` alone is hidden too.
pub fn add_token(token: &str) {
    KNOWN.write().unwrap_or_else(PoisonError::into_inner).add(token);
}

/// Hides a setting's value if it is a credential, and any credentials that it holds as a URL.
pub fn add_named(name: &str, value: &str) {
    if is_long_enough(value) && names::is_secret_setting(name, value.trim()) {
        add_token(value);
    }
    add_from_url(value);
}

/// Like `add_named`, for a value that a tool takes or returns. There, a key is more often an identifier.
pub fn add_data(name: &str, value: &str) {
    if is_long_enough(value) && names::is_secret_data(name, value.trim()) {
        add_token(value);
    }
    add_from_url(value);
}

/// Like `add_data`, for a value that is saved as `name` from the JSON path `path`. Either may tell what it is.
pub fn add_saved(name: &str, path: &str, value: &str) {
    add_data(name, value);
    if let Some(field) = path.rsplit(['.', '[']).next() {
        add_data(field.trim_matches(['\'', '"', ']']), value);
    }
}

fn is_long_enough(value: &str) -> bool {
    value.trim().chars().count() >= SHORTEST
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
    known().values.iter().cloned().collect()
}

/// Makes text fit to be stored or shown.
pub fn redact(text: &str) -> Cow<'_, str> {
    known().hide(text, Scope::Everything)
}

/// Makes text fit for a model that takes part in a test.
pub fn without_credentials(text: &str) -> Cow<'_, str> {
    known().hide(text, Scope::Credentials)
}

/// The id of a suite, case or tool as it is stored.
pub fn redact_id(id: &str) -> Cow<'_, str> {
    known().hide_in_id(id)
}

/// Where the secrets in `text` are, in order and without overlaps.
pub fn find(text: &str) -> Vec<Range<usize>> {
    known().find(text, Scope::Everything)
}

/// A quick look at JSON text: false means that none of its strings holds a secret.
pub fn may_be_in_json(json: &str) -> bool {
    let known = known();
    !known.patterns.is_empty() || known.values.iter().any(|value| json.contains(&escape(value)))
}

pub fn redact_in_place(text: &mut String) {
    if let Cow::Owned(clean) = redact(text) {
        *text = clean;
    }
}

/// Whether the text could be an ordinary word, or one of ours such as `server_crash`.
fn is_plain_word(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_')
}

fn may_turn_up_by_chance(value: &str) -> bool {
    const LONGEST_WORD: usize = 24;
    value.len() < SHORTEST || value.len() <= LONGEST_WORD && is_plain_word(value)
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

    fn find(&self, text: &str, scope: Scope) -> Vec<Range<usize>> {
        let mut found: Vec<Range<usize>> = Vec::new();
        for value in self.values.iter().filter(|value| text.contains(value.as_str())) {
            if scope == Scope::DistinctCredentials && may_turn_up_by_chance(value) {
                continue;
            }
            let places = text.match_indices(value.as_str()).map(|(at, _)| at..at + value.len());
            found.extend(places.filter(|place| value.len() >= SHORTEST || is_whole_word(text, place)));
        }
        if scope == Scope::Everything {
            for pattern in &self.patterns {
                found.extend(pattern.find_iter(text).map(|hit| hit.range()).filter(|place| !place.is_empty()));
            }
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

    /// Runs are matched by their ids, so no pattern changes one.
    fn hide_in_id<'a>(&self, id: &'a str) -> Cow<'a, str> {
        // A server without a file goes by its address or its command line, which may hold a short password.
        let may_hold_settings = id.contains(['@', '=']);
        self.hide(id, if may_hold_settings { Scope::Everything } else { Scope::DistinctCredentials })
    }

    fn hide<'a>(&self, text: &'a str, scope: Scope) -> Cow<'a, str> {
        let found = self.find(text, scope);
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
    use serde_json::Value;

    use super::*;

    #[test]
    fn a_short_token_is_hidden_only_as_a_word() {
        let mut secrets = Secrets::default();
        secrets.add("Bearer abc");
        assert_eq!(secrets.hide("abc in abcdef", Scope::Everything), "[redacted] in abcdef");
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
