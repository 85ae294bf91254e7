//! What the translators have in common.

use std::collections::HashMap;
use std::path::Path;

use serde_json::Value;

use crate::suite::file::{Field, Problem, is_name, literal_text};

/// The first of a file's documents. Any other is a mistake.
pub fn only_document(documents: Field) -> Field {
    let all = documents.items();
    for extra in all.iter().skip(1) {
        extra.complain(Problem::new("a second YAML document starts here; this file holds one"));
    }
    all.first().copied().unwrap_or(documents)
}

/// Gives a number to each case whose id an earlier one has, which these tools allow.
pub fn with_distinct_ids(mut cases: Vec<Value>) -> Vec<Value> {
    let mut counts = HashMap::<String, usize>::new();
    for case in &mut cases {
        let id = case["test_id"].as_str().unwrap_or_default().trim().to_owned();
        let count = counts.entry(id.clone()).or_default();
        *count += 1;
        if *count > 1 {
            case["test_id"] = format!("{id} ({count})").into();
        }
    }
    cases
}

/// The folder's own name, also where it is given as `.`.
pub fn folder_name(folder: &Path) -> String {
    let resolved = std::path::absolute(folder.join("."))
        .and_then(|path| path.canonicalize())
        .unwrap_or_default();
    match resolved.file_name() {
        Some(name) => literal_text(&name.to_string_lossy()),
        None => "tests".to_owned(),
    }
}

/// A key as the next part of a JSONPath.
pub fn path_part(key: &str) -> String {
    if is_name(key) {
        format!(".{key}")
    } else {
        format!("[{}]", Value::from(key))
    }
}

/// Text in which nothing is a variable.
pub fn read_label(field: Field) -> Option<String> {
    field.text().map(|text| literal_text(&text))
}

/// `None` becomes null, which leaves the key out of a translated map.
pub fn unless_empty<T>(items: Vec<T>) -> Option<Vec<T>> {
    if items.is_empty() { None } else { Some(items) }
}
