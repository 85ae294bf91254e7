//! The agent that plays a case's `reference`. With nothing to play, it is the agent that does nothing.

use std::collections::VecDeque;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use serde_json::Value;

use super::interface::{Agent, AgentError, AgentReply};
use crate::gateway::{ToolGateway, ToolOutcome, TurnEnd};
use crate::llm::Call;
use crate::record::{Event, Failure, Speaker, View};
use crate::suite::file::Late;
use crate::suite::{ReferenceCall, ReferenceMove};
use crate::util::{secrets, text};

const MAX_SHOWN_CHARS: usize = 300;

#[derive(Default)]
pub struct ReferenceAgent {
    moves: VecDeque<Late<ReferenceMove>>,
    /// Kept from the trial's variables, since `verify` has to hold for agents that save nothing.
    saved: Vec<(String, Value)>,
}

impl ReferenceAgent {
    pub fn new(moves: &[Late<ReferenceMove>]) -> Self {
        Self {
            moves: moves.iter().cloned().collect(),
            saved: Vec::new(),
        }
    }

    /// Makes the calls up to the next reply.
    async fn play_turn(&mut self, tools: &ToolGateway<'_>) -> Result<AgentReply, AgentError> {
        let mut text = String::new();
        while let Some(written) = self.moves.pop_front() {
            let variables = tools.state.variables().with_values(self.saved.clone());
            match &*written.bind(&variables).map_err(Failure::error)? {
                ReferenceMove::Call(call) => self.make_call(call, tools).await?,
                ReferenceMove::Reply(reply) => {
                    text = secrets::without_credentials(reply).into_owned();
                    break;
                }
            }
        }
        (tools.context.emit)(Event::Said(Speaker::Agent, &text));
        Ok(AgentReply { text })
    }

    async fn make_call(&mut self, call: &ReferenceCall, tools: &ToolGateway<'_>) -> Result<(), TurnEnd> {
        let offered = tools.list().await?;
        let name = tools.offered.offered_name(&call.tool);
        let arguments = match offered.iter().find(|tool| tool.name == name) {
            Some(tool) => call.arguments.fitting(&tool.schema),
            None => call.arguments.value.clone(),
        };
        let request = Call {
            id: String::new(),
            name,
            arguments,
        };
        let outcome = tools.call(&request, None).await?;
        if let Some(error) = &outcome.error
            && !call.allows_error
        {
            let error = text::excerpt(error, MAX_SHOWN_CHARS);
            let failure = Failure::failed(format!("the reference's call of `{}` failed: {error}", call.tool));
            return Err(failure.at(&call.at).into());
        }
        Ok(self.save_values(call, &outcome)?)
    }

    fn save_values(&mut self, call: &ReferenceCall, outcome: &ToolOutcome) -> Result<(), Failure> {
        let view = View::of_result(outcome.result.clone().unwrap_or_default(), Duration::ZERO);
        for (name, saved) in &call.save {
            let Some(value) = saved.pick(&view) else {
                let result = text::excerpt(&outcome.text(), MAX_SHOWN_CHARS);
                let message = format!("the reference cannot save `{name}` from {} of: {result}", saved.path);
                return Err(Failure::failed(message).at(&call.at));
            };
            self.saved.push((name.clone(), value));
        }
        Ok(())
    }
}

impl Agent for ReferenceAgent {
    fn respond<'a>(
        &'a mut self,
        _message: &'a str,
        tools: &'a ToolGateway<'_>,
    ) -> LocalBoxFuture<'a, Result<AgentReply, AgentError>> {
        Box::pin(self.play_turn(tools))
    }
}
