//! An agent's process, which reads and writes one JSON object to a line.

use std::sync::LazyLock;
use std::time::Duration;

use serde_json::Value;
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::{Semaphore, SemaphorePermit, mpsc};
use tokio_util::task::AbortOnDropHandle;

use super::error::ExternalError;
use super::profile::Command;
use super::workspace::Workspace;
use crate::mcp::read_frame;
use crate::process::{Process, Watcher};

/// How long output is still read once the program has exited. A grandchild can hold the pipe open for much longer.
const READ_AFTER_EXIT: Duration = Duration::from_millis(200);
const LINES_READ_AHEAD: usize = 256;

type Line = Result<Value, ExternalError>;

/// Starting takes a program seconds of processor time, so more of them at once would only run out of time together.
pub async fn turn_to_start() -> Option<SemaphorePermit<'static>> {
    static CORES: LazyLock<Semaphore> =
        LazyLock::new(|| Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from)));
    CORES.acquire().await.ok()
}

/// Dropping it ends the process with all that it started, and then deletes its folders.
pub struct Program {
    process: Process,
    pub workspace: Workspace,
    stdin: ChildStdin,
    lines: mpsc::Receiver<Line>,
    _reading: AbortOnDropHandle<()>,
}

impl Program {
    pub fn start(command: &Command, keys: &[(String, String)], servers: Vec<String>) -> Result<Self, ExternalError> {
        let workspace = Workspace::create(command, servers).map_err(ExternalError::NoHome)?;
        let (process, stdin, stdout) = Process::spawn(&workspace.launch(command, keys))?;
        let (sender, lines) = mpsc::channel(LINES_READ_AHEAD);
        let reading = tokio::spawn(read_until_gone(stdout, process.watcher().clone(), sender));
        Ok(Self {
            process,
            workspace,
            stdin,
            lines,
            _reading: AbortOnDropHandle::new(reading),
        })
    }

    /// A write that fails needs no report of its own: `receive` sees the program go.
    pub async fn send(&mut self, message: &Value) {
        let _ = self.stdin.write_all(format!("{message}\n").as_bytes()).await;
    }

    /// Cancelling it loses nothing.
    pub async fn receive(&mut self) -> Line {
        let line = self.lines.recv().await;
        line.unwrap_or_else(|| Err(ExternalError::Gone("closed its output".to_owned())))
    }

    /// Its last lines that were no messages, ready to append to an error.
    pub fn last_words(&self) -> String {
        self.process.watcher().stderr_tail()
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        self.process.kill_with_strays();
    }
}

async fn read_until_gone(stdout: ChildStdout, watcher: Watcher, lines: mpsc::Sender<Line>) {
    let mut stdout = BufReader::new(stdout);
    loop {
        let gone = async {
            watcher.exited().await;
            tokio::time::sleep(READ_AFTER_EXIT).await;
        };
        let read = tokio::select! {
            biased;
            read = read_frame(&mut stdout) => read,
            () = gone => Ok(None),
        };
        let line = match read {
            Ok(Some(text)) => match serde_json::from_str(text.trim_start_matches('\u{feff}')) {
                Ok(message @ Value::Object(_)) => Ok(message),
                // A banner or a prompt for a login is of use only to explain a failure.
                _ => {
                    watcher.log.append(format!("(stdout) {text}\n").as_bytes());
                    continue;
                }
            },
            Ok(None) => Err(ExternalError::Gone(watcher.exit_report().await)),
            Err(_) => Err(ExternalError::TooMuchOutput),
        };
        let is_last = line.is_err();
        if lines.send(line).await.is_err() || is_last {
            return;
        }
    }
}
