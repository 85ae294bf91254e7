//! The only retry layer for model requests, and the only user of `backoff`.

use std::time::Duration;

use backoff::ExponentialBackoffBuilder;
use backoff::backoff::Backoff;

use super::ModelError;
use super::limiter::Limiter;
use crate::text;

/// A provider that asks for a longer wait gets this one.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub struct Patience {
    pub retries: usize,
    /// For one attempt.
    pub timeout: Duration,
}

impl Default for Patience {
    fn default() -> Self {
        Self { retries: 4, timeout: Duration::from_secs(300) }
    }
}

/// How one attempt failed.
#[derive(Debug, thiserror::Error)]
pub enum Setback {
    #[error(transparent)]
    Final(#[from] ModelError),
    #[error("{cause}")]
    Passing { cause: String, wait: Option<Duration>, rate_limited: bool },
}

impl Setback {
    pub fn passing(cause: String) -> Self {
        Self::Passing { cause, wait: None, rate_limited: false }
    }
}

pub async fn persist<T>(
    patience: Patience,
    limiter: &Limiter,
    tell: &dyn Fn(String),
    attempt: impl AsyncFn() -> Result<T, Setback>,
) -> Result<T, ModelError> {
    let mut waits = ExponentialBackoffBuilder::new()
        .with_initial_interval(Duration::from_millis(500))
        .with_multiplier(2.0)
        .with_max_interval(Duration::from_secs(20))
        .with_max_elapsed_time(None)
        .build();
    let mut attempts = 0;
    loop {
        attempts += 1;
        let admitted = limiter.admit().await;
        let too_slow = |_| {
            Err(Setback::passing(format!("no reply within {} (--model-timeout)", text::duration(patience.timeout))))
        };
        let (cause, wait, rate_limited) =
            match tokio::time::timeout(patience.timeout, attempt()).await.unwrap_or_else(too_slow) {
                Ok(value) => {
                    limiter.speed_up();
                    return Ok(value);
                }
                Err(Setback::Final(error)) => return Err(error),
                Err(Setback::Passing { cause, wait, rate_limited }) => (cause, wait, rate_limited),
            };
        if attempts > patience.retries {
            return Err(ModelError::Failed(format!("{cause} (after {})", text::count(attempts, "attempt"))));
        }
        let wait = wait.or(waits.next_backoff()).unwrap_or(LONGEST_WAIT).min(LONGEST_WAIT);
        if rate_limited {
            limiter.slow_down(admitted, wait);
        }
        tell(format!("{cause}; retry {attempts} of {} in {}", patience.retries, text::duration(wait)));
        tokio::time::sleep(wait).await;
    }
}
