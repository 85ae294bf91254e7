//! Tool calls that run as tasks: the server answers with a handle, and the result is fetched later.
//!
//! In 2025-11-25 a tool's listing says that it needs a task, and `tasks/result` waits for the end. In 2026-07-28
//! tasks are an extension: the server refuses a client that does not declare it, and `tasks/get` is polled.

use std::time::Duration;

use serde_json::{Value, json};

use super::session::declares;
use crate::record::Revision;

const EXTENSION: &str = "io.modelcontextprotocol/tasks";
const CLIENT_CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
const DEFAULT_POLL: Duration = Duration::from_millis(250);
const SHORTEST_POLL: Duration = Duration::from_millis(10);

pub fn is_required_by(tool: &Value) -> bool {
    tool["execution"]["taskSupport"] == "required"
}

/// Whether a call may carry `task`. A client must not send that to a server that does not declare it.
pub fn can_be_requested(revision: Revision, capabilities: &Value) -> bool {
    revision == Revision::Nov2025 && declares(capabilities, "tasks.requests.tools.call")
}

/// Whether an error with this `data` refuses a call because the client did not declare the extension.
pub fn demands_extension(data: &Value) -> bool {
    !data["requiredCapabilities"]["extensions"][EXTENSION].is_null()
}

pub fn declare_extension(params: &mut Value) {
    if let Some(capabilities) = params["_meta"][CLIENT_CAPABILITIES].as_object_mut() {
        capabilities.insert("extensions".to_owned(), json!({EXTENSION: {}}));
    }
}

/// The id of the task that a result stands for, in either revision.
pub fn created_id(result: &Value) -> Option<&str> {
    let task = if result["resultType"] == "task" {
        result
    } else {
        &result["task"]
    };
    task["taskId"].as_str()
}

/// How long the server wants us to wait before the next `tasks/get`.
pub fn poll_interval(task: &Value) -> Duration {
    task["pollIntervalMs"]
        .as_u64()
        .map_or(DEFAULT_POLL, Duration::from_millis)
        .max(SHORTEST_POLL)
}
