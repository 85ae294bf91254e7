//! The only retry layer for model requests, and the only user of `backoff`.

use std::time::Duration;

use backoff::ExponentialBackoffBuilder;
use backoff::backoff::Backoff;

use super::limiter::Limiter;
use super::{Clock, ModelError};
use crate::util::text;

/// A provider that asks for a longer wait gets this one.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
const LONGEST_ATTEMPT: Duration = Duration::from_secs(300);

#[derive(Clone, Copy)]
pub struct RetryPolicy {
    pub retries: usize,
    /// For one attempt, if the user has set it.
    pub timeout: Option<Duration>,
}

impl Default for RetryPolicy {
    fn default() -> Self {
        Self { retries: 4, timeout: None }
    }
}

impl RetryPolicy {
    /// A hung request looks like a slow one. So it is dropped after half of the trial's remaining time, which
    /// the trial gets back. The next attempt may use all of it, in case the model is only slow.
    fn attempt_limit(self, clock: &Clock, may_drop_early: bool) -> Duration {
        match (self.timeout, clock.time_left()) {
            (Some(timeout), _) => timeout,
            (None, Some(left)) if may_drop_early && !left.is_zero() => LONGEST_ATTEMPT.min(left / 2),
            (None, _) => LONGEST_ATTEMPT,
        }
    }
}

/// How one attempt failed.
#[derive(Debug, thiserror::Error)]
pub enum AttemptError {
    #[error(transparent)]
    Final(#[from] ModelError),
    #[error("{cause}")]
    Passing { cause: String, wait: Option<Duration>, kind: Outage },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outage {
    RateLimit,
    /// HTTP 500.
    Internal,
    Other,
}

impl AttemptError {
    pub fn passing(cause: String) -> Self {
        Self::Passing { cause, wait: None, kind: Outage::Other }
    }
}

pub async fn persist<T>(
    patience: RetryPolicy,
    limiter: &Limiter,
    clock: &Clock,
    on_notice: &dyn Fn(String),
    attempt: impl AsyncFn() -> Result<T, AttemptError>,
) -> Result<T, ModelError> {
    let mut waits = ExponentialBackoffBuilder::new()
        .with_initial_interval(Duration::from_millis(500))
        .with_multiplier(2.0)
        .with_max_interval(Duration::from_secs(20))
        .with_max_elapsed_time(None)
        .build();
    let mut attempts = 0;
    let mut has_timed_out = false;
    loop {
        attempts += 1;
        let is_last = attempts > patience.retries;
        let admitted = limiter.admit(clock).await;
        let limit = patience.attempt_limit(clock, !has_timed_out && !is_last);
        let outcome = tokio::time::timeout(limit, attempt()).await.unwrap_or_else(|_| {
            has_timed_out = true;
            Err(AttemptError::passing(format!("no reply within {} (--model-timeout)", text::duration(limit))))
        });
        let (cause, wait, kind) = match outcome {
            Ok(value) => {
                limiter.speed_up();
                return Ok(value);
            }
            Err(AttemptError::Final(error)) => return Err(error),
            Err(AttemptError::Passing { cause, wait, kind }) => (cause, wait, kind),
        };
        clock.excuse(admitted.elapsed());
        if is_last {
            let why = format!("{cause} (after {})", text::count(attempts, "attempt"));
            return Err(if kind == Outage::Internal { ModelError::Internal(why) } else { ModelError::Failed(why) });
        }
        let wait = wait.or(waits.next_backoff()).unwrap_or(LONGEST_WAIT).min(LONGEST_WAIT);
        if kind == Outage::RateLimit {
            limiter.slow_down(admitted, wait);
        }
        on_notice(format!("{cause}; retry {attempts} of {} in {}", patience.retries, text::duration(wait)));
        clock.wait(wait).await;
    }
}
