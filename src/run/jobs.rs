//! The places of the trials in flight.
//!
//! A trial needs its server only until it is torn down, and then waits for the judge. A conversation that is next in
//! line uses that time to start its own server. So at most `jobs` trials have servers, and at most `jobs` are played.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::Instant;

pub(super) struct Jobs {
    pub count: usize,
    with_servers: Arc<Semaphore>,
    playing: Arc<Semaphore>,
}

/// What one trial, or a suite's setup or teardown, holds of the jobs.
pub(super) struct Job {
    turns: Arc<Semaphore>,
    with_servers: RefCell<Option<OwnedSemaphorePermit>>,
    playing: RefCell<Option<OwnedSemaphorePermit>>,
    waited: Cell<Duration>,
}

impl Jobs {
    pub fn new(count: usize) -> Self {
        Self {
            count,
            with_servers: Semaphore::new(count).into(),
            playing: Semaphore::new(count).into(),
        }
    }

    /// Waits until all may begin.
    pub async fn whole(&self) -> Job {
        let job = self.early().await;
        job.await_turn().await;
        job.take_wait();
        job
    }

    /// Waits until servers may be started. Anything else has to `await_turn`.
    pub async fn early(&self) -> Job {
        // Neither semaphore is ever closed.
        let with_servers = self.with_servers.clone().acquire_owned().await.ok();
        Job {
            turns: self.playing.clone(),
            with_servers: RefCell::new(with_servers),
            playing: RefCell::new(self.playing.clone().try_acquire_owned().ok()),
            waited: Cell::default(),
        }
    }
}

impl Job {
    pub fn is_early(&self) -> bool {
        self.playing.borrow().is_none()
    }

    pub async fn await_turn(&self) {
        if self.is_early() {
            let started = Instant::now();
            let permit = self.turns.clone().acquire_owned().await.ok();
            self.playing.replace(permit);
            self.waited.set(started.elapsed());
        }
    }

    /// How long it waited for its turn, which is no part of the trial's time.
    pub fn take_wait(&self) -> Duration {
        self.waited.take()
    }

    pub fn release_servers(&self) {
        self.with_servers.take();
    }
}
