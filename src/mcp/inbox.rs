//! Sorts what a server sends: replies by id, and everything else to the request that it belongs to.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use reqwest::header::HeaderMap;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::{McpError, Root, RpcError, ServerClock};
use crate::util::text;

/// Of each kind, for one request. A server that floods us loses the rest of that kind.
const MAX_MESSAGES: usize = 1000;
const MAX_WARNINGS: usize = 50;

/// Sees every frame: whether we sent it, and its text.
pub type Tap = Arc<dyn Fn(bool, &str) + Send + Sync>;

/// A notification from the server.
pub struct Notice {
    pub method: String,
    pub params: Value,
}

pub enum Incoming {
    Reply(Result<Value, McpError>),
    Notice(Notice),
    Ask { id: Value, method: String, params: Value },
}

pub enum Queued {
    Frame(Value, HeaderMap),
    /// Dropped once everything before it has been sent.
    Marker {
        _reached: oneshot::Sender<()>,
    },
}

pub struct Inbox {
    pub notifications: crate::process::Log,
    pub clock: ServerClock,
    state: Mutex<State>,
    roots: Vec<Root>,
    /// Frames to send that nobody waits for.
    outbox: mpsc::Sender<Queued>,
    tap: Option<Tap>,
}

#[derive(Default)]
struct State {
    waiting: BTreeMap<u64, Waiter>,
    closed: Option<McpError>,
    /// Notices that came between calls, kept for the next one.
    unclaimed: Vec<Notice>,
    tool_changes: u64,
    /// The first warning of each kind.
    warnings: BTreeMap<String, String>,
}

struct Waiter {
    sender: mpsc::UnboundedSender<Incoming>,
    /// Whether it takes the messages that name no request.
    hosts: bool,
    progress_notices: usize,
    other_notices: usize,
    questions: usize,
    /// By the server's clock.
    last_progress: Option<Duration>,
}

impl Waiter {
    fn pass(&mut self, incoming: Incoming) -> bool {
        let count = match &incoming {
            Incoming::Notice(notice) if notice.method == "notifications/progress" => &mut self.progress_notices,
            Incoming::Notice(_) | Incoming::Reply(_) => &mut self.other_notices,
            Incoming::Ask { .. } => &mut self.questions,
        };
        *count += 1;
        *count <= MAX_MESSAGES && self.sender.send(incoming).is_ok()
    }
}

impl State {
    /// The request on whose stream a message came, or else the oldest call.
    fn host(&mut self, stream: Option<u64>) -> Option<&mut Waiter> {
        let on_stream = stream.filter(|id| self.waiting.get(id).is_some_and(|waiter| waiter.hosts));
        let id = on_stream.or_else(|| self.waiting.iter().find(|(_, waiter)| waiter.hosts).map(|(id, _)| *id))?;
        self.waiting.get_mut(&id)
    }
}

pub fn reply_frame(id: &Value, outcome: Result<Value, RpcError>) -> Value {
    match outcome {
        Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
        Err(error) => json!({"jsonrpc": "2.0", "id": id, "error": error.to_json()}),
    }
}

impl Inbox {
    pub fn new(roots: Vec<Root>, tap: Option<Tap>) -> (Arc<Self>, mpsc::Receiver<Queued>) {
        let (outbox, queued) = mpsc::channel(MAX_MESSAGES);
        (
            Arc::new(Self {
                notifications: Default::default(),
                clock: ServerClock::default(),
                state: Mutex::default(),
                roots,
                outbox,
                tap,
            }),
            queued,
        )
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn expect(&self, id: u64, hosts: bool) -> Result<mpsc::UnboundedReceiver<Incoming>, McpError> {
        let mut state = self.state();
        if let Some(why) = &state.closed {
            return Err(why.clone());
        }
        let (sender, receiver) = mpsc::unbounded_channel();
        let mut waiter =
            Waiter { sender, hosts, progress_notices: 0, other_notices: 0, questions: 0, last_progress: None };
        if hosts {
            for notice in state.unclaimed.drain(..) {
                waiter.pass(Incoming::Notice(notice));
            }
        }
        state.waiting.insert(id, waiter);
        Ok(receiver)
    }

    /// Stops waiting for a reply, and tells whether it was still due.
    pub fn forget(&self, id: u64) -> bool {
        self.state().waiting.remove(&id).is_some()
    }

    pub fn is_waiting(&self, id: u64) -> bool {
        self.state().waiting.contains_key(&id)
    }

    pub fn last_progress(&self, id: u64) -> Option<Duration> {
        self.state().waiting.get(&id)?.last_progress
    }

    pub fn tool_changes(&self) -> u64 {
        self.state().tool_changes
    }

    pub fn closed(&self) -> Option<McpError> {
        self.state().closed.clone()
    }

    /// Ends every request, now and later, with `why`.
    pub fn close(&self, why: McpError) {
        self.state().closed.get_or_insert(why.clone());
        self.fail_waiting(&why);
    }

    fn fail_waiting(&self, why: &McpError) {
        for waiter in std::mem::take(&mut self.state().waiting).into_values() {
            let _ = waiter.sender.send(Incoming::Reply(Err(why.clone())));
        }
    }

    pub fn warn(&self, kind: &str, message: impl FnOnce() -> String) {
        let mut state = self.state();
        if state.warnings.len() < MAX_WARNINGS && !state.warnings.contains_key(kind) {
            state.warnings.insert(kind.to_owned(), message());
        }
    }

    pub fn warnings(&self) -> Vec<String> {
        self.state().warnings.values().cloned().collect()
    }

    pub fn queue(&self, frame: Value) {
        self.queue_with(frame, HeaderMap::new());
    }

    pub fn queue_with(&self, frame: Value, headers: HeaderMap) {
        let _ = self.outbox.try_send(Queued::Frame(frame, headers));
    }

    pub async fn flushed(&self) {
        let (_reached, wait) = oneshot::channel();
        let _ = self.outbox.try_send(Queued::Marker { _reached });
        let _ = wait.await;
    }

    pub fn observe(&self, sent: bool, frame: &str) {
        tracing::trace!(sent, %frame);
        if let Some(tap) = &self.tap {
            tap(sent, frame);
        }
    }

    /// The answer to a request that needs nobody's decision.
    pub fn routine_answer(&self, method: &str) -> Option<Value> {
        match method {
            "ping" => Some(json!({})),
            "roots/list" if !self.roots.is_empty() => Some(json!({"roots": self.roots})),
            _ => None,
        }
    }

    /// Takes one frame. `stream` is the request in whose HTTP response it came.
    pub fn deliver(&self, frame: &str, stream: Option<u64>) {
        self.observe(false, frame);
        match serde_json::from_str(frame.trim_start_matches('\u{feff}')) {
            Ok(Value::Array(batch)) if batch.iter().all(Value::is_object) => {
                batch.into_iter().for_each(|message| self.sort(message, frame, stream));
            }
            Ok(message) => self.sort(message, frame, stream),
            // Waiting for a reply that has come and cannot be read would only end in a time-out.
            Err(error) if frame.starts_with('{') && frame.contains("\"jsonrpc\"") => {
                let quoted = text::excerpt(frame, 200);
                self.fail_waiting(&McpError::Protocol(format!(
                    "the server sent a message that is not valid JSON ({error}): {quoted}"
                )));
            }
            Err(_) => self.stray(frame),
        }
    }

    fn stray(&self, frame: &str) {
        self.warn("stray", || {
            format!(
                "the server sent something that is not an MCP message, which was skipped: `{}`",
                text::excerpt(frame, 200)
            )
        });
    }

    fn sort(&self, message: Value, frame: &str, stream: Option<u64>) {
        let Value::Object(mut message) = message else {
            return self.stray(frame);
        };
        let is_rpc = message.contains_key("jsonrpc");
        let mut take = |key| message.remove(key).filter(|value| !value.is_null());
        let (id, params) = (take("id"), take("params").unwrap_or_default());
        let (method, error, result) = (take("method"), take("error"), message.remove("result"));
        let outcome = match (method, id.as_ref(), error, result) {
            (Some(Value::String(method)), Some(id), ..) if is_rpc => {
                return self.on_request(id, method, params, stream);
            }
            (Some(Value::String(method)), None, ..) if is_rpc => {
                return self.on_notice(Notice { method, params }, stream);
            }
            (None, id, Some(error), _) if is_rpc || id.is_some() => Err(McpError::Rpc(RpcError::read(&error))),
            (None, Some(_), None, Some(result)) => Ok(result),
            (None, Some(_), None, None) if is_rpc => {
                Err(McpError::Protocol("the server's reply has neither `result` nor `error`".to_owned()))
            }
            _ => return self.stray(frame),
        };
        let number = id.as_ref().and_then(request_number);
        // An error that names no request of ours still answers the request whose HTTP response it is.
        let number = number.or(stream.filter(|_| outcome.is_err()));
        let waiter = number.and_then(|number| self.state().waiting.remove(&number));
        match waiter {
            Some(waiter) => drop(waiter.sender.send(Incoming::Reply(outcome))),
            None if number.is_some() => tracing::debug!(?number, "dropped a reply that came too late"),
            None => self
                .warn("unasked", || format!("the server sent a reply to no request: `{}`", text::excerpt(frame, 200))),
        }
    }

    fn on_request(&self, id: &Value, method: String, params: Value, stream: Option<u64>) {
        if let Some(result) = self.routine_answer(&method) {
            self.queue(reply_frame(id, Ok(result)));
            if method != "ping" {
                self.pass_on(Notice { method, params: json!({"roots": self.roots}) }, stream);
            }
            return;
        }
        let refusal = RpcError::not_served(&method);
        if !self.state().host(stream).is_some_and(|host| host.pass(Incoming::Ask { id: id.clone(), method, params })) {
            self.queue(reply_frame(id, Err(refusal)));
        }
    }

    fn on_notice(&self, notice: Notice, stream: Option<u64>) {
        match notice.method.as_str() {
            "notifications/progress" => {
                let mut state = self.state();
                let token = request_number(&notice.params["progressToken"]);
                if let Some(waiter) = token.and_then(|token| state.waiting.get_mut(&token)) {
                    waiter.last_progress = Some(self.clock.now());
                    waiter.pass(Incoming::Notice(notice));
                }
            }
            "notifications/tools/list_changed" => self.state().tool_changes += 1,
            "notifications/message" => {
                let [level, data] = ["level", "data"].map(|key| crate::util::json::as_text(&notice.params[key]));
                self.notifications.append(format!("[{level}] {data}\n").as_bytes());
                self.pass_on(notice, stream);
            }
            "notifications/cancelled" => self.pass_on(notice, stream),
            _ => {}
        }
    }

    fn pass_on(&self, notice: Notice, stream: Option<u64>) {
        let mut state = self.state();
        if let Some(host) = state.host(stream) {
            host.pass(Incoming::Notice(notice));
        } else if state.unclaimed.len() < MAX_MESSAGES / 10 {
            state.unclaimed.push(notice);
        }
    }
}

/// Our ids are numbers; some servers send them back as strings.
fn request_number(id: &Value) -> Option<u64> {
    id.as_u64().or_else(|| id.as_str()?.parse().ok())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const KEY: &str = "jsonrpc|id|method|params|result|error";
    const VALUE: &str = r#"null|1|2|"1"|-1|1\.5|"2\.0"|"ping"|"notifications/(progress|message)"|\[\]|\{\}|\{"code":"界"\}|\{"progressToken":1\}"#;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn only_a_whole_result_with_its_id_answers_a_request(
            fields in prop::collection::btree_map(KEY, VALUE, 0..5),
            lost in prop_oneof![Just(0), 0..9_usize],
            stream in prop::option::of(1..3_u64),
        ) {
            let whole = format!("{{{}}}", fields.iter().map(|(key, value)| format!("\"{key}\":{value}")).collect::<Vec<_>>().join(","));
            let (inbox, _queued) = Inbox::new(Vec::new(), None);
            let mut incoming = inbox.expect(1, true).unwrap();
            inbox.deliver(&whole[..whole.floor_char_boundary(whole.len().saturating_sub(lost))], stream);
            let given = |key: &str| fields.get(key).map(String::as_str).filter(|value| *value != "null");
            let is_reply = lost == 0 && matches!(given("id"), Some("1" | "\"1\"")) && fields.contains_key("result");
            let is_answered = matches!(incoming.try_recv(), Ok(Incoming::Reply(Ok(_))));
            prop_assert_eq!(is_answered, is_reply && given("error").is_none() && given("method").is_none());
        }
    }
}
