//! A trial's deadlines. They move back by the time that a provider wastes: waits, and requests that fail.

use std::cell::Cell;
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};

/// How often a step that is over its time looks again at who is to blame.
const OVERTIME_TICK: Duration = Duration::from_millis(20);

#[derive(Default)]
pub struct Clock {
    case_deadline: Cell<Option<Instant>>,
    step_deadline: Cell<Option<Instant>>,
    /// The time of all finished model requests, with their retries.
    model_time: Cell<Duration>,
    asking_since: Cell<Option<Instant>>,
}

/// Why a step in which models take part ran out of time.
#[derive(Clone, Copy, PartialEq)]
pub enum Overrun {
    /// The limit was reached even without the time that models took.
    Server,
    /// The server alone kept the limit, and the models took this long.
    Model(Duration),
}

/// Counts as a model's time until it is dropped.
pub struct Asking<'a> {
    clock: &'a Clock,
}

impl Drop for Asking<'_> {
    fn drop(&mut self) {
        self.clock.model_time.set(self.clock.model_time());
        self.clock.asking_since.set(None);
    }
}

impl Clock {
    pub fn set_deadline(&self, deadline: Instant) {
        self.case_deadline.set(Some(deadline));
    }

    /// Moves the deadlines back by time that does not count.
    pub fn excuse(&self, time: Duration) {
        for deadline in [&self.case_deadline, &self.step_deadline] {
            deadline.set(deadline.get().map(|at| at + time));
        }
    }

    /// Ends when the case is out of time.
    pub async fn expired(&self) {
        while let Some(deadline) = self.case_deadline.get() {
            if Instant::now() >= deadline {
                return;
            }
            sleep_until(deadline).await;
        }
        std::future::pending().await
    }

    /// Gives `work` a time limit, and tells a slow server from a slow model.
    pub async fn within<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Result<T, Overrun> {
        let started = Instant::now();
        let model_time_before = self.model_time();
        let model_time = || self.model_time().saturating_sub(model_time_before);
        self.step_deadline.set(Some(started + limit));
        let time_left = || {
            self.step_deadline
                .get()
                .map_or(Duration::ZERO, |deadline| deadline - Instant::now())
        };
        let overrun = async {
            loop {
                if started.elapsed().saturating_sub(model_time()) >= limit {
                    return Overrun::Server;
                }
                // A call in progress goes on until it is clear whether the server alone is too slow.
                if time_left().is_zero() && self.asking_since.get().is_some() {
                    return Overrun::Model(model_time());
                }
                sleep(time_left().max(OVERTIME_TICK)).await;
            }
        };
        let mut outcome = tokio::select! {
            biased;
            value = work => Ok(value),
            overrun = overrun => Err(overrun),
        };
        if outcome.is_ok() && time_left().is_zero() {
            outcome = Err(Overrun::Model(model_time()));
        }
        self.step_deadline.set(None);
        outcome
    }

    pub fn asking(&self) -> Asking<'_> {
        self.asking_since.set(Some(Instant::now()));
        Asking { clock: self }
    }

    /// The time until the nearest deadline.
    pub(super) fn time_left(&self) -> Option<Duration> {
        let nearest = [self.case_deadline.get(), self.step_deadline.get()]
            .into_iter()
            .flatten()
            .min()?;
        Some(nearest - Instant::now())
    }

    /// Waits without using the trial's time.
    pub async fn wait(&self, time: Duration) {
        self.excuse(time);
        sleep(time).await;
    }

    fn model_time(&self) -> Duration {
        self.model_time.get() + self.asking_since.get().map_or(Duration::ZERO, |since| since.elapsed())
    }
}
