//! A connection on which a suite's own frames are sent as written, and what comes back is paired with what it expects.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::{Frame, Log, META, ProbeSession, ProbeTarget, Question, Refusal};
use crate::record::Revision;
use crate::util::{json, text};

/// How long a reply is still waited for once every request has had its own.
const GRACE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq)]
enum Opener {
    Nobody,
    Us,
    Suite,
}

pub struct Script {
    session: ProbeSession,
    opener: Cell<Opener>,
    /// The place on the tape up to which frames have been taken in.
    read: Cell<usize>,
    /// The ids of requests that have had no reply.
    owed: RefCell<Vec<Value>>,
    unclaimed: RefCell<Vec<Arc<Frame>>>,
}

/// A message for each that was expected, or null, and why some are missing.
pub struct Received {
    pub messages: Vec<Value>,
    pub trouble: Option<String>,
}

fn messages_in(frames: &[Value]) -> impl Iterator<Item = &Value> {
    frames.iter().flat_map(json::one_or_all)
}

fn is_modern(frame: &Value) -> bool {
    !frame["params"]["_meta"][format!("{META}protocolVersion")].is_null()
}

/// An id of the wrong type still pairs, so that it shows as a mismatch and not as silence.
fn is_same_id(a: &Value, b: &Value) -> bool {
    json::as_text(a) == json::as_text(b)
}

impl Script {
    pub async fn connect(probe_target: &ProbeTarget<'_>) -> Result<Self, Refusal> {
        let (read, owed, unclaimed) = Default::default();
        Ok(Self {
            session: probe_target.connect(&probe_target.probe_identity()).await?,
            opener: Opener::Nobody.into(),
            read,
            owed,
            unclaimed,
        })
    }

    /// Whether these frames need another connection, since they open a session and we have opened this one.
    pub fn is_spent_for(&self, frames: &[Value]) -> bool {
        self.opener.get() == Opener::Us && frames.iter().any(|frame| frame["method"] == "initialize")
    }

    /// Opens the session, unless it is open or the frames do so. It asks for the one revision that has batches.
    pub async fn greet(&self, frames: &[Value]) -> Result<(), Refusal> {
        let opens_itself = frames.first().is_some_and(|frame| frame["method"] == "initialize" || is_modern(frame));
        if self.opener.get() != Opener::Nobody || opens_itself {
            return Ok(());
        }
        let revision = self.session.reach.server.revision.unwrap_or(Revision::Mar2025);
        let answer = self.session.initialize(revision.as_str()).await;
        if answer.result().is_none() {
            return Err(Refusal::Answered(answer));
        }
        self.session.confirm().await;
        self.opener.set(Opener::Us);
        self.read.set(self.session.tape.read(|log| log.frames.len()));
        Ok(())
    }

    /// An error means that the server could not be reached.
    pub async fn exchange(&self, frames: &[Value], wanted: &[Value], limit: Duration) -> Result<Received, String> {
        let (session, deadline) = (&self.session, Instant::now() + limit);
        if let Some(why) = session.tape.read(|log| log.ended.clone()) {
            return Err(format!("it was gone before this case could use it: {why}"));
        }
        let first_exchange = session.tape.read(|log| log.exchanges.len());
        for frame in frames {
            self.send(frame, deadline).await;
        }
        // A request from the server is the suite's to answer, in a later step.
        let takes_request = wanted.iter().any(|shape| shape.get("method").is_some() && shape.get("id").is_some());
        let (mut found, mut until) = (vec![None; wanted.len()], deadline);
        let trouble = loop {
            let (seen, cut) = session.tape.read(|log| (progress(log), cut_in(log, first_exchange)));
            if takes_request {
                session.served.set(seen.0)
            } else {
                session.serve()
            }
            if let Some(garbled) = self.take_in(frames.iter().any(Value::is_array)) {
                break Some(format!(
                    "the server sent a message that is not valid JSON: {}",
                    text::excerpt(&garbled, 200)
                ));
            }
            self.pair(wanted, &mut found);
            let mut missing =
                wanted.iter().zip(&found).filter(|(_, found)| found.is_none()).map(|(shape, _)| shape).peekable();
            let (is_complete, is_settled) = (missing.peek().is_none(), self.owed.borrow().is_empty());
            match cut {
                Some(Err(why))
                    if seen.0 == session.tape.read(|log| log.frames.iter().filter(|frame| frame.sent).count()) =>
                {
                    return Err(why);
                }
                _ if is_complete && (is_settled || takes_request) && (cut.is_none() || !wanted.is_empty()) => {
                    break None;
                }
                Some(Ok(why) | Err(why)) => break Some(why),
                None if is_settled && missing.all(|shape| shape.get("method").is_none()) => {
                    until = until.min(Instant::now() + GRACE)
                }
                None => {}
            }
            if Instant::now() >= until
                || session.tape.wait(until, |log| (progress(log) != seen).then_some(())).await.is_none()
            {
                break Some(match until < deadline {
                    true => "each request has had its reply, and no more came".to_owned(),
                    false => format!("not all came within {}", text::duration(limit)),
                });
            }
        };
        let last = found.iter().flatten().map(|frame| frame.place).max().unwrap_or(usize::MAX);
        self.unclaimed.borrow_mut().retain(|frame| frame.method().is_some() && frame.place > last);
        if trouble.is_some() {
            self.owed.take();
        }
        Ok(Received {
            messages: found
                .iter()
                .map(|frame| frame.as_ref().map_or(Value::Null, |frame| frame.json.clone()))
                .collect(),
            trouble,
        })
    }

    async fn send(&self, frame: &Value, deadline: Instant) {
        let (session, mut owed) = (&self.session, self.owed.take());
        for message in messages_in(std::slice::from_ref(frame)) {
            if message["method"] == "notifications/cancelled" {
                owed.retain(|id| !is_same_id(id, &message["params"]["requestId"]));
            }
            owed.extend(
                message.get("id").filter(|_| message["method"].is_string() && message["jsonrpc"] == "2.0").cloned(),
            );
        }
        self.owed.replace(owed);
        if is_modern(frame) {
            session.revision.set(Some(Revision::MODERN));
        }
        let question = Question::new(session, frame.clone()).rough().impatient();
        if frame["method"] == "initialize" {
            (_, _) = (session.id.take(), session.revision.take());
            session.adopt(&question.within(deadline - Instant::now()).send().await);
            self.opener.set(Opener::Suite);
        } else if let Some(exchange) = question.post().and_then(|sent| sent.exchange) {
            // HTTP keeps no order among requests that are under way together.
            let has_arrived =
                |log: &Log| (log.exchanges[exchange].status.is_some() || log.exchanges[exchange].is_over).then_some(());
            session.tape.wait(deadline, has_arrived).await;
        }
    }

    /// Sorts what is new on the tape. Returns a message that cannot be read, if there is one.
    fn take_in(&self, sent_batch: bool) -> Option<String> {
        let new = self.session.tape.received_since(self.read.replace(self.session.tape.read(|log| log.frames.len())));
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
        self.unclaimed.borrow_mut().extend(new.iter().filter(|frame| frame.is_message()).cloned());
        new.iter().find(|frame| frame.is_garbled()).map(|frame| frame.veiled(None))
    }

    /// Replies go by their id, and all else in the order of arrival.
    fn pair(&self, wanted: &[Value], found: &mut [Option<Arc<Frame>>]) {
        let (mut unclaimed, owed) = (self.unclaimed.borrow_mut(), self.owed.borrow());
        for is_by_id in [true, false] {
            for (shape, slot) in wanted.iter().zip(&mut *found).filter(|(_, slot)| slot.is_none()) {
                let fits = |frame: &Arc<Frame>| match (shape.get("method"), shape.get("id")) {
                    (Some(method), _) => frame.method().is_some_and(|own| !method.is_string() || method == own),
                    (None, _) if !frame.is_reply() => false,
                    (None, Some(id)) if is_by_id => is_same_id(id, &frame.json["id"]),
                    (None, id) => !is_by_id && id.is_none_or(|id| owed.iter().all(|owed| !is_same_id(owed, id))),
                };
                *slot = unclaimed.iter().position(fits).map(|index| unclaimed.remove(index));
            }
        }
    }

    pub async fn close(&self) {
        self.session.close().await;
    }
}

fn progress(log: &Log) -> (usize, usize, bool) {
    (log.frames.len(), log.exchanges.iter().filter(|http| http.is_over).count(), log.ended.is_some())
}

/// Why nothing more is to come: the server's refusal, or as an error the loss of the connection.
fn cut_in(log: &Log, first_exchange: usize) -> Option<Result<String, String>> {
    let ended = log.exchanges[first_exchange..].iter().filter(|http| http.is_over);
    let of_http = |http: &super::Exchange| match (&http.failure, http.status) {
        (Some(failure), _) => Some(Err(failure.to_string())),
        (None, Some(status @ 300..)) => Some(Ok(format!("the server answered HTTP {status}"))),
        _ => None,
    };
    log.ended.clone().map(Err).or_else(|| ended.into_iter().find_map(of_http))
}
