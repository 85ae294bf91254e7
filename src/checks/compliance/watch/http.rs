//! Statuses, headers and streams.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use reqwest::Method;
use reqwest::header::HeaderValue;

use super::seen::{Seen, request_label};
use crate::checks::compliance::outcome::Outcome;
use crate::mcp::verbatim::{Answer, ConnectionRecord, Flaw, Frame, HttpExchange, QuestionKind};
use crate::util::text;

pub fn watch(seen: &Seen) {
    watch_posts(seen);

    let with_session = seen
        .answers
        .iter()
        .filter(|answer| answer.method() == "initialize" && session_id(answer).is_some());
    seen.note(
        "HTTP-10",
        Outcome::each(with_session, "session id", |answer| illegal_session_id(answer)),
    );

    let connections: Vec<Streams> = seen.records.iter().map(|record| Streams::of(record)).collect();
    let exchanges = || connections.iter().flat_map(|streams| &streams.exchanges);
    let event_streams = exchanges().filter(|http| http.is_stream());
    seen.note(
        "HTTP-23",
        Outcome::each(event_streams, "stream", |http| may_be_buffered(http)),
    );
    seen.note(
        "SSE-1",
        Outcome::held_for(exchanges().filter(|http| http.endpoint().is_some()), "stream"),
    );
    for streams in &connections {
        seen.note("HTTP-6", streams.no_reply_on_get());
        seen.note("HTTP-8", streams.unique_event_ids());
        seen.note("HTTP-7", streams.each_message_on_one());
    }
}

fn watch_posts(seen: &Seen) {
    let is_judged = |answer: &Answer| {
        answer.kind != QuestionKind::Rough && answer.status().is_some() && answer.obstacle().is_none()
    };
    let posts = || seen.answers.iter().filter(|answer| is_judged(answer));
    let notifications = posts().filter(|answer| answer.request.id().is_none());
    seen.note(
        "HTTP-2",
        Outcome::each(notifications, "notification", |answer| not_simply_accepted(answer)),
    );

    let requests = || posts().filter(|answer| answer.request.id().is_some());
    let accepted = || requests().filter(|answer| answer.status() < Some(300));
    seen.note(
        "HTTP-1",
        Outcome::each(accepted(), "response", |answer| wrong_content_type(answer)),
    );
    let replied = accepted().filter(|answer| answer.reply.is_some());
    seen.note(
        "SSE-2",
        Outcome::each(replied, "reply", |answer| reply_outside_message_event(answer)),
    );
    let streamed =
        requests().filter(|answer| answer.reply.is_some() && answer.http.as_ref().is_some_and(HttpExchange::is_stream));
    seen.note("HTTP-4", Outcome::each(streamed, "stream", |answer| not_primed(answer)));
}

fn wrong_content_type(answer: &Answer) -> Option<String> {
    let http = answer.http.as_ref()?;
    let status = http.status?;
    if status != 202 && (http.is_typed("application/json") || http.is_stream()) {
        return None;
    }
    let content_type = text::excerpt(http.header("content-type").unwrap_or("none"), 60);
    Some(format!(
        "a request got HTTP {status} with the content type `{content_type}`"
    ))
}

fn not_simply_accepted(answer: &Answer) -> Option<String> {
    let http = answer.http.as_ref()?;
    let status = http.status?;
    let has_body = answer.reply.is_some() || !http.body.is_empty() || http.is_stream();
    // A server may refuse a notification.
    if !http.is_success() || (status == 202 && !has_body) {
        return None;
    }
    let body = if has_body { " with a body" } else { "" };
    Some(format!("{} got HTTP {status}{body}", request_label(answer)))
}

fn not_primed(answer: &Answer) -> Option<String> {
    let first = answer.http.as_ref()?.events.first()?;
    let flaw = match first.id {
        None => "no id",
        Some(_) if !first.is_empty => "data",
        Some(_) => return None,
    };
    Some(format!(
        "a stream opens with an event that has {flaw}, so a client cannot resume from its start"
    ))
}

fn reply_outside_message_event(answer: &Answer) -> Option<String> {
    let reply = answer.reply.as_ref()?;
    if reply.exchange == answer.request.exchange {
        return Some("a reply came in the response to its POST".to_owned());
    }
    (reply.flaw == Some(Flaw::OtherEvent)).then(|| "a reply came in an event that is not named `message`".to_owned())
}

fn may_be_buffered(stream: &HttpExchange) -> Option<String> {
    let forbids_it = stream
        .header("x-accel-buffering")
        .is_some_and(|value| value.eq_ignore_ascii_case("no"));
    (!forbids_it).then(|| "a stream lacks `X-Accel-Buffering: no`".to_owned())
}

fn session_id(answer: &Answer) -> Option<&HeaderValue> {
    answer.http.as_ref()?.headers.get("mcp-session-id")
}

fn illegal_session_id(answer: &Answer) -> Option<String> {
    let id = session_id(answer)?;
    if id.is_empty() {
        return Some("a session id is empty".to_owned());
    }
    let byte = id.as_bytes().iter().find(|byte| !byte.is_ascii_graphic())?;
    Some(format!("a session id holds the byte 0x{byte:02x}"))
}

/// The event streams of one connection.
struct Streams {
    received: Vec<Arc<Frame>>,
    exchanges: Vec<HttpExchange>,
    /// The places in `exchanges` of the streams that were opened with GET, and resume no other.
    listening: Vec<usize>,
}

fn is_new_stream(http: &HttpExchange) -> bool {
    http.is_stream() && !http.resumes
}

/// Two equal notifications may be two events, unless they carry something that only one can have.
fn cannot_occur_twice(frame: &Frame) -> bool {
    let is_marked = frame.is_request() || frame.method() == Some("notifications/progress") || frame.event_id.is_some();
    is_marked && !frame.is_reply()
}

impl Streams {
    fn of(record: &ConnectionRecord) -> Self {
        let received = record.traffic.received_since(0);
        let exchanges = record.traffic.read(|log| log.exchanges.clone());
        let is_listening = |index: &usize| is_new_stream(&exchanges[*index]) && exchanges[*index].method == Method::GET;
        let listening = (0..exchanges.len()).filter(is_listening).collect();
        Self {
            received,
            exchanges,
            listening,
        }
    }

    fn new_streams(&self) -> impl Iterator<Item = &HttpExchange> {
        self.exchanges.iter().filter(|http| is_new_stream(http))
    }

    fn frames_on(&self, index: usize) -> impl Iterator<Item = &Arc<Frame>> {
        self.received.iter().filter(move |frame| frame.exchange == Some(index))
    }

    fn is_on_get_stream(&self, frame: &Frame) -> bool {
        frame.exchange.is_some_and(|index| self.listening.contains(&index))
    }

    fn no_reply_on_get(&self) -> Outcome {
        let with_first_reply = |&index: &usize| {
            (
                &self.exchanges[index],
                self.frames_on(index).find(|frame| frame.is_reply()),
            )
        };
        Outcome::each(
            self.listening.iter().map(with_first_reply),
            "GET stream",
            |(_, reply)| reply.is_some().then(|| "a reply came on a GET stream".to_owned()),
        )
    }

    fn unique_event_ids(&self) -> Outcome {
        let mut used = HashSet::new();
        let with_ids = self
            .new_streams()
            .filter(|http| http.events.iter().any(|event| event.id.is_some()));
        Outcome::each(with_ids, "stream with event ids", |http| {
            let mut ids = http.events.iter().filter_map(|event| event.id.as_ref());
            let repeated = ids.find(|id| !used.insert(id.to_string()))?;
            Some(format!("the event id `{}` is used twice", text::excerpt(repeated, 60)))
        })
    }

    fn each_message_on_one(&self) -> Outcome {
        let has_several = self.new_streams().count() > 1 || !self.listening.is_empty();
        if !has_several {
            return Outcome::nothing_seen("there was no stream to look at");
        }
        let mut outcome = Outcome::held_for(self.new_streams(), "stream");
        let mut first_seen: HashMap<(Option<&str>, String), &Arc<Frame>> = HashMap::new();
        for frame in self.received.iter().filter(|frame| cannot_occur_twice(frame)) {
            if frame.exchange.is_none_or(|index| self.exchanges[index].resumes) {
                continue;
            }
            let earlier = *first_seen
                .entry((frame.event_id.as_deref(), frame.json.to_string()))
                .or_insert(frame);
            if earlier.exchange != frame.exchange && (self.is_on_get_stream(earlier) || self.is_on_get_stream(frame)) {
                outcome = outcome.and(Outcome::broken("one message came on two streams", (earlier, frame)));
            }
        }
        let messages_on = |index| self.frames_on(index).map(|frame| &frame.json);
        if let [one, other] = self.listening[..]
            && messages_on(one).eq(messages_on(other))
            && let Some(both) = self.frames_on(one).zip(self.frames_on(other)).next()
        {
            outcome = outcome.and(Outcome::broken("two GET streams carried the same messages", both));
        }
        outcome
    }
}
