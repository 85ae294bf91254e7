//! A user's own agent: a command or an HTTP endpoint that gets each turn as a JSON object, and replies with one.

use std::pin::pin;
use std::sync::Arc;

use serde_json::{Value, json};

use super::error::ExternalError;
use super::profile::Endpoint;
use super::program::Program;
use super::relay::Relay;
use super::speech::Said;
use crate::gateway::{Activity, ToolGateway};
use crate::record::{Role, Usage};
use crate::util::{net, text};

const MAX_REPLY_BYTES: usize = 8 << 20;

pub enum Channel {
    Lines(Box<Program>),
    Http(Arc<Endpoint>),
}

pub struct OwnConversation {
    channel: Channel,
    relay: Relay,
    id: String,
    history: Vec<Value>,
    /// Of the turn under way.
    pub usage: Usage,
}

impl OwnConversation {
    pub fn new(channel: Channel, relay: Relay) -> Self {
        Self {
            channel,
            relay,
            id: uuid::Uuid::new_v4().to_string(),
            history: Vec::new(),
            usage: Usage::default(),
        }
    }

    pub async fn turn(&mut self, message: &str, gateway: &ToolGateway<'_>) -> Result<String, ExternalError> {
        let servers = self.relay.addresses();
        let servers: Value = servers.map(|(name, url)| json!({"name": name, "url": url})).collect();
        let turn = json!({"conversation": self.id, "message": message, "history": self.history, "servers": servers});
        gateway.state.begin(Activity::WaitingForModel(Role::Agent));
        let reply = self.exchange(&turn, gateway).await?;

        self.usage.input_tokens = reply["usage"]["input_tokens"].as_u64();
        self.usage.output_tokens = reply["usage"]["output_tokens"].as_u64();
        let answer = answer_in(&reply)?;
        // An agent that never had the tools would pass each case that forbids a call.
        if let Some(server) = self.relay.unlisted() {
            return Err(ExternalError::ToolsUnlisted(server.to_owned()));
        }
        self.history.push(json!({"role": "user", "content": message}));
        self.history.push(json!({"role": "assistant", "content": answer}));
        Ok(answer.to_owned())
    }

    /// Serves the agent's calls until it replies.
    async fn exchange(&mut self, turn: &Value, gateway: &ToolGateway<'_>) -> Result<Value, ExternalError> {
        let mut replying = pin!(self.channel.ask(turn));
        loop {
            let waiting = gateway.context.session.clock.asking();
            let request = tokio::select! {
                biased;
                request = self.relay.next() => request,
                reply = &mut replying => return reply,
            };
            drop(waiting);
            self.relay.serve(request, gateway, &mut Said::default()).await?;
        }
    }
}

impl Channel {
    async fn ask(&mut self, turn: &Value) -> Result<Value, ExternalError> {
        match self {
            Self::Lines(program) => {
                program.send(turn).await;
                program.receive().await
            }
            Self::Http(endpoint) => post(endpoint, turn).await,
        }
    }
}

async fn post(endpoint: &Endpoint, turn: &Value) -> Result<Value, ExternalError> {
    let response = send(endpoint, |client| client.post(endpoint.url.clone()).json(turn)).await?;
    let status = response.status();
    let body = net::read_body(response, MAX_REPLY_BYTES).await;
    let body = body.map_err(|error| ExternalError::Unreachable(error.to_string()))?;
    let excerpt = || text::excerpt(&String::from_utf8_lossy(&body), 300);
    if !status.is_success() {
        return Err(ExternalError::Http {
            status: status.as_u16(),
            body: excerpt(),
        });
    }
    serde_json::from_slice(&body).map_err(|_| ExternalError::NotAnAnswer(excerpt()))
}

/// Whether anything answers at the address. It starts no conversation.
pub async fn knock(endpoint: &Endpoint) -> Result<(), ExternalError> {
    let asking = |client: &reqwest::Client| {
        let request = client.request(reqwest::Method::OPTIONS, endpoint.url.clone());
        request.timeout(std::time::Duration::from_secs(10))
    };
    send(endpoint, asking).await.map(drop)
}

async fn send(
    endpoint: &Endpoint,
    request: impl FnOnce(&reqwest::Client) -> reqwest::RequestBuilder,
) -> Result<reqwest::Response, ExternalError> {
    let client = net::client_for(&endpoint.url).map_err(|error| ExternalError::Unreachable(error.to_string()))?;
    let why = match request(&client).headers(endpoint.headers.clone()).send().await {
        Ok(response) => return Ok(response),
        Err(error) if error.is_connect() => net::describe_connect_failure(&endpoint.url, &error).await,
        Err(error) => text::causes(&error.without_url()),
    };
    Err(ExternalError::Unreachable(why))
}

fn answer_in(reply: &Value) -> Result<&str, ExternalError> {
    match (&reply["error"], &reply["answer"]) {
        (Value::String(error), _) => Err(ExternalError::Reported(text::excerpt(error, 600))),
        (Value::Null, Value::String(answer)) => Ok(answer),
        _ => Err(ExternalError::NotAnAnswer(text::excerpt(&reply.to_string(), 300))),
    }
}
