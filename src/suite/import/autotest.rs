//! mcp-autotest: each YAML document is a case of raw messages, `in*` to send and `out*` to expect.

use std::path::Path;
use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::patterns::in_our_dialect;
use super::shared::{folder_name, unless_empty, with_distinct_ids};
use crate::expect::REGEX_KEY;
use crate::suite::file::{Field, Problem, Problems, Source, escaped_json, literal_text};
use crate::util::text;

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Sent,
    /// Only such a message may hold patterns.
    Expected,
}

#[derive(Debug, thiserror::Error)]
enum EmbeddedRegexError {
    #[error("a slash is not closed; write \\/ for the character itself")]
    UnclosedSlash,
    #[error("/{0}/ is not a valid regular expression")]
    Invalid(String),
}

pub fn translate(source: &Arc<Source>) -> Result<Arc<Source>, Problems> {
    let folder = source
        .path
        .parent()
        .filter(|folder| *folder != Path::new(""))
        .unwrap_or(Path::new("."));
    let suite_name = folder_name(folder);
    let file_id = source.id();
    source.translated(Some(folder.to_owned()), |documents| {
        let mut cases = Vec::new();
        for (index, document) in documents.items().into_iter().enumerate() {
            cases.push(read_case(document, file_id.trim_end_matches("_test"), index + 1));
        }
        // What a file sends before its own `initialize` is meant to come before any.
        if let Some(opening) = cases.iter().position(sends_initialize) {
            for case in &mut cases[..=opening] {
                case["steps"][0]["handshake"] = false.into();
            }
        }
        json!({
            "suite_id": suite_name,
            "name": suite_name,
            "isolation": "suite",
            "lock": "connection",
            "test_cases": with_distinct_ids(cases),
        })
    })
}

fn sends_initialize(case: &Value) -> bool {
    let frames = case["steps"][0]["exchange"].as_array();
    frames.is_some_and(|frames| frames.iter().any(|frame| frame["method"] == "initialize"))
}

fn read_case(case: Field, file: &str, number: usize) -> Value {
    let mut name = number.to_string();
    let mut frames = Vec::new();
    let mut wanted = Vec::new();
    for (key, field) in case.entries() {
        match key.to_lowercase().as_str() {
            "case" => name = field.word().unwrap_or(name),
            key if key.starts_with("in") && (field.is_map() || field.is_list()) => {
                frames.push(read_json(field, Direction::Sent));
            }
            key if key.starts_with("out") && field.is_map() => {
                wanted.push(field.becomes_with_nulls(read_json(field, Direction::Expected)));
            }
            key if key.starts_with("x-") => {}
            _ => field.complain(
                Problem::new(format!("`{}` would be ignored", text::excerpt(&key, 60))).help(
                    "a case has `case`, messages under keys that start with `in` or `out`, and notes under `x-…`",
                ),
            ),
        }
    }
    if frames.is_empty() && wanted.is_empty() && case.is_map() {
        case.complain(Problem::new("this case sends nothing and expects nothing").help("add `in` and `out`"));
    }
    let step = case.becomes(json!({"exchange": frames, "receive": unless_empty(wanted)}));
    case.becomes(json!({"test_id": literal_text(&format!("{file}: {name}")), "steps": [step]}))
}

fn read_json(field: Field, direction: Direction) -> Value {
    if let Some(pattern) = read_pattern(field) {
        if direction == Direction::Sent {
            field.complain(Problem::new("a pattern cannot be sent").help("`!!re` and `!!ere` belong under `out`"));
        }
        return json!({REGEX_KEY: literal_text(&pattern)});
    }
    if field.is_list() {
        return field
            .items()
            .into_iter()
            .map(|item| read_json(item, direction))
            .collect();
    }
    if !field.is_map() {
        return escaped_json(field.json());
    }
    let mut members = Map::new();
    for (key, member) in field.entries() {
        let would_read_as_pattern = direction == Direction::Expected && key == REGEX_KEY;
        let key = if would_read_as_pattern {
            format!("${key}")
        } else {
            literal_text(&key)
        };
        members.insert(key, read_json(member, direction));
    }
    members.into()
}

/// The pattern of a value that is tagged as one. One with a mistake has been reported, and is empty.
fn read_pattern(field: Field) -> Option<String> {
    if let Some(whole) = field.peek("!!re") {
        return Some(in_our_dialect(&whole.prose().unwrap_or_default()));
    }
    let embedded = field.peek("!!ere")?;
    match embedded_regex(&embedded.text().unwrap_or_default()) {
        Ok(pattern) => Some(pattern),
        Err(error) => {
            embedded.complain(Problem::new("this `!!ere` cannot be used").help(error.to_string()));
            Some(String::new())
        }
    }
}

/// Text between slashes is a regular expression and the rest is literal, where `\/` is a slash.
fn embedded_regex(written: &str) -> Result<String, EmbeddedRegexError> {
    let mut pattern = String::new();
    let mut rest = written;
    while let Some((literal, after)) = rest.split_once('/') {
        if let Some(literal) = literal.strip_suffix('\\') {
            pattern += &format!("{}/", regex::escape(literal));
            rest = after;
            continue;
        }
        let (part, after) = after.split_once('/').ok_or(EmbeddedRegexError::UnclosedSlash)?;
        let ours = in_our_dialect(part);
        regex::Regex::new(&ours).map_err(|_| EmbeddedRegexError::Invalid(part.to_owned()))?;
        pattern += &format!("{}(?:{ours})", regex::escape(literal));
        rest = after;
    }
    Ok(pattern + &regex::escape(rest))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn what_is_accepted_compiles(written in r"([a界/\\(){}\[\]|*?,1^-]|\\Q|\\E|\\d|\(\?x\)|\(\?i\)|#|\\p\{L\}){0,10}") {
            if let Ok(pattern) = super::embedded_regex(&written) {
                prop_assert!(regex::Regex::new(&pattern).is_ok(), "{}", pattern);
            }
        }

        #[test]
        fn literal_parts_match_themselves_around_a_pattern(before in "[a界/.*(\\[|]{0,8}", after in "[a界/.*)$]{0,8}") {
            let written = format!("{}/[0-9]+|x/{}", before.replace('/', "\\/"), after.replace('/', "\\/"));
            let regex = regex::Regex::new(&super::embedded_regex(&written).unwrap()).unwrap();
            let (right, wrong) = (format!("{before}42{after}"), format!("{before}y{after}"));
            prop_assert!(regex.is_match(&right) && !regex.is_match(&wrong));
        }
    }
}
