//! The latencies and errors of a series of calls.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::Duration;

use hdrhistogram::Histogram;

use crate::util::text;

const SIGNIFICANT_DIGITS: u8 = 3;
const MAX_KINDS_OF_ERROR: usize = 10;

pub struct Measurements {
    /// Of the calls that succeeded, in microseconds.
    latencies: Histogram<u64>,
    /// How often each message came.
    pub errors: BTreeMap<String, u64>,
    /// How long each call had waited that was still under way when the time was up.
    pub unanswered: Vec<Duration>,
    /// The calls that were due at a fixed rate, and never got their turn.
    pub not_sent: u64,
    pub duration: Duration,
}

pub struct Bin {
    pub upper_bound_ms: f64,
    pub count: u64,
}

impl Measurements {
    pub(super) fn new() -> Self {
        let latencies = Histogram::new(SIGNIFICANT_DIGITS).expect("a histogram takes up to five digits");
        Self {
            latencies,
            errors: BTreeMap::new(),
            unanswered: Vec::new(),
            not_sent: 0,
            duration: Duration::ZERO,
        }
    }

    pub(super) fn add_success(&mut self, latency: Duration) {
        if let Err(error) = self.latencies.record(latency.as_micros() as u64) {
            self.add_error(error);
        }
    }

    pub(super) fn add_error(&mut self, error: impl Display) {
        let mut message = text::excerpt(&error.to_string(), 200);
        if self.errors.len() >= MAX_KINDS_OF_ERROR && !self.errors.contains_key(&message) {
            message = "others".to_owned();
        }
        *self.errors.entry(message).or_default() += 1;
    }

    pub fn succeeded(&self) -> u64 {
        self.latencies.len()
    }

    pub fn failed(&self) -> u64 {
        self.errors.values().sum()
    }

    /// The calls that succeeded or failed.
    pub fn finished(&self) -> u64 {
        self.succeeded() + self.failed()
    }

    /// The calls that were sent.
    pub fn calls(&self) -> u64 {
        self.finished() + self.unanswered.len() as u64
    }

    /// The unanswered calls that were not merely sent late: they had waited twice as long as any success took.
    pub fn overdue(&self) -> u64 {
        let slowest = Duration::from_micros(self.latencies.max());
        self.unanswered.iter().filter(|waited| **waited > 2 * slowest).count() as u64
    }

    /// The unanswered calls beyond those that a server which keeps up has under way: as many as it finishes in the
    /// time of its slowest answer. Without a success there is no telling.
    pub fn piled_up(&self) -> u64 {
        let fastest = Duration::from_micros(self.latencies.min());
        let slowest = Duration::from_micros(self.latencies.max());
        let time_answering = self.duration.saturating_sub(fastest);
        if self.succeeded() == 0 || time_answering.is_zero() {
            return 0;
        }
        let under_way = self.finished() as f64 * slowest.div_duration_f64(time_answering);
        (self.unanswered.len() as u64).saturating_sub(under_way.ceil() as u64)
    }

    /// `None` if no call succeeded.
    pub fn ms_at(&self, percentile: f64) -> Option<f64> {
        (self.succeeded() > 0).then(|| self.latencies.value_at_percentile(percentile) as f64 / 1000.0)
    }

    /// The same if each unanswered call had succeeded at the moment it was cut off.
    pub fn ms_with_unanswered_at(&self, percentile: f64) -> f64 {
        let mut all = Self {
            latencies: self.latencies.clone(),
            ..Self::new()
        };
        for waited in &self.unanswered {
            all.add_success(*waited);
        }
        all.ms_at(percentile).unwrap_or_default()
    }

    pub fn mean_ms(&self) -> f64 {
        self.latencies.mean() / 1000.0
    }

    pub fn standard_deviation_ms(&self) -> f64 {
        self.latencies.stdev() / 1000.0
    }

    /// Successful calls a second.
    pub fn throughput(&self) -> f64 {
        self.succeeded() as f64 / self.duration.as_secs_f64()
    }

    /// The same without the time that went to calls which were cut off: at most that of the fastest success.
    pub fn throughput_at_best(&self) -> f64 {
        let longest_wait = self.unanswered.iter().max().copied().unwrap_or_default();
        let lost = longest_wait.min(Duration::from_micros(self.latencies.min()));
        self.succeeded() as f64 / self.duration.saturating_sub(lost).as_secs_f64()
    }

    /// Each bound is the same factor above the one before it.
    pub fn bins(&self, count: usize) -> Vec<Bin> {
        let fastest = self.latencies.min().max(1) as f64;
        let slowest = self.latencies.max().max(2) as f64;
        let factor = (slowest / fastest).max(1.01).powf(1.0 / count as f64);
        let empty_bin = |number: usize| Bin {
            upper_bound_ms: fastest * factor.powi(number as i32) / 1000.0,
            count: 0,
        };
        let mut bins: Vec<Bin> = (1..=count).map(empty_bin).collect();
        for recorded in self.latencies.iter_recorded() {
            let latency = recorded.value_iterated_to().max(1) as f64;
            let index = (latency / fastest).log(factor) as usize;
            bins[index.min(count - 1)].count += recorded.count_at_value();
        }
        bins
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fastest_and_the_slowest_call_land_in_the_outer_bins() {
        let mut measurements = Measurements::new();
        for ms in [1, 1, 1000] {
            measurements.add_success(Duration::from_millis(ms));
        }
        let counts: Vec<u64> = measurements.bins(3).iter().map(|bin| bin.count).collect();
        assert_eq!(counts, [2, 0, 1]);
    }

    #[test]
    fn rare_errors_are_counted_together() {
        let mut measurements = Measurements::new();
        for number in 0..MAX_KINDS_OF_ERROR + 2 {
            measurements.add_error(number);
        }
        assert_eq!(measurements.errors["others"], 2);
    }
}
