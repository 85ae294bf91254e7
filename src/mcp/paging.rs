//! The empty cursor.
//!
//! By the specification `nextCursor: ""` is a cursor like any other, so it is always followed. Many servers send it
//! on their last page, though, and the answer to it tells the two apart.

use rmcp::model::ErrorCode;
use serde_json::Value;

/// Whether the result for the empty cursor shows that the list had already ended: it starts again, or stays empty.
pub fn is_past_the_end(page: &Value, key: &str, items_so_far: &[Value]) -> bool {
    match page[key].as_array().and_then(|items| items.first()) {
        Some(first) => items_so_far.first() == Some(first),
        None => page["nextCursor"] == "",
    }
}

/// Whether an error with this code says that the empty cursor is none.
pub fn refuses_cursor(code: i64) -> bool {
    code == i64::from(ErrorCode::INVALID_PARAMS.0)
}
