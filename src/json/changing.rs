//! Guesses which values differ from run to run: ids, times and durations.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::sample;

const LAST_WORDS: &str = "id ids uuid guid token nonce etag hash sha pid cursor timestamp time datetime date at ms duration elapsed uptime latency created updated modified accessed expires";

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

/// Whether the value under this key usually changes. A list's items go by the list's key.
pub fn is_key(pointer: &str) -> bool {
    let key = pointer.rsplit('/').find(|part| part.parse::<usize>().is_err()).unwrap_or_default();
    sample::words(key).last().is_some_and(|last| LAST_WORDS.split(' ').any(|word| word == last))
}

/// The parts of a text that look like an id or a time.
pub fn spans(text: &str) -> impl Iterator<Item = Range<usize>> {
    // Neither a word such as "defaced" nor an amount is a hash, but ten digits are likely a time.
    let is_plain = |hex: &str| {
        !hex.contains(|c: char| c.is_ascii_digit()) || hex.len() < 10 && hex.bytes().all(|byte| byte.is_ascii_digit())
    };
    let is_word = move |groups: &regex::Captures| groups.name("hex").is_some_and(|hex| is_plain(hex.as_str()));
    SHAPES.captures_iter(text).filter(move |groups| !is_word(groups)).map(|groups| groups.get_match().range())
}
