//! What only a whole process may do: Ctrl-C and its relatives, adopting orphans, and raising its limits.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::output::{INTERRUPTED, Outcome};
use crate::process;
use crate::process::Orphans;
use crate::util::UserError;

/// A server's pipes or connections, and those of the models, with room to spare.
const FILES_PER_CASE: u64 = 16;
const FILES_OF_RUN: u64 = 256;
/// `npx` and the like pass on a Ctrl-C that the terminal has delivered already. Within this time it is the same one.
const ECHO: Duration = Duration::from_millis(200);

#[derive(Debug, thiserror::Error)]
#[error("cannot listen for signals: {0}")]
pub struct SignalError(#[from] std::io::Error);

impl UserError for SignalError {}

/// A token that the first signal cancels. A second signal ends all waiting for servers and teardowns.
pub fn interrupt() -> Result<CancellationToken, SignalError> {
    let token = CancellationToken::new();
    let to_cancel = token.clone();
    let mut signals = listen()?;
    tokio::spawn(async move {
        signals.recv().await;
        to_cancel.cancel();
        let echoes = async { while signals.recv().await.is_some() {} };
        let _ = tokio::time::timeout(ECHO, echoes).await;
        signals.recv().await;
        process::force_shutdown();
    });
    Ok(token)
}

/// A token that the next signal cancels, and that no later one escalates.
pub fn next() -> Result<CancellationToken, SignalError> {
    let token = CancellationToken::new();
    let to_cancel = token.clone();
    let mut signals = listen()?;
    tokio::spawn(async move {
        if signals.recv().await.is_some() {
            to_cancel.cancel();
        }
    });
    Ok(token)
}

#[cfg(unix)]
fn listen() -> std::io::Result<tokio::sync::mpsc::UnboundedReceiver<()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (sender, receiver) = tokio::sync::mpsc::unbounded_channel();
    for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
        let mut of_kind = signal(kind)?;
        let sender = sender.clone();
        tokio::spawn(async move {
            while of_kind.recv().await.is_some() {
                if sender.send(()).is_err() {
                    break;
                }
            }
        });
    }
    Ok(receiver)
}

#[cfg(not(unix))]
fn listen() -> std::io::Result<tokio::signal::windows::CtrlC> {
    tokio::signal::windows::ctrl_c()
}

/// Runs a command that has nothing to save, and leaves no process behind however it ends.
pub async fn or_interrupted(command: impl Future<Output = Outcome>) -> Outcome {
    unless_interrupted(command).await?.unwrap_or(Ok(INTERRUPTED))
}

pub async fn unless_interrupted<T>(work: impl Future<Output = T>) -> Result<Option<T>, SignalError> {
    let _orphans = Orphans::adopt();
    Ok(interrupt()?.run_until_cancelled(work).await)
}

/// Raises the limit on open files to what this many cases in flight need.
pub fn make_room_for_jobs(jobs: usize) {
    process::allow_open_files(FILES_OF_RUN + FILES_PER_CASE * jobs as u64);
}
