//! What a server logged during a step.

use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::time::{Duration, Instant};

use tokio::time::sleep;

use super::TrialState;
use crate::process::Log;
use crate::record::{Check, Failure};
use crate::suite::{LogExpectation, LogSource, Step};

/// A log can lag behind the reply. A wanted line gets the first of these to appear, an unwanted one the second.
const LONGEST_LAG: Duration = Duration::from_secs(2);
const USUAL_LAG: Duration = Duration::from_millis(200);
const MAX_FILE_BYTES: u64 = 16 << 20;

/// The logs of the servers, and where they and the named files ended when the step began.
pub struct Marks {
    streams: Vec<Stream>,
    files: Vec<u64>,
}

struct Stream {
    server: usize,
    source: LogSource,
    log: Log,
    mark: usize,
    /// False for the notifications of a server that does not declare them. Their absence shows nothing.
    is_promised: bool,
}

impl TrialState<'_> {
    /// Connects first, so that what a server logs on starting does not count for the step.
    pub(super) async fn mark_logs(&mut self, step: &Step) -> Result<Marks, Failure> {
        let (pool, caller, mut streams) = (self.setting.pool, self.caller(step.caller.as_deref())?, Vec::new());
        let reads_streams = step.expect_log.iter().any(|expected| !matches!(expected.source, LogSource::File(_)));
        for server in (0..pool.server_entries.len()).filter(|_| reads_streams) {
            // A refusal shows again in the step itself, which may expect it.
            if let Ok(connection) = self.connection(server, &caller).await {
                connection.ask_for_logs().await;
                let (log, is_promised) =
                    (connection.client.notifications().clone(), connection.client.declares("logging"));
                streams.push(Stream { server, source: LogSource::Notifications, log, mark: 0, is_promised });
            }
            let of_process = |log| Stream { server, source: LogSource::Stderr, log, mark: 0, is_promised: true };
            streams.extend(pool.process_logs(server).into_iter().map(of_process));
        }
        // Lines of the step before may still be on their way.
        sleep(USUAL_LAG / 4).await;
        streams.iter_mut().for_each(|stream| stream.mark = stream.log.mark());
        let size = |expectation: &LogExpectation| match &expectation.source {
            LogSource::File(path) => path.metadata().map_or(0, |file| file.len()),
            _ => 0,
        };
        Ok(Marks { streams, files: step.expect_log.iter().map(size).collect() })
    }
}

impl Marks {
    /// `server` is the one that the step went to, if any.
    pub async fn check(&self, server: Option<usize>, expectations: &[LogExpectation]) -> Vec<Check> {
        let started = Instant::now();
        if expectations.iter().flat_map(|expectation| &expectation.tests).any(|test| test.is_negative()) {
            sleep(USUAL_LAG).await;
        }
        loop {
            let (mut checks, mut is_waiting) = (Vec::new(), false);
            for (expectation, file_mark) in expectations.iter().zip(&self.files) {
                let log = match &expectation.source {
                    LogSource::File(path) => file_since(path, *file_mark),
                    source => self.streams_since(server, source),
                };
                let has_stderr = self.streams.iter().any(|stream| stream.source == LogSource::Stderr);
                let name = if expectation.source == LogSource::Any && !has_stderr {
                    "log (notifications only)"
                } else {
                    "log"
                };
                for test in &expectation.tests {
                    let outcome = log.clone().and_then(|(text, is_whole)| match (test.apply(&text.into()), is_whole) {
                        (outcome, false) if outcome.is_ok() == test.is_negative() => Err(Failure::error(
                            "the server logged more during the step than is kept, so the log cannot be checked",
                        )),
                        (outcome, _) => outcome.map_err(|fault| Failure {
                            message: format!("the step's {name} {}", fault.message),
                            ..fault
                        }),
                    });
                    is_waiting |= outcome.is_err() && !test.is_negative();
                    checks.push(Check::new(format!("the {name} {test}"), &expectation.at, outcome));
                }
            }
            if !is_waiting || started.elapsed() >= LONGEST_LAG {
                return checks;
            }
            sleep(Duration::from_millis(20)).await;
        }
    }

    /// The text of the log, and whether that is all of it.
    fn streams_since(&self, server: Option<usize>, source: &LogSource) -> Result<(String, bool), Failure> {
        let is_wanted = |stream: &&Stream| {
            let is_there = stream.is_promised || stream.log.mark() > 0;
            is_there
                && server.is_none_or(|server| server == stream.server)
                && (*source == LogSource::Any || *source == stream.source)
        };
        let blind = match source {
            LogSource::Notifications => "the server does not declare `logging`, so it sends no log notifications",
            _ => {
                "there is no log to read: mcp-t did not start the server; give it `command` beside `url`, or name a `file`"
            }
        };
        let parts = self.streams.iter().filter(is_wanted).map(|stream| stream.log.since(stream.mark));
        parts
            .reduce(|(a, a_is_whole), (b, b_is_whole)| (a + &b, a_is_whole && b_is_whole))
            .ok_or_else(|| Failure::error(blind))
    }
}

fn file_since(path: &Path, mark: u64) -> Result<(String, bool), Failure> {
    let read = || {
        let (mut file, mut bytes) = (std::fs::File::open(path)?, Vec::new());
        // A file that shrank has been started anew.
        file.seek(SeekFrom::Start(if file.metadata()?.len() < mark { 0 } else { mark }))?;
        let size = file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
        Ok((String::from_utf8_lossy(&bytes).into_owned(), (size as u64) < MAX_FILE_BYTES))
    };
    read().map_err(|error: std::io::Error| Failure::error(format!("cannot read the log {}: {error}", path.display())))
}
