//! The search for one request's reply in all that a server sends.

use std::sync::Arc;
use std::time::Duration;

use reqwest::Method;
use reqwest::header::{HeaderName, HeaderValue};
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout};

use super::answer::NoReply;
use super::session::{ProbeSession, Route};
use super::traffic::{Frame, HttpExchange, TrafficLog};
use crate::mcp::error::{Lost, McpError};
use crate::mcp::framing::resume::SHORTEST_RETRY;
use crate::record::Transport;
use crate::util::json;

/// How long the right reply may trail one that names no request, or an HTTP response that should have held it.
const GRACE: Duration = Duration::from_millis(500);

/// `Ok(None)` where the server has finished, and sent no reply.
type Outcome = Result<Option<Arc<Frame>>, NoReply>;

/// What to do when the right reply has not come yet.
enum Next {
    Stop(Outcome),
    Resume,
    KeepWaiting,
}

pub struct ReplyWait<'a> {
    session: &'a ProbeSession,
    request: &'a Frame,
    route: &'a Route,
    limit: Duration,
    deadline: Instant,
    /// The exchange in which the reply should come. A resumed stream is another one.
    stream: Option<usize>,
    /// The place of the first frame that has not been looked at.
    unread: usize,
    /// A reply that names no request of ours. It is taken if no better one comes.
    stray: Option<Arc<Frame>>,
    is_garbled: bool,
    /// The id of the last event that had one, on any of the request's streams.
    last_event: Option<String>,
    retry: Duration,
}

impl<'a> ReplyWait<'a> {
    pub fn new(session: &'a ProbeSession, request: &'a Frame, route: &'a Route, limit: Duration) -> Self {
        Self {
            session,
            request,
            route,
            limit,
            deadline: Instant::now() + limit,
            stream: request.exchange,
            unread: request.place,
            stray: None,
            is_garbled: false,
            last_event: None,
            retry: SHORTEST_RETRY,
        }
    }

    /// Where no reply is owed, only the HTTP response is waited for.
    pub async fn finish(mut self, is_owed_reply: bool) -> Outcome {
        let outcome = match self.request.exchange {
            _ if is_owed_reply => self.await_reply().await,
            Some(exchange) => self.await_response(exchange).await,
            None => Ok(None),
        };
        // Where the process behind an address has died, that is the cause.
        if let Err(NoReply::Broken(_) | NoReply::Unreachable(_)) = &outcome
            && let Some(process) = &self.session.listener
            && timeout(GRACE, process.exited()).await.is_ok()
        {
            return Err(NoReply::Broken(McpError::exit_of(process).await));
        }
        outcome
    }

    /// Waits for a whole body, or for the headers of a stream.
    async fn await_response(&mut self, index: usize) -> Outcome {
        let traffic = &self.session.traffic;
        let has_come = |log: &TrafficLog| log.exchanges[index].is_over || log.exchanges[index].is_stream();
        if !traffic.wait_until(self.deadline, has_come).await {
            return Err(NoReply::Silence(self.limit));
        }
        if let HttpExchange {
            status: None,
            failure: Some(failure),
            ..
        } = traffic.exchange(index)
        {
            return Err(failure.into());
        }
        Ok(traffic.read(|log| self.look(log)).or(self.stray.take()))
    }

    async fn await_reply(&mut self) -> Outcome {
        let session = self.session;
        let mut is_in_grace = false;
        loop {
            session.serve();
            if let Some(reply) = session.traffic.read(|log| self.look(log)) {
                return Ok(Some(reply));
            }
            let ended_response = self
                .stream
                .map(|index| session.traffic.exchange(index))
                .filter(|http| http.is_over);
            match self.decide(ended_response.as_ref()) {
                Next::Stop(outcome) => return outcome,
                Next::Resume => {
                    self.resume().await;
                    continue;
                }
                Next::KeepWaiting => {}
            }
            let is_overdue = self.stray.is_some() || (ended_response.is_some() && session.transport == Transport::Http);
            if is_overdue && !is_in_grace {
                is_in_grace = true;
                self.deadline = self.deadline.min(Instant::now() + GRACE);
            }
            if !self.await_news(ended_response.is_some()).await {
                return if is_in_grace {
                    Ok(self.stray.take())
                } else {
                    Err(NoReply::Silence(self.limit))
                };
            }
        }
    }

    /// `ended_response` is the request's HTTP response, if that is over.
    fn decide(&mut self, ended_response: Option<&HttpExchange>) -> Next {
        if self.is_garbled {
            return Next::Stop(Err(NoReply::Garbled));
        }
        if let Some(http) = ended_response {
            let holds_stray = self.stray.as_ref().is_some_and(|stray| stray.exchange == self.stream);
            if holds_stray && !http.is_stream() {
                return Next::Stop(Ok(self.stray.take()));
            }
            if http.status >= Some(300) {
                return Next::Stop(Ok(None));
            }
        }
        if let Some(reason) = self.session.traffic.read(|log| self.end_of_connection(log)) {
            return Next::Stop(self.stray.take().map(Some).ok_or(NoReply::Broken(reason)));
        }
        let Some(http) = ended_response else {
            return Next::KeepWaiting;
        };
        if self.stray.is_none() {
            self.note_position(http);
            if self.can_resume(http) {
                let has_time = Instant::now() < self.deadline;
                return if has_time {
                    Next::Resume
                } else {
                    Next::Stop(Err(NoReply::Silence(self.limit)))
                };
            }
        }
        match &http.failure {
            Some(failure) => Next::Stop(Err(failure.clone().into())),
            None => Next::KeepWaiting,
        }
    }

    /// Waits for another frame, or for the end of the response or the connection. `false` once the time is up.
    async fn await_news(&self, response_had_ended: bool) -> bool {
        let has_news = |log: &TrafficLog| {
            let response_ended = !response_had_ended && self.stream.is_some_and(|index| log.exchanges[index].is_over);
            log.frames.len() > self.unread || response_ended || self.end_of_connection(log).is_some()
        };
        Instant::now() < self.deadline && self.session.traffic.wait_until(self.deadline, has_news).await
    }

    fn end_of_connection(&self, log: &TrafficLog) -> Option<McpError> {
        if log.ended.is_some() {
            return log.ended.clone();
        }
        let has_lost_stream =
            self.session.transport == Transport::Sse && log.exchanges.first().is_some_and(|stream| stream.is_over);
        has_lost_stream.then(|| Lost::SessionStreamEnded.into())
    }

    fn note_position(&mut self, http: &HttpExchange) {
        if let Some(id) = http.events.iter().rev().find_map(|event| event.id.clone()) {
            self.last_event = Some(id);
        }
        if let Some(retry) = http.events.iter().rev().find_map(|event| event.retry) {
            self.retry = Duration::from_millis(retry).max(SHORTEST_RETRY);
        }
    }

    /// The older revisions let a server close a stream early, as often as it likes.
    fn can_resume(&self, http: &HttpExchange) -> bool {
        let is_legacy_http = !self.session.is_modern() && self.session.transport == Transport::Http;
        is_legacy_http && http.is_stream() && self.last_event.is_some()
    }

    async fn resume(&mut self) {
        sleep(self.retry.min(self.deadline.saturating_duration_since(Instant::now()))).await;
        let last_event = self.last_event.as_deref().and_then(|id| HeaderValue::from_str(id).ok());
        let route = Route {
            method: Method::GET,
            remote: self.route.remote.clone(),
            url: None,
            headers: vec![(HeaderName::from_static("last-event-id"), last_event)],
        };
        self.stream = self
            .session
            .transmit(&Value::Null, None, &route)
            .and_then(|request| request.exchange);
    }

    /// Goes through the frames that are new, and returns the reply with the request's id.
    fn look(&mut self, log: &TrafficLog) -> Option<Arc<Frame>> {
        let new = &log.frames[self.unread..];
        self.unread = log.frames.len();
        self.is_garbled |= new.iter().any(|frame| is_garbled_reply(frame));
        for reply in new.iter().filter(|frame| frame.is_reply()) {
            if have_same_id(reply, self.request) {
                return Some(reply.clone());
            }
            if self.may_be_meant_for_us(reply, log) {
                self.stray = Some(reply.clone());
            }
        }
        None
    }

    fn may_be_meant_for_us(&self, reply: &Frame, log: &TrafficLog) -> bool {
        if let Some(index) = reply.exchange {
            if reply.exchange == self.stream {
                return true;
            }
            // On HTTP+SSE, every reply comes on the stream that was opened first.
            let is_shared_stream = index == 0 && log.exchanges[index].method == Method::GET;
            if !is_shared_stream {
                return false;
            }
        }
        let is_its_request = |frame: &Arc<Frame>| {
            let is_our_reply = frame.json.get("result").is_some() || frame.json.get("error").is_some();
            frame.sent && !is_our_reply && have_same_id(frame, reply)
        };
        !log.frames.iter().rev().any(is_its_request)
    }
}

fn is_garbled_reply(frame: &Frame) -> bool {
    !frame.sent && frame.is_garbled() && frame.text.as_ref().is_some_and(|text| text.contains("\"result\""))
}

/// An id of the wrong type still pairs, so that a check can name that mistake.
fn have_same_id(one: &Frame, other: &Frame) -> bool {
    let (Some(one), Some(other)) = (one.id(), other.id()) else {
        return false;
    };
    json::equal(one, other) || json::as_text(one) == json::as_text(other)
}
