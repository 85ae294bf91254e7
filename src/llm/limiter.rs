//! Paces the requests of all cases to one provider: slower after a 429, and back up with each success.

use std::cell::Cell;
use std::time::Duration;

use tokio::time::Instant;

use super::clock::Clock;

const FIRST_GAP: Duration = Duration::from_millis(100);
const WIDEST_GAP: Duration = Duration::from_secs(10);

pub struct Limiter {
    next_start: Cell<Instant>,
    /// The least time between the starts of two requests.
    gap: Cell<Duration>,
    slowed_at: Cell<Instant>,
}

impl Limiter {
    pub fn new() -> Self {
        Self {
            next_start: Cell::new(Instant::now()),
            gap: Cell::default(),
            slowed_at: Cell::new(Instant::now()),
        }
    }

    /// Waits for a turn, and says when it came.
    pub async fn admit(&self, clock: &Clock) -> Instant {
        while Instant::now() < self.next_start.get() {
            clock.wait(self.next_start.get() - Instant::now()).await;
        }
        let now = Instant::now();
        self.next_start.set(now + self.gap.get());
        now
    }

    /// Holds everyone back for `pause`, after a request that was admitted at `admitted` got a 429.
    pub fn slow_down(&self, admitted: Instant, pause: Duration) {
        let now = Instant::now();
        // Requests that were in flight together report the same overload.
        if admitted >= self.slowed_at.get() {
            self.gap.set((self.gap.get() * 2).clamp(FIRST_GAP, WIDEST_GAP));
            self.slowed_at.set(now);
        }
        self.next_start.set(self.next_start.get().max(now + pause));
    }

    pub fn speed_up(&self) {
        let gap = self.gap.get().mul_f32(0.8);
        self.gap.set(if gap < FIRST_GAP / 10 { Duration::ZERO } else { gap });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_429_holds_everyone_back_and_successes_restore_full_speed() {
        let limiter = Limiter::new();
        let clock = Clock::default();
        let start = limiter.admit(&clock).await;
        tokio::time::advance(Duration::from_millis(1)).await;
        limiter.slow_down(start, Duration::from_secs(3));
        limiter.slow_down(start, Duration::from_secs(1));
        let first = limiter.admit(&clock).await;
        let second = limiter.admit(&clock).await;
        assert!(first - start >= Duration::from_secs(3));
        assert_eq!(second - first, FIRST_GAP);
        for _ in 0..20 {
            limiter.speed_up();
        }
        assert_eq!(limiter.admit(&clock).await, limiter.admit(&clock).await);
    }
}
