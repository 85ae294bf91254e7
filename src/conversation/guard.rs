//! Decides which of a model's calls reach the server. The data behind it may be real.

use crate::expect::{CallPattern, ToolExpectations, ToolNames};
use crate::mcp::Tool;
use crate::suite::ToolPolicy;
use crate::transcript::ToolCall;

#[derive(Default)]
pub struct Guard {
    pub read_only: bool,
    pub allow: ToolNames,
}

/// Why a call is held back, and how to let it through.
pub struct Refusal {
    pub reason: &'static str,
    pub remedy: Option<String>,
}

impl Guard {
    pub fn refusal(
        &self,
        tool: &Tool,
        call: &ToolCall,
        policy: &ToolPolicy,
        expected: &[&ToolExpectations],
    ) -> Option<Refusal> {
        let name = &tool.name;
        let is_wanted = || {
            expected
                .iter()
                .flat_map(|expected| &expected.called)
                .any(|pattern: &CallPattern| pattern.names(call) && pattern.times != Some(0))
        };
        let is_allowed =
            || policy.allow.includes(name) || self.allow.includes(name) || self.allow.includes(&call.qualified_name());
        let (reason, remedy) = if policy.deny.includes(name) {
            ("this tool is denied", Some("take it out of the server's `tools.deny`".to_owned()))
        } else if expected.iter().flat_map(|expected| &expected.never).any(|pattern| pattern.matches(call)) {
            ("this call is not allowed here", None)
        } else if self.read_only && !policy.only_reads(tool) {
            (
                "only tools that read are allowed",
                Some("drop --read-only, or list it under the server's `tools.read_only`".to_owned()),
            )
        } else if policy.classify_call(tool, &call.input_params).effect == crate::effect::Effect::Destroys && !is_allowed() && !is_wanted() {
            (
                "this tool is destructive and has not been allowed",
                Some(format!(
                    "pass --allow-tool {name}, or list it under the server's `tools.allow` or the case's `expect_tools.called`"
                )),
            )
        } else {
            return None;
        };
        Some(Refusal { reason, remedy })
    }
}
