//! Finds where a server asks the user for something.

use serde_json::Value;

use crate::mcp::verbatim::Frame;

/// The `elicitation/create` requests in a frame: those in an `input_required` result, or the frame itself.
pub fn requests_in(frame: &Frame) -> Vec<&Value> {
    let mut requests = Vec::new();
    if let Some(in_result) = frame.json["result"]["inputRequests"].as_object() {
        requests.extend(in_result.values());
    }
    requests.push(&frame.json);
    requests.retain(|request| request["method"] == "elicitation/create");
    requests
}
