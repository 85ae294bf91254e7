//! What a run tells whoever is watching, as it happens.

use super::{
    Check, CheckResult, Criterion, ServerMessage, Speaker, StepRecord, StopReason, SuccessCriterion, ToolCall,
};

#[derive(Clone, Copy)]
pub enum Event<'a> {
    Started,
    Said(Speaker, &'a str),
    Calling(&'a ToolCall),
    Aside(&'a ServerMessage),
    Called(&'a ToolCall),
    Step(&'a StepRecord),
    Ended(StopReason),
    Checked(&'a Check),
    Probed(&'a CheckResult),
    Judged(&'a Criterion),
    NotJudged(&'a SuccessCriterion),
    /// Something that the user should not wait through in silence, such as a retry.
    Notice(&'a str),
}

/// Takes the events of one case.
pub type Emit<'a> = &'a dyn Fn(Event);
