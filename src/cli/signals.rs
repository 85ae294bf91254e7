//! Ctrl-C and its relatives.

use tokio_util::sync::CancellationToken;

use super::Outcome;
use crate::mcp;

/// A token that the first signal cancels. A second signal ends all waiting for servers and teardowns.
pub fn interrupt() -> Result<CancellationToken, String> {
    let token = CancellationToken::new();
    let mut next = listen().map_err(|error| format!("cannot listen for signals: {error}"))?;
    tokio::spawn({
        let token = token.clone();
        async move {
            next.recv().await;
            token.cancel();
            next.recv().await;
            crate::process::force_shutdown();
        }
    });
    Ok(token)
}

/// A token that the next signal cancels, and that no later one escalates.
pub fn next() -> Result<CancellationToken, String> {
    let (token, mut next) =
        (CancellationToken::new(), listen().map_err(|error| format!("cannot listen for signals: {error}"))?);
    tokio::spawn({
        let token = token.clone();
        async move { next.recv().await.map(|()| token.cancel()) }
    });
    Ok(token)
}

#[cfg(unix)]
fn listen() -> std::io::Result<tokio::sync::mpsc::UnboundedReceiver<()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (sender, receiver) = tokio::sync::mpsc::unbounded_channel();
    for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
        let (mut signal, sender) = (signal(kind)?, sender.clone());
        tokio::spawn(async move { while signal.recv().await.is_some() && sender.send(()).is_ok() {} });
    }
    Ok(receiver)
}

#[cfg(not(unix))]
fn listen() -> std::io::Result<tokio::signal::windows::CtrlC> {
    tokio::signal::windows::ctrl_c()
}

/// Runs a command that has nothing to save, and leaves no process behind however it ends.
pub async fn or_interrupted(command: impl Future<Output = Outcome>) -> Outcome {
    unless_interrupted(command).await?.unwrap_or(Ok(130))
}

pub async fn unless_interrupted<T>(work: impl Future<Output = T>) -> Result<Option<T>, String> {
    let _orphans = mcp::Orphans::adopt();
    Ok(interrupt()?.run_until_cancelled(work).await)
}
