//! `mcp-t bench`

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::options::ServerArguments;
use super::{Outcome, Output, call, options};
use crate::record::Status;
use crate::report::style;
use crate::report::style::{BOLD, DIM, PLAIN, TOOL, WARNING, paint};
use crate::report::table::table;
use crate::suite::file::Field;
use crate::toolbox::bench::{Length, Load, Measured};
use crate::util::{secrets, text};

const PERCENTILES: [(&str, f64); 6] =
    [("min", 0.0), ("p50", 50.0), ("p90", 90.0), ("p95", 95.0), ("p99", 99.0), ("max", 100.0)];

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    server: ServerArguments,
    /// The tool to call; no other is
    #[arg(long)]
    tool: String,
    /// Its arguments
    #[arg(long, value_name = "JSON", default_value = "{}", value_parser = call::parse_object)]
    args: Value,
    /// How many calls are measured
    #[arg(short = 'n', long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u64).range(1..))]
    iterations: u64,
    /// Measure for this long, in place of --iterations
    #[arg(long, value_name = "TIME", conflicts_with = "iterations", value_parser = Field::parse_duration)]
    duration: Option<Duration>,
    /// How many calls come first and are not measured
    #[arg(long, value_name = "N", default_value_t = 5)]
    warmup: u64,
    /// How many calls may be in flight on the connection
    #[arg(short, long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=1000))]
    concurrency: u16,
    /// Send this many calls a second, and count each from when it was due
    #[arg(long, value_name = "N", value_parser = parse_rate)]
    rate: Option<f64>,
    /// When a call counts as an error
    #[arg(long, value_name = "MS", default_value = "30000", value_parser = options::parse_milliseconds)]
    timeout: f64,
    /// Exit with 1 if the median is above this
    #[arg(long, value_name = "MS", help_heading = "Gates", value_parser = options::parse_milliseconds)]
    max_p50: Option<f64>,
    /// Exit with 1 if the 95th percentile is above this
    #[arg(long, value_name = "MS", help_heading = "Gates", value_parser = options::parse_milliseconds)]
    max_p95: Option<f64>,
    /// Exit with 1 if the 99th percentile is above this
    #[arg(long, value_name = "MS", help_heading = "Gates", value_parser = options::parse_milliseconds)]
    max_p99: Option<f64>,
    /// Exit with 1 if fewer calls than this succeed in a second
    #[arg(long, value_name = "N", help_heading = "Gates", value_parser = parse_rate)]
    min_throughput: Option<f64>,
    /// Exit with 1 if more than this percentage of the calls fail
    #[arg(long, value_name = "PERCENT", default_value = "0", help_heading = "Gates", value_parser = options::parse_percent)]
    max_error_rate: f64,
}

fn parse_rate(written: &str) -> Result<f64, String> {
    written
        .trim_end_matches("/s")
        .parse()
        .ok()
        .filter(|rate| (0.001..=1e7).contains(rate))
        .ok_or_else(|| "write a number above 0".to_owned())
}

fn ms(value: f64) -> String {
    format!("{value:.0$} ms", if value < 10.0 { 3 } else { 1 })
}

impl Arguments {
    fn missed_gates(&self, measured: &Measured, death: Option<String>) -> Vec<String> {
        let (failed, calls) = (measured.failed(), measured.failed() + measured.latencies.len());
        let too_slow = |(percentile, most): (f64, Option<f64>)| {
            measured
                .ms_at(percentile)
                .zip(most)
                .filter(|(took, most)| took > most)
                .map(|(took, most)| format!("p{percentile} is {}, above {}", ms(took), ms(most)))
        };
        let errors = (failed as f64 * 100.0 > self.max_error_rate * calls as f64 || failed == calls && death.is_none())
            .then(|| format!("{failed} of {calls} calls failed"));
        let slow = self
            .min_throughput
            .filter(|least| measured.throughput() < *least)
            .map(|least| format!("{:.1} calls a second are fewer than {least}", measured.throughput()));
        [(50.0, self.max_p50), (95.0, self.max_p95), (99.0, self.max_p99)]
            .into_iter()
            .filter_map(too_slow)
            .chain(errors)
            .chain(slow)
            .chain(death)
            .collect()
    }
}

pub async fn run(arguments: Arguments, output: Output) -> Outcome {
    let (visit, started) = (arguments.server.visit()?, Instant::now());
    let work = visit.connected(async |connection| {
        let cold_start = started.elapsed().as_secs_f64() * 1000.0;
        connection.listed(&arguments.tool).await.map_err(|error| error.to_string())?;
        connection.server.policy.admits(&arguments.tool)?;
        let limit = Duration::from_secs_f64(arguments.timeout / 1000.0);
        let alone = Load {
            connection: &connection,
            tool: &arguments.tool,
            arguments: &arguments.args,
            limit,
            concurrency: 1,
            rate: None,
        };
        let first = alone.run(Length::Calls(arguments.warmup.min(1))).await?.ms_at(100.0);
        alone.run(Length::Calls(arguments.warmup.saturating_sub(1))).await?;
        let length = arguments.duration.map_or(Length::Calls(arguments.iterations), Length::Time);
        let measured =
            Load { concurrency: arguments.concurrency.into(), rate: arguments.rate, ..alone }.run(length).await?;
        Ok((cold_start, first, measured, connection.death().await.map(|why| why.to_string())))
    });
    let (cold_start, first, measured, death) = work.await?;
    let missed = arguments.missed_gates(&measured, death);
    if output.json {
        let mut latency: Value =
            PERCENTILES.into_iter().map(|(name, percentile)| (name, measured.ms_at(percentile))).collect();
        (latency["mean"], latency["stddev"]) =
            (json!(measured.latencies.mean() / 1000.0), json!(measured.latencies.stdev() / 1000.0));
        style::json(&secrets::redacted_document(json!({
            "tool": arguments.tool, "calls": measured.latencies.len() + measured.failed(), "succeeded": measured.latencies.len(), "errors": measured.failed(),
            "latency_ms": measured.ms_at(50.0).map(|_| latency), "throughput": measured.throughput(), "duration_seconds": measured.took.as_secs_f64(),
            "concurrency": arguments.concurrency, "rate": arguments.rate, "cold_start_ms": cold_start, "first_call_ms": first,
            "error_messages": measured.errors, "passed": missed.is_empty(), "missed_gates": missed,
        })));
    } else {
        style::out(&(paint(BOLD, &arguments.tool) + &paint(PLAIN, &format!(" on {}", visit.file.name))));
        show(&measured);
        style::out(&paint(
            DIM,
            &format!(
                "Cold start {}{}",
                ms(cold_start),
                first.map(|first| format!(", first call {}", ms(first))).unwrap_or_default()
            ),
        ));
        missed.iter().for_each(|gate| style::out(&paint(style::of(Status::Failed), &format!("✗ {gate}"))));
    }
    Ok(u8::from(!missed.is_empty()))
}

fn show(measured: &Measured) {
    const WIDTH: u64 = 40;
    if !measured.latencies.is_empty() {
        let bins = measured.bins(10);
        let most = bins.iter().map(|(_, count)| *count).max().unwrap_or(1);
        for (bound, count) in bins {
            style::out(&format!(
                "{} {} {count}",
                paint(DIM, &format!("≤ {:>10}", ms(bound))),
                paint(TOOL, &"█".repeat((count * WIDTH).div_ceil(most) as usize))
            ));
        }
        style::out(&table(
            &PERCENTILES.map(|(name, _)| name),
            [PERCENTILES.iter().filter_map(|(_, percentile)| measured.ms_at(*percentile)).map(ms).collect()],
        ));
    }
    measured.errors.iter().for_each(|(why, count)| style::out(&paint(WARNING, &format!("{count} × {why}"))));
    let (calls, errors) =
        (text::count(measured.latencies.len() as usize, "call"), text::count(measured.failed() as usize, "error"));
    style::out(&format!(
        "{calls} succeeded in {}, {:.1} a second; {errors}",
        text::duration(measured.took),
        measured.throughput()
    ));
}
