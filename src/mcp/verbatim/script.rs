//! A connection on which a suite's own frames are sent as written, and what comes back is paired with what it expects.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::opening::OpenFailure;
use super::question::Question;
use super::session::ProbeSession;
use super::traffic::{Frame, TrafficLog};
use crate::mcp::error::{McpError, Unreachable};
use crate::mcp::session;
use crate::record::Revision;
use crate::util::{json, text};

/// How long a reply is still waited for once every request has had its own.
const GRACE: Duration = Duration::from_secs(2);

/// Who has sent `initialize`.
#[derive(Clone, Copy, PartialEq)]
enum Opener {
    Nobody,
    Us,
    Suite,
}

pub struct Script {
    session: ProbeSession,
    opener: Cell<Opener>,
    /// The place of the first frame that has not been taken in.
    unread: Cell<usize>,
    /// The ids of requests that have had no reply.
    owed: RefCell<Vec<Value>>,
    /// Messages that no expectation has taken yet.
    unclaimed: RefCell<Vec<Arc<Frame>>>,
}

/// A message for each that was expected, or null, and why some are missing.
pub struct Received {
    pub messages: Vec<Value>,
    pub trouble: Option<Shortfall>,
}

/// Why an exchange ended without all that it waited for.
#[derive(Debug, thiserror::Error)]
pub enum Shortfall {
    /// Holds the message, without its values.
    #[error("the server sent a message that is not valid JSON: {}", text::excerpt(.0, 200))]
    Garbled(String),
    #[error("the server answered HTTP {0}")]
    Refused(u16),
    #[error(transparent)]
    Lost(McpError),
    #[error("each request has had its reply, and no more came")]
    NothingOwed,
    #[error("not all came within {}", text::duration(*.0))]
    TimedOut(Duration),
}

/// The messages that an exchange waits for.
struct Expected<'a> {
    shapes: &'a [Value],
    /// One for each shape.
    found: Vec<Option<Arc<Frame>>>,
}

impl Expected<'_> {
    fn missing(&self) -> impl Iterator<Item = &Value> {
        self.shapes
            .iter()
            .zip(&self.found)
            .filter(|(_, found)| found.is_none())
            .map(|(shape, _)| shape)
    }

    /// A request from the server is then the suite's to answer, in a later step.
    fn includes_request(&self) -> bool {
        self.shapes
            .iter()
            .any(|shape| shape.get("method").is_some() && shape.get("id").is_some())
    }
}

/// Differs whenever something has happened on a connection.
#[derive(PartialEq)]
struct Progress {
    frames: usize,
    ended_responses: usize,
    has_ended: bool,
}

impl Progress {
    fn of(log: &TrafficLog) -> Self {
        Self {
            frames: log.frames.len(),
            ended_responses: log.exchanges.iter().filter(|http| http.is_over).count(),
            has_ended: log.ended.is_some(),
        }
    }
}

fn is_modern(frame: &Value) -> bool {
    !session::version_in_meta(frame).is_null()
}

/// An id of the wrong type still pairs, so that it shows as a mismatch and not as silence.
fn is_same_id(one: &Value, other: &Value) -> bool {
    json::as_text(one) == json::as_text(other)
}

impl Script {
    pub fn new(session: ProbeSession) -> Self {
        Self {
            session,
            opener: Cell::new(Opener::Nobody),
            unread: Cell::new(0),
            owed: RefCell::default(),
            unclaimed: RefCell::default(),
        }
    }

    /// Whether these frames need another connection, since they open a session and we have opened this one.
    pub fn is_spent_for(&self, frames: &[Value]) -> bool {
        self.opener.get() == Opener::Us && frames.iter().any(|frame| frame["method"] == "initialize")
    }

    /// Opens the session, unless it is open or the frames do so. It asks for the one revision that has batches.
    pub async fn greet(&self, frames: &[Value]) -> Result<(), OpenFailure> {
        let opens_itself = frames
            .first()
            .is_some_and(|frame| frame["method"] == "initialize" || is_modern(frame));
        if self.opener.get() != Opener::Nobody || opens_itself {
            return Ok(());
        }
        let revision = self.session.target.revision.unwrap_or(Revision::Mar2025);
        let answer = self.session.initialize(revision.as_str()).await;
        if answer.result().is_none() {
            return Err(OpenFailure::Answered(answer));
        }
        self.session.confirm().await;
        self.opener.set(Opener::Us);
        self.unread.set(self.session.traffic.next_place());
        Ok(())
    }

    /// Sends the frames, and waits for a message of each `wanted` shape. An error means that the server was not reached.
    pub async fn exchange(&self, frames: &[Value], wanted: &[Value], limit: Duration) -> Result<Received, McpError> {
        let traffic = &self.session.traffic;
        let deadline = Instant::now() + limit;
        if let Some(reason) = traffic.read(|log| log.ended.clone()) {
            return Err(Unreachable::AlreadyGone(Box::new(reason)).into());
        }
        let first_exchange = traffic.read(|log| log.exchanges.len());
        for frame in frames {
            self.send(frame, deadline).await;
        }
        let sent_batch = frames.iter().any(Value::is_array);
        let mut expected = Expected {
            shapes: wanted,
            found: vec![None; wanted.len()],
        };
        let mut wait_until = deadline;
        let trouble = loop {
            let progress = traffic.read(Progress::of);
            let interruption = traffic.read(|log| interruption_in(log, first_exchange));
            if expected.includes_request() {
                self.session.served.set(progress.frames);
            } else {
                self.session.serve();
            }
            if let Err(garbled) = self.take_in(sent_batch) {
                break Some(garbled);
            }
            self.pair(&mut expected);

            if let Some(Shortfall::Lost(error)) = &interruption
                && traffic.read(|log| log.frames.iter().all(|frame| frame.sent))
            {
                return Err(error.clone());
            }
            let is_settled = self.owed.borrow().is_empty();
            let has_all = expected.missing().next().is_none() && (is_settled || expected.includes_request());
            // With nothing expected, an interruption is all that there is to report.
            if has_all && !wanted.is_empty() {
                break None;
            }
            if has_all || interruption.is_some() {
                break interruption;
            }
            if is_settled && expected.missing().all(|shape| shape.get("method").is_none()) {
                wait_until = wait_until.min(Instant::now() + GRACE);
            }
            let has_changed = |log: &TrafficLog| Progress::of(log) != progress;
            if Instant::now() >= wait_until || !traffic.wait_until(wait_until, has_changed).await {
                break Some(if wait_until < deadline {
                    Shortfall::NothingOwed
                } else {
                    Shortfall::TimedOut(limit)
                });
            }
        };
        Ok(self.conclude(expected, trouble))
    }

    /// Leaves to the next exchange only the notifications and requests that came after this one's last message.
    fn conclude(&self, expected: Expected, trouble: Option<Shortfall>) -> Received {
        let last_place = expected
            .found
            .iter()
            .flatten()
            .map(|frame| frame.place)
            .max()
            .unwrap_or(usize::MAX);
        self.unclaimed
            .borrow_mut()
            .retain(|frame| frame.method().is_some() && frame.place > last_place);
        if trouble.is_some() {
            self.owed.borrow_mut().clear();
        }
        let messages = expected
            .found
            .into_iter()
            .map(|found| found.map_or(Value::Null, |frame| frame.json.clone()));
        Received {
            messages: messages.collect(),
            trouble,
        }
    }

    async fn send(&self, frame: &Value, deadline: Instant) {
        let session = &self.session;
        self.note_owed_replies(frame);
        if is_modern(frame) {
            session.set_revision(Some(Revision::MODERN));
        }
        let question = Question::new(session, frame.clone()).rough().impatient();
        if frame["method"] == "initialize" {
            session.state.reset();
            session.adopt(&question.within(deadline - Instant::now()).send().await);
            self.opener.set(Opener::Suite);
        } else if let Some(index) = question.post().and_then(|sent| sent.exchange) {
            // HTTP keeps no order among requests that are under way together.
            let has_arrived = |log: &TrafficLog| log.exchanges[index].status.is_some() || log.exchanges[index].is_over;
            session.traffic.wait_until(deadline, has_arrived).await;
        }
    }

    fn note_owed_replies(&self, frame: &Value) {
        let mut owed = self.owed.borrow_mut();
        for message in json::one_or_all(frame) {
            if message["method"] == "notifications/cancelled" {
                owed.retain(|id| !is_same_id(id, &message["params"]["requestId"]));
            }
            if let Some(id) = message.get("id")
                && message["method"].is_string()
                && message["jsonrpc"] == "2.0"
            {
                owed.push(id.clone());
            }
        }
    }

    /// Sorts the frames that are new. It fails if one of them cannot be read.
    fn take_in(&self, sent_batch: bool) -> Result<(), Shortfall> {
        let traffic = &self.session.traffic;
        let new = traffic.received_since(self.unread.replace(traffic.next_place()));
        let mut owed = self.owed.borrow_mut();
        for reply in new.iter().filter(|frame| frame.is_reply()) {
            match owed.iter().position(|id| is_same_id(id, &reply.json["id"])) {
                Some(index) => drop(owed.remove(index)),
                // An error with no id refuses a request, or a whole batch.
                None if reply.json["id"].is_null() && sent_batch => owed.clear(),
                None if reply.json["id"].is_null() => drop(owed.pop()),
                None => {}
            }
        }
        self.unclaimed
            .borrow_mut()
            .extend(new.iter().filter(|frame| frame.is_message()).cloned());
        match new.iter().find(|frame| frame.is_garbled()) {
            Some(garbled) => Err(Shortfall::Garbled(garbled.veiled(None))),
            None => Ok(()),
        }
    }

    /// Replies go by their id, and all else in the order of arrival.
    fn pair(&self, expected: &mut Expected) {
        self.claim(expected, |shape, reply| {
            shape.get("id").is_some_and(|id| is_same_id(id, &reply.json["id"]))
        });
        // A shape takes any reply that is left, unless its own is still to come.
        let is_owed = |id: &Value| self.owed.borrow().iter().any(|owed| is_same_id(owed, id));
        self.claim(expected, |shape, _| !shape.get("id").is_some_and(is_owed));
    }

    /// Gives each shape that has no message yet the first one that fits.
    fn claim(&self, expected: &mut Expected, takes_reply: impl Fn(&Value, &Frame) -> bool) {
        let mut unclaimed = self.unclaimed.borrow_mut();
        for (shape, found) in expected.shapes.iter().zip(&mut expected.found) {
            if found.is_some() {
                continue;
            }
            let fits = |frame: &Arc<Frame>| match shape.get("method") {
                Some(wanted) => frame
                    .method()
                    .is_some_and(|method| !wanted.is_string() || wanted == method),
                None => frame.is_reply() && takes_reply(shape, frame),
            };
            *found = unclaimed.iter().position(fits).map(|index| unclaimed.remove(index));
        }
    }

    pub async fn close(&self) {
        self.session.close().await;
    }
}

/// Why nothing more is to come: the loss of the connection, or the refusal of a request from `first_exchange` on.
fn interruption_in(log: &TrafficLog, first_exchange: usize) -> Option<Shortfall> {
    if let Some(reason) = &log.ended {
        return Some(Shortfall::Lost(reason.clone()));
    }
    for http in log.exchanges[first_exchange..].iter().filter(|http| http.is_over) {
        if let Some(failure) = &http.failure {
            return Some(Shortfall::Lost(failure.clone()));
        }
        if let Some(status @ 300..) = http.status {
            return Some(Shortfall::Refused(status));
        }
    }
    None
}
