//! Ids by which a tool's result can be asked for again.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::pattern::pattern;
use crate::record::readable;

pub const MAX_HANDLES: usize = 10;

static NAMED_AS_ID: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?i)(?:id|handle|uri|key|token|ref)\\?"?\s*[:=]\s*\\?"?([\w:/.-]{1,200})"#));
static SHAPED_AS_ID: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"([a-z]+://[\w/.-]{1,200}|[\w-]{0,100}\d[\w-]{0,100})"));

/// What in a result looks like an id: the value of a key that says so, a URI, or a word with a digit.
pub fn handles_in(result: &Value) -> Vec<String> {
    let content = format!("{} {}", readable(result), result["structuredContent"]);
    let mut handles = Vec::new();
    for pattern in [&NAMED_AS_ID, &SHAPED_AS_ID] {
        for found in pattern.captures_iter(&content).take(MAX_HANDLES / 2) {
            handles.push(found[1].trim_end_matches('.').to_owned());
        }
    }
    handles
}

pub fn is_uri(handle: &str) -> bool {
    handle.contains("://")
}
