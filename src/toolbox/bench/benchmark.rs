//! A whole benchmark: connect, warm up, measure, and hold the result to the user's gates.

use std::fmt;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::load::{Length, Load};
use super::measurements::Measurements;
use crate::mcp::McpError;
use crate::record::Status;
use crate::servers::ServerAccess;
use crate::suite::file::Problems;
use crate::util::text;

pub struct Benchmark<'a> {
    pub tool: &'a str,
    pub arguments: &'a Value,
    pub warmup_calls: u64,
    pub length: Length,
    pub concurrency: usize,
    /// Calls a second.
    pub rate: Option<f64>,
    pub timeout: Duration,
    pub gates: Gates,
}

pub struct Gates {
    pub max_p50_ms: Option<f64>,
    pub max_p95_ms: Option<f64>,
    pub max_p99_ms: Option<f64>,
    pub min_throughput: Option<f64>,
    pub max_error_percent: f64,
}

pub struct Milliseconds(pub f64);

impl fmt::Display for Milliseconds {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let decimals = if self.0 < 10.0 { 3 } else { 1 };
        write!(formatter, "{:.decimals$} ms", self.0)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum MissedGate {
    #[error("p{percentile} is {}, above {}", Milliseconds(*ms), Milliseconds(*max_ms))]
    Latency { percentile: f64, ms: f64, max_ms: f64 },
    #[error("{failed} of {calls} calls failed")]
    Errors { failed: u64, calls: u64 },
    #[error(
        "{not_sent} of {due} calls were due and never sent, as the earlier ones took too long; lower --rate or raise --concurrency"
    )]
    FellBehind { not_sent: u64, due: u64 },
    #[error(
        "{unanswered} of {due} calls were still unanswered at the end, as they came faster than the server answered; lower --rate"
    )]
    PiledUp { unanswered: usize, due: u64 },
    #[error("{throughput:.1} calls a second are fewer than {min}")]
    Throughput { throughput: f64, min: f64 },
    #[error(transparent)]
    ServerDied(McpError),
}

/// Calls that may have been about to succeed, or may have hung.
#[derive(Debug, thiserror::Error)]
#[error(
    "{} had no reply after up to {} when the time was up; raise --duration or lower --timeout",
    text::count(*calls as usize, "call"),
    text::duration(*longest_wait)
)]
pub struct Doubt {
    calls: u64,
    longest_wait: Duration,
}

pub struct BenchReport<'a> {
    pub benchmark: &'a Benchmark<'a>,
    pub server: String,
    /// Until the connection was ready.
    pub cold_start_ms: f64,
    /// `None` without a warm-up, or if that call failed.
    pub first_call_ms: Option<f64>,
    /// How many were finished in time.
    pub warmup_calls: u64,
    pub measurements: Measurements,
    pub missed_gates: Vec<MissedGate>,
    pub doubt: Option<Doubt>,
}

impl Benchmark<'_> {
    pub async fn run(&self, access: &ServerAccess) -> Result<BenchReport<'_>, Problems> {
        let started = Instant::now();
        let report = access.connected(async |connection| {
            let cold_start_ms = started.elapsed().as_secs_f64() * 1000.0;
            connection.listed(self.tool).await?;
            connection.server.policy.admits(self.tool)?;
            let load = Load {
                connection: &connection,
                tool: self.tool,
                arguments: self.arguments,
                timeout: self.timeout,
                concurrency: self.concurrency,
                rate: self.rate,
                time_limit: self.length.time(),
            };
            let (first_call_ms, warmup_calls) = self.warm_up(&load).await;
            let measurements = load.run(self.length).await;
            let death = connection.death().await;
            Ok(BenchReport {
                benchmark: self,
                server: access.file.name.clone(),
                cold_start_ms,
                first_call_ms,
                warmup_calls,
                doubt: self.gates.doubt(&measurements),
                missed_gates: self.gates.missed(&measurements, self.rate.is_some(), death),
                measurements,
            })
        });
        report.await
    }

    /// Takes no longer than the measurement may. Returns how long the first call took, and how many were finished.
    async fn warm_up(&self, load: &Load<'_>) -> (Option<f64>, u64) {
        let mut load = Load {
            concurrency: 1,
            rate: None,
            ..*load
        };
        let first = load.run(Length::Calls(self.warmup_calls.min(1))).await;
        let mut finished = first.finished();
        load.time_limit = load.time_limit.map(|limit| limit.saturating_sub(first.duration));
        if load.time_limit != Some(Duration::ZERO) {
            let others = Length::Calls(self.warmup_calls.saturating_sub(1));
            finished += load.run(others).await.finished();
        }
        (first.ms_at(100.0), finished)
    }
}

impl BenchReport<'_> {
    pub fn status(&self) -> Status {
        if !self.missed_gates.is_empty() {
            Status::Failed
        } else if self.doubt.is_some() {
            Status::Error
        } else {
            Status::Passed
        }
    }
}

impl Gates {
    /// Whether this many of the calls that were due may go without success.
    fn allow(&self, unsuccessful: u64, measurements: &Measurements) -> bool {
        let due = measurements.calls() + measurements.not_sent;
        unsuccessful as f64 * 100.0 <= self.max_error_percent * due as f64
    }

    /// Present if the verdict depends on how the unanswered calls would have ended.
    fn doubt(&self, measurements: &Measurements) -> Option<Doubt> {
        let calls = measurements.overdue();
        let at_worst = measurements.failed() + measurements.not_sent + calls;
        let matters = measurements.succeeded() == 0 || !self.allow(at_worst, measurements);
        let longest_wait = *measurements.unanswered.iter().max()?;
        if calls > 0 && matters {
            return Some(Doubt { calls, longest_wait });
        }
        let calls = measurements.unanswered.len() as u64;
        self.hinge_on_unanswered(measurements)
            .then_some(Doubt { calls, longest_wait })
    }

    /// Whether a latency gate is met, or the throughput missed, only because calls were cut off.
    fn hinge_on_unanswered(&self, measurements: &Measurements) -> bool {
        let hides_slow_calls = self.latencies().any(|(percentile, max_ms)| {
            measurements.ms_at(percentile).is_some_and(|ms| ms <= max_ms)
                && measurements.ms_with_unanswered_at(percentile) > max_ms
        });
        let lowers_throughput = self
            .min_throughput
            .is_some_and(|min| measurements.throughput() < min && min <= measurements.throughput_at_best());
        hides_slow_calls || lowers_throughput
    }

    /// Each percentile that has a gate, with its limit in milliseconds.
    fn latencies(&self) -> impl Iterator<Item = (f64, f64)> {
        let limits = [
            (50.0, self.max_p50_ms),
            (95.0, self.max_p95_ms),
            (99.0, self.max_p99_ms),
        ];
        limits
            .into_iter()
            .filter_map(|(percentile, max_ms)| Some((percentile, max_ms?)))
    }

    fn missed(&self, measurements: &Measurements, has_rate: bool, death: Option<McpError>) -> Vec<MissedGate> {
        let mut missed = Vec::new();
        for (percentile, max_ms) in self.latencies() {
            if let Some(ms) = measurements.ms_at(percentile)
                && ms > max_ms
            {
                missed.push(MissedGate::Latency { percentile, ms, max_ms });
            }
        }
        let failed = measurements.failed();
        let calls = measurements.calls();
        let too_many_failed = !self.allow(failed, measurements);
        // Without one success nothing was measured, whatever rate is allowed. A death already says so.
        if too_many_failed || failed == calls && death.is_none() {
            missed.push(MissedGate::Errors { failed, calls });
        }
        let not_sent = measurements.not_sent;
        let piled_up = if has_rate { measurements.piled_up() } else { 0 };
        if death.is_none() && !self.allow(failed + not_sent + piled_up, measurements) {
            let due = calls + not_sent;
            if not_sent > 0 {
                missed.push(MissedGate::FellBehind { not_sent, due });
            } else if piled_up > 0 {
                let unanswered = measurements.unanswered.len();
                missed.push(MissedGate::PiledUp { unanswered, due });
            }
        }
        let throughput = measurements.throughput();
        if let Some(min) = self.min_throughput
            && measurements.throughput_at_best() < min
        {
            missed.push(MissedGate::Throughput { throughput, min });
        }
        missed.extend(death.map(MissedGate::ServerDied));
        missed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NO_GATES: Gates = Gates {
        max_p50_ms: None,
        max_p95_ms: None,
        max_p99_ms: None,
        min_throughput: None,
        max_error_percent: 0.0,
    };

    /// Whether it fails, and whether it is in doubt, after a success of 1 s and a call that was cut off after 1.5 s.
    fn verdict(gates: Gates) -> (bool, bool) {
        let mut measurements = Measurements::new();
        measurements.add_success(Duration::from_secs(1));
        measurements.unanswered.push(Duration::from_millis(1500));
        measurements.duration = Duration::from_millis(2500);
        let fails = !gates.missed(&measurements, false, None).is_empty();
        (fails, gates.doubt(&measurements).is_some())
    }

    #[test]
    fn a_call_that_is_cut_off_neither_meets_a_gate_nor_misses_one() {
        let p99 = |ms: f64| {
            verdict(Gates {
                max_p99_ms: Some(ms),
                ..NO_GATES
            })
        };
        let throughput = |min: f64| {
            verdict(Gates {
                min_throughput: Some(min),
                ..NO_GATES
            })
        };
        let fails_doubts_passes = [(true, false), (false, true), (false, false)];
        assert_eq!([900.0, 1200.0, 1600.0].map(p99), fails_doubts_passes);
        assert_eq!([0.8, 0.5, 0.3].map(throughput), fails_doubts_passes);
    }
}
