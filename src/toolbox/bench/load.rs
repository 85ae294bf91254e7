//! Sends a series of calls, as fast as they are answered or at a fixed rate.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

use super::measurements::Measurements;
use crate::mcp::McpError;
use crate::servers::Connection;
use crate::util::text;

/// How long the calls that are due or under way still have when the time is up.
const GRACE: Duration = Duration::from_millis(250);

#[derive(Clone, Copy)]
pub enum Length {
    Calls(u64),
    Time(Duration),
}

impl Length {
    pub fn time(self) -> Option<Duration> {
        match self {
            Self::Calls(_) => None,
            Self::Time(time) => Some(time),
        }
    }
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
    /// Nothing is sent or awaited after this time and `GRACE`.
    pub time_limit: Option<Duration>,
}

impl Load<'_> {
    pub async fn run(&self, length: Length) -> Measurements {
        let started = Instant::now();
        let planned_calls = self.planned_calls(length);
        let time_up = length.time().map(|time| started + time);
        let cut_off = self.time_limit.map(|limit| started + limit + GRACE);
        let measurements = RefCell::new(Measurements::new());
        let calls_taken = Cell::new(0);
        let worker = async || {
            while self.connection.client.lost().is_none() && !has_passed(cut_off) {
                let index = calls_taken.replace(calls_taken.get() + 1);
                if planned_calls.map_or_else(|| has_passed(time_up), |calls| index >= calls) {
                    break;
                }
                let counted_from = wait_until(self.due_after(index).map(|wait| started + wait)).await;
                let sent = Instant::now();
                let outcome = match cut_off {
                    Some(cut_off) => timeout_at(cut_off, self.call()).await.ok(),
                    None => Some(self.call().await),
                };
                let mut measurements = measurements.borrow_mut();
                match outcome {
                    Some(Ok(())) => measurements.add_success(counted_from.elapsed()),
                    Some(Err(error)) => measurements.add_error(error),
                    None => measurements.unanswered.push(sent.elapsed()),
                }
            }
        };
        join_all((0..self.concurrency).map(|_| worker())).await;
        let mut measurements = measurements.into_inner();
        measurements.duration = started.elapsed();
        if let Some(calls) = planned_calls
            && let Some(schedule) = length.time().or(self.due_after(calls))
            && self.rate.is_some()
        {
            measurements.not_sent = calls.saturating_sub(measurements.calls());
            // The last call is due before the end, so a quick server would seem to take more than it was sent.
            if self.connection.client.lost().is_none() {
                measurements.duration = measurements.duration.max(schedule);
            }
        }
        measurements
    }

    /// `None` for as many as there is time for.
    fn planned_calls(&self, length: Length) -> Option<u64> {
        match length {
            Length::Calls(calls) => Some(calls),
            Length::Time(time) => {
                // 0.07 times 100 is a little more than 7.
                let calls = time.as_secs_f64() * self.rate? - 1e-6;
                Some((calls.ceil() as u64).max(1))
            }
        }
    }

    fn due_after(&self, index: u64) -> Option<Duration> {
        Duration::try_from_secs_f64(index as f64 / self.rate?).ok()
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

fn has_passed(moment: Option<Instant>) -> bool {
    moment.is_some_and(|moment| moment <= Instant::now())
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
