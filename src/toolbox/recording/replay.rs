//! Sends a recording's requests again, and reports where the replies differ.

use serde::Serialize;

use super::difference::Differ;
use super::error::RecordingError;
use super::store::RecordingStore;
use crate::record::{Failure, McpCall, Status};
use crate::servers::{Connection, ServerAccess};
use crate::suite::file::Problems;
use crate::toolbox::exact;
use crate::util::json::{self, Mask};
use crate::util::secrets;

pub struct ReplayOptions<'a> {
    /// A recording's name or file, or a run.
    pub recording: &'a str,
    pub masks: &'a [Mask],
    /// Only what the masks name may change, and not all that looks like an id or a time.
    pub is_strict: bool,
}

#[derive(Serialize)]
pub struct ReplayReport {
    pub summary: ReplaySummary,
    pub steps: Vec<ReplayedStep>,
}

#[derive(Serialize)]
pub struct ReplaySummary {
    pub matched: usize,
    pub changed: usize,
    /// The steps that could not be compared.
    pub error: usize,
}

#[derive(Serialize)]
pub struct ReplayedStep {
    pub number: usize,
    pub method: String,
    pub name: String,
    pub status: Status,
    pub message: String,
    /// Where values differ and were let through.
    pub masked: Vec<String>,
}

impl ReplayReport {
    fn of(steps: Vec<ReplayedStep>) -> Self {
        let count = |status| steps.iter().filter(|step| step.status == status).count();
        let summary = ReplaySummary {
            matched: count(Status::Passed),
            changed: count(Status::Failed),
            error: count(Status::Error),
        };
        Self { summary, steps }
    }

    pub fn status(&self) -> Status {
        if self.summary.changed > 0 {
            Status::Failed
        } else if self.summary.error > 0 {
            Status::Error
        } else {
            Status::Passed
        }
    }
}

pub async fn replay(
    store: &RecordingStore,
    access: &ServerAccess,
    options: &ReplayOptions<'_>,
) -> Result<ReplayReport, Problems> {
    let recording = store.open(options.recording, &[])?;
    if recording.steps.is_empty() {
        return Err(RecordingError::NoSteps {
            name: options.recording.to_owned(),
        }
        .into());
    }
    let mut differ = Differ::new(options.masks, !options.is_strict, recording.has_only_content);
    let replayed = access.connected(async |connection| {
        // Headers that mirror arguments are learnt from the list.
        let _ = connection.tools().await;
        let mut steps = Vec::new();
        for (index, recorded) in recording.steps.iter().enumerate() {
            let (status, message, masked) = match replay_step(&connection, &mut differ, recorded).await {
                Ok(masked) => (Status::Passed, String::new(), masked),
                Err(failure) => (failure.status, failure.message, Vec::new()),
            };
            let method = recorded.method.clone();
            let name = recorded.subject().to_owned();
            steps.push(ReplayedStep {
                number: index + 1,
                method,
                name,
                status,
                message,
                masked,
            });
        }
        Ok(ReplayReport::of(steps))
    });
    replayed.await
}

/// Returns the places at which a difference was let through.
async fn replay_step(
    connection: &Connection,
    differ: &mut Differ<'_>,
    recorded: &McpCall,
) -> Result<Vec<String>, Failure> {
    if recorded.params.to_string().contains(secrets::MARK) {
        return Err(Failure::error(
            "an argument was a secret, which the recording does not hold",
        ));
    }
    if json::leaves(&recorded.params)
        .iter()
        .any(|(_, leaf)| exact::is_huge_integer(leaf))
    {
        return Err(Failure::error(
            "an argument is an integer of more than 64 bits, which a replay cannot send as it is",
        ));
    }
    // The live reply is read with ordinary numbers, so the recorded one is too.
    let mut recorded = recorded.clone();
    exact::round(&mut recorded.params);
    recorded
        .result
        .iter_mut()
        .chain(&mut recorded.error)
        .for_each(exact::round);
    let live = connection.ask(&recorded.method, differ.params(&recorded)).await?;
    let comparison = differ.compare(&recorded, &live);
    match comparison.diff {
        Some(diff) => Err(Failure::failed(diff)),
        None => Ok(comparison.masked),
    }
}
