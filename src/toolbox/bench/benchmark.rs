//! A whole benchmark: connect, warm up, measure, and hold the result to the user's gates.

use std::fmt;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::load::{Length, Load};
use super::measurements::Measurements;
use crate::mcp::McpError;
use crate::servers::ServerAccess;
use crate::suite::file::Problems;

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
    #[error("{throughput:.1} calls a second are fewer than {min}")]
    Throughput { throughput: f64, min: f64 },
    #[error(transparent)]
    ServerDied(McpError),
}

pub struct BenchReport<'a> {
    pub benchmark: &'a Benchmark<'a>,
    pub server: String,
    /// Until the connection was ready.
    pub cold_start_ms: f64,
    /// `None` without a warm-up, or if that call failed.
    pub first_call_ms: Option<f64>,
    pub measurements: Measurements,
    pub missed_gates: Vec<MissedGate>,
}

impl Benchmark<'_> {
    pub async fn run(&self, access: &ServerAccess) -> Result<BenchReport<'_>, Problems> {
        let started = Instant::now();
        let report = access.connected(async |connection| {
            let cold_start_ms = started.elapsed().as_secs_f64() * 1000.0;
            connection.listed(self.tool).await?;
            connection.server.policy.admits(self.tool)?;
            let warmup = Load {
                connection: &connection,
                tool: self.tool,
                arguments: self.arguments,
                timeout: self.timeout,
                concurrency: 1,
                rate: None,
            };
            let first_call = warmup.run(Length::Calls(self.warmup_calls.min(1))).await;
            warmup.run(Length::Calls(self.warmup_calls.saturating_sub(1))).await;
            let measurements = Load {
                concurrency: self.concurrency,
                rate: self.rate,
                ..warmup
            }
            .run(self.length)
            .await;
            let death = connection.death().await;
            Ok(BenchReport {
                benchmark: self,
                server: access.file.name.clone(),
                cold_start_ms,
                first_call_ms: first_call.ms_at(100.0),
                missed_gates: self.gates.missed(&measurements, death),
                measurements,
            })
        });
        report.await
    }
}

impl Gates {
    fn missed(&self, measurements: &Measurements, death: Option<McpError>) -> Vec<MissedGate> {
        let mut missed = Vec::new();
        for (percentile, max_ms) in [
            (50.0, self.max_p50_ms),
            (95.0, self.max_p95_ms),
            (99.0, self.max_p99_ms),
        ] {
            if let Some(max_ms) = max_ms
                && let Some(ms) = measurements.ms_at(percentile)
                && ms > max_ms
            {
                missed.push(MissedGate::Latency { percentile, ms, max_ms });
            }
        }
        let failed = measurements.failed();
        let calls = measurements.calls();
        let too_many_failed = failed as f64 * 100.0 > self.max_error_percent * calls as f64;
        // Without one success nothing was measured, whatever rate is allowed. A death already says so.
        if too_many_failed || failed == calls && death.is_none() {
            missed.push(MissedGate::Errors { failed, calls });
        }
        let throughput = measurements.throughput();
        if let Some(min) = self.min_throughput
            && throughput < min
        {
            missed.push(MissedGate::Throughput { throughput, min });
        }
        missed.extend(death.map(MissedGate::ServerDied));
        missed
    }
}
