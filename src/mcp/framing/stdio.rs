//! The stdio transport: a process, and one message to a line.

use std::time::Duration;

use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};
use tokio::process::ChildStdout;
use tokio_util::task::AbortOnDropHandle;

use super::input::Input;
use crate::mcp::error::{McpError, ProtocolError};
use crate::mcp::limits::MAX_FRAME_BYTES;
use crate::process::{Launch, Process, Watcher};
use crate::util::net::GROWING_BUFFER_BYTES;

/// How long output is still read once the server has exited. A grandchild can hold the pipe open for much longer.
const READ_AFTER_EXIT: Duration = Duration::from_millis(200);

/// Takes what a server writes to stdout.
pub trait OutputReader: Send + Sync + 'static {
    /// Reads until the output ends.
    fn read(&self, stdout: ChildStdout) -> impl Future<Output = ()> + Send;

    /// Hears why nothing more will come.
    fn end(&self, reason: McpError);
}

/// A running server, with a task for each of its pipes.
pub struct Pipes {
    pub process: Process,
    input: Input,
    _reading: AbortOnDropHandle<()>,
}

impl Pipes {
    /// A `backlog` that never fills up.
    pub const UNLIMITED: usize = tokio::sync::Semaphore::MAX_PERMITS;

    /// `backlog` is how many writes may wait for a server that does not read.
    pub fn open(launch: &Launch, backlog: usize, reader: impl OutputReader) -> Result<Self, McpError> {
        let (process, stdin, stdout) = Process::spawn(launch)?;
        let reading = tokio::spawn(read_until_gone(stdout, process.watcher().clone(), reader));
        Ok(Self {
            process,
            input: Input::new(stdin, backlog),
            _reading: AbortOnDropHandle::new(reading),
        })
    }

    /// Waits for room in the backlog. A write that fails needs no report of its own: the reader sees the server go.
    pub async fn write(&self, text: String) {
        self.input.write(text.into()).await;
    }

    /// Drops the text if the backlog is full.
    pub fn write_now(&self, text: String) {
        self.input.write_now(text.into());
    }

    pub fn close_input(&self) {
        self.input.close();
    }
}

async fn read_until_gone(stdout: ChildStdout, watcher: Watcher, reader: impl OutputReader) {
    let gone = async {
        watcher.exited().await;
        tokio::time::sleep(READ_AFTER_EXIT).await;
    };
    tokio::select! {
        biased;
        () = reader.read(stdout) => {}
        () = gone => {}
    }
    reader.end(McpError::exit_of(&watcher).await);
}

pub struct LineTooLong;

/// The next line with its newline, if it has one. `None` at the end of the input.
pub async fn read_line(from: &mut (impl AsyncBufRead + Unpin)) -> Result<Option<Vec<u8>>, LineTooLong> {
    let mut line = Vec::new();
    let mut from = from.take(GROWING_BUFFER_BYTES as u64);
    let mut read = from.read_until(b'\n', &mut line).await;
    if from.limit() == 0 && !line.ends_with(b"\n") {
        let room = MAX_FRAME_BYTES + 1 - line.len();
        line.reserve_exact(room);
        from.set_limit(room as u64);
        read = from.read_until(b'\n', &mut line).await;
    }
    match read.map(|_| line.len()) {
        Ok(0) | Err(_) => Ok(None),
        Ok(1..=MAX_FRAME_BYTES) => Ok(Some(line)),
        Ok(_) => Err(LineTooLong),
    }
}

/// The next line as text, from either side of a connection. `None` at the end of the input.
pub async fn read_frame(from: &mut (impl AsyncBufRead + Unpin)) -> Result<Option<String>, McpError> {
    let line = read_line(from)
        .await
        .map_err(|LineTooLong| ProtocolError::RelayedLineTooLong)?;
    Ok(line.map(|line| String::from_utf8_lossy(&line).trim_end().to_owned()))
}
