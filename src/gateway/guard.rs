//! Decides which of a model's calls reach the server. The data behind it may be real.

use crate::expect::{ToolExpectations, ToolNames};
use crate::mcp::Tool;
use crate::record::{Effect, Hold, HoldReason, ToolCall};
use crate::suite::{IdleGuard, ToolPolicy};

const ALLOW_FLAG: &str = "--allow-tool";

#[derive(Default)]
pub struct Guard {
    pub read_only: bool,
    pub allow: ToolNames,
    /// The run has suites for different servers, so a name that one of them lacks may be for another.
    pub spans_servers: bool,
}

impl Guard {
    /// Refuses a flag that names none of the tools. Where `listed` is only a part of them, it refuses typos alone.
    pub fn check_names(&self, listed: &[&str], is_whole_list: bool) -> Result<(), IdleGuard> {
        if is_whole_list && !self.spans_servers {
            return IdleGuard::check_flag(ALLOW_FLAG, &self.allow, listed);
        }
        let typo = self
            .allow
            .unmatched(listed)
            .into_iter()
            .find(|name| name.near_miss.is_some());
        typo.map_or(Ok(()), |name| {
            Err(IdleGuard {
                guard: ALLOW_FLAG,
                name,
            })
        })
    }

    /// Why the call must not be sent, if that is so.
    pub fn hold(
        &self,
        tool: &Tool,
        call: &ToolCall,
        policy: &ToolPolicy,
        expected: &[&ToolExpectations],
    ) -> Option<Hold> {
        let classification = policy.classify_call(tool, &call.input_params);
        let wanted = || {
            let patterns = expected.iter().flat_map(|expected| expected.wanted());
            patterns.filter(|pattern| pattern.can_ask_for_destruction())
        };
        let is_forbidden = expected
            .iter()
            .flat_map(|expected| &expected.never)
            .any(|pattern| pattern.matches(call));
        let reason = if is_forbidden {
            HoldReason::Forbidden
        } else if policy.deny.includes(&tool.name) {
            HoldReason::Denied
        } else if self.read_only && !classification.is_declared_reading() {
            HoldReason::ReadOnlyRun
        } else if classification.effect != Effect::Destroys
            || self.allows(call, policy)
            || wanted().any(|pattern| pattern.matches(call))
        {
            return None;
        } else if wanted().any(|pattern| pattern.names(call)) {
            HoldReason::OtherArguments
        } else {
            HoldReason::NotAllowed
        };
        Some(Hold { reason, classification })
    }

    /// Whether some call of this tool could be sent.
    pub fn may_send(&self, tool: &Tool, call: &ToolCall, policy: &ToolPolicy, expected: &[&ToolExpectations]) -> bool {
        self.hold(tool, call, policy, expected)
            .is_none_or(|hold| hold.reason == HoldReason::OtherArguments)
    }

    fn allows(&self, call: &ToolCall, policy: &ToolPolicy) -> bool {
        policy.allow.includes(&call.tool_name)
            || self.allow.includes(&call.tool_name)
            || self.allow.includes(&call.qualified_name())
    }
}

/// Why an agent's call is not sent, in the words that the agent gets.
#[derive(Debug, thiserror::Error)]
pub(super) enum Refusal {
    #[error("not sent: too many calls in one turn")]
    TooManyCalls,
    #[error("unknown tool `{name}`; {advice}")]
    UnknownTool { name: String, advice: String },
    #[error("{0}")]
    Malformed(String),
    #[error("the call was not sent: {}", .0.for_model())]
    HeldBack(Hold),
}
