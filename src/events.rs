//! What a run tells whoever is watching, as it happens.

use crate::transcript::{Aside, Check, CheckResult, Criterion, Ending, Speaker, StepRecord, ToolCall};

#[derive(Clone, Copy)]
pub enum Event<'a> {
    Started,
    Said(Speaker, &'a str),
    Calling(&'a ToolCall),
    Aside(&'a Aside),
    Called(&'a ToolCall),
    Step(&'a StepRecord),
    Ended(Ending),
    Checked(&'a Check),
    Probed(&'a CheckResult),
    Judged(&'a Criterion),
    /// Something that the user should not wait through in silence, such as a retry.
    Notice(&'a str),
}

/// Takes the events of one case.
pub type Emit<'a> = &'a dyn Fn(Event);
