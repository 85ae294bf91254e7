//! The turns between the simulated user and the agent.

use super::agent::Agent;
use super::user::Persona;
use super::{TrialState, user};
use crate::llm::prompts::Prompt;
use crate::llm::{ModelError, Request};
use crate::record::{Failure, Role, StopReason};
use crate::suite::file::Late;

impl TrialState<'_> {
    pub(super) async fn converse(
        &mut self,
        agent: &mut Agent,
        opening: &Late<String>,
        facts: Option<&Late<String>>,
    ) -> Result<(), Failure> {
        let mut message = self.bind(opening)?.to_string();
        let facts = facts.map(|facts| self.bind(facts)).transpose()?.unwrap_or_default();
        let persona = Persona::new(&message, &facts, &agent.dialogue);
        let system = self
            .setting
            .prompts
            .render(Prompt::User, self.setting.session.system_prompt(Role::User), &persona.0)
            .map_err(Failure::error)?;
        agent.persona = Some(persona);
        let (mut ending, mut sent) = (None, 0);
        while !message.is_empty() {
            self.say(agent, &message, None).await?;
            sent += 1;
            ending = ending.or(if sent == agent.dialogue.max_turns {
                Some(StopReason::MaxTurns)
            } else {
                (user::stalled_turns(&self.trial.turns) > agent.dialogue.patience.stalled_turns())
                    .then_some(StopReason::OutOfPatience)
            });
            if ending.is_some() {
                break;
            }
            (message, ending) = self.hear_user(&system).await?;
            agent.was_dismissed = ending.is_some() && !message.is_empty();
        }
        self.trial.completion_reason = ending;
        ending.into_iter().for_each(|ending| (self.setting.emit)(crate::record::Event::Ended(ending)));
        Ok(())
    }

    async fn hear_user(&mut self, system: &str) -> Result<(String, Option<StopReason>), Failure> {
        "waiting for the simulated user's model".clone_into(&mut self.doing);
        let history = user::history(&self.trial.turns);
        for _ in 0..2 {
            let reply = match self.setting.session.ask(Role::User, Request::new(system, &history)).await {
                Ok(reply) => reply,
                Err(ModelError::Empty) => continue,
                Err(error) => return Err(self.model_broke(Role::User, &error)),
            };
            // A recording was accepted when it was made, and would only say the same again.
            if let Some(sign) = user::slip(&reply, &self.trial.turns).filter(|_| !self.setting.session.is_replayed()) {
                self.trial.completion_reason = Some(StopReason::UserLeftRole);
                return Err(Failure::error(format!("{}: {sign}", StopReason::UserLeftRole.describe())));
            }
            match user::read(&reply.text) {
                ("", None) => {}
                (message, ending) => return Ok((message.to_owned(), ending)),
            }
        }
        Err(self.model_broke(Role::User, &ModelError::Failed("its message was empty twice".to_owned())))
    }
}
