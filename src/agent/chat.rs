//! The turns of any agent: it records them, and holds their calls to what the case expects.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use super::interface::{Agent, AgentError};
use super::model_agent::ModelAgent;
use crate::expect::{Observed, ToolExpectations};
use crate::gateway::{FormFiller, ToolGateway, TurnEnd, TurnRules};
use crate::record::{Check, Event, Failure, Role, Speaker, Turn};
use crate::suite::Dialogue;
use crate::util::secrets;

pub struct Chat<'a> {
    pub gateway: &'a ToolGateway<'a>,
    agent: Box<dyn Agent>,
    /// The case's own, which hold in every turn.
    expected: Arc<ToolExpectations>,
    /// The suite's, which do too.
    pub of_suite: Arc<ToolExpectations>,
    /// Those of the `say` steps so far.
    of_steps: Vec<Arc<ToolExpectations>>,
    max_tool_calls: usize,
    /// A turn ends, without an answer, at a call that is then not sent.
    pub stops_at_first_call: bool,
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
            of_suite: Arc::default(),
            of_steps: Vec::new(),
            max_tool_calls,
            stops_at_first_call: false,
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
        let mut expected = vec![self.expected.clone(), self.of_suite.clone()];
        self.of_steps.extend(of_step.cloned());
        expected.extend(of_step.cloned());
        let rules = TurnRules {
            expected,
            max_calls: self.max_tool_calls,
            stops_at_first_call: self.stops_at_first_call,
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
        match responded {
            Ok(reply) => state.trial().turns[reply_index].message = reply.text,
            Err(AgentError::Stopped(TurnEnd::AtFirstCall)) => {}
            Err(AgentError::Stopped(TurnEnd::Failed(failure))) => return Err(failure),
            Err(AgentError::Model(error)) => return Err(state.model_failed(Role::Agent, &error)),
        }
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

    /// Holds all calls to the expectations of the case and its suite.
    pub fn check_all_calls(&self) -> Vec<Check> {
        let mut checks = self.check_calls(&self.expected, 0, &self.of_steps);
        checks.extend(self.check_calls(&self.of_suite, 0, &[]));
        checks
    }

    /// Holds the calls of the latest turn to a step's expectations.
    pub fn check_latest_calls(&self, expected: &ToolExpectations) -> Vec<Check> {
        let request_index = self.gateway.state.trial().turns.len().saturating_sub(2);
        self.check_calls(expected, request_index, &[])
    }

    /// Checks the calls from the turn at index `first_turn` on, and records what a failure's cause is found from.
    fn check_calls(
        &self,
        expected: &ToolExpectations,
        first_turn: usize,
        of_steps: &[Arc<ToolExpectations>],
    ) -> Vec<Check> {
        let offered = self.gateway.offered.names();
        let mut trial = self.gateway.state.trial();
        for warning in expected.warnings(&offered) {
            trial.warn(warning);
        }
        if let Some(name) = expected.misspelt_name(&offered) {
            trial.misspelling = Some(format!("the server has no tool `{}`; {}", name.written, name.advice));
        }
        let observed = Observed {
            turns: &trial.turns[first_turn..],
            offered: &offered,
            of_steps,
            only_reads: &|name| self.gateway.offered.only_reads(name),
            classify: &|call| self.gateway.offered.classify(call),
        };
        let findings = observed.hold_to(expected);
        findings.store_in(&mut trial)
    }
}
