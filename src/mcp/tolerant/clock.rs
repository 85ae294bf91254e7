//! The time that counts against a server's limits. It stands still while we answer one of the server's questions.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::{Instant, sleep};

/// How soon a wait looks again whether a paused clock runs.
const PAUSED_CHECK: Duration = Duration::from_millis(20);

/// One for each connection, since a server that waits for an answer may hold up all of its requests.
pub struct ServerClock(Mutex<State>);

struct State {
    /// The reading when the clock was last stopped.
    counted: Duration,
    running_since: Instant,
    pauses: usize,
}

impl State {
    fn now(&self) -> Duration {
        if self.pauses > 0 {
            self.counted
        } else {
            self.counted + self.running_since.elapsed()
        }
    }
}

impl Default for ServerClock {
    fn default() -> Self {
        Self(Mutex::new(State {
            counted: Duration::ZERO,
            running_since: Instant::now(),
            pauses: 0,
        }))
    }
}

impl ServerClock {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The time counted since the connection was opened.
    pub fn now(&self) -> Duration {
        self.state().now()
    }

    /// Stops the clock until the returned value is dropped.
    pub(super) fn pause(&self) -> Pause<'_> {
        let mut state = self.state();
        state.counted = state.now();
        state.pauses += 1;
        Pause(self)
    }

    pub(super) async fn sleep_until(&self, deadline: Duration) {
        loop {
            let left = deadline.saturating_sub(self.now());
            if left.is_zero() {
                return;
            }
            let is_paused = self.state().pauses > 0;
            sleep(if is_paused { left.max(PAUSED_CHECK) } else { left }).await;
        }
    }

    /// `None` if the work takes more than `limit` of the server's time.
    pub async fn timeout<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            done = work => Some(done),
            () = self.sleep_until(self.now().saturating_add(limit)) => None,
        }
    }
}

pub struct Pause<'a>(&'a ServerClock);

impl Drop for Pause<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state();
        state.pauses -= 1;
        state.running_since = Instant::now();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[tokio::test(start_paused = true)]
    async fn a_limit_counts_only_the_time_outside_every_pause() {
        let clock = ServerClock::default();
        let answer = async |seconds: u32| {
            let _pause = clock.pause();
            sleep(SECOND * seconds).await;
        };
        let work = async |own_seconds: u32| {
            tokio::join!(answer(30), answer(60));
            sleep(SECOND * own_seconds).await;
        };
        assert_eq!(clock.timeout(SECOND * 5, work(4)).await, Some(()));
        assert_eq!(clock.timeout(SECOND * 5, work(6)).await, None);
    }
}
