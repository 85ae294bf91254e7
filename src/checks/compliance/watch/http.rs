//! Statuses, headers and streams.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use reqwest::Method;

use super::{Outcome, Seen, named};
use crate::servers::probe::{Answer, Exchange, Flaw, Frame, QuestionOptions, Record};
use crate::util::text;

pub fn watch(seen: &Seen) {
    let posts = || {
        seen.answers.iter().filter(|answer| {
            answer.options != QuestionOptions::Rough && answer.status().is_some() && answer.obstacle().is_none()
        })
    };
    let requests = || posts().filter(|answer| answer.request.id().is_some());
    seen.note(
        "HTTP-1",
        Outcome::each(requests().filter(|answer| answer.status() < Some(300)), "response", |answer| {
            let http = answer.http.as_ref()?;
            let kind = text::excerpt(http.header("content-type").unwrap_or("none"), 60);
            let is_typed = http.status != Some(202) && (http.is_typed("application/json") || http.is_stream());
            (!is_typed).then(|| {
                format!("a request got HTTP {} with the content type `{kind}`", http.status.unwrap_or_default())
            })
        }),
    );
    seen.note(
        "HTTP-2",
        Outcome::each(posts().filter(|answer| answer.request.id().is_none()), "notification", |answer| {
            let http = answer.http.as_ref()?;
            let has_body = answer.reply.is_some() || !http.body.is_empty() || http.is_stream();
            let fault =
                format!("{} got HTTP {}{}", named(answer), http.status?, if has_body { " with a body" } else { "" });
            (http.is_success() && (http.status != Some(202) || has_body)).then_some(fault)
        }),
    );
    let is_streamed = |answer: &&Rc<Answer>| answer.http.as_ref().is_some_and(Exchange::is_stream);
    seen.note(
        "HTTP-4",
        Outcome::each(requests().filter(is_streamed).filter(|answer| answer.reply.is_some()), "stream", |answer| {
            let first = answer.http.as_ref()?.events.first()?;
            (first.id.is_none() || !first.is_empty).then(|| {
                format!(
                    "a stream opens with an event that has {}, so a client cannot resume from its start",
                    if first.id.is_none() { "no id" } else { "data" }
                )
            })
        }),
    );
    let exchanges: Vec<Exchange> =
        seen.records.iter().flat_map(|record| record.tape.read(|log| log.exchanges.clone())).collect();
    seen.note(
        "HTTP-23",
        Outcome::each(exchanges.iter().filter(|http| http.is_stream()), "stream", |http| {
            (!http.header("x-accel-buffering").is_some_and(|value| value.eq_ignore_ascii_case("no")))
                .then(|| "a stream lacks `X-Accel-Buffering: no`".to_owned())
        }),
    );
    let session_id = |answer: &Answer| answer.http.as_ref()?.headers.get("mcp-session-id").cloned();
    let openings = seen.answers.iter().filter(|answer| answer.method() == "initialize" && session_id(answer).is_some());
    seen.note(
        "HTTP-10",
        Outcome::each(openings, "session id", |answer| {
            let id = session_id(answer)?;
            let odd = id
                .as_bytes()
                .iter()
                .find(|byte| !byte.is_ascii_graphic())
                .map(|byte| format!("a session id holds the byte 0x{byte:02x}"));
            odd.or_else(|| id.is_empty().then(|| "a session id is empty".to_owned()))
        }),
    );
    seen.note("SSE-1", Outcome::each(exchanges.iter().filter(|http| http.endpoint().is_some()), "stream", |_| None));
    seen.note(
        "SSE-2",
        Outcome::each(
            requests().filter(|answer| answer.reply.is_some() && answer.status() < Some(300)),
            "reply",
            |answer| {
                let reply = answer.reply.as_ref()?;
                let in_post =
                    (reply.exchange == answer.request.exchange).then_some("a reply came in the response to its POST");
                in_post
                    .or((reply.flaw == Some(Flaw::OtherEvent))
                        .then_some("a reply came in an event that is not named `message`"))
                    .map(str::to_owned)
            },
        ),
    );
    seen.records.iter().for_each(|record| streams(seen, record));
}

fn streams(seen: &Seen, record: &Record) {
    let (frames, exchanges) = (record.tape.received_since(0), record.tape.read(|log| log.exchanges.clone()));
    let fresh = || exchanges.iter().enumerate().filter(|(_, http)| http.is_stream() && !http.resumes);
    let on = |index: usize| frames.iter().filter(move |frame| frame.exchange == Some(index));
    let listening: Vec<usize> =
        fresh().filter(|(_, http)| http.method == Method::GET).map(|(index, _)| index).collect();
    let first_replies = listening.iter().map(|index| (&exchanges[*index], on(*index).find(|frame| frame.is_reply())));
    seen.note(
        "HTTP-6",
        Outcome::each(first_replies, "GET stream", |(_, reply)| {
            reply.map(|_| "a reply came on a GET stream".to_owned())
        }),
    );
    let mut ids = HashSet::new();
    seen.note(
        "HTTP-8",
        Outcome::each(
            fresh().map(|(_, http)| http).filter(|http| http.events.iter().any(|event| event.id.is_some())),
            "stream with event ids",
            |http| {
                let again = http.events.iter().filter_map(|event| event.id.clone()).find(|id| !ids.insert(id.clone()));
                again.map(|id| format!("the event id `{}` is used twice", text::excerpt(&id, 60)))
            },
        ),
    );
    // Two equal notifications may be two events, unless they carry something that only one can have.
    let is_singular = |frame: &Frame| {
        frame.is_request() || frame.method() == Some("notifications/progress") || frame.event_id.is_some()
    };
    let mut first_seen: HashMap<String, &Arc<Frame>> = HashMap::new();
    for frame in frames.iter().filter(|frame| {
        is_singular(frame) && !frame.is_reply() && frame.exchange.is_some_and(|index| !exchanges[index].resumes)
    }) {
        let earlier = *first_seen.entry(format!("{:?}{}", frame.event_id, frame.json)).or_insert(frame);
        if earlier.exchange != frame.exchange
            && [earlier, frame].iter().any(|frame| frame.exchange.is_some_and(|index| listening.contains(&index)))
        {
            seen.note("HTTP-7", Outcome::broken("one message came on two streams", (earlier, frame)));
        }
    }
    if let [a, b] = listening[..]
        && on(a).map(|frame| &frame.json).eq(on(b).map(|frame| &frame.json))
        && let Some(both) = on(a).zip(on(b)).next()
    {
        seen.note("HTTP-7", Outcome::broken("two GET streams carried the same messages", both));
    }
    let has_several = fresh().count() > 1 || !listening.is_empty();
    seen.note("HTTP-7", Outcome::each(fresh().map(|(_, http)| http).filter(|_| has_several), "stream", |_| None));
}
