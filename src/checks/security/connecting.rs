//! A server that goes down under the well-formed requests with which a scan connects.

use std::rc::Rc;

use super::notes::Hit;
use crate::record::{Severity, Transport};
use crate::servers::probe::{Answer, Cut, Evidence, Negotiation, ProbeTarget, Record, Refusal};

/// The finding, if the server was up and our connecting took it down. One that never came up has none.
///
/// `refusal` is why the scan got no session, if it got none.
pub async fn crash(
    probe_target: &ProbeTarget<'_>,
    negotiation: &Negotiation,
    refusal: Option<&Refusal>,
) -> Option<Hit> {
    let hit = match fatal_request(probe_target, negotiation) {
        Some(fatal) => {
            let message = format!("after `{}`, the server serves no one", fatal.method());
            Hit::new("RATE-4", message, format!("the request got {}", fatal.outcome()), fatal.shown())
        }
        None => fatal_visit(probe_target, negotiation, refusal).await?,
    };
    // A stdio server that falls takes only the client that started it along.
    let is_stdio = probe_target.transport.get() == Transport::Stdio;
    Some(hit.rated(is_stdio.then_some(Severity::Low)))
}

fn is_broken(answer: &Answer) -> bool {
    matches!(answer.cut, Some(Cut::Broken(_)))
}

fn fatal_request(probe_target: &ProbeTarget, negotiation: &Negotiation) -> Option<Rc<Answer>> {
    let later = probe_target.records.borrow();
    let records: Vec<&Rc<Record>> = negotiation.records.iter().chain(later.iter()).collect();
    let answers: Vec<Rc<Answer>> = records.iter().flat_map(|record| record.answers.borrow().clone()).collect();
    let has_replied = answers.iter().any(|answer| answer.reply.is_some() || answer.status().is_some());
    if has_replied && probe_target.dies_of_discovery.get() {
        return negotiation.discovery.clone();
    }
    let stopped_listening = answers.last().is_some_and(|last| matches!(last.cut, Some(Cut::Unreachable(_))));
    for record in records {
        let has_died = stopped_listening || has_replied && record.has_exited();
        let answers = record.answers.borrow();
        let broken = answers.iter().find(|answer| is_broken(answer) && !answer.method().is_empty());
        if has_died && broken.is_some() {
            return broken.cloned();
        }
    }
    None
}

/// The first client was served and ended its session, and that was the end of the server.
async fn fatal_visit(
    probe_target: &ProbeTarget<'_>,
    negotiation: &Negotiation,
    refusal: Option<&Refusal>,
) -> Option<Hit> {
    let revision = *negotiation.revision.as_ref().ok()?;
    if probe_target.transport.get() == Transport::Stdio {
        return None;
    }
    let visit = negotiation.records.last()?;
    let is_down = |answer: &Answer| answer.cut.is_some() || answer.status() == Some(500);
    let evidence = match refusal {
        _ if visit.has_exited() => "its process exited".to_owned(),
        Some(Refusal::Answered(first)) if is_down(first) => {
            if probe_target.knock(revision, &probe_target.probe_identity()).await.is_ok_and(|second| !is_down(&second))
            {
                return None;
            }
            format!("two new clients in a row were not served; the first got {}", first.outcome())
        }
        _ => return None,
    };
    let frames = visit.server_info.get().or(negotiation.discovery.as_ref()).shown();
    Some(Hit::new("RATE-4", "after one client came and left, the server serves no one", evidence, frames))
}
