//! The last redaction before anything is stored. It works on the JSON text, so a new field cannot escape it.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::Serialize;
use serde_json::Value;

use crate::secrets;

/// A string, and a colon and a second string if it is the key of one.
static STRINGS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"("(?:[^"\\]|\\.)*")(:("(?:[^"\\]|\\.)*")?)?"#).expect("a fixed pattern"));
/// Our own words and times, which have to stay readable whatever a `redact` pattern matches.
const OURS: [&str; 12] = [
    "kind",
    "direction",
    "severity",
    "confidence",
    "status",
    "state",
    "speaker",
    "phase",
    "verdict",
    "completion_reason",
    "timestamp",
    "run_id",
];

fn redact(literal: &str) -> Cow<'_, str> {
    let unescaped = literal.contains('\\').then(|| serde_json::from_str::<String>(literal).ok()).flatten();
    match secrets::redact(unescaped.as_deref().unwrap_or(&literal[1..literal.len() - 1])) {
        Cow::Borrowed(_) => literal.into(),
        redacted => Value::from(redacted).to_string().into(),
    }
}

/// One line of JSON. What a server sent was redacted, keys and all, when it arrived.
pub fn to_line(value: &impl Serialize) -> serde_json::Result<String> {
    Ok(of_line(&(serde_json::to_string(value)? + "\n")).into_owned())
}

/// Borrows compact JSON that cannot hold a secret.
pub fn of_line(line: &str) -> Cow<'_, str> {
    let replace = |groups: &Captures| match (groups.get(2), groups.get(3)) {
        (None, _) => redact(&groups[1]).into_owned(),
        (_, Some(value)) if !OURS.contains(&groups[1].trim_matches('"')) => {
            format!("{}:{}", &groups[1], redact(value.as_str()))
        }
        _ => groups[0].to_owned(),
    };
    if secrets::may_be_in_json(line) { STRINGS.replace_all(line, replace) } else { line.into() }
}
