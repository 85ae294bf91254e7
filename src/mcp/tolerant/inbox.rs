//! Sorts what a server sends: replies by id, and everything else to the request that it belongs to.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use super::clock::ServerClock;
use super::handler::{Frame, Notice};
use super::message::Message;
use super::oddity::Oddity;
use crate::mcp::error::{McpError, ProtocolError, RpcError};
use crate::mcp::framing::jsonrpc::{self, Tap};
use crate::mcp::session::SessionState;
use crate::process::Log;
use crate::util::{json, text};

/// Of each kind, for one request. A server that floods us loses the rest of that kind.
const MAX_MESSAGES: usize = 1000;
const MAX_UNCLAIMED: usize = 100;
const MAX_WARNINGS: usize = 50;

pub enum Incoming {
    /// With the frame that it came in, if it came from the server.
    Reply(Result<Value, McpError>, Option<Frame>),
    Notice(Notice),
    Request {
        id: Value,
        method: String,
        params: Value,
    },
}

pub enum Queued {
    Frame(Value),
    /// Dropped once everything before it has been sent.
    Marker {
        _reached: oneshot::Sender<()>,
    },
}

pub struct Inbox {
    pub notifications: Log,
    pub clock: ServerClock,
    pub session: SessionState,
    state: Mutex<State>,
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
    listens: bool,
    progress_notices: usize,
    other_notices: usize,
    questions: usize,
    /// By the server's clock.
    last_progress: Option<Duration>,
}

impl Waiter {
    /// `false` if the waiter has had its fill, or is gone.
    fn pass(&mut self, incoming: Incoming) -> bool {
        let count = match &incoming {
            Incoming::Notice(notice) if notice.method == "notifications/progress" => &mut self.progress_notices,
            Incoming::Notice(_) | Incoming::Reply(..) => &mut self.other_notices,
            Incoming::Request { .. } => &mut self.questions,
        };
        *count += 1;
        *count <= MAX_MESSAGES && self.sender.send(incoming).is_ok()
    }
}

impl State {
    /// Who takes a message that names no request: the request on whose stream it came, or else the oldest call.
    fn listener(&mut self, stream: Option<u64>) -> Option<&mut Waiter> {
        if let Some(id) = stream
            && self.waiting.get(&id).is_some_and(|waiter| waiter.listens)
        {
            return self.waiting.get_mut(&id);
        }
        self.waiting.values_mut().find(|waiter| waiter.listens)
    }
}

impl Inbox {
    pub fn new(session: SessionState, tap: Option<Tap>) -> (Arc<Self>, mpsc::Receiver<Queued>) {
        let (outbox, queue) = mpsc::channel(MAX_MESSAGES);
        let inbox = Self {
            notifications: Log::default(),
            clock: ServerClock::default(),
            session,
            state: Mutex::default(),
            outbox,
            tap,
        };
        (Arc::new(inbox), queue)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn expect(&self, id: u64, listens: bool) -> Result<mpsc::UnboundedReceiver<Incoming>, McpError> {
        let mut state = self.state();
        if let Some(why) = &state.closed {
            return Err(why.clone());
        }
        let (sender, receiver) = mpsc::unbounded_channel();
        let mut waiter = Waiter {
            sender,
            listens,
            progress_notices: 0,
            other_notices: 0,
            questions: 0,
            last_progress: None,
        };
        if listens {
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
            let _ = waiter.sender.send(Incoming::Reply(Err(why.clone()), None));
        }
    }

    pub fn warn(&self, oddity: Oddity) {
        let mut state = self.state();
        if state.warnings.len() < MAX_WARNINGS {
            state.warnings.entry(oddity.key()).or_insert_with(|| oddity.to_string());
        }
    }

    pub fn warnings(&self) -> Vec<String> {
        self.state().warnings.values().cloned().collect()
    }

    pub fn queue(&self, frame: Value) {
        let _ = self.outbox.try_send(Queued::Frame(frame));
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

    /// Takes one frame. `stream` is the request in whose HTTP response it came.
    pub fn deliver(&self, frame: &str, stream: Option<u64>) {
        self.deliver_shared(&Frame::new(frame.to_owned()), stream);
    }

    /// The same without a copy.
    pub fn deliver_shared(&self, frame: &Frame, stream: Option<u64>) {
        self.observe(false, frame);
        match json::large::parse(frame.trim_start_matches('\u{feff}')) {
            Ok(Value::Array(batch)) if batch.iter().all(Value::is_object) => {
                for message in batch {
                    self.sort(message, frame, stream);
                }
            }
            Ok(message) => self.sort(message, frame, stream),
            // Waiting for a reply that has come and cannot be read would only end in a time-out.
            Err(error) if frame.starts_with('{') && frame.contains("\"jsonrpc\"") => {
                let garbled = ProtocolError::NotJson {
                    error: Arc::new(error),
                    excerpt: text::excerpt(frame, 200),
                };
                self.fail_waiting(&garbled.into());
            }
            Err(_) => self.warn(Oddity::NotAMessage(frame)),
        }
    }

    fn sort(&self, message: Value, frame: &Frame, stream: Option<u64>) {
        match Message::read(message) {
            Some(Message::Request { id, method, params }) => self.on_request(id, method, params, stream),
            Some(Message::Notice(notice)) => self.on_notice(notice, stream),
            Some(Message::Reply { id, outcome }) => self.on_reply(id.as_ref(), outcome, frame, stream),
            None => self.warn(Oddity::NotAMessage(frame)),
        }
    }

    fn on_reply(&self, id: Option<&Value>, outcome: Result<Value, McpError>, frame: &Frame, stream: Option<u64>) {
        let mut number = id.and_then(request_number);
        // An error that names no request of ours still answers the request whose HTTP response it is.
        if outcome.is_err() {
            number = number.or(stream);
        }
        let Some(number) = number else {
            return self.warn(Oddity::UnaskedReply(frame));
        };
        let waiter = self.state().waiting.remove(&number);
        match waiter {
            Some(waiter) => drop(waiter.sender.send(Incoming::Reply(outcome, Some(frame.clone())))),
            None => tracing::debug!(number, "dropped a reply that came too late"),
        }
    }

    fn on_request(&self, id: Value, method: String, params: Value, stream: Option<u64>) {
        if let Some(result) = self.session.routine_answer(&method) {
            self.queue(jsonrpc::reply(&id, Ok(result.clone())));
            if method != "ping" {
                self.pass_on(Notice { method, params: result }, stream);
            }
            return;
        }
        let refusal = jsonrpc::reply(&id, Err(RpcError::not_served(&method)));
        let request = Incoming::Request { id, method, params };
        let is_taken = self
            .state()
            .listener(stream)
            .is_some_and(|listener| listener.pass(request));
        if !is_taken {
            self.queue(refusal);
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
                let level = json::as_text(&notice.params["level"]);
                let data = json::as_text(&notice.params["data"]);
                self.notifications.append(format!("[{level}] {data}\n").as_bytes());
                self.pass_on(notice, stream);
            }
            "notifications/cancelled" => self.pass_on(notice, stream),
            _ => {}
        }
    }

    fn pass_on(&self, notice: Notice, stream: Option<u64>) {
        let mut state = self.state();
        if let Some(listener) = state.listener(stream) {
            listener.pass(Incoming::Notice(notice));
        } else if state.unclaimed.len() < MAX_UNCLAIMED {
            state.unclaimed.push(notice);
        }
    }
}

/// The text without the space around it.
pub fn trimmed(mut text: String) -> Frame {
    text.truncate(text.trim_end().len());
    text.drain(..text.len() - text.trim_start().len());
    Frame::new(text)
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
            let (inbox, _queued) = Inbox::new(SessionState::default(), None);
            let mut incoming = inbox.expect(1, true).unwrap();
            inbox.deliver(&whole[..whole.floor_char_boundary(whole.len().saturating_sub(lost))], stream);
            let given = |key: &str| fields.get(key).map(String::as_str).filter(|value| *value != "null");
            let is_reply = lost == 0 && matches!(given("id"), Some("1" | "\"1\"")) && fields.contains_key("result");
            let is_answered = matches!(incoming.try_recv(), Ok(Incoming::Reply(Ok(_), _)));
            prop_assert_eq!(is_answered, is_reply && given("error").is_none() && given("method").is_none());
        }
    }
}
