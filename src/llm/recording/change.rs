//! The ways in which a live trial can differ from its recording, and what each means for a replay.

use crate::record::Role;

/// A difference that the recorded replies may depend on, so that they vouch for no pass.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Change {
    #[error("the server's instructions differ from the recording:\n{diff}")]
    Instructions { diff: String },
    /// Format 1 does not tell a prompt from the instructions and facts in it.
    #[error("the prompt or the server's instructions differ from the recording:\n{diff}")]
    RenderedPrompt { diff: String },
    #[error("the tool `{tool}` differs from the recording:\n{diff}")]
    Tool { tool: String, diff: String },
    #[error("the recording calls `{tool}`, which is no longer offered")]
    ToolGone { tool: String },
    #[error("the result of `{tool}` differs from the recording:\n{diff}")]
    Result { tool: String, diff: String },
    #[error("what the {role} is given differs from the recording:\n{diff}")]
    Given { role: Role, diff: String },
    #[error("the recording has no further reply of the {0}")]
    NoReplyLeft(Role),
    #[error("the case ended before the recording did, which has more replies of the {0}")]
    RepliesLeft(Role),
    #[error("its judge passed a criterion without the evidence that is needed now; the right `kind` may mend that too")]
    PassBeforeKinds,
}

impl Change {
    /// Whether the recorded calls still make sense after it, and can be tried on the server.
    pub fn lets_play_on(&self) -> bool {
        !matches!(self, Self::Given { .. } | Self::NoReplyLeft(_) | Self::RepliesLeft(_))
    }

    pub fn is_of_result(&self) -> bool {
        matches!(self, Self::Result { .. })
    }
}

/// A difference that leaves the recording in force, although a live model might act on it.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum HarmlessChange {
    #[error("the {0}'s `system_prompt`")]
    OwnPrompt(Role),
    #[error("the uncalled tool `{0}`")]
    UncalledTool(String),
}

/// How well a recording fitted the trial that played it.
#[derive(Clone, Default)]
pub struct Fit {
    pub changes: Vec<Change>,
    pub harmless_changes: Vec<HarmlessChange>,
    /// Whether the recorded trial passed. Format 1 does not say.
    pub had_passed: Option<bool>,
    /// A tool that now gives an error where the recorded judge quoted its result.
    pub lost_evidence: Option<String>,
    /// A request went unanswered because of `changes`.
    pub broke_off: bool,
}

impl Fit {
    pub(super) fn note(&mut self, change: Change) {
        if !self.changes.contains(&change) {
            self.changes.push(change);
        }
    }

    pub(super) fn note_harmless(&mut self, change: HarmlessChange) {
        if !self.harmless_changes.contains(&change) {
            self.harmless_changes.push(change);
        }
    }
}
