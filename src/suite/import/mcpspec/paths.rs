//! Their paths into a response, as paths of ours into a reply.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::names::Names;
use crate::suite::import::shared::path_part;

/// `.key` or `[0]`, either of which may hold a variable.
static PART: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\.((?:\{\{[\w.]+\}\}|[^.\[\]*])+)|\[(?:\d+|\{\{[\w.]+\}\})\]").expect("a fixed pattern")
});

#[derive(Debug, thiserror::Error)]
#[error("a path is `$`, followed by `.key` and `[0]`")]
pub struct MalformedPath;

/// Our paths for one of theirs, of which the first that matches counts. `function` goes around each.
pub fn translate(written: &str, function: Option<&str>, names: &Names) -> Result<Value, MalformedPath> {
    let below = below_root(written)?;
    let mut roots = vec!["$.data"];
    // Their own examples address the result as it was sent.
    if matches!(
        below.split(['.', '[']).nth(1),
        Some("content" | "structuredContent" | "isError")
    ) {
        roots.push("$.result");
    }
    let mut paths = Vec::new();
    for root in roots {
        if let Some(function) = function {
            paths.push(format!("{function}({root}{below})"));
            continue;
        }
        paths.push(format!("{root}{below}"));
        if let Some(list) = below.strip_suffix(".length") {
            paths.push(format!("length({root}{list})"));
        }
    }
    Ok(match &paths[..] {
        [only] => names.text(only).into(),
        several => several.iter().map(|path| names.text(path)).collect(),
    })
}

/// What follows the `$`, in the syntax of JSONPath.
fn below_root(written: &str) -> Result<String, MalformedPath> {
    let parts = written.strip_prefix('$').ok_or(MalformedPath)?;
    if !PART.replace_all(parts, "").is_empty() {
        return Err(MalformedPath);
    }
    let mut below = String::new();
    for part in PART.captures_iter(parts) {
        match part.get(1) {
            Some(key) => below.push_str(&path_part(key.as_str())),
            None => below.push_str(&part[0]),
        }
    }
    Ok(below)
}
