//! An external agent in one trial. It starts with the first message, and ends when it is dropped.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use futures_util::future::LocalBoxFuture;

use super::acp::{AcpConversation, Connection};
use super::error::ExternalError;
use super::own::{Channel, OwnConversation};
use super::profile::{AgentKind, Profile};
use super::program::{Program, turn_to_start};
use super::relay::Relay;
use crate::agent::interface::{Agent, AgentError, AgentReply};
use crate::gateway::{Activity, ToolGateway, TurnEnd};
use crate::record::{AgentProgram, Event, Failure, ModelRequestRecord, Role, Speaker, StopReason, Usage};

const EXCUSED_AT_A_TIME: Duration = Duration::from_millis(50);

/// All that it takes to start an agent.
pub struct Setup {
    /// As `--agent` has it.
    pub name: String,
    pub profile: Profile,
    /// Those of the profile's keys that are set, with their values.
    pub keys: Vec<(String, String)>,
    /// What its program has said of itself.
    pub introduction: OnceLock<AgentProgram>,
}

pub struct Conversation {
    setup: Arc<Setup>,
    /// Without it, each turn starts afresh.
    keeps_context: bool,
    running: Option<Running>,
}

enum Running {
    Acp(Box<AcpConversation>),
    Own(Box<OwnConversation>),
}

impl Conversation {
    pub fn new(setup: Arc<Setup>, keeps_context: bool) -> Self {
        Self {
            setup,
            keeps_context,
            running: None,
        }
    }

    async fn run_turn(&mut self, message: &str, gateway: &ToolGateway<'_>) -> Result<String, ExternalError> {
        // Taken out, so that a turn that fails or is cut off ends the program at once.
        let mut running = match self.running.take() {
            Some(running) => running,
            None => self.start_off_the_clock(gateway).await?,
        };
        let timestamp = jiff::Timestamp::now();
        let started = Instant::now();
        let (answer, usage) = match &mut running {
            Running::Acp(acp) => (acp.turn(message, gateway).await, std::mem::take(&mut acp.usage)),
            Running::Own(own) => (own.turn(message, gateway).await, std::mem::take(&mut own.usage)),
        };
        gateway.context.session.note_request(ModelRequestRecord {
            role: Role::Agent,
            model: self.setup.name.clone(),
            timestamp,
            usage: Usage {
                requests: 1,
                seconds: (started.elapsed().as_secs_f64() - seconds_in_calls(gateway)).max(0.0),
                ..usage
            },
        });
        let answer = answer?;
        if answer.trim().is_empty() && !spoke_before_a_call(gateway) {
            return Err(ExternalError::Silent);
        }
        (gateway.context.emit)(Event::Said(Speaker::Agent, &answer));
        if self.keeps_context {
            self.running = Some(running);
        }
        Ok(answer)
    }

    /// A suite's time limits are about the conversation. A program's start has a limit of its own.
    async fn start_off_the_clock(&self, gateway: &ToolGateway<'_>) -> Result<Running, ExternalError> {
        let excusing = async {
            loop {
                gateway.context.session.clock.wait(EXCUSED_AT_A_TIME).await;
            }
        };
        tokio::select! {
            biased;
            running = self.start(gateway) => running,
            never = excusing => never,
        }
    }

    async fn start(&self, gateway: &ToolGateway<'_>) -> Result<Running, ExternalError> {
        gateway.state.begin(Activity::StartingAgent);
        let relay = Relay::open(gateway).await?;
        let keys = &self.setup.keys;
        let channel = match &self.setup.profile.kind {
            AgentKind::Acp(command, settings) => {
                let waiting = gateway.context.session.clock.asking();
                let _starting = turn_to_start().await;
                drop(waiting);
                let program = Program::start(command, keys, relay.names())?;
                let connection = Connection::new(program, command, settings);
                let conversation = AcpConversation::open(connection, relay, gateway).await?;
                return Ok(Running::Acp(Box::new(conversation)));
            }
            AgentKind::Lines(command) => Channel::Lines(Box::new(Program::start(command, keys, relay.names())?)),
            AgentKind::Http(endpoint) => Channel::Http(endpoint.clone()),
        };
        Ok(Running::Own(Box::new(OwnConversation::new(channel, relay))))
    }

    fn turn_end(&self, error: ExternalError, gateway: &ToolGateway<'_>) -> TurnEnd {
        if let ExternalError::Stopped(end) = error {
            return end;
        }
        let mut trial = gateway.state.trial();
        trial.completion_reason.get_or_insert(StopReason::ModelError);
        Failure::error(format!("the agent `{}` {error}", self.setup.name)).into()
    }
}

/// Of the turn under way.
fn seconds_in_calls(gateway: &ToolGateway<'_>) -> f64 {
    let trial = gateway.state.trial();
    let calls = trial.turns.last().into_iter().flat_map(|turn| &turn.tool_calls);
    calls.map(|call| call.execution_time_ms / 1000.0).sum()
}

fn spoke_before_a_call(gateway: &ToolGateway<'_>) -> bool {
    let trial = gateway.state.trial();
    trial.turns.last().is_some_and(|turn| !turn.visible_text().is_empty())
}

impl Agent for Conversation {
    fn respond<'a>(
        &'a mut self,
        message: &'a str,
        tools: &'a ToolGateway<'_>,
    ) -> LocalBoxFuture<'a, Result<AgentReply, AgentError>> {
        Box::pin(async move {
            match self.run_turn(message, tools).await {
                Ok(text) => Ok(AgentReply { text }),
                Err(error) => Err(self.turn_end(error, tools).into()),
            }
        })
    }
}
