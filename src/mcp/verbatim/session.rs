//! One connection: how frames are built and sent on it, and answers to the server's own requests.
//!
//! `question` adds the requests that wait for an answer, and `opening` the start and the end of a session.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use reqwest::Method;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::{Value, json};
use url::Url;

use super::record::ConnectionRecord;
use super::responses::{HttpRequest, Responses};
use super::traffic::{Frame, Traffic};
use crate::mcp::error::{McpError, RpcError};
use crate::mcp::framing::jsonrpc::{self, Tap};
use crate::mcp::framing::stdio::Pipes;
use crate::mcp::session::SessionState;
use crate::mcp::target::{Endpoint, Remote, Target};
use crate::mcp::task;
use crate::process::Watcher;
use crate::record::Transport;

/// How long a probe waits for a reply, unless the server's file sets `tool_timeout`.
const PATIENCE: Duration = Duration::from_secs(5);
/// How long a sample call, read or get may take, likewise.
const SAMPLE_PATIENCE: Duration = Duration::from_secs(2);
/// How long one case waits, in all, for rate limits to lift.
const THROTTLE_BUDGET: Duration = Duration::from_secs(150);
const PAUSE_BETWEEN_PARTS: Duration = Duration::from_millis(30);

/// What all connections to one server share.
pub struct ServerQuirks {
    /// How much longer we will wait for a rate limit to lift.
    pub(super) throttle_budget: Cell<Duration>,
    /// The server ignores `ping`, or dies of it.
    pub avoids_ping: Cell<bool>,
    /// The tools that are listed as running only as tasks.
    pub(super) task_tools: RefCell<HashSet<String>>,
}

impl Default for ServerQuirks {
    fn default() -> Self {
        Self {
            throttle_budget: Cell::new(THROTTLE_BUDGET),
            avoids_ping: Cell::new(false),
            task_tools: RefCell::default(),
        }
    }
}

/// All that it takes to open a connection.
pub struct ProbeSetup {
    pub target: Target,
    pub transport: Transport,
    /// The capabilities to declare.
    pub capabilities: Value,
    /// The process behind an address, if we started it.
    pub listener: Option<Watcher>,
    pub tap: Option<Tap>,
    pub quirks: Rc<ServerQuirks>,
}

/// How one message is sent over HTTP. Stdio has no use for any of it.
#[derive(Clone)]
pub(super) struct Route {
    pub method: Method,
    /// Whose credentials go with it. With `None` it is not sent.
    pub remote: Option<Remote>,
    /// An address outside the session, which gets none of its headers.
    pub url: Option<Url>,
    /// Headers to set, or with `None` to leave out.
    pub headers: Vec<(HeaderName, Option<HeaderValue>)>,
}

pub struct ProbeSession {
    pub record: Rc<ConnectionRecord>,
    pub transport: Transport,
    pub(super) target: Target,
    pub(super) listener: Option<Watcher>,
    pub(super) pipes: Option<Pipes>,
    responses: Responses,
    /// Where messages are posted, on HTTP+SSE.
    pub(super) endpoint: OnceCell<Url>,
    pub(super) quirks: Rc<ServerQuirks>,
    last_id: Cell<u64>,
    /// The frames before this place have been looked through for requests to answer.
    pub(super) served: Cell<usize>,
}

impl std::ops::Deref for ProbeSession {
    type Target = ConnectionRecord;

    fn deref(&self) -> &ConnectionRecord {
        &self.record
    }
}

impl ProbeSession {
    /// Starts the process of a stdio server, and sends nothing.
    pub(super) fn new(setup: ProbeSetup) -> Result<Self, McpError> {
        let traffic = Traffic::new(setup.tap);
        let pipes = match &setup.target.endpoint {
            Endpoint::Stdio(launch) => Some(Pipes::open(launch, Pipes::UNLIMITED, traffic.clone())?),
            Endpoint::Http(_) => None,
        };
        let process = match &pipes {
            Some(pipes) => Some(pipes.process.watcher().clone()),
            None => setup.listener.clone(),
        };
        let state = SessionState::new(setup.capabilities, setup.target.roots.clone());
        Ok(Self {
            record: Rc::new(ConnectionRecord::new(traffic, state, process)),
            transport: setup.transport,
            target: setup.target,
            listener: setup.listener,
            pipes,
            responses: Responses::default(),
            endpoint: OnceCell::new(),
            quirks: setup.quirks,
            last_id: Cell::new(0),
            served: Cell::new(0),
        })
    }

    pub fn remote(&self) -> Option<&Remote> {
        self.target.endpoint.remote()
    }

    fn chosen_limit(&self) -> Option<Duration> {
        let limits = self.target.limits;
        limits.is_idle_chosen.then_some(limits.idle)
    }

    pub fn patience(&self) -> Duration {
        self.chosen_limit().unwrap_or(PATIENCE)
    }

    pub(super) fn sample_patience(&self) -> Duration {
        self.chosen_limit().unwrap_or(SAMPLE_PATIENCE)
    }

    pub fn next_id(&self) -> Value {
        self.last_id.set(self.last_id.get() + 1);
        self.last_id.get().into()
    }

    /// A well-formed request in this session's revision.
    pub fn frame(&self, method: &str, mut params: Value) -> Value {
        if self.is_modern() {
            for (key, value) in self.state.modern_meta() {
                params["_meta"][key] = value;
            }
        }
        jsonrpc::request(self.next_id(), method, params)
    }

    /// Notes which arguments of these tools go into headers, and which tools require a task.
    pub fn learn_tools(&self, tools: &[Value]) {
        for tool in tools {
            self.state.learn_tool(tool);
            if task::is_required_by(tool)
                && let Some(name) = tool["name"].as_str()
            {
                self.quirks.task_tools.borrow_mut().insert(name.to_owned());
            }
        }
    }

    /// A POST with this connection's own credentials.
    pub(super) fn usual_route(&self) -> Route {
        Route {
            method: Method::POST,
            remote: self.remote().cloned(),
            url: None,
            headers: Vec::new(),
        }
    }

    /// Sends `body` with the headers that `frame` calls for. `None` where there is nowhere to send it.
    pub(super) fn transmit(&self, frame: &Value, body: Option<String>, route: &Route) -> Option<Arc<Frame>> {
        if let Some(pipes) = &self.pipes {
            let line = body?;
            pipes.write_now(format!("{line}\n"));
            return Some(self.traffic.add_sent(&line, None));
        }
        let mut remote = route.remote.clone()?;
        self.complete_headers(&mut remote.headers, frame, route);
        let url = match &route.url {
            Some(url) => url.clone(),
            None if self.transport == Transport::Sse && body.is_some() => self.endpoint.get()?.clone(),
            None => remote.url.clone(),
        };
        let request = HttpRequest {
            method: route.method.clone(),
            url,
            remote,
            body: body.clone(),
        };
        let exchange = Some(self.responses.start(request, &self.traffic));
        Some(match body {
            Some(body) => self.traffic.add_sent(&body, exchange),
            None => Arc::new(Frame {
                sent: true,
                exchange,
                place: self.traffic.next_place(),
                ..Frame::default()
            }),
        })
    }

    /// Adds the protocol's headers to those of the caller, and then makes the route's changes.
    fn complete_headers(&self, headers: &mut HeaderMap, frame: &Value, route: &Route) {
        for (name, value) in headers.iter_mut() {
            value.set_sensitive(may_be_secret(name, value));
        }
        if route.url.is_none() && self.transport == Transport::Http {
            headers.extend(self.state.headers_for(frame));
        }
        for (name, value) in &route.headers {
            headers.remove(name);
            if let Some(value) = value {
                headers.insert(name.clone(), value.clone());
            }
        }
    }

    /// Answers the requests that the server has made since the last time.
    pub(super) fn serve(&self) {
        let first = self.served.replace(self.traffic.next_place());
        if self.is_modern() {
            return;
        }
        for request in self
            .traffic
            .received_since(first)
            .iter()
            .filter(|frame| frame.is_request())
        {
            let method = request.method().unwrap_or_default();
            let outcome = match self.state.routine_answer(method) {
                Some(result) => Ok(result),
                None if method == "elicitation/create" && self.offered()["elicitation"].is_object() => {
                    Ok(json!({"action": "decline"}))
                }
                None => Err(RpcError::not_served(method)),
            };
            let reply = jsonrpc::reply(&request.json["id"], outcome);
            self.transmit(&reply, Some(reply.to_string()), &self.usual_route());
        }
    }

    /// Writes lines to stdin cut at these offsets, with a pause at each cut.
    pub async fn write_in_parts(&self, frames: &[&Value], cuts: &[usize]) -> Vec<Arc<Frame>> {
        self.note_provocation();
        let text: String = frames.iter().map(|frame| format!("{frame}\n")).collect();
        let sent = frames
            .iter()
            .map(|frame| self.traffic.add_sent(&frame.to_string(), None))
            .collect();
        let mut start = 0;
        for end in cuts.iter().copied().chain([text.len()]) {
            if let Some(pipes) = &self.pipes {
                pipes.write_now(text[start..end].to_owned());
            }
            tokio::time::sleep(PAUSE_BETWEEN_PARTS).await;
            start = end;
        }
        sent
    }

    /// Closes the HTTP response to a request.
    pub fn hang_up(&self, request: &Frame) {
        if let Some(exchange) = request.exchange {
            self.responses.hang_up(exchange);
        }
    }

    pub fn hang_up_all(&self) {
        self.responses.hang_up_all();
    }
}

/// Whether evidence leaves a header's value out. Any that the user set may be secret; those we made up are the proof.
fn may_be_secret(name: &HeaderName, value: &HeaderValue) -> bool {
    let is_made_up = |value: &str| value.contains("mcp-t") || value.trim() == "Bearer" || value.is_empty();
    name != "host" && !value.to_str().is_ok_and(is_made_up)
}
