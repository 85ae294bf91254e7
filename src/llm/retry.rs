//! The only retry layer for model requests, and the only user of `backoff`.

use std::time::Duration;

use backoff::ExponentialBackoffBuilder;
use backoff::backoff::Backoff;

use super::clock::Clock;
use super::error::{AttemptError, ModelError, TransientFailure};
use super::limiter::Limiter;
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
        Self {
            retries: 4,
            timeout: None,
        }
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

/// Makes attempts until one works, one fails for good, or the policy allows no more.
pub async fn with_retries<T>(
    policy: RetryPolicy,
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
        let is_last = attempts > policy.retries;
        let admitted = limiter.admit(clock).await;
        let limit = policy.attempt_limit(clock, !has_timed_out && !is_last);
        let (failure, asked_wait) = match tokio::time::timeout(limit, attempt()).await {
            Ok(Ok(value)) => {
                limiter.speed_up();
                return Ok(value);
            }
            Ok(Err(AttemptError::Final(error))) => return Err(error),
            Ok(Err(AttemptError::Transient { failure, asked_wait })) => (failure, asked_wait),
            Err(_elapsed) => {
                has_timed_out = true;
                (TransientFailure::TimedOut(limit), None)
            }
        };
        clock.excuse(admitted.elapsed());
        if is_last {
            return Err(ModelError::GaveUp {
                last: failure,
                attempts,
            });
        }
        let backoff = waits.next_backoff().unwrap_or(LONGEST_WAIT);
        let wait = asked_wait.unwrap_or(backoff).min(LONGEST_WAIT);
        if failure.is_rate_limit() {
            limiter.slow_down(admitted, wait);
        }
        on_notice(format!(
            "{failure}; retry {attempts} of {} in {}",
            policy.retries,
            text::duration(wait)
        ));
        clock.wait(wait).await;
    }
}
