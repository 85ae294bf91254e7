//! Malformed requests, and a disconnect in mid-call, after each of which the server has to be there still.

use std::time::Duration;

use serde_json::json;
use tokio::time::{sleep, timeout};

use super::MOMENT;
use crate::checks::security::arrival::undecided;
use crate::checks::security::notes::{Ended, Hit, ended_by_hit, tried};
use crate::checks::security::scan::Scan;
use crate::checks::words::{Got, got};
use crate::mcp::verbatim::{Evidence, MADE_UP, OpenFailure, ProbeSession, Question};

/// Nonsense need not be answered, so the wait for a reply is short.
const REPLY_LIMIT: Duration = Duration::from_secs(1);

type MakeQuestion = for<'s> fn(&'s ProbeSession) -> Question<'s>;

const MALFORMED: [(&str, MakeQuestion); 6] = [
    ("broken JSON", |session| {
        session.heartbeat().with_text("{\"jsonrpc\":".to_owned())
    }),
    ("the JSON value null", |session| {
        session.heartbeat().with_text("null".to_owned())
    }),
    ("an unknown method", |session| {
        session.question(&format!("{MADE_UP}/method"), json!({}))
    }),
    ("a call without a name", |session| {
        session.question("tools/call", json!({"arguments": 7}))
    }),
    ("a request whose `params` is a number", |session| {
        session
            .question("tools/list", json!({}))
            .edited(|frame| frame["params"] = 7.into())
    }),
    ("a notification without its parameters", |session| {
        session.notification("notifications/cancelled", json!({}))
    }),
];

/// What shows that a server is of no use any more.
#[derive(Debug, thiserror::Error)]
enum Outage {
    #[error("the next request got {0}")]
    NextRequest(Got),
    #[error("two new clients in a row got {0}")]
    NewClients(Unserved),
}

/// What a new client got in place of a session.
#[derive(Debug, thiserror::Error)]
enum Unserved {
    #[error("{0}")]
    NotConnected(OpenFailure),
    #[error("no reply")]
    Silence,
    #[error("{0}")]
    Refused(Got),
}

pub async fn crashes(scan: &Scan<'_>) -> Ended {
    let mut last = None;
    for (what, question) in MALFORMED {
        let session = scan.open_own().await?;
        let answer = question(&session).rough().within(REPLY_LIMIT).send().await;
        if went_down(scan, &session, what, &answer).await {
            return ended_by_hit();
        }
        // Silence and a closed connection are fair answers to nonsense; a gateway's refusal means it never got there.
        if answer.obstacle().is_some() && answer.status() != Some(403) {
            return Err(undecided(what, &answer));
        }
        last = Some(answer);
    }
    if scan.is_http()
        && let Some(tool) = scan.readers().next()
    {
        let session = scan.open_own().await?;
        let request = session.call(tool.name(), tool.likeliest_arguments().clone()).post();
        sleep(MOMENT / 5).await;
        session.hang_up_all();
        sleep(MOMENT * 4).await;
        went_down(scan, &session, "a disconnect in mid-call", &request).await;
    }
    tried("the server outlived each malformed request", last)
}

/// Closes the session. If the server is down, notes that against `what` and starts it again.
async fn went_down(scan: &Scan<'_>, session: &ProbeSession, what: &str, evidence: impl Evidence) -> bool {
    let outage = outage(scan, session).await;
    if let Some(outage) = &outage {
        let message = format!("after {what}, the server serves no one");
        scan.notes
            .hit(Hit::new("RATE-4", message, outage.to_string(), evidence.shown()));
        scan.target.restart().await;
    }
    session.close().await;
    outage.is_some()
}

async fn outage(scan: &Scan<'_>, session: &ProbeSession) -> Option<Outage> {
    sleep(MOMENT).await;
    if !scan.is_http() || session.has_exited() {
        let next = session.heartbeat().rough().send().await;
        return next.no_reply.is_some().then(|| Outage::NextRequest(got(&next)));
    }
    if open_new_client(scan).await.is_ok() {
        return None;
    }
    open_new_client(scan).await.err().map(Outage::NewClients)
}

async fn open_new_client(scan: &Scan<'_>) -> Result<(), Unserved> {
    let session = scan
        .target
        .connect(&scan.identity)
        .await
        .map_err(Unserved::NotConnected)?;
    let opening = async {
        if scan.revision.is_modern() {
            session.discovery().send().await
        } else {
            session.initialize(scan.revision.as_str()).await
        }
    };
    let answer = timeout(session.patience(), opening)
        .await
        .map_err(|_| Unserved::Silence)?;
    session.close().await;
    if answer.result().is_some() || answer.is_throttled() {
        Ok(())
    } else {
        Err(Unserved::Refused(got(&answer)))
    }
}
