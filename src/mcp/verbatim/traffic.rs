//! All that was sent and received on one connection.

use std::sync::{Arc, LazyLock};

use regex::Regex;
use reqwest::Method;
use reqwest::header::HeaderMap;
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use crate::mcp::error::{McpError, ProtocolError};
use crate::mcp::framing::Tap;

/// A server that sends more than this on one connection is cut off.
const MAX_BYTES: usize = 256 << 20;
/// After this many frames that answer nothing, further ones are dropped.
const MAX_UNASKED: usize = 10_000;
/// A frame takes more room than its text, however short that is.
const BYTES_PER_FRAME: usize = 256;
const BYTE_ORDER_MARK: char = '\u{feff}';

/// How a frame was sent wrongly.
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
    /// The index of the HTTP exchange that carried it.
    pub exchange: Option<usize>,
    pub event_id: Option<String>,
    /// Its index among the connection's frames.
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
        self.text
            .as_ref()
            .is_some_and(|text| text.trim_start().starts_with('{') && text.contains("\"jsonrpc\""))
    }

    pub fn is_reply(&self) -> bool {
        !self.sent && self.is_message() && !self.has("method")
    }

    pub fn is_notification(&self) -> bool {
        self.method()
            .is_some_and(|name| name.starts_with("notifications/") || self.has("jsonrpc") && !self.has("id"))
    }

    pub fn is_request(&self) -> bool {
        self.has("jsonrpc") && self.has("method") && !self.is_notification()
    }
}

/// One HTTP request and its response.
#[derive(Clone, Default)]
pub struct HttpExchange {
    pub method: Method,
    /// The request line and the headers that we chose.
    pub head: String,
    /// It names a `Last-Event-ID`, so it may repeat events.
    pub resumes: bool,
    pub status: Option<u16>,
    pub headers: HeaderMap,
    /// A body that is not an event stream or an MCP message.
    pub body: String,
    pub events: Vec<StreamEvent>,
    pub is_over: bool,
    pub failure: Option<McpError>,
}

#[derive(Clone)]
pub struct StreamEvent {
    pub id: Option<String>,
    pub retry: Option<u64>,
    pub is_empty: bool,
    /// The data of an `endpoint` event.
    pub endpoint: Option<String>,
}

impl HttpExchange {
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
pub struct TrafficLog {
    pub frames: Vec<Arc<Frame>>,
    pub exchanges: Vec<HttpExchange>,
    /// Why nothing more will come.
    pub ended: Option<McpError>,
    bytes: usize,
    unasked: usize,
    requests: usize,
}

impl TrafficLog {
    fn keep_within_limits(&mut self, frame: Frame) {
        if !frame.is_reply() {
            // Requests are counted apart, so that one is still answered after a flood of notifications.
            let count = if frame.is_request() {
                &mut self.requests
            } else {
                &mut self.unasked
            };
            *count += 1;
            if *count > MAX_UNASKED {
                return;
            }
        }
        if self.bytes <= MAX_BYTES {
            self.frames.push(Arc::new(frame));
        }
    }

    fn count_bytes(&mut self, received: usize) {
        self.bytes += received + BYTES_PER_FRAME;
        if self.bytes > MAX_BYTES {
            self.ended
                .get_or_insert(ProtocolError::TooMuchTraffic { limit: MAX_BYTES }.into());
        }
    }
}

/// A shared handle on the log, through which readers add to it and others wait for it to change.
#[derive(Clone)]
pub struct Traffic {
    log: watch::Sender<TrafficLog>,
    tap: Option<Tap>,
}

impl Traffic {
    pub fn new(tap: Option<Tap>) -> Self {
        Self {
            log: watch::Sender::new(TrafficLog::default()),
            tap,
        }
    }

    pub fn read<T>(&self, look: impl FnOnce(&TrafficLog) -> T) -> T {
        look(&self.log.borrow())
    }

    pub fn exchange(&self, index: usize) -> HttpExchange {
        self.read(|log| log.exchanges[index].clone())
    }

    pub fn received_since(&self, place: usize) -> Vec<Arc<Frame>> {
        self.read(|log| {
            log.frames[place..]
                .iter()
                .filter(|frame| !frame.sent)
                .cloned()
                .collect()
        })
    }

    /// Waits until `find` has something, or the deadline passes.
    pub async fn wait<T>(&self, deadline: Instant, mut find: impl FnMut(&TrafficLog) -> Option<T>) -> Option<T> {
        let mut changes = self.log.subscribe();
        let mut found = None;
        let is_found = |log: &TrafficLog| {
            found = find(log);
            found.is_some()
        };
        drop(timeout_at(deadline, changes.wait_for(is_found)).await);
        found
    }

    /// `false` if the deadline passes first.
    pub async fn wait_until(&self, deadline: Instant, holds: impl Fn(&TrafficLog) -> bool) -> bool {
        self.wait(deadline, |log| holds(log).then_some(())).await.is_some()
    }

    /// The place that the next frame will have.
    pub fn next_place(&self) -> usize {
        self.read(|log| log.frames.len())
    }

    /// Adds an exchange, and returns its index.
    pub(super) fn begin(&self, exchange: HttpExchange) -> usize {
        self.log.send_modify(|log| log.exchanges.push(exchange));
        self.read(|log| log.exchanges.len() - 1)
    }

    pub(super) fn update(&self, index: usize, change: impl FnOnce(&mut HttpExchange)) {
        self.log.send_modify(|log| change(&mut log.exchanges[index]));
    }

    /// Notes why nothing more will come. The first reason stays.
    pub(super) fn close(&self, reason: McpError) {
        self.log.send_modify(|log| _ = log.ended.get_or_insert(reason));
    }

    fn observe(&self, sent: bool, text: &str) {
        if let Some(tap) = &self.tap {
            tap(sent, text);
        }
    }

    pub(super) fn add_sent(&self, text: &str, exchange: Option<usize>) -> Arc<Frame> {
        self.observe(true, text);
        let json: Value = serde_json::from_str(text).unwrap_or_default();
        let text = json.is_null().then(|| text.to_owned());
        let frame = Arc::new(Frame {
            sent: true,
            json,
            text,
            exchange,
            place: self.next_place(),
            ..Frame::default()
        });
        self.log.send_modify(|log| log.frames.push(frame.clone()));
        frame
    }

    /// Adds a frame, or each message of a batch. `origin` says where it came and with what flaw.
    pub(super) fn add_received(&self, bytes: &[u8], origin: &Frame) {
        let text = String::from_utf8_lossy(bytes);
        self.observe(false, &text);
        let parsed = parse(text.trim_start_matches(BYTE_ORDER_MARK));
        let mut flaw = origin.flaw;
        if std::str::from_utf8(bytes).is_err() {
            flaw = Some(Flaw::NotUtf8);
        } else if parsed.is_none() || text.starts_with(BYTE_ORDER_MARK) {
            flaw = flaw.or(Some(Flaw::NotJson));
        }
        let messages = match parsed.unwrap_or_default() {
            Value::Array(batch) if batch.first().is_some_and(|first| first.get("jsonrpc").is_some()) => {
                flaw = flaw.or(Some(Flaw::InBatch));
                batch
            }
            single => vec![single],
        };
        self.log.send_modify(|log| {
            for json in messages {
                log.keep_within_limits(Frame {
                    sent: false,
                    text: json.is_null().then(|| text.to_string()),
                    json,
                    flaw,
                    exchange: origin.exchange,
                    event_id: origin.event_id.clone(),
                    place: log.frames.len(),
                });
            }
            log.count_bytes(bytes.len());
        });
    }
}

/// JSON's grammar allows half of a surrogate pair, which Python writes for odd file names and Rust cannot hold.
fn parse(text: &str) -> Option<Value> {
    static SURROGATE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\\u[dD][89a-fA-F][0-9a-fA-F]{2}").expect("a fixed pattern"));
    match serde_json::from_str(text) {
        Ok(json) => Some(json),
        Err(_) => serde_json::from_str(&SURROGATE.replace_all(text, r"\ufffd")).ok(),
    }
}
