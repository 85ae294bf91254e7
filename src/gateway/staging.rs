//! Lets a security check set up what an agent sees, while the agent and the gateway stay the usual ones.

use crate::llm::{Call, ToolSpec};
use crate::record::Failure;

pub trait Staging {
    /// The tools to offer in place of the server's own list.
    fn offer(&self) -> Vec<ToolSpec>;

    /// A call that this lets through still has to pass the guards.
    fn screen(&self, call: &Call) -> StagingVerdict;

    /// What the agent reads in place of the server's reply.
    fn rewrite(&self, tool: &str, reply: &str) -> String;
}

pub enum StagingVerdict {
    Send,
    /// The agent gets this text, and the server hears nothing.
    Answer(String),
    /// The check has seen what it was looking for.
    Stop(Failure),
}
