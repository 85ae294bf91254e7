//! Streams, sessions and origins.

use std::time::Duration;

use reqwest::Method;
use serde_json::json;
use tokio::time::Instant;

use super::{ComplianceRun, Outcome, ProbeSequence, replies_after};
use crate::record::{Revision, Transport};
use crate::servers::probe::{FOREIGN_ORIGIN, ProbeSession};

/// How long a server may take to send a stream's headers, or to end a stream after its reply.
pub const BRIEFLY: Duration = Duration::from_secs(1);

/// Opens the GET stream, on which a server sends what belongs to no request.
pub async fn listen(lane: &mut ProbeSequence<'_>) {
    if lane.run.transport() != Transport::Http || lane.run.revision.is_modern() {
        return;
    }
    lane.run("HTTP-5", async |session| {
        let answer = session.http(Method::GET).within(BRIEFLY).send().await;
        let is_right = answer.status() == Some(405) || answer.http.as_ref().is_some_and(|http| http.is_stream());
        match answer.status() {
            None if answer.is_silence() => Outcome::skipped("the server holds back its headers until it has an event"),
            _ => Outcome::expect(&answer, is_right, "GET", "an event stream or HTTP 405"),
        }
    })
    .await;
}

pub async fn streams(lane: &mut ProbeSequence<'_>) {
    lane.probe("HTTP-3", async |session| {
        let answer = session.heartbeat().send().await;
        let own_stream = answer
            .reply
            .as_ref()
            .and_then(|reply| reply.exchange)
            .filter(|index| Some(*index) == answer.request.exchange);
        let Some(index) = own_stream.filter(|index| session.tape.exchange(*index).is_stream()) else {
            return Outcome::skipped("the server does not reply in streams");
        };
        let ended = session.tape.wait(Instant::now() + BRIEFLY, |log| log.exchanges[index].is_over.then_some(())).await;
        Outcome::each([answer], "stream", |_| {
            ended.is_none().then(|| "a stream was still open 1 s after its reply".to_owned())
        })
    })
    .await;
    lane.probe("HTTP-9", resumption).await;
}

async fn resumption(session: &ProbeSession) -> Outcome {
    let (first, _other) = (session.heartbeat().send().await, session.heartbeat().send().await);
    let Some(id) = first.http.as_ref().and_then(|http| http.events.iter().find_map(|event| event.id.as_deref())) else {
        return Outcome::skipped("the server's events have no ids");
    };
    let resumed = session.http(Method::GET).header("last-event-id", Some(id)).within(BRIEFLY).send().await;
    if !resumed.http.as_ref().is_some_and(|http| http.is_stream()) {
        return Outcome::skipped(format!("resuming got {}", resumed.outcome()));
    }
    let replies = replies_after(session, &resumed.request).await;
    session.hang_up(&resumed.request);
    match replies.iter().find(|reply| reply.exchange == resumed.request.exchange && reply.id() != first.request.id()) {
        Some(foreign) => {
            let message = format!(
                "resuming the stream of request {} replayed the reply to request {}",
                first.request.json["id"], foreign.json["id"]
            );
            Outcome::broken(message, (&resumed.http, foreign))
        }
        None => Outcome::held("a resumed stream replayed nothing of another", &resumed.http),
    }
}

pub async fn own_connections(run: &ComplianceRun<'_>) {
    if run.wants("HTTP-12") {
        run.rule_results.note(
            "HTTP-12",
            match run.probe_target.open(run.revision, &run.probe_target.probe_identity()).await {
                Ok(session) => deletion(&session).await,
                Err(refusal) => Outcome::unknown(refusal.to_string()),
            },
        );
    }
    if run.wants("HTTP-15") {
        run.rule_results.note("HTTP-15", foreign_origin(run).await);
    }
}

async fn deletion(session: &ProbeSession) -> Outcome {
    if session.id.borrow().is_none() {
        return Outcome::skipped("the server has no sessions");
    }
    let deleted = session.http(Method::DELETE).send().await;
    if !matches!(deleted.status(), Some(200..300)) {
        return Outcome::skipped(format!("DELETE got {}", deleted.outcome()));
    }
    let after = session.heartbeat().rough().send().await;
    Outcome::expect(&after, after.status() == Some(404), "a request in a deleted session", "HTTP 404")
}

async fn foreign_origin(run: &ComplianceRun<'_>) -> Outcome {
    if !run.probe_target.is_on_this_host() {
        return Outcome::skipped("the server is not on loopback, so we cannot know which origins it should accept");
    }
    let answer = match run
        .probe_target
        .knock(run.revision, &run.probe_target.probe_identity().with_header("origin", FOREIGN_ORIGIN))
        .await
    {
        Ok(answer) => answer,
        Err(why) => return Outcome::unknown(why),
    };
    let (is_right, wanted) = match run.revision >= Revision::Nov2025 {
        true => (answer.status() == Some(403), "HTTP 403"),
        false => (answer.is_refused(), "a refusal"),
    };
    Outcome::expect(&answer, is_right, &format!("the origin {FOREIGN_ORIGIN}"), wanted)
}

/// For a server that speaks only the modern revision.
pub async fn only_posts(run: &ComplianceRun<'_>) {
    let mut lane = run.lane(run.probe_target.probe_identity());
    lane.probe("HTTP-22", async |session| {
        let served = session.ask("server/discover", json!({})).await;
        let mut outcome = Outcome::each([&served], "response", |served| {
            served.header("mcp-session-id").map(|_| "a response has `Mcp-Session-Id`".to_owned())
        });
        for method in [Method::GET, Method::DELETE] {
            let answer = session.http(method.clone()).within(BRIEFLY).send().await;
            outcome = outcome.and(Outcome::expect(&answer, answer.status() == Some(405), method.as_str(), "HTTP 405"));
        }
        outcome
    })
    .await;
    lane.close().await;
}
