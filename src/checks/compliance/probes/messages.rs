//! JSON-RPC itself: ids, notifications, batches, and messages that are broken.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::silence::replies_after;
use crate::checks::compliance::outcome::Outcome;
use crate::checks::compliance::run::ComplianceRun;
use crate::checks::compliance::sequence::ProbeSequence;
use crate::mcp::verbatim::{Frame, MADE_UP, ProbeSession, Question, TrafficLog};
use crate::record::Transport;
use crate::util::{json, text};

const IN_FLIGHT: usize = 10;
/// The largest integer that JavaScript holds exactly.
const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;
const PARSE_ERROR: i64 = -32700;
const INVALID_REQUEST: i64 = -32600;
const METHOD_NOT_FOUND: i64 = -32601;

pub async fn ordinary(sequence: &mut ProbeSequence<'_>) {
    let run = sequence.run;
    if run.revision.is_modern()
        && let Some(opening) = run.opening()
    {
        run.note("LIFE-8", Outcome::expect_result(opening, "`server/discover`"));
    }
    sequence.probe("RPC-2", many_in_flight).await;
    sequence.probe("RPC-7", made_up_notification).await;
    sequence.probe("NOTE-3", made_up_cancellation).await;
    if run.wants_any(&["ERR-1", "HTTP-21"]) {
        sequence
            .probe_always("ERR-1", async |session| made_up_method(run, session).await)
            .await;
    }
}

pub async fn rough(sequence: &mut ProbeSequence<'_>) {
    for id in [json!("a"), json!(0), json!(-1), json!(MAX_SAFE_INTEGER)] {
        sequence
            .probe("RPC-4", async |session| unusual_id(session, &id).await)
            .await;
    }
    sequence.probe("STDIO-3", unusual_writes).await;
    sequence.probe("RPC-11", batch).await;
    sequence.probe("ERR-2", broken_json).await;
    sequence.probe("ERR-3", without_method).await;
    sequence.probe("ERR-3", old_jsonrpc).await;
}

async fn many_in_flight(session: &ProbeSession) -> Outcome {
    let answers = join_all((0..IN_FLIGHT).map(|_| session.heartbeat().rough().send())).await;
    let worst = answers
        .iter()
        .find(|answer| answer.reply.is_none())
        .unwrap_or(&answers[0]);
    Outcome::expect(
        worst,
        worst.reply.is_some(),
        &format!("each of {IN_FLIGHT} requests in flight"),
        "a reply",
    )
}

async fn made_up_notification(session: &ProbeSession) -> Outcome {
    let notification = session.notification(&format!("notifications/{MADE_UP}"), json!({}));
    expect_no_reply(session, notification, "a made-up notification").await
}

async fn made_up_cancellation(session: &ProbeSession) -> Outcome {
    if session.is_modern() && session.transport != Transport::Stdio {
        return Outcome::skipped("on HTTP this revision cancels by closing the stream");
    }
    let cancellation = session.notification("notifications/cancelled", json!({"requestId": MADE_UP}));
    expect_no_reply(session, cancellation, "cancelling a made-up id").await
}

async fn expect_no_reply(session: &ProbeSession, notification: Question<'_>, sent: &str) -> Outcome {
    let answer = notification.send().await;
    if answer.obstacle().is_some() {
        return Outcome::unexpected(&answer, sent, "no reply");
    }
    // HTTP may turn a notification away with an error that has no id.
    let is_turned_away = |reply: &Frame| answer.status() >= Some(400) && reply.exchange == answer.request.exchange;
    let replies = replies_after(session, &answer.request).await;
    match replies.iter().find(|reply| !is_turned_away(reply)) {
        Some(reply) => Outcome::broken(format!("{sent} got a reply"), (&answer.request, reply)),
        None => Outcome::held(format!("{sent} got no reply"), answer),
    }
}

async fn made_up_method(run: &ComplianceRun<'_>, session: &ProbeSession) -> Outcome {
    let answer = session.ask(&format!("{MADE_UP}/method"), json!({})).await;
    let sent = "a made-up method";
    let is_not_found = answer.status() == Some(404) && answer.code() == Some(METHOD_NOT_FOUND);
    run.note(
        "HTTP-21",
        Outcome::expect(&answer, is_not_found, sent, "HTTP 404 with error -32601"),
    );
    Outcome::expect_code(&answer, METHOD_NOT_FOUND, sent)
}

async fn unusual_id(session: &ProbeSession, id: &Value) -> Outcome {
    let answer = session
        .heartbeat()
        .rough()
        .edited(|frame| frame["id"] = id.clone())
        .send()
        .await;
    let sent = format!("a request with the id {id}");
    let returned = match &answer.reply {
        Some(reply) if answer.obstacle().is_none() => &reply.json["id"],
        _ => return Outcome::unexpected(&answer, &sent, "a reply"),
    };
    if !json::equal(returned, id) {
        let returned = text::excerpt(&returned.to_string(), 40);
        return Outcome::broken(format!("the id {id} came back as {returned}"), &answer);
    }
    Outcome::expect(&answer, true, &sent, "a reply")
}

async fn unusual_writes(session: &ProbeSession) -> Outcome {
    let request = || session.heartbeat().rough();
    let split = write_together(session, &[request()], &[9], "a request in two writes").await;
    let joined = write_together(
        session,
        &[request(), request()],
        &[],
        "each of two requests in one write",
    )
    .await;
    split.and(joined)
}

/// Writes the requests as one text, cut at these offsets.
async fn write_together(session: &ProbeSession, questions: &[Question<'_>], cuts: &[usize], sent: &str) -> Outcome {
    let frames: Vec<&Value> = questions.iter().map(|question| &question.frame).collect();
    let requests = session.write_in_parts(&frames, cuts).await;
    let mut outcome = Outcome::skipped("");
    for (question, request) in questions.iter().zip(requests) {
        let answer = question.await_answer(request).await;
        // A parse error has the id null.
        let is_own = answer.reply.as_ref().is_some_and(|reply| !reply.json["id"].is_null());
        outcome = outcome.and(Outcome::expect(&answer, is_own, sent, "its reply"));
    }
    outcome
}

async fn batch(session: &ProbeSession) -> Outcome {
    let first = session.frame("ping", json!({}));
    let second = session.frame("ping", json!({}));
    let answer = Question::new(session, json!([first, second])).rough().send().await;
    replies_after(session, &answer.request).await;
    let both_replies = |log: &TrafficLog| {
        let frames = &log.frames[answer.request.place..];
        let reply_to = |ping: &Value| {
            frames
                .iter()
                .find(|frame| frame.is_reply() && frame.id() == Some(&ping["id"]))
        };
        Some((reply_to(&first)?.clone(), reply_to(&second)?.clone()))
    };
    match session
        .traffic
        .wait(Instant::now() + Duration::from_millis(500), both_replies)
        .await
    {
        Some(replies) => Outcome::held("both pings were answered", (&answer.request, replies)),
        None => Outcome::unexpected(&answer, "a batch of two pings", "both replies"),
    }
}

async fn broken_json(session: &ProbeSession) -> Outcome {
    let question = session.heartbeat().with_text("{\"jsonrpc\":\"2.0\",\"id\":".to_owned());
    send_malformed(session, question, PARSE_ERROR, "broken JSON").await
}

async fn without_method(session: &ProbeSession) -> Outcome {
    let frame = json!({"jsonrpc": "2.0", "id": session.next_id()});
    let question = session.heartbeat().with_text(frame.to_string());
    send_malformed(session, question, INVALID_REQUEST, "a request without `method`").await
}

async fn old_jsonrpc(session: &ProbeSession) -> Outcome {
    let question = session.heartbeat().edited(|frame| frame["jsonrpc"] = "1.0".into());
    let text = question.frame.to_string();
    send_malformed(
        session,
        question.with_text(text),
        INVALID_REQUEST,
        "a request with `jsonrpc: \"1.0\"`",
    )
    .await
}

/// The server has to go on serving. It may refuse with `code` or an HTTP status, or, outside HTTP, say nothing.
async fn send_malformed(session: &ProbeSession, question: Question<'_>, code: i64, sent: &str) -> Outcome {
    let answer = question.send().await;
    let replies = replies_after(session, &answer.request).await;
    let next = session.heartbeat().rough().send().await;
    if next.reply.is_none() || next.status() >= Some(400) {
        return Outcome::unexpected(&next, &format!("the next request after {sent}"), "its reply");
    }
    let wanted_over_http = format!("HTTP 4xx or error {code}");
    if let Some(status @ 300..) = answer.status() {
        let is_right = (400..500).contains(&status) && answer.obstacle().is_none();
        return Outcome::expect(&answer, is_right, sent, &wanted_over_http);
    }
    match replies.first() {
        Some(reply) if reply.json["error"]["code"] == code => {
            Outcome::held(format!("{sent} got error {code}"), (&answer.request, reply))
        }
        Some(reply) => {
            let got = match reply.json.get("error") {
                Some(error) => format!("error {}", text::excerpt(&error["code"].to_string(), 20)),
                None => "a result".to_owned(),
            };
            Outcome::broken(
                format!("{sent} should get error {code}, but got {got}"),
                (&answer.request, reply),
            )
        }
        None if session.transport == Transport::Http => Outcome::unexpected(&answer, sent, &wanted_over_http),
        None => Outcome::held(
            format!("{sent} was ignored, and the next request worked"),
            (answer, next),
        ),
    }
}
