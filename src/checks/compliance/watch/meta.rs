//! The form of the keys in `_meta`.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::seen::Seen;
use crate::checks::compliance::outcome::{Outcome, OutcomeKind};
use crate::checks::words::quoted;
use crate::mcp::verbatim::Frame;

/// The keys under which a server has its own data, where a `_meta` is none of the protocol's business.
const OWN_DATA: [&str; 6] = [
    "structuredContent",
    "inputSchema",
    "outputSchema",
    "requestedSchema",
    "data",
    "capabilities",
];

static LEGAL_KEY: LazyLock<Regex> = LazyLock::new(|| {
    let label = "[A-Za-z]([A-Za-z0-9-]*[A-Za-z0-9])?";
    let name = "[A-Za-z0-9]([A-Za-z0-9_.-]*[A-Za-z0-9])?";
    Regex::new(&format!(r"^({label}(\.{label})*/)?({name})?$")).expect("a fixed pattern")
});

pub fn watch(seen: &Seen) {
    let with_meta = || seen.frames().filter(|frame| !meta_keys(&frame.json).is_empty());
    let outcome = Outcome::each(with_meta(), "message with `_meta`", |frame| {
        let key = illegal_keys(frame).find(|key| !is_a_vendors(key))?;
        Some(format!("`_meta` has the key {}", quoted(key)))
    });
    seen.note("RPC-12", outcome);
    for frame in with_meta() {
        if let Some(key) = illegal_keys(frame).find(|key| is_a_vendors(key)) {
            let message = format!("`_meta` has the key {}, whose form its vendor chose", quoted(key));
            seen.note("RPC-12", Outcome::new(OutcomeKind::Excused, message, frame));
        }
    }
}

pub fn is_legal_key(key: &str) -> bool {
    LEGAL_KEY.is_match(key)
}

/// The keys of each `_meta` that the protocol defines.
fn meta_keys(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(items) => items.iter().flat_map(meta_keys).collect(),
        Value::Object(fields) => {
            let mut keys = Vec::new();
            for (name, field) in fields {
                match (name.as_str(), field) {
                    ("_meta", Value::Object(meta)) => keys.extend(meta.keys().map(String::as_str)),
                    (name, _) if name == "_meta" || OWN_DATA.contains(&name) => {}
                    _ => keys.extend(meta_keys(field)),
                }
            }
            keys
        }
        _ => Vec::new(),
    }
}

fn illegal_keys(frame: &Frame) -> impl Iterator<Item = &str> {
    meta_keys(&frame.json).into_iter().filter(|key| !is_legal_key(key))
}

/// Whether a host or a framework prescribes the key, as with `openai/toolInvocation/invoking`, so that the server's
/// author cannot change it.
fn is_a_vendors(key: &str) -> bool {
    let Some((prefix, _)) = key.split_once('/') else {
        return key == "_fastmcp";
    };
    let is_reserved = prefix
        .split('.')
        .any(|label| matches!(label, "mcp" | "modelcontextprotocol"));
    !is_reserved && is_legal_key(&format!("{prefix}/"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn meta_in_a_servers_own_data_is_left_alone() {
        let result = json!({"content": [{"_meta": {"a": 1}}], "structuredContent": {"_meta": {"b": 1}}});
        assert_eq!(meta_keys(&result), ["a"]);
    }

    #[test]
    fn only_a_vendors_prefix_excuses_an_illegal_key() {
        assert!(is_legal_key("com.example/my-key"));
        assert!(!is_legal_key("openai/toolInvocation/invoking"));
        assert!(is_a_vendors("openai/toolInvocation/invoking"));
        assert!(!is_a_vendors("io.modelcontextprotocol/a/b"));
    }
}
