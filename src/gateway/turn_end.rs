//! Why the gateway ends an agent's turn before the agent has answered.

use crate::record::{Failure, StopReason};

#[derive(Debug, thiserror::Error)]
pub enum TurnEnd {
    /// The turn's rules ask for no more than its first call, which is recorded and was not sent.
    #[error("{}", StopReason::FirstReply.describe())]
    AtFirstCall,
    #[error("{}", .0.message)]
    Failed(Failure),
}

impl From<Failure> for TurnEnd {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}
