//! The turns of any agent: it records them, and holds their calls to what the case expects.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use super::interface::{Agent, AgentError};
use super::model_agent::ModelAgent;
use crate::expect::ToolExpectations;
use crate::gateway::{FormFiller, ToolGateway, TurnRules};
use crate::record::{Check, Event, Failure, Role, Speaker, Turn};
use crate::suite::Dialogue;
use crate::util::secrets;

pub struct Chat<'a> {
    pub gateway: &'a ToolGateway<'a>,
    agent: Box<dyn Agent>,
    /// The case's own, which hold in every turn.
    expected: Arc<ToolExpectations>,
    max_tool_calls: usize,
    /// Who answers when a server shows the user a form.
    pub form_filler: Option<Rc<dyn FormFiller>>,
}

impl<'a> Chat<'a> {
    pub fn new(
        gateway: &'a ToolGateway<'a>,
        agent: Box<dyn Agent>,
        expected: Arc<ToolExpectations>,
        max_tool_calls: usize,
    ) -> Self {
        Self {
            gateway,
            agent,
            expected,
            max_tool_calls,
            form_filler: None,
        }
    }

    pub fn with_built_in_agent(
        gateway: &'a ToolGateway<'a>,
        dialogue: &Dialogue,
        expected: Arc<ToolExpectations>,
    ) -> Self {
        let agent = ModelAgent::new(dialogue.context_persistence);
        Self::new(gateway, Box::new(agent), expected, dialogue.max_tool_calls)
    }

    /// Gives the agent one message, and lets it work until it answers.
    pub async fn say(&mut self, message: &str, of_step: Option<&Arc<ToolExpectations>>) -> Result<(), Failure> {
        let gateway = self.gateway;
        let state = &gateway.state;
        let mut expected = vec![self.expected.clone()];
        expected.extend(of_step.cloned());
        let rules = TurnRules {
            expected,
            max_calls: self.max_tool_calls,
            form_filler: self.form_filler.clone(),
        };
        gateway.begin_turn(rules).await?;

        gateway.context.session.note_values(state.variables().trial_values());
        let message = secrets::without_credentials(message);
        (gateway.context.emit)(Event::Said(Speaker::User, &message));
        let reply_index = self.open_turns(&message);

        let started = Instant::now();
        let responded = self.agent.respond(&message, gateway).await;
        state.trial().turns[reply_index].duration_seconds = started.elapsed().as_secs_f64();
        let reply = responded.map_err(|error| match error {
            AgentError::Model(error) => state.model_failed(Role::Agent, &error),
            AgentError::Stopped(failure) => failure,
        })?;
        state.trial().turns[reply_index].message = reply.text;
        Ok(())
    }

    /// Records the user's message, and an empty reply for the gateway to add calls to. Returns the reply's index.
    fn open_turns(&self, message: &str) -> usize {
        let mut trial = self.gateway.state.trial();
        let turn_number = trial.turns.last().map_or(1, |turn| turn.turn_number + 1);
        for (speaker, message) in [(Speaker::User, message), (Speaker::Agent, "")] {
            trial.turns.push(Turn {
                turn_number,
                speaker,
                message: message.to_owned(),
                timestamp: jiff::Timestamp::now(),
                ..Turn::default()
            });
        }
        trial.turns.len() - 1
    }

    /// Holds all calls to the case's expectations.
    pub fn check_all_calls(&self) -> Vec<Check> {
        self.check_calls(&self.expected, 0)
    }

    /// Checks the calls from the turn at index `first_turn` on, and records which expected ones are missing.
    pub fn check_calls(&self, expected: &ToolExpectations, first_turn: usize) -> Vec<Check> {
        let offered = self.gateway.names_ever_offered();
        let mut trial = self.gateway.state.trial();
        for warning in expected.warnings(&offered) {
            trial.warn(warning);
        }
        if let Some(name) = expected.misspelt_name(&offered) {
            trial.misspelling = Some(format!("the server has no tool `{}`; {}", name.written, name.advice));
        }
        let calls: Vec<_> = trial.turns[first_turn..]
            .iter()
            .flat_map(|turn| &turn.tool_calls)
            .collect();
        let checks = expected.check(&calls, &offered);
        let missed = expected.missed(&calls, &offered, |name| self.gateway.only_reads(name));
        let confusions = expected.confusions(&calls, &missed);
        trial.missed.extend(missed);
        trial.confusions.extend(confusions);
        checks
    }
}
