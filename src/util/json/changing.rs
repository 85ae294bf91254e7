//! Guesses which values differ from run to run: ids, times and durations.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::sample;
use super::values::last_key;

const ID_WORDS: &str = "id ids uuid guid token nonce etag hash sha pid cursor";
const TIME_WORDS: &str = "timestamp time datetime date week weekday at ms duration elapsed uptime latency created updated modified accessed expires";
/// An id that a server makes up is this long, or has a digit.
const SHORTEST_RANDOM_WORD: usize = 12;

static SHAPES: LazyLock<Regex> = LazyLock::new(|| {
    let shapes = [
        r"\[(masked|redacted)\]",
        r"\b[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b",
        r"\b(Mon|Tue|Wed|Thu|Fri|Sat|Sun),? (\w{3} \d\d?|\d\d? \w{3}) \d{4}\b",
        r"\b\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)?)?",
        r"\b\d\d?/\d\d?/\d{4}\b",
        r"\b\d\d?:\d\d:\d\d(\.\d+)?(\s[AP]M)?",
        r"\b\d+(\.\d+)? ?ms\b",
        r"\b[A-Za-z]{1,10}[-_][A-Za-z]*\d[A-Za-z0-9]{2,}\b",
        r"\b(?<hex>[0-9a-f]{7,})\b",
    ];
    Regex::new(&shapes.join("|")).expect("a fixed pattern")
});

/// The last word of a value's key. A list's items go by the list's key.
pub fn last_word(pointer: &str) -> String {
    let key = last_key(pointer).unwrap_or_default();
    sample::words(key).pop().unwrap_or_default()
}

fn is_among(pointer: &str, words: &str) -> bool {
    let last = last_word(pointer);
    words.split(' ').any(|word| word == last)
}

pub fn is_id_key(pointer: &str) -> bool {
    is_among(pointer, ID_WORDS)
}

/// Whether values under this key often change.
pub fn is_key(pointer: &str) -> bool {
    is_id_key(pointer) || is_among(pointer, TIME_WORDS)
}

/// Whether this value is likely to be another next time. `"owner_id": "alice"` is not.
pub fn is_value(pointer: &str, value: &Value) -> bool {
    let is_name = |text: &str| text.len() < SHORTEST_RANDOM_WORD && !text.contains(|c: char| c.is_ascii_digit());
    is_among(pointer, TIME_WORDS) || (is_id_key(pointer) && !value.as_str().is_some_and(is_name))
}

/// Whether a number is the seconds, milliseconds or finer parts since 1970 of a day within a year from now.
pub fn is_recent_time(number: f64) -> bool {
    let now = jiff::Timestamp::now().as_second() as f64;
    [1.0, 1e3, 1e6, 1e9]
        .into_iter()
        .any(|unit| (number / unit - now).abs() < 366.0 * 86_400.0)
}

/// The parts of a text that look like an id or a time.
pub fn spans(text: &str) -> impl Iterator<Item = Range<usize>> {
    let looks_made_up = |groups: &regex::Captures| groups.name("hex").is_none_or(|hex| is_hash_or_time(hex.as_str()));
    SHAPES
        .captures_iter(text)
        .filter(looks_made_up)
        .map(|groups| groups.get_match().range())
}

/// Neither a word such as "defaced" nor an amount is a hash, but ten digits are likely a time.
fn is_hash_or_time(hex: &str) -> bool {
    let digits = hex.bytes().filter(u8::is_ascii_digit).count();
    let is_amount = digits == hex.len() && digits < 10;
    digits > 0 && !is_amount
}
