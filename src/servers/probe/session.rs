//! One connection: its opening, the headers that it needs, and answers to the server's own requests.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use reqwest::Method;
use reqwest::header::{HeaderMap, HeaderValue};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout};

use super::channel::{HttpRequest, Pipes, Responses};
use super::tape::Tape;
use super::{Answer, Frame, ProbeIdentity, Question};
use crate::mcp;
use crate::mcp::{Endpoint, McpError, Mirrored, Remote, RpcError};
use crate::process::Watcher;
use crate::record::{Revision, Transport};
use crate::servers::ConnectTarget;

pub const META: &str = "io.modelcontextprotocol/";
/// How long a probe waits for a reply, unless the server's file sets `tool_timeout`.
const PATIENCE: Duration = Duration::from_secs(5);
/// How long a sample call, read or get may take, likewise.
const SAMPLE_PATIENCE: Duration = Duration::from_secs(2);

/// What outlasts a connection.
pub struct Record {
    pub tape: Tape,
    /// The revision that was agreed.
    pub revision: Cell<Option<Revision>>,
    /// The capabilities that we declared.
    pub offered: Value,
    /// The answer to `initialize` or `server/discover`.
    pub server_info: OnceCell<Rc<Answer>>,
    pub answers: RefCell<Vec<Rc<Answer>>>,
    /// The place of the first frame that was malformed on purpose. Replies to no request are to be expected after it.
    pub provoked_from: OnceCell<usize>,
    pub(super) process: Option<Watcher>,
}

impl Record {
    pub fn server_info(&self) -> &Value {
        self.server_info.get().and_then(|answer| answer.result()).unwrap_or(&Value::Null)
    }

    /// `capability` may have parts, as `resources.subscribe` does.
    pub fn declares(&self, capability: &str) -> bool {
        let declared = capability.split('.').fold(&self.server_info()["capabilities"], |within, key| &within[key]);
        !matches!(declared, Value::Null | Value::Bool(false))
    }

    pub fn has_exited(&self) -> bool {
        self.process.as_ref().is_some_and(Watcher::has_exited)
    }

    /// What the server's process has written beside its messages, if we started it.
    pub fn output(&self) -> Option<String> {
        self.process.as_ref().map(|process| process.log.since(0).0)
    }
}

/// What all connections to one server share.
pub struct ServerQuirks {
    /// How much longer we will wait for a rate limit to lift.
    pub(super) throttle_budget: Cell<Duration>,
    /// The server ignores `ping`, or dies of it.
    pub avoids_ping: Cell<bool>,
    /// The tools that are listed as running only as tasks.
    pub(super) task_tools: RefCell<HashSet<String>>,
}

pub struct ProbeSession {
    pub record: Rc<Record>,
    pub transport: Transport,
    pub(super) reach: ConnectTarget,
    pub(super) pipes: Option<Pipes>,
    pub(super) responses: Responses,
    pub id: RefCell<Option<HeaderValue>>,
    /// Where messages are posted, on HTTP+SSE.
    pub(super) endpoint: OnceCell<url::Url>,
    /// The arguments of each tool that go into headers too.
    pub(super) mirrored: RefCell<HashMap<String, Vec<Mirrored>>>,
    pub(super) quirks: Rc<ServerQuirks>,
    last_id: Cell<u64>,
    /// The frames before this place have been looked through for requests to answer.
    pub(super) served: Cell<usize>,
}

impl std::ops::Deref for ProbeSession {
    type Target = Record;

    fn deref(&self) -> &Record {
        &self.record
    }
}

impl ProbeSession {
    pub(super) async fn connect(
        reach: ConnectTarget,
        transport: Transport,
        probe_identity: &ProbeIdentity,
        quirks: Rc<ServerQuirks>,
    ) -> Result<Self, McpError> {
        let tape = Tape::new(reach.tap.clone());
        let pipes = match &reach.target.endpoint {
            Endpoint::Stdio(launch) => Some(Pipes::open(launch, &tape)?),
            Endpoint::Http(_) => None,
        };
        let mut offered = Value::Object(probe_identity.capabilities.clone());
        if !reach.target.roots.is_empty() {
            offered["roots"] = json!({});
        }
        let process = pipes.as_ref().map(|pipes| pipes.process.watcher().clone()).or(reach.process.clone());
        let (revision, server_info, answers, provoked_from) = Default::default();
        let session = Self {
            record: Rc::new(Record { tape, revision, offered, server_info, answers, provoked_from, process }),
            transport,
            reach,
            pipes,
            responses: Responses::default(),
            id: RefCell::default(),
            endpoint: OnceCell::new(),
            mirrored: RefCell::default(),
            quirks,
            last_id: Cell::new(0),
            served: Cell::new(0),
        };
        if transport == Transport::Sse {
            session.find_endpoint().await;
        }
        Ok(session)
    }

    async fn find_endpoint(&self) {
        let Some(remote) = self.remote() else { return };
        let Some(stream) = self.http(Method::GET).within(self.patience()).send().await.request.exchange else { return };
        let named = self.tape.wait(Instant::now() + self.patience(), |log| {
            let stream = &log.exchanges[stream];
            stream.endpoint().map(|named| Some(named.to_owned())).or(stream.is_over.then_some(None))
        });
        let url =
            named.await.flatten().filter(|named| !named.is_empty()).and_then(|named| remote.url.join(&named).ok());
        // Credentials never go to another origin.
        url.filter(|url| url.origin() == remote.url.origin()).map(|url| self.endpoint.set(url));
    }

    pub fn remote(&self) -> Option<&Remote> {
        if let Endpoint::Http(remote) = &self.reach.target.endpoint { Some(remote) } else { None }
    }

    pub fn is_modern(&self) -> bool {
        self.revision.get().is_some_and(Revision::is_modern)
    }

    fn own_limit(&self) -> Option<Duration> {
        let limits = self.reach.target.limits;
        limits.is_idle_chosen.then_some(limits.idle)
    }

    pub fn patience(&self) -> Duration {
        self.own_limit().unwrap_or(PATIENCE)
    }

    pub(super) fn sample_patience(&self) -> Duration {
        self.own_limit().unwrap_or(SAMPLE_PATIENCE)
    }

    pub fn next_id(&self) -> Value {
        self.last_id.set(self.last_id.get() + 1);
        self.last_id.get().into()
    }

    /// A well-formed request in this session's revision.
    pub fn frame(&self, method: &str, mut params: Value) -> Value {
        if self.is_modern() {
            let meta = &mut params["_meta"];
            meta[format!("{META}protocolVersion")] = Revision::MODERN.as_str().into();
            meta[format!("{META}clientInfo")] = client_info();
            meta[format!("{META}clientCapabilities")] = self.offered.clone();
        }
        json!({"jsonrpc": "2.0", "id": self.next_id(), "method": method, "params": params})
    }

    /// A call to a tool that requires a task asks for one, and its answer is the task's result.
    pub fn question(&self, method: &str, mut params: Value) -> Question<'_> {
        let requires_task = params["name"].as_str().is_some_and(|tool| self.quirks.task_tools.borrow().contains(tool));
        if method == "tools/call" && requires_task && !self.is_modern() && self.runs_tasks() {
            params["task"] = json!({});
        }
        Question::new(self, self.frame(method, params))
    }

    pub async fn ask(&self, method: &str, params: Value) -> Rc<Answer> {
        self.question(method, params).send().await
    }

    pub fn call(&self, tool: &str, arguments: Value) -> Question<'_> {
        self.question("tools/call", json!({"name": tool, "arguments": arguments})).sample()
    }

    pub fn notification(&self, method: &str, params: Value) -> Question<'_> {
        Question::new(self, json!({"jsonrpc": "2.0", "method": method, "params": params}))
    }

    /// An HTTP request without a body.
    pub fn http(&self, method: Method) -> Question<'_> {
        Question::new(self, Value::Null).with_method(method).rough()
    }

    /// The request that every server of the era must answer, and that does no work.
    fn idle_method(&self) -> &'static str {
        if self.is_modern() { "server/discover" } else { "ping" }
    }

    /// A request that this server is known to answer.
    pub fn heartbeat(&self) -> Question<'_> {
        let avoids_ping = self.quirks.avoids_ping.get() && !self.is_modern();
        self.question(if avoids_ping { "tools/list" } else { self.idle_method() }, json!({}))
    }

    pub fn discovery(&self) -> Question<'_> {
        self.revision.set(Some(Revision::MODERN));
        self.question("server/discover", json!({})).within(self.reach.target.limits.connect)
    }

    fn initialization(&self, version: &str) -> Question<'_> {
        self.revision.set(None);
        let params = json!({"protocolVersion": version, "capabilities": self.offered, "clientInfo": client_info()});
        self.question("initialize", params).within(self.reach.target.limits.connect)
    }

    /// Sends `initialize`, and goes on in whichever revision the server offers.
    pub async fn initialize(&self, version: &str) -> Rc<Answer> {
        let answer = self.initialization(version).send().await;
        self.adopt(&answer);
        answer
    }

    /// Goes on in the revision and the session that the answer to an `initialize` gives.
    pub(super) fn adopt(&self, answer: &Rc<Answer>) {
        if let Some(result) = answer.result() {
            let agreed = result["protocolVersion"].as_str().or(answer.params()["protocolVersion"].as_str());
            self.revision
                .set(agreed.and_then(|agreed| agreed.parse().ok()).filter(|revision: &Revision| !revision.is_modern()));
            self.id.replace(answer.http.as_ref().and_then(|http| http.headers.get("mcp-session-id").cloned()));
            let _ = self.server_info.set(answer.clone());
        }
    }

    pub async fn confirm(&self) -> Rc<Answer> {
        Question::new(self, json!({"jsonrpc": "2.0", "method": "notifications/initialized"})).send().await
    }

    /// The headers that the protocol wants on a frame.
    pub(super) fn headers_for(&self, frame: &Value) -> HeaderMap {
        let mut headers = HeaderMap::new();
        if self.transport != Transport::Http {
            return headers;
        }
        if let Some(method) = frame["method"].as_str().filter(|_| self.is_modern()) {
            let mirrored = self.mirrored.borrow();
            let arguments =
                frame["params"]["name"].as_str().filter(|_| method == "tools/call").and_then(|tool| mirrored.get(tool));
            headers = mcp::headers_for_request(method, &frame["params"], arguments.map_or(&[], Vec::as_slice));
        }
        if let Some(revision) = self.revision.get().filter(|revision| *revision >= Revision::Jun2025) {
            headers.insert("mcp-protocol-version", HeaderValue::from_static(revision.as_str()));
        }
        if let Some(id) = self.id.borrow().clone() {
            headers.insert("mcp-session-id", id);
        }
        headers
    }

    /// Notes which arguments of these tools go into headers, and which tools require a task.
    pub fn learn_tools(&self, tools: &[Value]) {
        for tool in tools.iter().filter(|tool| mcp::task::is_required_by(tool)) {
            self.quirks.task_tools.borrow_mut().extend(tool["name"].as_str().map(str::to_owned));
        }
        let mirrored =
            |tool: &Value| Some((tool["name"].as_str()?.to_owned(), mcp::mirrored_in(&tool["inputSchema"]).ok()?));
        self.mirrored.borrow_mut().extend(tools.iter().filter_map(mirrored));
    }

    /// Answers the requests that the server has made since the last time.
    pub(super) fn serve(&self) {
        let (first, end) = (self.served.get(), self.tape.read(|log| log.frames.len()));
        self.served.set(end);
        for request in self.tape.received_since(first).iter().filter(|frame| frame.is_request() && !self.is_modern()) {
            let mut reply = json!({"jsonrpc": "2.0", "id": request.id()});
            match request.method().unwrap_or_default() {
                "ping" => reply["result"] = json!({}),
                "roots/list" if self.offered["roots"].is_object() => {
                    reply["result"] = json!({"roots": self.reach.target.roots})
                }
                "elicitation/create" if self.offered["elicitation"].is_object() => {
                    reply["result"] = json!({"action": "decline"})
                }
                other => reply["error"] = RpcError::not_served(other).to_json(),
            }
            Question::new(self, reply).post();
        }
    }

    pub(super) fn start(&self, request: HttpRequest) -> Arc<Frame> {
        let body = request.body.clone();
        let exchange = Some(self.responses.start(request, &self.tape));
        match body {
            Some(body) => self.tape.add_sent(&body, exchange),
            None => Arc::new(Frame {
                sent: true,
                exchange,
                place: self.tape.read(|log| log.frames.len()),
                ..Frame::default()
            }),
        }
    }

    /// Writes lines to stdin cut at these offsets, with a pause at each cut.
    pub async fn write_in_parts(&self, frames: &[&Value], cuts: &[usize]) -> Vec<Arc<Frame>> {
        self.note_provocation();
        let text: String = frames.iter().map(|frame| format!("{frame}\n")).collect();
        let sent = frames.iter().map(|frame| self.tape.add_sent(&frame.to_string(), None)).collect();
        let mut start = 0;
        for end in cuts.iter().copied().chain([text.len()]) {
            self.pipes.iter().for_each(|pipes| pipes.write(text[start..end].to_owned()));
            tokio::time::sleep(Duration::from_millis(30)).await;
            start = end;
        }
        sent
    }

    pub(super) fn note_provocation(&self) {
        self.provoked_from.get_or_init(|| self.tape.read(|log| log.frames.len()));
    }

    pub fn hang_up(&self, request: &Frame) {
        request.exchange.into_iter().for_each(|exchange| self.responses.hang_up(exchange));
    }

    pub fn hang_up_all(&self) {
        self.responses.hang_up_all();
    }

    /// Closes stdin, and tells whether the process then left within `limit`.
    pub async fn exits_on_closed_input(&self, limit: Duration) -> bool {
        let Some(pipes) = &self.pipes else { return false };
        pipes.close_input();
        timeout(limit, pipes.process.watcher().exited()).await.is_ok()
    }

    /// Lets a stdio server leave by itself, so that what it has buffered for stdout is seen too.
    pub async fn drain(&self) {
        if self.exits_on_closed_input(Duration::from_secs(1)).await {
            self.tape.wait(Instant::now() + Duration::from_millis(300), |log| log.ended.as_ref().map(drop)).await;
        }
    }

    pub async fn close(&self) {
        if let Some(pipes) = &self.pipes {
            pipes.close_input();
            pipes.process.stop_service().await;
        } else if self.id.borrow().is_some() {
            // Some servers do not survive the end of a session whose last response they are still closing.
            let is_quiet = |log: &super::Log| {
                log.exchanges
                    .iter()
                    .rfind(|http| http.method == Method::POST)
                    .is_none_or(|http| http.is_over)
                    .then_some(())
            };
            self.tape.wait(Instant::now() + Duration::from_millis(200), is_quiet).await;
            self.http(Method::DELETE).within(Duration::from_secs(1)).impatient().send().await;
        }
        self.responses.hang_up_all();
    }
}

fn client_info() -> Value {
    json!({"name": "mcp-t", "version": env!("CARGO_PKG_VERSION")})
}
