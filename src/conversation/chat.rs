//! A conversation in which a person plays the user.

use super::agent::Agent;
use super::{TrialContext, TrialState};
use crate::record::{Failure, Trial};
use crate::suite::file::{Late, Variables};
use crate::suite::{Caller, Dialogue};

pub struct Chat<'a> {
    scene: TrialState<'a>,
    agent: Agent,
}

impl<'a> Chat<'a> {
    pub fn new(setting: TrialContext<'a>, variables: Variables, caller: Caller) -> Self {
        Self {
            scene: TrialState::new(setting, variables, Some(Late::fixed(caller))),
            agent: Agent::new(Dialogue::default(), Default::default()),
        }
    }

    /// The turn as a trial of its own, also if it was cut short.
    pub async fn say(&mut self, message: &str) -> (Trial, Result<(), Failure>) {
        let outcome = self.scene.say(&mut self.agent, message, None).await;
        (std::mem::take(&mut self.scene.trial), outcome)
    }
}
