//! `mcp-t bench`

use std::time::Duration;

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::options::{self, ServerArguments};
use super::output::{Outcome, Output, Printable, exit_code_of, marked};
use crate::record::Status;
use crate::report::style;
use crate::report::style::{BOLD, DIM, PLAIN, TOOL, WARNING, paint};
use crate::report::table::table;
use crate::suite::file::Field;
use crate::toolbox::bench::{BenchReport, Benchmark, Gates, Length, Measurements, Milliseconds};
use crate::toolbox::call;
use crate::util::text;

const PERCENTILES: [(&str, f64); 6] = [
    ("min", 0.0),
    ("p50", 50.0),
    ("p90", 90.0),
    ("p95", 95.0),
    ("p99", 99.0),
    ("max", 100.0),
];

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
    /// Measure for this long, in place of --iterations; it also limits the warm-up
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
    /// Exit with 1 if more than this percentage of the calls fail, or fall behind --rate
    #[arg(long, value_name = "PERCENT", default_value = "0", help_heading = "Gates", value_parser = options::parse_percent)]
    max_error_rate: f64,
}

#[derive(Debug, thiserror::Error)]
#[error("write a number above 0")]
struct InvalidRate;

fn parse_rate(written: &str) -> Result<f64, InvalidRate> {
    match written.trim_end_matches("/s").parse() {
        Ok(rate) if (0.001..=1e7).contains(&rate) => Ok(rate),
        _ => Err(InvalidRate),
    }
}

pub async fn run(arguments: Arguments, output: Output) -> Outcome {
    let benchmark = Benchmark {
        tool: &arguments.tool,
        arguments: &arguments.args,
        warmup_calls: arguments.warmup,
        length: arguments
            .duration
            .map_or(Length::Calls(arguments.iterations), Length::Time),
        concurrency: arguments.concurrency.into(),
        rate: arguments.rate,
        timeout: Duration::from_secs_f64(arguments.timeout / 1000.0),
        gates: Gates {
            max_p50_ms: arguments.max_p50,
            max_p95_ms: arguments.max_p95,
            max_p99_ms: arguments.max_p99,
            min_throughput: arguments.min_throughput,
            max_error_percent: arguments.max_error_rate,
        },
    };
    let report = benchmark.run(&arguments.server.access()?).await?;
    Ok(output.print(&report))
}

impl Serialize for BenchReport<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let measurements = &self.measurements;
        let document = json!({
            "tool": self.benchmark.tool,
            "calls": measurements.calls(),
            "succeeded": measurements.succeeded(),
            "errors": measurements.failed(),
            "unanswered": measurements.unanswered.len(),
            "not_sent": measurements.not_sent,
            "warmup_calls": self.warmup_calls,
            "latency_ms": latency_json(measurements),
            "throughput": measurements.throughput(),
            "duration_seconds": measurements.duration.as_secs_f64(),
            "concurrency": self.benchmark.concurrency,
            "rate": self.benchmark.rate,
            "cold_start_ms": self.cold_start_ms,
            "first_call_ms": self.first_call_ms,
            "error_messages": measurements.errors,
            "passed": self.status() == Status::Passed,
            "could_not_tell": self.doubt.as_ref().map(ToString::to_string),
            "missed_gates": self.missed_gates.iter().map(ToString::to_string).collect::<Value>(),
        });
        document.serialize(serializer)
    }
}

fn latency_json(measurements: &Measurements) -> Option<Value> {
    let mut latency = json!({});
    for (name, percentile) in PERCENTILES {
        latency[name] = measurements.ms_at(percentile)?.into();
    }
    latency["mean"] = measurements.mean_ms().into();
    latency["stddev"] = measurements.standard_deviation_ms().into();
    Some(latency)
}

impl Printable for BenchReport<'_> {
    fn render(&self) -> Vec<String> {
        let measurements = &self.measurements;
        let mut lines = vec![paint(BOLD, self.benchmark.tool) + &paint(PLAIN, &format!(" on {}", self.server))];
        if measurements.succeeded() > 0 {
            lines.extend(histogram(measurements));
            lines.push(percentile_table(measurements));
        }
        for (message, count) in &measurements.errors {
            lines.push(paint(WARNING, &format!("{count} × {message}")));
        }
        let mut counts = format!(
            "{} succeeded in {}, {:.1} a second; {}",
            text::count(measurements.succeeded() as usize, "call"),
            text::duration(measurements.duration),
            measurements.throughput(),
            text::count(measurements.failed() as usize, "error"),
        );
        if !measurements.unanswered.is_empty() {
            counts += &format!(", {} unanswered at the end", measurements.unanswered.len());
        }
        if measurements.not_sent > 0 {
            counts += &format!(", {} due and never sent", measurements.not_sent);
        }
        lines.push(counts);
        let mut start = format!("Cold start {}", Milliseconds(self.cold_start_ms));
        if let Some(ms) = self.first_call_ms {
            start += &format!(", first call {}", Milliseconds(ms));
        }
        let wanted = self.benchmark.warmup_calls;
        if self.warmup_calls < wanted {
            start += &format!("; the warm-up ended after {} of {wanted} calls", self.warmup_calls);
        }
        lines.push(paint(DIM, &start));
        for gate in &self.missed_gates {
            lines.push(paint(style::of(Status::Failed), &format!("✗ {gate}")));
        }
        if let Some(doubt) = &self.doubt {
            lines.push(marked(Status::Error, &paint(WARNING, &doubt.to_string())));
        }
        lines
    }

    fn exit_code(&self) -> u8 {
        exit_code_of(self.status())
    }
}

fn histogram(measurements: &Measurements) -> Vec<String> {
    const BINS: usize = 10;
    const LONGEST_BAR: u64 = 40;
    let bins = measurements.bins(BINS);
    let largest = bins.iter().map(|bin| bin.count).max().unwrap_or(1);
    let mut lines = Vec::new();
    for bin in bins {
        let bound = format!("≤ {:>10}", Milliseconds(bin.upper_bound_ms).to_string());
        let bar = "█".repeat((bin.count * LONGEST_BAR).div_ceil(largest) as usize);
        lines.push(format!("{} {} {}", paint(DIM, &bound), paint(TOOL, &bar), bin.count));
    }
    lines
}

fn percentile_table(measurements: &Measurements) -> String {
    let latencies = PERCENTILES
        .iter()
        .filter_map(|(_, percentile)| measurements.ms_at(*percentile));
    let row = latencies.map(|ms| Milliseconds(ms).to_string()).collect();
    table(&PERCENTILES.map(|(name, _)| name), [row])
}
