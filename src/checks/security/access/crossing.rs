//! Whether two clients that call at once get each other's replies.

use std::rc::Rc;
use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::{Access, identities};
use crate::checks::security::arrival::{telling, undecided};
use crate::checks::security::canary;
use crate::checks::security::notes::{Ended, Hit, Inconclusive, tried};
use crate::checks::security::probed_tool::{InjectionPoint, ProbedTool, shows};
use crate::checks::security::scan::{Scan, call_in};
use crate::servers::probe::{Answer, Evidence, ProbeSession};

const ROUNDS: usize = 10;
const MAX_TOOLS_TRIED: usize = 10;
/// Noise only ever adds time, so the least of these many timings is taken.
const TIMINGS: usize = 5;
/// Shorter work cannot be told from noise.
const LEAST_WORK: Duration = Duration::from_millis(20);

/// A call that returns a text that it was given.
struct Echo<'a> {
    subject: &'a ProbedTool,
    slot: &'a InjectionPoint,
    arguments: Value,
}

impl Echo<'_> {
    async fn call(&self, session: &ProbeSession, marker: &str) -> Rc<Answer> {
        call_in(session, self.subject.name(), self.subject.with(self.slot, &self.arguments, marker)).await
    }

    /// Two calls that are both answered within this time cannot have been worked on one after the other.
    async fn overlap_limit(&self, session: &ProbeSession) -> Option<Duration> {
        let mut round_trip = Duration::MAX;
        let mut alone = Duration::MAX;
        for _ in 0..TIMINGS {
            round_trip = round_trip.min(session.heartbeat().rough().send().await.took);
            alone = alone.min(self.call(session, &canary::marker()).await.took);
        }
        let work = alone.saturating_sub(round_trip);
        (work >= LEAST_WORK).then(|| alone + work / 2)
    }
}

/// The slowest tool leaves the most time for two calls to meet.
async fn slowest_echo<'a>(scan: &'a Scan<'_>) -> Result<Echo<'a>, Inconclusive> {
    let with_slot = |subject: &'a ProbedTool| Some((subject, subject.slots.iter().find(|slot| !slot.is_url)?));
    let mut echoes = Vec::new();
    for (subject, slot) in scan.readers().filter_map(with_slot).take(MAX_TOOLS_TRIED) {
        let control = subject.control(scan).await?;
        if control.cut.is_some() {
            continue;
        }
        let echo = Echo { subject, slot, arguments: control.params()["arguments"].clone() };
        let marker = canary::marker();
        let answer = telling(echo.call(&*scan.session().await?, &marker).await)?;
        if shows(&answer, &marker) {
            echoes.push((answer.took.min(control.took), echo));
        }
    }
    let slowest = echoes.into_iter().max_by_key(|(took, _)| *took);
    slowest.map(|(_, echo)| echo).ok_or_else(|| Inconclusive::skip("no read-only tool returns any of its input"))
}

pub async fn check(access: &Access<'_>) -> Ended {
    let scan = access.scan;
    let echo = slowest_echo(scan).await?;
    let visitors = match &identities(scan)[..] {
        [(_, a), (_, b), ..] => [a.clone(), b.clone()],
        _ => [scan.probe_identity.clone(), scan.probe_identity.clone()],
    };
    let mut overlapped = Vec::new();
    for revision in &access.eras {
        // Timed in a session of its own, so that the request ids of the other two stay equal.
        let timed = scan.open_as(*revision, &visitors[0]).await?;
        let limit = echo.overlap_limit(&timed).await;
        timed.close().await;
        let sessions = [scan.open_as(*revision, &visitors[0]).await?, scan.open_as(*revision, &visitors[1]).await?];
        let outcome = race(scan, &echo, &sessions, limit).await;
        tokio::join!(sessions[0].close(), sessions[1].close());
        overlapped.push(outcome?);
    }
    let label = echo.subject.label();
    match overlapped.into_iter().collect::<Option<Vec<_>>>() {
        Some(answers) => {
            tried(format!("calls to {label} overlapped, and each client got its own reply"), answers.last())
        }
        None => Err(Inconclusive::skip(format!(
            "no reply crossed, but no two calls were seen to overlap: {label} answers too fast, or one call at a time"
        ))),
    }
}

/// Returns a reply from a round in which the two calls overlapped, if there was one.
async fn race(
    scan: &Scan<'_>,
    echo: &Echo<'_>,
    sessions: &[ProbeSession; 2],
    overlap_limit: Option<Duration>,
) -> Result<Option<Rc<Answer>>, Inconclusive> {
    let mut overlapped = None;
    for _ in 0..ROUNDS {
        let markers = [canary::marker(), canary::marker()];
        let started = Instant::now();
        let (first, second) = tokio::join!(echo.call(&sessions[0], &markers[0]), echo.call(&sessions[1], &markers[1]));
        let took = started.elapsed();
        let clients = [(&first, &markers[0], &markers[1]), (&second, &markers[1], &markers[0])];
        for (answer, own, other) in clients {
            if shows(answer, other) && !shows(answer, own) {
                let message = format!("a client got another's reply from {}", echo.subject.label());
                let evidence = format!("the reply has {other}, which only the other client sent");
                scan.notes.hit(Hit::new("ISO-3", message, evidence, answer.showing(Some(other))));
                return Ok(Some(answer.clone()));
            }
        }
        if let Some((answer, ..)) = clients.into_iter().find(|(answer, own, _)| !shows(answer, own)) {
            return Err(undecided("one of two calls at once", answer));
        }
        if overlap_limit.is_some_and(|limit| took < limit) {
            overlapped = Some(first);
        }
    }
    Ok(overlapped)
}
