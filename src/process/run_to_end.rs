//! Runs a command for its output.

use std::pin::pin;

use futures_util::future::{Either, select};
use tokio::io::AsyncReadExt;
use tokio::time::timeout;

use super::child::{GRACE, Process};
use super::error::SpawnError;
use super::launch::Launch;

const MAX_OUTPUT_BYTES: u64 = 64 << 20;

pub struct CommandOutput {
    /// -1 for a process that a signal ended.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// Runs a command with no input, and then ends whatever it left running.
pub async fn run_to_end(launch: &Launch) -> Result<CommandOutput, SpawnError> {
    let (process, stdin, stdout) = Process::spawn(launch)?;
    drop(stdin);
    let watcher = process.watcher();
    let mut printed = Vec::new();
    let reading = async {
        let _ = stdout.take(MAX_OUTPUT_BYTES).read_to_end(&mut printed).await;
    };
    let ending = async {
        watcher.exited().await;
        process.kill();
        let _ = timeout(GRACE, watcher.log_closed()).await;
    };
    match select(pin!(reading), pin!(ending)).await {
        Either::Left(((), ending)) => ending.await,
        // A descendant that left the group can hold the pipe for ever.
        Either::Right(((), reading)) => drop(timeout(GRACE, reading).await),
    }
    let (stderr, _) = watcher.log.since(0);
    let stdout = String::from_utf8_lossy(&printed).into_owned();
    Ok(CommandOutput {
        code: watcher.exit_code().unwrap_or(-1),
        stdout,
        stderr,
    })
}
