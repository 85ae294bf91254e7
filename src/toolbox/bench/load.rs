//! Sends a series of calls, as fast as they are answered or at a fixed rate.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until, timeout};

use super::measurements::Measurements;
use crate::mcp::McpError;
use crate::servers::Connection;
use crate::util::text;

#[derive(Clone, Copy)]
pub enum Length {
    Calls(u64),
    Time(Duration),
}

#[derive(Debug, thiserror::Error)]
enum CallError {
    #[error("no reply within {}", text::duration(*.0))]
    TimedOut(Duration),
    #[error(transparent)]
    Mcp(#[from] McpError),
    /// The server's own words.
    #[error("{0}")]
    Refused(String),
}

pub struct Load<'a> {
    pub connection: &'a Connection,
    pub tool: &'a str,
    pub arguments: &'a Value,
    pub timeout: Duration,
    pub concurrency: usize,
    /// Calls a second. Without it, each goes out when one has come back.
    pub rate: Option<f64>,
}

impl Load<'_> {
    pub async fn run(&self, length: Length) -> Measurements {
        let measurements = RefCell::new(Measurements::new());
        let calls_taken = Cell::new(0);
        let started = Instant::now();
        let worker = async || {
            while self.connection.client.lost().is_none() {
                let index = calls_taken.replace(calls_taken.get() + 1);
                let due = self
                    .rate
                    .map(|rate| started + Duration::from_secs_f64(index as f64 / rate));
                let is_over = match length {
                    Length::Calls(calls) => index >= calls,
                    Length::Time(time) => due.unwrap_or_else(Instant::now) >= started + time,
                };
                if is_over {
                    break;
                }
                let counted_from = wait_until(due).await;
                match self.call().await {
                    Ok(()) => measurements.borrow_mut().add_success(counted_from.elapsed()),
                    Err(error) => measurements.borrow_mut().add_error(error),
                }
            }
        };
        join_all((0..self.concurrency).map(|_| worker())).await;
        let mut measurements = measurements.into_inner();
        measurements.duration = started.elapsed();
        measurements
    }

    async fn call(&self) -> Result<(), CallError> {
        let request = self
            .connection
            .ask("tools/call", json!({"name": self.tool, "arguments": self.arguments}));
        let reply = timeout(self.timeout, request)
            .await
            .map_err(|_| CallError::TimedOut(self.timeout))??;
        if reply.is_error() {
            Err(CallError::Refused(reply.text()))
        } else {
            Ok(())
        }
    }
}

/// Returns the moment from which the call's latency counts.
async fn wait_until(due: Option<Instant>) -> Instant {
    match due {
        // It had to wait for a slow call, which is the server's doing.
        Some(due) if due <= Instant::now() => due,
        Some(due) => {
            sleep_until(due).await;
            // Our own timer's lateness does not count.
            Instant::now()
        }
        None => Instant::now(),
    }
}
