//! Whether each request gets one reply with its id, and which ids the server's own requests have.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use reqwest::Method;
use serde_json::Value;

use super::seen::{Seen, request_label};
use crate::checks::compliance::outcome::Outcome;
use crate::mcp::verbatim::{Answer, ConnectionRecord, Frame, HttpExchange, NoReply, QuestionKind};
use crate::util::{json, text};

pub fn watch(seen: &Seen) {
    let owed = || {
        seen.answers
            .iter()
            .filter(|answer| answer.kind != QuestionKind::Rough && answer.request.id().is_some())
    };
    let judged = owed().filter(|answer| !is_excused_from_replying(answer));
    seen.note(
        "RPC-2",
        Outcome::each(judged, "request", |answer| missing_reply(answer)),
    );
    let replied = owed().filter(|answer| answer.reply.is_some());
    seen.note("RPC-3", Outcome::each(replied, "reply", |answer| wrong_id(answer)));

    for record in &seen.records {
        let frames = record.traffic.read(|log| log.frames.clone());
        let exchanges = record.traffic.read(|log| log.exchanges.clone());
        extra_replies(seen, record, &frames, &exchanges);
        seen.note("RPC-9", own_request_ids(&frames, &exchanges));
    }
}

/// A crash is reported by the probe that caused it, and a slow sample is no breach.
fn is_excused_from_replying(answer: &Answer) -> bool {
    let has_own_excuse = match answer.no_reply {
        Some(NoReply::Broken(_) | NoReply::Garbled) => true,
        Some(_) => answer.kind == QuestionKind::Sample,
        None => false,
    };
    has_own_excuse || answer.obstacle().is_some()
}

fn missing_reply(answer: &Answer) -> Option<String> {
    answer
        .reply
        .is_none()
        .then(|| format!("{} got {}", request_label(answer), answer.outcome()))
}

fn wrong_id(answer: &Answer) -> Option<String> {
    let sent = answer.task_request.as_ref().unwrap_or(&answer.request).id()?;
    let returned = answer.reply.as_ref()?.id();
    // A request that is turned away at the level of HTTP may get an error that names no id.
    if answer.status() >= Some(400) && returned.is_none_or(Value::is_null) {
        return None;
    }
    match returned {
        Some(id) if json::equal(sent, id) => None,
        Some(id) => Some(format!(
            "the reply to request {sent} has the id {}",
            text::excerpt(&id.to_string(), 40)
        )),
        None => Some(format!("the reply to request {sent} has no id")),
    }
}

/// A frame's id as text, unless it has none or null.
fn id_text(frame: &Frame) -> Option<String> {
    let id = frame.id().filter(|id| !id.is_null())?;
    Some(json::as_text(id).into_owned())
}

/// What the server sent, apart from what it replayed on a resumed stream.
fn sent_anew<'a>(frames: &'a [Arc<Frame>], exchanges: &[HttpExchange]) -> impl Iterator<Item = &'a Arc<Frame>> {
    frames
        .iter()
        .filter(|frame| !frame.sent && frame.exchange.is_none_or(|index| !exchanges[index].resumes))
}

/// Replies that come twice, or that nothing asked for.
fn extra_replies(seen: &Seen, record: &ConnectionRecord, frames: &[Arc<Frame>], exchanges: &[HttpExchange]) {
    let asked: HashSet<String> = frames
        .iter()
        .filter(|frame| frame.sent)
        .filter_map(|frame| id_text(frame))
        .collect();
    let answers = record.answers.borrow();
    let places_of_answers: HashSet<usize> = answers
        .iter()
        .filter_map(|answer| Some(answer.reply.as_ref()?.place))
        .collect();
    let mut latest_reply: HashMap<String, &Arc<Frame>> = HashMap::new();
    for reply in sent_anew(frames, exchanges).filter(|frame| frame.is_reply()) {
        let is_an_answer = places_of_answers.contains(&reply.place);
        let is_provoked = record.provoked_from.get().is_some_and(|first| reply.place > *first);
        let is_http_error = reply.exchange.is_some_and(|index| !exchanges[index].is_success());
        match id_text(reply) {
            Some(id) if asked.contains(&id) => {
                if let Some(earlier) = latest_reply.insert(id.clone(), reply)
                    && !is_an_answer
                {
                    let rule = if earlier.exchange == reply.exchange {
                        "RPC-2"
                    } else {
                        "HTTP-7"
                    };
                    seen.note(
                        rule,
                        Outcome::broken(format!("request {id} got two replies"), (earlier, reply)),
                    );
                }
            }
            _ if is_an_answer || is_provoked || is_http_error => {}
            Some(id) => {
                let message = format!("a reply has the id {}, which no request had", text::excerpt(&id, 40));
                seen.note("RPC-3", Outcome::broken(message, reply));
            }
            None => seen.note("RPC-7", Outcome::broken("a reply came that answers no request", reply)),
        }
    }
}

fn own_request_ids(frames: &[Arc<Frame>], exchanges: &[HttpExchange]) -> Outcome {
    let mut latest_with_id: HashMap<String, &Arc<Frame>> = HashMap::new();
    let requests = sent_anew(frames, exchanges).filter(|frame| frame.is_request());
    Outcome::each(requests, "request of the server", |&request| {
        let Some(id) = id_text(request) else {
            return Some("a request has the id null".to_owned());
        };
        let earlier = latest_with_id.insert(id.clone(), request)?;
        // One request on two streams is HTTP-7's business.
        let is_copy_on_get_stream = earlier.exchange != request.exchange
            && earlier.json == request.json
            && exchanges[request.exchange.unwrap_or_default()].method == Method::GET;
        (!is_copy_on_get_stream).then(|| format!("two requests have the id {}", text::excerpt(&id, 40)))
    })
}
