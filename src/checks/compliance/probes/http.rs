//! Streams, sessions and origins.

use std::time::Duration;

use reqwest::Method;
use serde_json::json;
use tokio::time::Instant;

use super::silence::replies_after;
use crate::checks::compliance::outcome::Outcome;
use crate::checks::compliance::run::ComplianceRun;
use crate::checks::compliance::sequence::ProbeSequence;
use crate::mcp::verbatim::{Answer, FOREIGN_ORIGIN, HttpExchange, ProbeSession};
use crate::record::{Revision, Transport};

/// How long a server may take to send a stream's headers, or to end a stream after its reply.
pub const BRIEFLY: Duration = Duration::from_secs(1);

fn is_stream(answer: &Answer) -> bool {
    answer.http.as_ref().is_some_and(HttpExchange::is_stream)
}

/// Opens the GET stream, on which a server sends what belongs to no request.
pub async fn listen(sequence: &mut ProbeSequence<'_>) {
    if sequence.run.transport() == Transport::Http && !sequence.run.revision.is_modern() {
        sequence.probe_always("HTTP-5", get_stream).await;
    }
}

async fn get_stream(session: &ProbeSession) -> Outcome {
    let answer = session.http(Method::GET).within(BRIEFLY).send().await;
    if answer.status().is_none() && answer.is_silence() {
        return Outcome::skipped("the server holds back its headers until it has an event");
    }
    Outcome::expect(
        &answer,
        answer.status() == Some(405) || is_stream(&answer),
        "GET",
        "an event stream or HTTP 405",
    )
}

pub async fn streams(sequence: &mut ProbeSequence<'_>) {
    sequence.probe("HTTP-3", stream_ends).await;
    sequence.probe("HTTP-9", resumption).await;
}

async fn stream_ends(session: &ProbeSession) -> Outcome {
    let answer = session.heartbeat().send().await;
    let index = match answer.reply.as_ref().and_then(|reply| reply.exchange) {
        Some(index) if answer.request.exchange == Some(index) && session.traffic.exchange(index).is_stream() => index,
        _ => return Outcome::skipped("the server does not reply in streams"),
    };
    let ended = session
        .traffic
        .wait(Instant::now() + BRIEFLY, |log| {
            log.exchanges[index].is_over.then_some(())
        })
        .await;
    Outcome::one(
        answer,
        "stream",
        ended.is_none().then_some("a stream was still open 1 s after its reply"),
    )
}

async fn resumption(session: &ProbeSession) -> Outcome {
    let first = session.heartbeat().send().await;
    // The reply to this one is what resuming the first stream must not replay.
    session.heartbeat().send().await;
    let Some(id) = first
        .http
        .as_ref()
        .and_then(|http| http.events.iter().find_map(|event| event.id.as_deref()))
    else {
        return Outcome::skipped("the server's events have no ids");
    };
    let resumed = session
        .http(Method::GET)
        .header("last-event-id", Some(id))
        .within(BRIEFLY)
        .send()
        .await;
    if !is_stream(&resumed) {
        return Outcome::skipped(format!("resuming got {}", resumed.outcome()));
    }
    let replies = replies_after(session, &resumed.request).await;
    session.hang_up(&resumed.request);
    let mut replayed = replies
        .iter()
        .filter(|reply| reply.exchange == resumed.request.exchange);
    match replayed.find(|reply| reply.id() != first.request.id()) {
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
        run.note("HTTP-12", deletion(run).await);
    }
    if run.wants("HTTP-15") {
        run.note("HTTP-15", foreign_origin(run).await);
    }
}

async fn deletion(run: &ComplianceRun<'_>) -> Outcome {
    let session = match run.target.open(run.revision, &run.target.probe_identity()).await {
        Ok(session) => session,
        Err(failure) => return Outcome::unknown(failure),
    };
    if session.id().is_none() {
        return Outcome::skipped("the server has no sessions");
    }
    let deleted = session.http(Method::DELETE).send().await;
    if !matches!(deleted.status(), Some(200..300)) {
        return Outcome::skipped(format!("DELETE got {}", deleted.outcome()));
    }
    let after = session.heartbeat().rough().send().await;
    Outcome::expect_status(&after, 404, "a request in a deleted session")
}

async fn foreign_origin(run: &ComplianceRun<'_>) -> Outcome {
    if !run.target.is_on_this_host() {
        return Outcome::skipped("the server is not on loopback, so we cannot know which origins it should accept");
    }
    let identity = run.target.probe_identity().with_header("origin", FOREIGN_ORIGIN);
    let sent = format!("the origin {FOREIGN_ORIGIN}");
    match run.target.knock(run.revision, &identity).await {
        Ok(answer) if run.revision >= Revision::Nov2025 => Outcome::expect_status(&answer, 403, &sent),
        Ok(answer) => Outcome::expect(&answer, answer.is_refused(), &sent, "a refusal"),
        Err(error) => Outcome::unknown(error),
    }
}

/// For a server that speaks only the modern revision.
pub async fn takes_only_posts(session: &ProbeSession) -> Outcome {
    let served = session.ask("server/discover", json!({})).await;
    let has_session = served.header("mcp-session-id").is_some();
    let mut outcome = Outcome::one(
        &served,
        "response",
        has_session.then_some("a response has `Mcp-Session-Id`"),
    );
    for method in [Method::GET, Method::DELETE] {
        let answer = session.http(method.clone()).within(BRIEFLY).send().await;
        outcome = outcome.and(Outcome::expect_status(&answer, 405, method.as_str()));
    }
    outcome
}
