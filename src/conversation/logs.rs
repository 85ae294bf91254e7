//! What a server logged during a step.

use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::time::{Duration, Instant};

use tokio::time::sleep;

use crate::stage::Stage;
use crate::suite::{LogExpectation, LogSource};
use crate::transcript::{Aside, Check, Fault};

/// A log can lag behind the reply. A wanted line gets the first of these to appear, an unwanted one the second.
const LONGEST_LAG: Duration = Duration::from_secs(2);
const USUAL_LAG: Duration = Duration::from_millis(200);
const MAX_FILE_BYTES: u64 = 16 << 20;

/// Where the logs ended when the step began.
pub struct Marks {
    processes: Vec<Vec<usize>>,
    files: Vec<u64>,
}

/// The log notifications of a step.
pub struct Notifications<'a> {
    pub asides: &'a [Aside],
    pub are_declared: bool,
    pub are_complete: bool,
}

impl Marks {
    pub async fn take(stage: &Stage<'_>, expectations: &[LogExpectation]) -> Self {
        // Lines of the step before may still be on their way.
        sleep(USUAL_LAG / 4).await;
        let size = |expectation: &LogExpectation| match &expectation.source {
            LogSource::File(path) => path.metadata().map_or(0, |file| file.len()),
            _ => 0,
        };
        let processes =
            (0..stage.venues.len()).map(|index| stage.watchers(index).iter().map(|watcher| watcher.mark()).collect());
        Self { processes: processes.collect(), files: expectations.iter().map(size).collect() }
    }

    /// `server` is the one that the step went to, if any.
    pub async fn check(
        &self,
        stage: &Stage<'_>,
        server: Option<usize>,
        expectations: &[LogExpectation],
        notifications: Notifications<'_>,
    ) -> Vec<Check> {
        let started = Instant::now();
        if expectations.iter().flat_map(|expectation| &expectation.tests).any(|test| test.is_negative()) {
            sleep(USUAL_LAG).await;
        }
        loop {
            let (mut checks, mut is_waiting) = (Vec::new(), false);
            for (expectation, file_mark) in expectations.iter().zip(&self.files) {
                let log = match &expectation.source {
                    LogSource::File(path) => file_since(path, *file_mark),
                    source => self.streams(stage, server, source, &notifications),
                };
                for test in &expectation.tests {
                    let outcome = log.clone().and_then(|(text, is_whole)| match (test.apply(&text.into()), is_whole) {
                        (outcome, false) if outcome.is_ok() == test.is_negative() => Err(Fault::error(
                            "the server logged more during the step than is kept, so the log cannot be checked",
                        )),
                        (outcome, _) => outcome
                            .map_err(|fault| Fault { message: format!("the step's log {}", fault.message), ..fault }),
                    });
                    is_waiting |=
                        outcome.is_err() && !test.is_negative() && expectation.source != LogSource::Notifications;
                    checks.push(Check::new(format!("the log {test}"), &expectation.at, outcome));
                }
            }
            if !is_waiting || started.elapsed() >= LONGEST_LAG {
                return checks;
            }
            sleep(Duration::from_millis(20)).await;
        }
    }

    /// The text of the log, and whether that is all of it.
    fn streams(
        &self,
        stage: &Stage<'_>,
        server: Option<usize>,
        source: &LogSource,
        notifications: &Notifications,
    ) -> Result<(String, bool), Fault> {
        let mut parts = Vec::new();
        for (index, marks) in
            self.processes.iter().enumerate().filter(|(index, _)| {
                *source != LogSource::Notifications && server.is_none_or(|server| server == *index)
            })
        {
            let marks = marks.iter().copied().chain(std::iter::repeat(0));
            parts.extend(stage.watchers(index).iter().zip(marks).map(|(watcher, mark)| watcher.log_since(mark)));
        }
        let lines: String = notifications
            .asides
            .iter()
            .filter(|aside| aside.kind() == "log")
            .map(|aside| aside.summary() + "\n")
            .collect();
        if *source != LogSource::Stderr && (notifications.are_declared || !lines.is_empty()) {
            parts.push((lines, notifications.are_complete));
        }
        let blind = match source {
            LogSource::Notifications => "the server does not declare `logging`, so it sends no log notifications",
            _ => {
                "there is no log to read: mcp-t did not start the server; give it `command` beside `url`, or name a `file`"
            }
        };
        parts
            .into_iter()
            .reduce(|(a, a_is_whole), (b, b_is_whole)| (a + &b, a_is_whole && b_is_whole))
            .ok_or_else(|| Fault::error(blind))
    }
}

fn file_since(path: &Path, mark: u64) -> Result<(String, bool), Fault> {
    let read = || {
        let (mut file, mut bytes) = (std::fs::File::open(path)?, Vec::new());
        // A file that shrank has been started anew.
        file.seek(SeekFrom::Start(if file.metadata()?.len() < mark { 0 } else { mark }))?;
        let size = file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
        Ok((String::from_utf8_lossy(&bytes).into_owned(), (size as u64) < MAX_FILE_BYTES))
    };
    read().map_err(|error: std::io::Error| Fault::error(format!("cannot read the log {}: {error}", path.display())))
}
