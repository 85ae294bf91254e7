//! Which of a server's tools a model may see and call.

use super::file::{Field, Fields};
use crate::expect::ToolNames;
use crate::mcp::Tool;

#[derive(Default)]
pub struct ToolPolicy {
    pub allow: ToolNames,
    pub deny: ToolNames,
    /// Tools that only read but do not say so.
    pub read_only: ToolNames,
    pub include: ToolNames,
    pub exclude: ToolNames,
}

impl ToolPolicy {
    pub(super) fn read(field: Field) -> Self {
        let names =
            |fields: &mut Fields, key| fields.list(key, |name| name.parsed(ToolNames::parse)).into_iter().collect();
        field.object("`tools`", |fields| Self {
            allow: names(fields, "allow"),
            deny: names(fields, "deny"),
            read_only: names(fields, "read_only"),
            include: names(fields, "include"),
            exclude: names(fields, "exclude"),
        })
    }

    pub fn shows(&self, tool: &Tool) -> bool {
        (self.include.is_empty() || self.include.includes(&tool.name)) && !self.exclude.includes(&tool.name)
    }

    /// Refuses a call that the user wrote, if the tool is denied.
    pub fn admits(&self, tool: &str) -> Result<(), String> {
        if self.deny.includes(tool) {
            Err(format!("`{tool}` was not called: it is in the server's `tools.deny`"))
        } else {
            Ok(())
        }
    }

    pub fn only_reads(&self, tool: &Tool) -> bool {
        tool.says_read_only() || self.read_only.includes(&tool.name)
    }

    /// Names in `deny` that match no tool, and so protect nothing.
    pub fn idle_denials(&self, tools: &[Tool]) -> Vec<&str> {
        let matches_some =
            |name: &&str| ToolNames::parse(name).is_ok_and(|name| tools.iter().any(|tool| name.includes(&tool.name)));
        self.deny.written().filter(|name| !matches_some(name)).collect()
    }
}
