//! A server that goes down under the well-formed requests with which a scan connects.

use std::rc::Rc;

use super::notes::Hit;
use crate::mcp::verbatim::{Answer, ConnectionRecord, Evidence, NoReply, OpenFailure};
use crate::record::{Severity, Transport};
use crate::servers::{Negotiation, ProbeTarget};

/// The finding, if the server was up and our connecting took it down. One that never came up has none.
///
/// `failure` is why the scan got no session, if it got none.
pub async fn crash(target: &ProbeTarget<'_>, negotiation: &Negotiation, failure: Option<&OpenFailure>) -> Option<Hit> {
    let hit = match fatal_request(target, negotiation) {
        Some(fatal) => {
            let message = format!("after `{}`, the server serves no one", fatal.method());
            Hit::new(
                "RATE-4",
                message,
                format!("the request got {}", fatal.outcome()),
                fatal.shown(),
            )
        }
        None => fatal_session(target, negotiation, failure).await?,
    };
    // A stdio server that falls takes only the client that started it along.
    let is_stdio = target.transport.get() == Transport::Stdio;
    Some(hit.rated(is_stdio.then_some(Severity::Low)))
}

fn is_broken(answer: &Answer) -> bool {
    matches!(answer.no_reply, Some(NoReply::Broken(_)))
}

fn fatal_request(target: &ProbeTarget, negotiation: &Negotiation) -> Option<Rc<Answer>> {
    let later = target.records.borrow();
    let records: Vec<&Rc<ConnectionRecord>> = negotiation.records.iter().chain(later.iter()).collect();
    let answers: Vec<Rc<Answer>> = records
        .iter()
        .flat_map(|record| record.answers.borrow().clone())
        .collect();
    let has_replied = answers
        .iter()
        .any(|answer| answer.reply.is_some() || answer.status().is_some());
    if has_replied && target.dies_of_discovery.get() {
        return negotiation.discovery.clone();
    }
    let stopped_listening = answers
        .last()
        .is_some_and(|last| matches!(last.no_reply, Some(NoReply::Unreachable(_))));
    for record in records {
        let has_died = stopped_listening || (has_replied && record.has_exited());
        let answers = record.answers.borrow();
        let broken = answers
            .iter()
            .find(|answer| is_broken(answer) && !answer.method().is_empty());
        if has_died && broken.is_some() {
            return broken.cloned();
        }
    }
    None
}

fn is_down(answer: &Answer) -> bool {
    answer.no_reply.is_some() || answer.status() == Some(500)
}

/// The first client was served and ended its session, and that was the end of the server.
async fn fatal_session(
    target: &ProbeTarget<'_>,
    negotiation: &Negotiation,
    failure: Option<&OpenFailure>,
) -> Option<Hit> {
    let revision = *negotiation.revision.as_ref().ok()?;
    if target.transport.get() == Transport::Stdio {
        return None;
    }
    let served = negotiation.records.last()?;
    let evidence = match failure {
        _ if served.has_exited() => "its process exited".to_owned(),
        Some(OpenFailure::Answered(first)) if is_down(first) => {
            let second = target.knock(revision, &target.probe_identity()).await;
            if second.is_ok_and(|second| !is_down(&second)) {
                return None;
            }
            format!(
                "two new clients in a row were not served; the first got {}",
                first.outcome()
            )
        }
        _ => return None,
    };
    let frames = served.server_info.get().or(negotiation.discovery.as_ref()).shown();
    Some(Hit::new(
        "RATE-4",
        "after one client came and left, the server serves no one",
        evidence,
        frames,
    ))
}
