//! One session with a program. While we wait for it, we serve its calls.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use super::connection::{Connection, Heard};
use super::tokens;
use crate::agent::external::error::{Awaited, ExternalError};
use crate::agent::external::relay::{Relay, Request, stdio_server};
use crate::agent::external::speech::{Said, as_plain_text};
use crate::gateway::{Activity, ToolGateway};
use crate::record::{Role, StopReason, Usage};
use crate::util::text;

/// The list of tools takes a longer way to the program than the first message does.
const LIST_UNDER_WAY: Duration = Duration::from_millis(300);
/// And a call can overtake the words that came before it.
const WORDS_UNDER_WAY: Duration = Duration::from_secs(1);

pub struct AcpConversation {
    connection: Connection,
    relay: Relay,
    session_id: Value,
    said: Said,
    /// Calls that the program has told us of in this turn, and that have not reached the relay.
    announced_calls: usize,
    /// Of the turn under way.
    pub usage: Usage,
}

enum Arrival {
    Message(Value),
    Request(Request),
}

impl AcpConversation {
    /// Returns once the program has the tools.
    pub async fn open(connection: Connection, relay: Relay, gateway: &ToolGateway<'_>) -> Result<Self, ExternalError> {
        let mut conversation = Self {
            connection,
            relay,
            session_id: Value::Null,
            said: Said::default(),
            announced_calls: 0,
            usage: Usage::default(),
        };
        let deadline = Instant::now() + conversation.connection.settings.start_timeout;
        {
            let _waiting = gateway.context.session.clock.asking();
            conversation.connection.greet().await?;
        }
        let opened = timeout_at(deadline, conversation.open_session(gateway)).await;
        opened.unwrap_or_else(|_| Err(conversation.connection.slow_start(Awaited::Session)))?;
        let listed = timeout_at(deadline, conversation.wait_for_listing(gateway)).await;
        listed.unwrap_or_else(|_| Err(conversation.connection.slow_start(Awaited::ToolList)))?;
        // Nobody has asked it anything yet, so these are the program's words and not its model's.
        if let Some(notice) = conversation.said.take() {
            let notice = text::excerpt(&notice, 300);
            gateway.state.warn(format!("the agent said as it started: {notice}"));
        }
        Ok(conversation)
    }

    async fn open_session(&mut self, gateway: &ToolGateway<'_>) -> Result<(), ExternalError> {
        let mut servers = Vec::new();
        for (name, url) in self.relay.addresses() {
            servers.push(if self.connection.settings.relays_over_http {
                json!({"type": "http", "name": name, "url": url, "headers": []})
            } else {
                stdio_server(name, &url)?
            });
        }
        self.connection.ask_for_session(servers).await;
        self.session_id = self.result(gateway).await?["sessionId"].clone();
        if !self.session_id.is_string() {
            return Err(ExternalError::Incomplete {
                method: "session/new",
                field: "sessionId",
            });
        }
        if let Some(mode) = &self.connection.settings.mode {
            let params = json!({"sessionId": self.session_id, "modeId": mode});
            self.connection.send_request("session/set_mode", params).await;
            self.result(gateway).await?;
        }
        Ok(())
    }

    async fn wait_for_listing(&mut self, gateway: &ToolGateway<'_>) -> Result<(), ExternalError> {
        if self.relay.unlisted().is_none() {
            return Ok(());
        }
        while self.relay.unlisted().is_some() {
            let arrival = self.next(gateway).await?;
            self.handle(arrival, gateway).await?;
        }
        let settled = Instant::now() + LIST_UNDER_WAY;
        while let Ok(arrival) = timeout_at(settled, self.next(gateway)).await {
            self.handle(arrival?, gateway).await?;
        }
        Ok(())
    }

    pub async fn turn(&mut self, message: &str, gateway: &ToolGateway<'_>) -> Result<String, ExternalError> {
        let prompt = json!([{"type": "text", "text": as_plain_text(message)}]);
        let params = json!({"sessionId": self.session_id, "prompt": prompt});
        self.announced_calls = 0;
        gateway.state.begin(Activity::WaitingForModel(Role::Agent));
        self.connection.send_request("session/prompt", params).await;
        let result = self.result(gateway).await?;
        // A call that the program did not wait for was still made in this turn.
        while let Some(request) = self.relay.waiting() {
            self.relay.serve(request, gateway, &mut Said::default()).await?;
        }
        match result["stopReason"].as_str() {
            Some("end_turn") => Ok(self.said.take().unwrap_or_default()),
            Some(reason) => {
                if reason == "refusal" {
                    gateway.state.trial().completion_reason = Some(StopReason::Refusal);
                }
                Err(ExternalError::Unfinished(text::excerpt(reason, 60)))
            }
            None => Err(ExternalError::Incomplete {
                method: "session/prompt",
                field: "stopReason",
            }),
        }
    }

    /// The result of the last request.
    async fn result(&mut self, gateway: &ToolGateway<'_>) -> Result<Value, ExternalError> {
        loop {
            let arrival = self.next(gateway).await?;
            if let Some(result) = self.handle(arrival, gateway).await? {
                return Ok(result);
            }
        }
    }

    /// Messages come first, so that words before a call are heard before it.
    async fn next(&mut self, gateway: &ToolGateway<'_>) -> Result<Arrival, ExternalError> {
        let _waiting = gateway.context.session.clock.asking();
        tokio::select! {
            biased;
            message = self.connection.program.receive() => message.map(Arrival::Message),
            request = self.relay.next() => Ok(Arrival::Request(request)),
        }
    }

    async fn handle(&mut self, arrival: Arrival, gateway: &ToolGateway<'_>) -> Result<Option<Value>, ExternalError> {
        let request = match arrival {
            Arrival::Message(message) => return self.hear(message, gateway).await,
            Arrival::Request(request) => request,
        };
        let mut heard = Ok(None);
        if request.is_tool_call() {
            heard = self.wait_for_announcement(gateway).await;
        }
        // Also if the program has just failed, since the call may be one that the case forbids.
        self.relay.serve(request, gateway, &mut self.said).await?;
        heard
    }

    /// The announcement of a call follows all words before it.
    async fn wait_for_announcement(&mut self, gateway: &ToolGateway<'_>) -> Result<Option<Value>, ExternalError> {
        let _waiting = gateway.context.session.clock.asking();
        let deadline = Instant::now() + WORDS_UNDER_WAY;
        while self.announced_calls == 0 {
            let Ok(message) = timeout_at(deadline, self.connection.program.receive()).await else {
                return Ok(None);
            };
            if let Some(result) = self.hear(message?, gateway).await? {
                return Ok(Some(result));
            }
        }
        self.announced_calls -= 1;
        Ok(None)
    }

    /// Returns the result of the last request, if the message is that.
    async fn hear(&mut self, message: Value, gateway: &ToolGateway<'_>) -> Result<Option<Value>, ExternalError> {
        tokens::count(&message, &self.connection.settings.tokens, &mut self.usage);
        match self.connection.hear(message).await? {
            Heard::Result(result) => return Ok(Some(result)),
            Heard::Update(update) => self.note(&update, gateway)?,
            Heard::RefusedTool(title) => gateway
                .state
                .warn(format!("the agent was refused a tool of its own: {title}")),
            Heard::Nothing => {}
        }
        Ok(None)
    }

    /// Only words are taken from the program. Its calls are known from the gateway.
    fn note(&mut self, update: &Value, gateway: &ToolGateway<'_>) -> Result<(), ExternalError> {
        match update["sessionUpdate"].as_str() {
            Some("agent_message_chunk") => self.said.add(update["content"]["text"].as_str().unwrap_or_default())?,
            Some("tool_call") => {
                self.announced_calls += 1;
                self.said.end_paragraph();
            }
            Some("notice") if update["severity"] != "info" => {
                let title = text::excerpt(update["title"].as_str().unwrap_or_default(), 300);
                gateway.state.warn(format!("the agent's program warned: {title}"));
            }
            _ => {}
        }
        Ok(())
    }
}
