//! JSON-RPC itself: ids, notifications, batches, and messages that are broken.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::{Outcome, ProbeSequence, replies_after};
use crate::checks::compliance::rule_results::OutcomeKind;
use crate::record::Transport;
use crate::servers::probe::{MADE_UP, ProbeSession, Question};
use crate::util::{json, text};

const IN_FLIGHT: usize = 10;

/// Finds a request by which later probes can tell that the server lives. False if it does not outlive its opening.
pub async fn pulse(lane: &mut ProbeSequence<'_>) -> bool {
    let run = lane.run;
    if run.revision.is_modern() {
        return true;
    }
    let Ok(session) = lane.session().await else { return false };
    let answer = session.ask("ping", json!({})).await;
    let is_empty =
        answer.result().and_then(Value::as_object).is_some_and(|result| result.keys().all(|key| key == "_meta"));
    let mut outcome = Outcome::expect(&answer, is_empty, "`ping`", "an empty result");
    if answer.cut.is_some() {
        run.probe_target.quirks.avoids_ping.set(true);
        lane.close().await;
        let Ok(session) = lane.session().await else { return false };
        let other = session.heartbeat().rough().send().await;
        if other.cut.is_some() {
            run.rule_results.note(
                "LIFE-1",
                Outcome::new(
                    OutcomeKind::Fatal,
                    format!(
                        "after the opening the server answers nothing: `ping` and `tools/list` each got {}",
                        other.outcome()
                    ),
                    other,
                ),
            );
            return false;
        }
        outcome.kind = if answer.is_silence() { outcome.kind } else { OutcomeKind::Fatal };
    }
    run.rule_results.note("LIFE-6", outcome);
    true
}

pub async fn ordinary(lane: &mut ProbeSequence<'_>) {
    let run = lane.run;
    if let Some(server_info) =
        run.first.get().and_then(|first| first.server_info.get()).filter(|_| run.revision.is_modern())
    {
        run.rule_results.note("LIFE-8", Outcome::expect_result(server_info, "`server/discover`"));
    }
    lane.probe("RPC-2", async |session| {
        let answers = join_all((0..IN_FLIGHT).map(|_| session.heartbeat().rough().send())).await;
        let unanswered = answers.iter().filter(|answer| answer.reply.is_none()).count();
        let shown = answers.iter().find(|answer| answer.reply.is_none()).unwrap_or(&answers[0]);
        Outcome::expect(shown, unanswered == 0, &format!("each of {IN_FLIGHT} requests in flight"), "a reply")
    })
    .await;
    lane.probe("RPC-7", async |session| {
        ignored(session, session.notification(&format!("notifications/{MADE_UP}"), json!({})), "a made-up notification")
            .await
    })
    .await;
    lane.probe("NOTE-3", async |session| {
        if session.is_modern() && session.transport != Transport::Stdio {
            return Outcome::skipped("on HTTP this revision cancels by closing the stream");
        }
        let cancellation = session.notification("notifications/cancelled", json!({"requestId": MADE_UP}));
        ignored(session, cancellation, "cancelling a made-up id").await
    })
    .await;
    if run.wants("ERR-1") || run.wants("HTTP-21") {
        lane.run("ERR-1", async |session| {
            let (answer, sent) = (session.ask(&format!("{MADE_UP}/method"), json!({})).await, "a made-up method");
            let is_not_found = answer.status() == Some(404) && answer.code() == Some(-32601);
            run.rule_results
                .note("HTTP-21", Outcome::expect(&answer, is_not_found, sent, "HTTP 404 with error -32601"));
            Outcome::expect_code(&answer, -32601, sent)
        })
        .await;
    }
}

async fn ignored(session: &ProbeSession, notification: Question<'_>, sent: &str) -> Outcome {
    let answer = notification.send().await;
    if answer.obstacle().is_some() {
        return Outcome::expect(&answer, false, sent, "no reply");
    }
    // HTTP may turn a notification away with an error that has no id.
    let is_turned_away = |reply: &crate::servers::probe::Frame| {
        answer.status() >= Some(400) && reply.exchange == answer.request.exchange
    };
    match replies_after(session, &answer.request).await.iter().find(|reply| !is_turned_away(reply)) {
        Some(reply) => Outcome::broken(format!("{sent} got a reply"), (&answer.request, reply)),
        None => Outcome::held(format!("{sent} got no reply"), answer),
    }
}

pub async fn rough(lane: &mut ProbeSequence<'_>) {
    for id in [json!("a"), json!(0), json!(-1), json!((1_u64 << 53) - 1)] {
        lane.probe("RPC-4", async |session| {
            let answer = session.heartbeat().rough().edited(|frame| frame["id"] = id.clone()).send().await;
            match answer.reply.as_ref().map(|reply| &reply.json["id"]).filter(|_| answer.obstacle().is_none()) {
                Some(got) if !json::equal(got, &id) => Outcome::broken(
                    format!("the id {id} came back as {}", text::excerpt(&got.to_string(), 40)),
                    &answer,
                ),
                got => Outcome::expect(&answer, got.is_some(), &format!("a request with the id {id}"), "a reply"),
            }
        })
        .await;
    }
    lane.probe("STDIO-3", async |session| {
        let [split, first, second] = [(); 3].map(|()| session.heartbeat().rough());
        let mut outcome = Outcome::skipped("");
        for (questions, cuts, sent) in [
            (&[&split][..], &[9][..], "a request in two writes"),
            (&[&first, &second], &[], "each of two requests in one write"),
        ] {
            let frames: Vec<&Value> = questions.iter().map(|question| &question.frame).collect();
            for (question, request) in questions.iter().zip(session.write_in_parts(&frames, cuts).await) {
                let answer = question.await_answer(request).await;
                let is_own = answer.reply.as_ref().is_some_and(|reply| !reply.json["id"].is_null());
                outcome = outcome.and(Outcome::expect(&answer, is_own, sent, "its reply"));
            }
        }
        outcome
    })
    .await;
    lane.probe("RPC-11", batch).await;
    lane.probe("ERR-2", async |session| {
        let broken = session.heartbeat().with_text("{\"jsonrpc\":\"2.0\",\"id\":".to_owned());
        malformed(session, broken, -32700, "broken JSON").await
    })
    .await;
    lane.probe("ERR-3", async |session| {
        let nameless = json!({"jsonrpc": "2.0", "id": session.next_id()});
        malformed(session, session.heartbeat().with_text(nameless.to_string()), -32600, "a request without `method`")
            .await
    })
    .await;
    lane.probe("ERR-3", async |session| {
        let old = session.heartbeat().edited(|frame| frame["jsonrpc"] = "1.0".into());
        let text = old.frame.to_string();
        malformed(session, old.with_text(text), -32600, "a request with `jsonrpc: \"1.0\"`").await
    })
    .await;
}

async fn batch(session: &ProbeSession) -> Outcome {
    let pings = [(); 2].map(|()| session.frame("ping", json!({})));
    let answer = Question::new(session, json!(pings)).rough().send().await;
    replies_after(session, &answer.request).await;
    let deadline = tokio::time::Instant::now() + Duration::from_millis(500);
    let find = |log: &crate::servers::probe::Log| {
        let reply_to = |ping: &Value| {
            log.frames[answer.request.place..]
                .iter()
                .find(|frame| frame.is_reply() && frame.id() == Some(&ping["id"]))
                .cloned()
        };
        reply_to(&pings[0]).zip(reply_to(&pings[1]))
    };
    match session.tape.wait(deadline, find).await {
        Some(replies) => Outcome::held("both pings were answered", (&answer.request, replies)),
        None => Outcome::expect(&answer, false, "a batch of two pings", "both replies"),
    }
}

async fn malformed(session: &ProbeSession, question: Question<'_>, code: i64, sent: &str) -> Outcome {
    let answer = question.send().await;
    let replies = replies_after(session, &answer.request).await;
    let next = session.heartbeat().rough().send().await;
    if next.reply.is_none() || next.status() >= Some(400) {
        return Outcome::expect(&next, false, &format!("the next request after {sent}"), "its reply");
    }
    let wanted = format!("error {code}");
    match (answer.status(), replies.first()) {
        (Some(status @ 300..), _) => Outcome::expect(
            &answer,
            (400..500).contains(&status) && answer.obstacle().is_none(),
            sent,
            &format!("HTTP 4xx or {wanted}"),
        ),
        (_, Some(reply)) if reply.json["error"]["code"] == code => {
            Outcome::held(format!("{sent} got {wanted}"), (&answer.request, reply))
        }
        (_, Some(reply)) => {
            let got = reply.json.get("error").map_or("a result".to_owned(), |error| {
                format!("error {}", text::excerpt(&error["code"].to_string(), 20))
            });
            Outcome::broken(format!("{sent} should get {wanted}, but got {got}"), (&answer.request, reply))
        }
        _ if session.transport == Transport::Http => {
            Outcome::expect(&answer, false, sent, &format!("HTTP 4xx or {wanted}"))
        }
        _ => Outcome::held(format!("{sent} was ignored, and the next request worked"), (answer, next)),
    }
}
