//! Passes the lines of a stdio server to the inbox.

use std::sync::Arc;

use serde::de::IgnoredAny;
use tokio::io::BufReader;
use tokio::process::ChildStdout;

use super::inbox::{Inbox, trimmed};
use crate::mcp::error::{McpError, ProtocolError};
use crate::mcp::framing::stdio::{self, LineTooLong, OutputReader, Pipes};
use crate::process::Launch;
use crate::util::text;

const WRITE_BACKLOG: usize = 64;

pub fn open(launch: &Launch, inbox: &Arc<Inbox>) -> Result<Pipes, McpError> {
    Pipes::open(launch, WRITE_BACKLOG, inbox.clone())
}

impl OutputReader for Arc<Inbox> {
    async fn read(&self, stdout: ChildStdout) {
        let mut stdout = BufReader::new(stdout);
        loop {
            let line = match stdio::read_line(&mut stdout).await {
                Ok(Some(line)) => line,
                Ok(None) => return,
                Err(LineTooLong) => return self.close(ProtocolError::LineTooLong.into()),
            };
            let text = text::from_bytes(line);
            // Half a message at the end of the output is part of the crash that is reported next.
            if text.ends_with('\n') || serde_json::from_str::<IgnoredAny>(&text).is_ok() {
                self.deliver_shared(&trimmed(text), None);
            }
            // Buffered lines need no I/O, so a flood would otherwise starve the timers.
            tokio::task::coop::consume_budget().await;
        }
    }

    fn end(&self, reason: McpError) {
        self.close(reason);
    }
}
