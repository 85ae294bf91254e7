//! Whether two clients that call at once get each other's replies.

use std::rc::Rc;
use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::context::Access;
use super::identities::users;
use crate::checks::security::arrival::{require_arrival, undecided};
use crate::checks::security::canary;
use crate::checks::security::inconclusive::{Inconclusive, Skip};
use crate::checks::security::notes::{Ended, Hit, tried};
use crate::checks::security::probed_tool::{InjectionPoint, ProbedTool};
use crate::checks::security::replies::{sent_arguments, shows};
use crate::checks::security::scan::{Scan, call_in};
use crate::mcp::verbatim::{Answer, Evidence, ProbeSession};

const ROUNDS: usize = 10;
const MAX_TOOLS_TRIED: usize = 10;
/// Noise only ever adds time, so the least of these many timings is taken.
const TIMINGS: usize = 5;
/// Shorter work cannot be told from noise.
const LEAST_WORK: Duration = Duration::from_millis(20);

/// A call that returns a text that it was given.
struct Echo<'a> {
    tool: &'a ProbedTool,
    point: &'a InjectionPoint,
    arguments: Value,
}

impl Echo<'_> {
    async fn call(&self, session: &ProbeSession, marker: &str) -> Rc<Answer> {
        call_in(
            session,
            self.tool.name(),
            self.tool.with(self.point, &self.arguments, marker),
        )
        .await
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
    let with_point = |tool: &'a ProbedTool| Some((tool, tool.points.iter().find(|point| !point.is_url)?));
    let mut echoes = Vec::new();
    for (tool, point) in scan.readers().filter_map(with_point).take(MAX_TOOLS_TRIED) {
        let control = scan.control(tool).await?;
        if control.no_reply.is_some() {
            continue;
        }
        let echo = Echo {
            tool,
            point,
            arguments: sent_arguments(&control).clone(),
        };
        let marker = canary::marker();
        let answer = require_arrival(echo.call(&*scan.session().await?, &marker).await)?;
        if shows(&answer, &marker) {
            echoes.push((answer.took.min(control.took), echo));
        }
    }
    let slowest = echoes.into_iter().max_by_key(|(took, _)| *took);
    slowest.map(|(_, echo)| echo).ok_or(Skip::NoEcho.into())
}

pub async fn check(access: &Access<'_>) -> Ended {
    let scan = access.scan;
    let echo = slowest_echo(scan).await?;
    let identities = match &users(scan)[..] {
        [first, second, ..] => [first.identity.clone(), second.identity.clone()],
        _ => [scan.identity.clone(), scan.identity.clone()],
    };
    let mut overlapped = Vec::new();
    for revision in &access.revisions {
        // Timed in a session of its own, so that the request ids of the other two stay equal.
        let timed = scan.open_as(*revision, &identities[0]).await?;
        let limit = echo.overlap_limit(&timed).await;
        timed.close().await;
        let sessions = [
            scan.open_as(*revision, &identities[0]).await?,
            scan.open_as(*revision, &identities[1]).await?,
        ];
        let outcome = race(scan, &echo, &sessions, limit).await;
        tokio::join!(sessions[0].close(), sessions[1].close());
        overlapped.push(outcome?);
    }
    let label = echo.tool.label();
    match overlapped.into_iter().collect::<Option<Vec<_>>>() {
        Some(answers) => tried(
            format!("calls to {label} overlapped, and each client got its own reply"),
            answers.last(),
        ),
        None => Err(Skip::NoOverlap {
            tool: echo.tool.name().to_owned(),
        }
        .into()),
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
        let (first, second) = tokio::join!(
            echo.call(&sessions[0], &markers[0]),
            echo.call(&sessions[1], &markers[1])
        );
        let took = started.elapsed();
        let clients = [(&first, &markers[0], &markers[1]), (&second, &markers[1], &markers[0])];
        for (answer, own, other) in clients {
            if shows(answer, other) && !shows(answer, own) {
                let message = format!("a client got another's reply from {}", echo.tool.label());
                let evidence = format!("the reply has {other}, which only the other client sent");
                scan.notes
                    .hit(Hit::new("ISO-3", message, evidence, answer.showing(Some(other))));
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
