//! Reads the lists of typed blocks that all three APIs use.

use serde_json::Value;

/// The items of a list, and none of anything else.
pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn of_type<'a>(list: &'a Value, kind: &'a str) -> impl Iterator<Item = &'a Value> {
    items(list).filter(move |block| block["type"] == kind)
}

/// The text of the blocks, joined.
pub fn text_of<'a>(blocks: impl Iterator<Item = &'a Value>) -> String {
    let texts: Vec<&str> = blocks.filter_map(|block| block["text"].as_str()).collect();
    texts.join("\n")
}
