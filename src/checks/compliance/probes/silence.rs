//! Finds out whether something got a reply, where silence is legal and so cannot be waited out.

use std::sync::Arc;
use std::time::Duration;

use crate::mcp::verbatim::{Frame, ProbeSession};

/// Sends a request that must be answered, and returns the other replies that have come since `sent`.
pub async fn replies_after(session: &ProbeSession, sent: &Frame) -> Vec<Arc<Frame>> {
    let barrier = session.heartbeat().rough().send().await;
    // A server that works on several messages at once may answer the earlier one a little later.
    tokio::time::sleep(Duration::from_millis(50)).await;
    let answers_barrier = |frame: &Frame| {
        barrier.request.place < frame.place && barrier.reply.as_ref().is_some_and(|reply| reply.id() == frame.id())
    };
    let mut frames = session.traffic.received_since(sent.place);
    frames.retain(|frame| frame.is_reply() && !answers_barrier(frame));
    frames
}
