//! The built-in agent: a model that calls tools until it has an answer.

use futures_util::future::LocalBoxFuture;
use serde_json::json;

use super::interface::{Agent, AgentError, AgentReply};
use super::tool_result;
use crate::gateway::{Activity, ToolGateway, TurnEnd};
use crate::llm::prompts::Prompt;
use crate::llm::{Message, Reply, Request, Reuse, SystemPrompt, ToolOffer, ToolSpec};
use crate::record::{Event, Failure, Role, Speaker};

pub struct ModelAgent {
    /// Without it, each turn starts afresh.
    keeps_context: bool,
    /// For one turn. `max_tool_calls` bounds them too.
    max_requests: usize,
    reuse: Reuse,
    system_prompt: Option<SystemPrompt>,
    offer: Option<ToolOffer>,
    history: Vec<Message>,
}

impl ModelAgent {
    pub fn new(keeps_context: bool) -> Self {
        Self {
            keeps_context,
            max_requests: usize::MAX,
            reuse: Reuse::Conversation,
            system_prompt: None,
            offer: None,
            history: Vec::new(),
        }
    }

    /// For a case that ends at the model's first reply, so that no request repeats its message.
    pub fn for_one_request() -> Self {
        Self {
            reuse: Reuse::Opening,
            ..Self::new(false)
        }
    }

    pub fn with_max_requests(self, max_requests: usize) -> Self {
        Self { max_requests, ..self }
    }

    async fn run_turn(&mut self, message: &str, tools: &ToolGateway<'_>) -> Result<AgentReply, AgentError> {
        if !self.keeps_context {
            self.forget();
        }
        self.refresh_offer(tools).await?;
        self.history.push(Message::User(message.to_owned()));
        for _ in 0..self.max_requests {
            let reply = self.ask_model(tools).await?;
            if !reply.text.is_empty() || reply.calls.is_empty() {
                (tools.context.emit)(Event::Said(Speaker::Agent, &reply.text));
            }
            if reply.calls.is_empty() {
                let answer = AgentReply {
                    text: reply.text.clone(),
                };
                self.history.push(Message::Assistant(reply));
                return Ok(answer);
            }
            self.make_calls(reply, tools).await?;
            self.refresh_offer(tools).await?;
        }
        Err(Failure::error(format!("the agent had not answered after {} rounds", self.max_requests)).into())
    }

    fn forget(&mut self) {
        self.history.clear();
        if let Some(offer) = &mut self.offer {
            offer.since_message = 0;
        }
    }

    async fn refresh_offer(&mut self, tools: &ToolGateway<'_>) -> Result<(), Failure> {
        let specs = tools.list().await?;
        if self.is_on_offer(&specs) {
            return Ok(());
        }
        let specs = tools.context.session.in_steady_order(specs);
        if self.is_on_offer(&specs) {
            return Ok(());
        }
        if specs.is_empty() {
            tools
                .state
                .warn("the agent has no tools: the server offers none".to_owned());
        }
        let mut offer = tools.context.session.offer(specs);
        offer.since_message = self.history.len();
        for warning in offer.warnings.drain(..) {
            tools.state.warn(warning);
        }
        self.offer = Some(offer);
        Ok(())
    }

    fn is_on_offer(&self, specs: &[ToolSpec]) -> bool {
        self.offer.as_ref().is_some_and(|offer| offer.originals().eq(specs))
    }

    async fn ask_model(&mut self, tools: &ToolGateway<'_>) -> Result<Reply, AgentError> {
        let system_prompt = match &mut self.system_prompt {
            Some(rendered) => rendered,
            unset => unset.insert(render_system_prompt(tools)?),
        };
        tools.state.begin(Activity::WaitingForModel(Role::Agent));
        let request = Request {
            tools: self.offer.as_ref(),
            reuse: self.reuse,
            ..Request::new(system_prompt, &self.history)
        };
        tools
            .context
            .session
            .ask(Role::Agent, request)
            .await
            .map_err(AgentError::Model)
    }

    /// One after the other, since tools share state.
    async fn make_calls(&mut self, reply: Reply, tools: &ToolGateway<'_>) -> Result<(), TurnEnd> {
        let mut said_before = if reply.text.is_empty() {
            None
        } else {
            Some(reply.text.clone())
        };
        let mut results = Vec::new();
        for call in &reply.calls {
            let outcome = tools.call(call, said_before.take()).await?;
            results.push(tool_result::for_model(&call.id, &outcome));
        }
        self.history.push(Message::Assistant(reply));
        self.history.push(Message::Results(results));
        Ok(())
    }
}

impl Agent for ModelAgent {
    fn respond<'a>(
        &'a mut self,
        message: &'a str,
        tools: &'a ToolGateway<'_>,
    ) -> LocalBoxFuture<'a, Result<AgentReply, AgentError>> {
        Box::pin(self.run_turn(message, tools))
    }
}

fn render_system_prompt(tools: &ToolGateway<'_>) -> Result<SystemPrompt, Failure> {
    let servers = tools.instructions();
    let values = json!({"several": servers.len() > 1, "servers": servers});
    let own_prompt = tools.context.session.system_prompt(Role::Agent);
    tools
        .context
        .prompts
        .render(Prompt::Agent, own_prompt, &values)
        .map_err(Failure::error)
}
