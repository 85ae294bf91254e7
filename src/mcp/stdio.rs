//! The stdio transport: one message per line.

use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::inbox::Inbox;
use super::{MAX_FRAME_BYTES, McpError};
use crate::process::{Launch, Process, Watcher};

pub struct StdioLink {
    process: Process,
    /// `None` closes the server's input.
    lines: mpsc::Sender<Option<String>>,
    _tasks: [AbortOnDropHandle<()>; 2],
}

impl StdioLink {
    pub fn open(launch: &Launch, inbox: &Arc<Inbox>) -> Result<Self, McpError> {
        let (process, stdin, stdout) = Process::spawn(launch)?;
        let (lines, queued) = mpsc::channel(64);
        let (inbox, watcher) = (inbox.clone(), process.watcher().clone());
        let reading = async move {
            // A grandchild can hold the pipe open long after the server is gone.
            let gone = async {
                watcher.exited().await;
                tokio::time::sleep(Duration::from_millis(200)).await;
            };
            tokio::select! {
                biased;
                () = read_lines(stdout, &inbox) => {}
                () = gone => {}
            }
            inbox.close(McpError::Lost(format!("the server {}", watcher.exit_report().await)));
        };
        let tasks = [tokio::spawn(reading), tokio::spawn(write_lines(stdin, queued))];
        Ok(Self { process, lines, _tasks: tasks.map(AbortOnDropHandle::new) })
    }

    /// A write that fails needs no report of its own: the reader sees the server go.
    pub async fn send(&self, frame: String) {
        let _ = self.lines.send(Some(frame + "\n")).await;
    }

    pub fn watcher(&self) -> &Watcher {
        self.process.watcher()
    }

    pub async fn close(&self) {
        let _ = self.lines.try_send(None);
        self.process.stop().await;
    }
}

/// Writes from a task of its own, so that a cancelled request never leaves half a line behind.
async fn write_lines(mut stdin: ChildStdin, mut queued: mpsc::Receiver<Option<String>>) {
    while let Some(Some(line)) = queued.recv().await {
        if stdin.write_all(line.as_bytes()).await.is_err() {
            return;
        }
    }
}

async fn read_lines(stdout: ChildStdout, inbox: &Inbox) {
    let mut reader = BufReader::new(stdout);
    loop {
        let mut line = Vec::new();
        let Ok(1..) = (&mut reader).take(MAX_FRAME_BYTES as u64 + 1).read_until(b'\n', &mut line).await else {
            return;
        };
        if line.len() > MAX_FRAME_BYTES {
            let limit = MAX_FRAME_BYTES >> 20;
            return inbox.close(McpError::Protocol(format!("the server sent a line over the limit of {limit} MiB")));
        }
        let text = String::from_utf8_lossy(&line);
        // Half a message at the end of the output is part of the crash that is reported next.
        if text.ends_with('\n') || serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok() {
            inbox.deliver(text.trim(), None);
        }
        // Buffered lines need no I/O, so a flood would otherwise starve the timers.
        tokio::task::coop::consume_budget().await;
    }
}
