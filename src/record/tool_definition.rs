//! A tool as the agent was told of it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolDefinition {
    pub name: String,
    pub description: String,
    /// The schema of its arguments.
    pub arguments: Value,
}
