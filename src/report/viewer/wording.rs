//! Comparisons and changes of wording, as the page shows them.

use std::time::Duration;

use serde_json::{Value, json};
use similar::{ChangeTag, TextDiff};

use crate::record::{TextChange, WordingComparison};
use crate::report::wording;

/// After this the difference is still right, but coarser.
const LONGEST_DIFF: Duration = Duration::from_millis(200);

pub fn compared_wordings(comparison: &WordingComparison) -> Value {
    json!({
        "title": wording::title(comparison),
        "verdict": comparison.verdict,
        "outcome": wording::outcome(comparison),
        "figures": wording::figures(comparison),
        "moved": wording::moved_cases(comparison),
        "texts": rewordings(&comparison.text_changes),
    })
}

/// Each changed text, in pieces that were kept, removed or added.
pub fn rewordings(changes: &[TextChange]) -> Value {
    changes.iter().map(rewording).collect()
}

fn rewording(change: &TextChange) -> Value {
    let place = match &change.server {
        Some(server) => format!("{}, on {server}", change.place),
        None => change.place.to_string(),
    };
    let diff = TextDiff::configure()
        .timeout(LONGEST_DIFF)
        .diff_words(change.before.as_str(), change.after.as_str());
    let words: Vec<_> = diff.iter_all_changes().collect();
    let mut pieces = Vec::new();
    for alike in words.chunk_by(|word, next| word.tag() == next.tag()) {
        let text: String = alike.iter().map(|word| word.value()).collect();
        let change = match alike[0].tag() {
            ChangeTag::Equal => "kept",
            ChangeTag::Delete => "removed",
            ChangeTag::Insert => "added",
        };
        pieces.push(json!({"change": change, "text": text}));
    }
    json!({"place": place, "pieces": pieces})
}
