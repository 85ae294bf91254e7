//! Probes, in the order in which they run.

pub mod calls;
mod headers;
mod http;
mod lifecycle;
pub mod lists;
pub mod messages;
pub mod oauth;
mod prompts;
mod resources;
mod utilities;

use std::sync::Arc;
use std::time::Duration;

use super::rule_results::Outcome;
use super::run::{ComplianceRun, ProbeSequence};
use crate::servers::probe::{Frame, ProbeSession};

/// How many resources are read, and how many prompts are got.
const SAMPLE_SIZE: usize = 5;

/// Probes that any client might send.
pub async fn ordinary(mut lane: ProbeSequence<'_>) {
    Box::pin(http::listen(&mut lane)).await;
    Box::pin(messages::ordinary(&mut lane)).await;
    Box::pin(lists::paging(&mut lane)).await;
    Box::pin(calls::refusals(&mut lane)).await;
    Box::pin(resources::run(&mut lane)).await;
    Box::pin(prompts::run(&mut lane)).await;
    Box::pin(utilities::run(&mut lane)).await;
    Box::pin(http::streams(&mut lane)).await;
    lane.close().await;
}

/// Probes that are wrong on purpose, and those that need a connection to themselves.
pub async fn rough(mut lane: ProbeSequence<'_>) {
    Box::pin(lists::second_connection(&mut lane)).await;
    Box::pin(lifecycle::metadata(&mut lane)).await;
    Box::pin(headers::run(&mut lane)).await;
    Box::pin(messages::rough(&mut lane)).await;
    lane.close().await;
    Box::pin(lifecycle::openings(lane.run)).await;
    Box::pin(http::own_connections(lane.run)).await;
}

/// Where silence is legal: a request that must be answered, and then the replies that came since `sent`, beside its own.
async fn replies_after(session: &ProbeSession, sent: &Frame) -> Vec<Arc<Frame>> {
    let barrier = session.heartbeat().rough().send().await;
    // A server that works on several messages at once may answer the earlier one a little later.
    tokio::time::sleep(Duration::from_millis(50)).await;
    let is_barrier = |frame: &Arc<Frame>| {
        barrier.reply.as_ref().is_some_and(|reply| reply.id() == frame.id() && barrier.request.place < frame.place)
    };
    session.tape.received_since(sent.place).into_iter().filter(|frame| frame.is_reply() && !is_barrier(frame)).collect()
}

/// Up to `SAMPLE_SIZE` items, spread from the first to the last.
fn spread<T>(items: &[T]) -> impl Iterator<Item = &T> {
    let count = items.len().min(SAMPLE_SIZE);
    (0..count).map(move |step| &items[step * (items.len() - 1) / (count - 1).max(1)])
}

/// Skips these rules unless the server declares `capability`, and tells whether it does.
fn needs(run: &ComplianceRun, capability: &str, ids: &[&'static str]) -> bool {
    let is_declared = run.declares(capability);
    if !is_declared {
        run.rule_results.note_all(ids, &Outcome::skipped(format!("the server does not declare `{capability}`")));
    }
    is_declared
}
