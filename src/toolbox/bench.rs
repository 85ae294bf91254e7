//! Measures how fast one tool answers.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::join_all;
use hdrhistogram::Histogram;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until, timeout};

use crate::servers::Connection;
use crate::util::text;

const MAX_KINDS_OF_ERROR: usize = 10;

#[derive(Clone, Copy)]
pub enum Length {
    Calls(u64),
    Time(Duration),
}

pub struct Load<'a> {
    pub connection: &'a Connection,
    pub tool: &'a str,
    pub arguments: &'a Value,
    pub limit: Duration,
    pub concurrency: usize,
    /// Calls a second. Without it, each goes out when one has come back.
    pub rate: Option<f64>,
}

pub struct Measured {
    /// Of the calls that succeeded, in microseconds, to three digits.
    pub latencies: Histogram<u64>,
    pub errors: BTreeMap<String, u64>,
    pub took: Duration,
}

impl Load<'_> {
    async fn call(&self) -> Result<(), String> {
        let asked = self.connection.ask("tools/call", json!({"name": self.tool, "arguments": self.arguments}));
        let answered =
            timeout(self.limit, asked).await.map_err(|_| format!("no reply within {}", text::duration(self.limit)))?;
        answered
            .map_err(|error| error.to_string())
            .and_then(|answered| if answered.is_error() { Err(answered.text()) } else { Ok(()) })
    }

    pub async fn run(&self, length: Length) -> Result<Measured, String> {
        let histogram = Histogram::new(3).map_err(|error| error.to_string())?;
        let measured = RefCell::new(Measured { latencies: histogram, errors: BTreeMap::new(), took: Duration::ZERO });
        let (started, count) = (Instant::now(), Cell::new(0));
        let worker = async || loop {
            let (index, now) = (count.replace(count.get() + 1), Instant::now());
            let due = self.rate.map_or(now, |rate| started + Duration::from_secs_f64(index as f64 / rate));
            let is_over = match length {
                Length::Calls(calls) => index >= calls,
                Length::Time(time) => due >= started + time,
            };
            if is_over || self.connection.client.lost().is_some() {
                break;
            }
            // A call that had to wait for a slow one counts from when it was due. Our own timer's lateness does not count.
            let mut since = due;
            if due > now {
                sleep_until(due).await;
                since = Instant::now();
            }
            let outcome = self.call().await;
            measured.borrow_mut().note(outcome, since.elapsed());
        };
        join_all((0..self.concurrency).map(|_| worker())).await;
        Ok(Measured { took: started.elapsed(), ..measured.into_inner() })
    }
}

impl Measured {
    fn note(&mut self, outcome: Result<(), String>, took: Duration) {
        let Err(why) =
            outcome.and_then(|()| self.latencies.record(took.as_micros() as u64).map_err(|error| error.to_string()))
        else {
            return;
        };
        let kind = Some(text::excerpt(&why, 200))
            .filter(|why| self.errors.len() < MAX_KINDS_OF_ERROR || self.errors.contains_key(why));
        *self.errors.entry(kind.unwrap_or("others".to_owned())).or_default() += 1;
    }

    pub fn failed(&self) -> u64 {
        self.errors.values().sum()
    }

    /// `None` if no call succeeded.
    pub fn ms_at(&self, percentile: f64) -> Option<f64> {
        (!self.latencies.is_empty()).then(|| self.latencies.value_at_percentile(percentile) as f64 / 1000.0)
    }

    pub fn throughput(&self) -> f64 {
        self.latencies.len() as f64 / self.took.as_secs_f64()
    }

    /// Upper bounds in milliseconds, each the same factor above the last, with their counts.
    pub fn bins(&self, count: usize) -> Vec<(f64, u64)> {
        let (least, most) = (self.latencies.min().max(1) as f64, self.latencies.max().max(2) as f64);
        let factor = (most / least).max(1.01).powf(1.0 / count as f64);
        let mut bins: Vec<(f64, u64)> =
            (1..=count).map(|index| (least * factor.powi(index as i32) / 1000.0, 0)).collect();
        for step in self.latencies.iter_recorded() {
            let index = ((step.value_iterated_to().max(1) as f64 / least).ln() / factor.ln()) as usize;
            bins[index.min(count - 1)].1 += step.count_at_value();
        }
        bins
    }
}
