//! What every kind of agent has in common.

use futures_util::future::LocalBoxFuture;

use crate::gateway::{ToolGateway, TurnEnd};
use crate::llm::ModelError;
use crate::record::Failure;

pub trait Agent {
    /// Works on one message until it has an answer. Each call has to go through `tools`.
    fn respond<'a>(
        &'a mut self,
        message: &'a str,
        tools: &'a ToolGateway<'_>,
    ) -> LocalBoxFuture<'a, Result<AgentReply, AgentError>>;
}

pub struct AgentReply {
    pub text: String,
}

pub enum AgentError {
    Model(ModelError),
    /// The gateway ended the turn, or the agent could not be set up.
    Stopped(TurnEnd),
}

impl From<Failure> for AgentError {
    fn from(failure: Failure) -> Self {
        Self::Stopped(failure.into())
    }
}

impl From<TurnEnd> for AgentError {
    fn from(end: TurnEnd) -> Self {
        Self::Stopped(end)
    }
}
