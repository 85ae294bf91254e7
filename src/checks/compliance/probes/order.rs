//! Which probes run, in which order, and on which connection.

use std::ops::ControlFlow;
use std::time::Duration;

use tokio::time::timeout;

use super::{calls, completions, headers, http, lifecycle, lists, messages, metadata, prompts, resources, utilities};
use crate::checks::compliance::run::ComplianceRun;
use crate::checks::compliance::sequence::ProbeSequence;
use crate::mcp::verbatim::ProbeSession;
use crate::record::Transport;

/// Runs every probe that needs a session. Breaks off if the server does not outlive its opening.
pub async fn run_all(run: &ComplianceRun<'_>, first: ProbeSession) -> ControlFlow<()> {
    run.first.get_or_init(|| first.record.clone());
    let mut main = ProbeSequence::starting_on(run, first);
    if !Box::pin(lifecycle::outlives_opening(&mut main)).await {
        main.close().await;
        return ControlFlow::Break(());
    }
    Box::pin(lists::survey(&mut main)).await;

    let mut second = ProbeSequence::new(run);
    let can_overlap = runs_beside_others(&mut second).await;
    let ordinary = Box::pin(ordinary(main));
    let calls = Box::pin(calls::run(ProbeSequence::new(run)));
    let rough = Box::pin(rough(second));
    if can_overlap {
        tokio::join!(ordinary, calls, rough);
    } else {
        ordinary.await;
        calls.await;
        rough.await;
    }
    ControlFlow::Continue(())
}

/// Processes overlap to save time, if the server lets a second one run. On HTTP one probe's crash would hit the others.
async fn runs_beside_others(sequence: &mut ProbeSequence<'_>) -> bool {
    let run = sequence.run;
    if run.transport() != Transport::Stdio {
        return false;
    }
    let first_start = run.opening().map_or(Duration::ZERO, |opening| opening.took);
    let limit = (first_start * 4).max(Duration::from_secs(2));
    matches!(timeout(limit, sequence.session()).await, Ok(Ok(_)))
}

/// Probes that any client might send.
async fn ordinary(mut sequence: ProbeSequence<'_>) {
    Box::pin(http::listen(&mut sequence)).await;
    Box::pin(messages::ordinary(&mut sequence)).await;
    Box::pin(lists::paging(&mut sequence)).await;
    Box::pin(calls::refusals(&mut sequence)).await;
    Box::pin(resources::run(&mut sequence)).await;
    Box::pin(completions::run(&mut sequence)).await;
    Box::pin(prompts::run(&mut sequence)).await;
    Box::pin(utilities::run(&mut sequence)).await;
    Box::pin(http::streams(&mut sequence)).await;
    sequence.close().await;
}

/// Probes that are wrong on purpose, and those that need a connection to themselves.
async fn rough(mut sequence: ProbeSequence<'_>) {
    Box::pin(lists::second_connection(&mut sequence)).await;
    Box::pin(metadata::run(&mut sequence)).await;
    Box::pin(headers::run(&mut sequence)).await;
    Box::pin(messages::rough(&mut sequence)).await;
    sequence.close().await;
    Box::pin(lifecycle::openings(sequence.run)).await;
    Box::pin(http::own_connections(sequence.run)).await;
}
