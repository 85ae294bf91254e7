//! Ids by which a tool's result can be asked for again.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::pattern;

pub const MAX_HANDLES: usize = 10;

/// What in a result looks like an id: the value of a key that says so, a URI, or a word with a digit.
pub fn handles_in(result: &Value) -> Vec<String> {
    static HANDLE: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [
            r#"(?i)(?:id|handle|uri|key|token|ref)\\?"?\s*[:=]\s*\\?"?([\w:/.-]{1,200})"#,
            r"([a-z]+://[\w/.-]{1,200}|[\w-]{0,100}\d[\w-]{0,100})",
        ]
        .map(pattern)
    });
    let content = format!("{} {}", crate::record::readable(result), result["structuredContent"]);
    HANDLE
        .iter()
        .flat_map(|pattern| pattern.captures_iter(&content).take(MAX_HANDLES / 2))
        .map(|found| found[1].trim_end_matches('.').to_owned())
        .collect()
}
