//! The start and the end of a connection.

use std::rc::Rc;
use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};

use super::silence::replies_after;
use super::versions;
use crate::checks::compliance::outcome::{Outcome, OutcomeKind};
use crate::checks::compliance::run::ComplianceRun;
use crate::checks::compliance::sequence::ProbeSequence;
use crate::mcp::verbatim::{Answer, MADE_UP, NoReply, OpenFailure, ProbeSession};
use crate::record::{Revision, Transport};
use crate::util::text;

/// How long a server may take to leave once its input has ended.
const EXIT_LIMIT: Duration = Duration::from_secs(3);

/// Pings the server, and so finds a request by which later probes can tell that it lives.
pub async fn outlives_opening(sequence: &mut ProbeSequence<'_>) -> bool {
    let run = sequence.run;
    if run.revision.is_modern() {
        return true;
    }
    let Ok(session) = sequence.session().await else {
        return false;
    };
    let answer = session.ask("ping", json!({})).await;
    let fields = answer.result().and_then(Value::as_object);
    let is_empty = fields.is_some_and(|fields| fields.keys().all(|key| key == "_meta"));
    let mut outcome = Outcome::expect(&answer, is_empty, "`ping`", "an empty result");
    if answer.no_reply.is_some() {
        if !lives_without_ping(sequence).await {
            return false;
        }
        if !answer.is_silence() {
            outcome.kind = OutcomeKind::Fatal;
        }
    }
    run.note("LIFE-6", outcome);
    true
}

async fn lives_without_ping(sequence: &mut ProbeSequence<'_>) -> bool {
    let run = sequence.run;
    run.target.quirks.avoids_ping.set(true);
    sequence.close().await;
    let Ok(session) = sequence.session().await else {
        return false;
    };
    let answer = session.heartbeat().rough().send().await;
    if answer.no_reply.is_none() {
        return true;
    }
    let message = format!(
        "after the opening the server answers nothing: `ping` and `tools/list` each got {}",
        answer.outcome()
    );
    run.note("LIFE-1", Outcome::new(OutcomeKind::Fatal, message, answer));
    false
}

pub async fn openings(run: &ComplianceRun<'_>) {
    if run.revision.is_modern() {
        if run.wants_any(&["LIFE-10", "STDIO-4"]) {
            run.note("LIFE-10", before_opening(run, json!({}), without_discovery).await);
        }
        Box::pin(versions::older_client(run)).await;
        return;
    }
    if run.wants("LIFE-7") && run.transport() != Transport::Stdio {
        run.note(
            "LIFE-7",
            before_opening(run, json!({MADE_UP: {}}), with_made_up_capability).await,
        );
    }
    let offering = Box::pin(holds_back_after_an_offer(run)).await;
    if run.wants("LIFE-5") && offering.is_none() {
        run.note("LIFE-5", before_opening(run, invitations(), without_confirming).await);
    }
    Box::pin(versions::negotiation(run, offering)).await;
}

/// The capabilities that invite a server to make requests.
fn invitations() -> Value {
    json!({"roots": {}, "sampling": {}, "elicitation": {}})
}

/// Saves a start: a server that offers this very revision for an unknown one has begun a session that serves LIFE-5.
/// Returns that offer. After any other answer nothing is noted, and each rule gets its own probe.
async fn holds_back_after_an_offer(run: &ComplianceRun<'_>) -> Option<Rc<Answer>> {
    let are_both_wanted = run.wants("LIFE-5") && run.wants_any(&versions::RULES_ON_NEGOTIATION);
    if run.transport() != Transport::Stdio || run.revision != Revision::NEWEST_LEGACY || !are_both_wanted {
        return None;
    }
    let identity = run.target.probe_identity().offering(invitations());
    let session = run.target.connect(&identity).await.ok()?;
    let offering = session.initialize(versions::UNKNOWN_VERSION).await;
    if versions::version_in(&offering) != Some(run.revision.as_str()) {
        session.set_revision(None);
        session.close().await;
        return None;
    }
    let outcome = asks_nothing_after(&session, &offering).await;
    session.close().await;
    run.note("LIFE-5", fatal_if_crashed(outcome, &session));
    Some(offering)
}

/// A sequence for other probes. Where it costs a start, its opening is the probe of LIFE-7 too.
pub async fn opened_with_made_up_capability<'a>(run: &'a ComplianceRun<'a>) -> ProbeSequence<'a> {
    if run.revision.is_modern() || run.transport() != Transport::Stdio || !run.wants("LIFE-7") {
        return ProbeSequence::new(run);
    }
    let identity = run.target.probe_identity().offering(json!({MADE_UP: {}}));
    let session = match run.target.connect(&identity).await {
        Ok(session) => session,
        Err(failure) => {
            run.note("LIFE-7", Outcome::unknown(failure));
            return ProbeSequence::new(run);
        }
    };
    let outcome = fatal_if_crashed(with_made_up_capability(run, &session).await, &session);
    if session.revision() != Some(run.revision) {
        session.close().await;
        run.note("LIFE-7", versions::unless_any_opening_fails(run, outcome).await);
        return ProbeSequence::new(run);
    }
    run.note("LIFE-7", outcome);
    session.confirm().await;
    ProbeSequence::starting_on(run, session)
}

/// Runs a probe on a connection on which nothing has been said.
async fn before_opening(
    run: &ComplianceRun<'_>,
    capabilities: Value,
    probe: impl AsyncFnOnce(&ComplianceRun<'_>, &ProbeSession) -> Outcome,
) -> Outcome {
    let session = match run
        .target
        .connect(&run.target.probe_identity().offering(capabilities))
        .await
    {
        Ok(session) => session,
        Err(failure) => return Outcome::unknown(failure),
    };
    let outcome = Box::pin(probe(run, &session)).await;
    session.close().await;
    versions::unless_any_opening_fails(run, fatal_if_crashed(outcome, &session)).await
}

fn fatal_if_crashed(outcome: Outcome, session: &ProbeSession) -> Outcome {
    let answers = session.answers.borrow();
    match answers
        .iter()
        .find(|answer| matches!(answer.no_reply, Some(NoReply::Broken(_))))
    {
        Some(crash) if outcome.kind == OutcomeKind::Broken => {
            Outcome::new(OutcomeKind::Fatal, outcome.message(), crash)
        }
        _ => outcome,
    }
}

async fn with_made_up_capability(run: &ComplianceRun<'_>, session: &ProbeSession) -> Outcome {
    let answer = session.initialize(run.revision.as_str()).await;
    Outcome::expect_result(&answer, "`initialize` with a made-up capability")
}

/// Holds `notifications/initialized` back, and sees whether the server asks for anything meanwhile.
async fn without_confirming(run: &ComplianceRun<'_>, session: &ProbeSession) -> Outcome {
    let opening = session.initialize(run.revision.as_str()).await;
    if opening.result().is_none() {
        return Outcome::unknown(OpenFailure::Answered(opening));
    }
    asks_nothing_after(session, &opening).await
}

async fn asks_nothing_after(session: &ProbeSession, opening: &Answer) -> Outcome {
    if session.transport == Transport::Http {
        session
            .http(Method::GET)
            .within(Duration::from_millis(250))
            .send()
            .await;
    }
    replies_after(session, &opening.request).await;
    tokio::time::sleep(Duration::from_millis(100)).await;
    let frames = session.traffic.received_since(0);
    let early = frames
        .iter()
        .filter(|frame| frame.is_request() && frame.method() != Some("ping"));
    Outcome::none(early, "no request came while `initialized` was held back", |frame| {
        format!("`{}` came first", text::excerpt(frame.method().unwrap_or_default(), 60))
    })
}

/// Sends an ordinary request first. The connection is then free to show whether the server exits.
async fn without_discovery(run: &ComplianceRun<'_>, session: &ProbeSession) -> Outcome {
    session.set_revision(Some(Revision::MODERN));
    let answer = session
        .question(run.served_method(), json!({}))
        .within(run.target.server.limits.connect)
        .send()
        .await;
    if run.wants("STDIO-4") {
        run.note("STDIO-4", exits(session).await);
    }
    match run.served_list() {
        Some(method) => Outcome::expect_result(&answer, &format!("`{method}` as the first request")),
        None => Outcome::skipped("no list was served"),
    }
}

async fn exits(session: &ProbeSession) -> Outcome {
    if session.exits_on_closed_input(EXIT_LIMIT).await {
        Outcome::held("the server exited once its input had ended", ())
    } else {
        Outcome::broken(
            format!(
                "the server still ran {} after its input had ended",
                text::duration(EXIT_LIMIT)
            ),
            (),
        )
    }
}
