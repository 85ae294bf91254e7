//! All that was sent and received on one connection.

use std::sync::Arc;

use reqwest::Method;
use reqwest::header::HeaderMap;
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use crate::mcp::{McpError, Tap};

/// A server that sends more than this on one connection is cut off.
const MAX_BYTES: usize = 256 << 20;
/// After this many frames that answer nothing, further ones are dropped.
const MAX_UNASKED: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flaw {
    NotUtf8,
    NotJson,
    SeveralLines,
    SharedLine,
    NoNewline,
    InBatch,
    /// It came in an event that is not named `message`.
    OtherEvent,
}

#[derive(Default)]
pub struct Frame {
    pub sent: bool,
    /// Null for what is not JSON.
    pub json: Value,
    /// Kept only where the JSON does not show all.
    pub text: Option<String>,
    pub flaw: Option<Flaw>,
    pub exchange: Option<usize>,
    pub event_id: Option<String>,
    /// Its index on the tape.
    pub place: usize,
}

impl Frame {
    fn has(&self, key: &str) -> bool {
        self.json.get(key).is_some()
    }

    pub fn method(&self) -> Option<&str> {
        self.json["method"].as_str()
    }

    pub fn id(&self) -> Option<&Value> {
        self.json.get("id")
    }

    /// Whether it was meant as JSON-RPC, as opposed to a log line that happens to be JSON.
    pub fn is_message(&self) -> bool {
        self.has("jsonrpc") || self.has("id") && (self.has("result") || self.has("error")) || self.is_notification()
    }

    /// Whether it was meant as JSON-RPC, and is not JSON.
    pub fn is_garbled(&self) -> bool {
        self.text.as_ref().is_some_and(|text| text.trim_start().starts_with('{') && text.contains("\"jsonrpc\""))
    }

    pub fn is_reply(&self) -> bool {
        !self.sent && self.is_message() && !self.has("method")
    }

    pub fn is_notification(&self) -> bool {
        self.method().is_some_and(|name| name.starts_with("notifications/") || self.has("jsonrpc") && !self.has("id"))
    }

    pub fn is_request(&self) -> bool {
        self.has("jsonrpc") && self.has("method") && !self.is_notification()
    }
}

/// One HTTP request and its response.
#[derive(Clone, Default)]
pub struct Exchange {
    pub method: Method,
    /// The request line and the headers that we chose.
    pub head: String,
    /// It names a `Last-Event-ID`, so it may repeat events.
    pub resumes: bool,
    pub status: Option<u16>,
    pub headers: HeaderMap,
    /// A body that is not an event stream or an MCP message.
    pub body: String,
    pub events: Vec<Event>,
    pub is_over: bool,
    pub failure: Option<McpError>,
}

#[derive(Clone)]
pub struct Event {
    pub id: Option<String>,
    pub retry: Option<u64>,
    pub is_empty: bool,
    /// The data of an `endpoint` event.
    pub endpoint: Option<String>,
}

impl Exchange {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn is_typed(&self, media_type: &str) -> bool {
        let written = self.header("content-type").and_then(|kind| kind.split(';').next());
        written.is_some_and(|kind| kind.trim().eq_ignore_ascii_case(media_type))
    }

    pub fn is_success(&self) -> bool {
        matches!(self.status, Some(200..300))
    }

    pub fn is_stream(&self) -> bool {
        self.is_success() && self.is_typed("text/event-stream")
    }

    pub fn endpoint(&self) -> Option<&str> {
        self.events.iter().find_map(|event| event.endpoint.as_deref())
    }
}

#[derive(Default)]
pub struct Log {
    pub frames: Vec<Arc<Frame>>,
    pub exchanges: Vec<Exchange>,
    /// Why nothing more will come.
    pub ended: Option<String>,
    bytes: usize,
    unasked: usize,
    requests: usize,
}

#[derive(Clone)]
pub struct Tape {
    log: watch::Sender<Log>,
    tap: Option<Tap>,
}

impl Tape {
    pub fn new(tap: Option<Tap>) -> Self {
        Self { log: watch::Sender::new(Log::default()), tap }
    }

    pub fn read<T>(&self, look: impl FnOnce(&Log) -> T) -> T {
        look(&self.log.borrow())
    }

    pub fn exchange(&self, index: usize) -> Exchange {
        self.read(|log| log.exchanges[index].clone())
    }

    pub fn received_since(&self, place: usize) -> Vec<Arc<Frame>> {
        self.read(|log| log.frames[place..].iter().filter(|frame| !frame.sent).cloned().collect())
    }

    /// Waits until `find` has something, or the deadline passes.
    pub async fn wait<T>(&self, deadline: Instant, mut find: impl FnMut(&Log) -> Option<T>) -> Option<T> {
        let (mut changes, mut found) = (self.log.subscribe(), None);
        let is_found = |log: &Log| {
            found = find(log);
            found.is_some()
        };
        drop(timeout_at(deadline, changes.wait_for(is_found)).await);
        found
    }

    pub(super) fn begin(&self, exchange: Exchange) -> usize {
        self.log.send_modify(|log| log.exchanges.push(exchange));
        self.read(|log| log.exchanges.len() - 1)
    }

    pub(super) fn update(&self, index: usize, change: impl FnOnce(&mut Exchange)) {
        self.log.send_modify(|log| change(&mut log.exchanges[index]));
    }

    pub(super) fn end(&self, why: String) {
        self.log.send_modify(|log| _ = log.ended.get_or_insert(why));
    }

    pub(super) fn add_sent(&self, text: &str, exchange: Option<usize>) -> Arc<Frame> {
        self.tap.iter().for_each(|tap| tap(true, text));
        let json: Value = serde_json::from_str(text).unwrap_or_default();
        let (text, place) = (json.is_null().then(|| text.to_owned()), self.read(|log| log.frames.len()));
        let frame = Arc::new(Frame { sent: true, json, text, exchange, place, ..Frame::default() });
        self.log.send_modify(|log| log.frames.push(frame.clone()));
        frame
    }

    /// Adds a frame, or each message of a batch. `origin` says where it came and with what flaw.
    pub(super) fn add_received(&self, bytes: &[u8], origin: &Frame) {
        let text = String::from_utf8_lossy(bytes);
        self.tap.iter().for_each(|tap| tap(false, &text));
        let parsed = parse(text.trim_start_matches('\u{feff}'));
        let mut flaw = match (&text, &parsed) {
            (std::borrow::Cow::Owned(_), _) => Some(Flaw::NotUtf8),
            _ if parsed.is_none() || text.starts_with('\u{feff}') => origin.flaw.or(Some(Flaw::NotJson)),
            _ => origin.flaw,
        };
        let messages = match parsed.unwrap_or_default() {
            Value::Array(batch) if batch.first().is_some_and(|first| first.get("jsonrpc").is_some()) => {
                flaw = flaw.or(Some(Flaw::InBatch));
                batch
            }
            single => vec![single],
        };
        self.log.send_modify(|log| {
            for json in messages {
                let text = json.is_null().then(|| text.to_string());
                let (exchange, event_id) = (origin.exchange, origin.event_id.clone());
                let frame = Frame { sent: false, json, text, flaw, exchange, event_id, place: log.frames.len() };
                // Requests are counted apart, so that one is still answered after a flood of notifications.
                let count = if frame.is_request() { &mut log.requests } else { &mut log.unasked };
                *count += usize::from(!frame.is_reply());
                if (frame.is_reply() || *count <= MAX_UNASKED) && log.bytes <= MAX_BYTES {
                    log.frames.push(Arc::new(frame));
                }
            }
            // A frame takes more room than its text, however short that is.
            log.bytes += bytes.len() + 256;
            if log.bytes > MAX_BYTES {
                log.ended.get_or_insert(format!("the server sent more than the limit of {} MiB", MAX_BYTES >> 20));
            }
        });
    }
}

/// JSON's grammar allows half of a surrogate pair, which Python writes for odd file names and Rust cannot hold.
fn parse(text: &str) -> Option<Value> {
    let without_surrogates = || {
        regex::Regex::new(r"\\u[dD][89a-fA-F][0-9a-fA-F]{2}")
            .ok()
            .map(|half| half.replace_all(text, r"\ufffd").into_owned())
    };
    serde_json::from_str(text)
        .ok()
        .or_else(|| serde_json::from_str(&text.contains("\\u").then(without_surrogates)??).ok())
}
