//! What a server logged during a step.

use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::time::{Duration, Instant};

use tokio::time::sleep;

use crate::expect::Test;
use crate::gateway::ToolGateway;
use crate::process::Log;
use crate::record::{Check, Failure};
use crate::suite::{LogExpectation, LogSource, Step};

/// A log can lag behind the reply. A wanted line gets the first of these to appear, an unwanted one the second.
const LONGEST_LAG: Duration = Duration::from_secs(2);
const USUAL_LAG: Duration = Duration::from_millis(200);
const MAX_FILE_BYTES: u64 = 16 << 20;

/// The logs of the servers, and where they and the named files ended when the step began.
pub struct LogMarks {
    streams: Vec<Stream>,
    /// One for each expectation.
    file_sizes: Vec<u64>,
}

struct Stream {
    server_index: usize,
    source: LogSource,
    log: Log,
    mark: usize,
    /// False for the notifications of a server that does not declare them. Their absence shows nothing.
    is_promised: bool,
}

/// What was logged since the step began.
#[derive(Default)]
struct Logged {
    text: String,
    /// More was logged than is kept.
    is_cut: bool,
}

impl LogMarks {
    pub async fn set(gateway: &ToolGateway<'_>, step: &Step) -> Result<Self, Failure> {
        let reads_streams = step
            .expect_log
            .iter()
            .any(|expected| !matches!(expected.source, LogSource::File(_)));
        let mut streams = if reads_streams {
            open_streams(gateway, step).await?
        } else {
            Vec::new()
        };
        // Lines of the step before may still be on their way.
        sleep(USUAL_LAG / 4).await;
        for stream in &mut streams {
            stream.mark = stream.log.mark();
        }
        let file_size = |expectation: &LogExpectation| match &expectation.source {
            LogSource::File(path) => path.metadata().map_or(0, |file| file.len()),
            _ => 0,
        };
        Ok(Self {
            streams,
            file_sizes: step.expect_log.iter().map(file_size).collect(),
        })
    }

    /// `server_index` is that of the server that the step went to, if any.
    pub async fn check(&self, server_index: Option<usize>, expectations: &[LogExpectation]) -> Vec<Check> {
        let started = Instant::now();
        let tests = || expectations.iter().flat_map(|expectation| &expectation.tests);
        if tests().any(Test::is_negative) {
            sleep(USUAL_LAG).await;
        }
        loop {
            let checks = self.check_now(server_index, expectations);
            let awaits_line = tests()
                .zip(&checks)
                .any(|(test, check)| !test.is_negative() && check.failure().is_some());
            if !awaits_line || started.elapsed() >= LONGEST_LAG {
                return checks;
            }
            sleep(Duration::from_millis(20)).await;
        }
    }

    /// One check for each test.
    fn check_now(&self, server_index: Option<usize>, expectations: &[LogExpectation]) -> Vec<Check> {
        let has_stderr = self.streams.iter().any(|stream| stream.source == LogSource::Stderr);
        let mut checks = Vec::new();
        for (expectation, file_size) in expectations.iter().zip(&self.file_sizes) {
            let logged = match &expectation.source {
                LogSource::File(path) => file_since(path, *file_size),
                source => self.streams_since(server_index, source),
            };
            let lacks_stderr = expectation.source == LogSource::Any && !has_stderr;
            let name = if lacks_stderr {
                "log (notifications only)"
            } else {
                "log"
            };
            for test in &expectation.tests {
                let outcome = logged
                    .as_ref()
                    .map_err(Failure::clone)
                    .and_then(|logged| logged.test(test, name));
                checks.push(Check::new(format!("the {name} {test}"), &expectation.at, outcome));
            }
        }
        checks
    }

    fn streams_since(&self, server_index: Option<usize>, source: &LogSource) -> Result<Logged, Failure> {
        let mut logged = None;
        for stream in &self.streams {
            let is_there = stream.is_promised || stream.log.mark() > 0;
            let is_of_server = server_index.is_none_or(|index| index == stream.server_index);
            let is_of_source = *source == LogSource::Any || *source == stream.source;
            if is_there && is_of_server && is_of_source {
                let (text, is_whole) = stream.log.since(stream.mark);
                let logged = logged.get_or_insert_with(Logged::default);
                logged.text += &text;
                logged.is_cut |= !is_whole;
            }
        }
        logged.ok_or_else(|| match source {
            LogSource::Notifications => {
                Failure::error("the server does not declare `logging`, so it sends no log notifications")
            }
            _ => Failure::error(
                "there is no log to read: mcp-t did not start the server; give it `command` beside `url`, or name a `file`",
            ),
        })
    }
}

impl Logged {
    fn test(&self, test: &Test, log_name: &str) -> Result<(), Failure> {
        let outcome = test.apply(&self.text.as_str().into());
        let found_nothing = outcome.is_ok() == test.is_negative();
        if self.is_cut && found_nothing {
            return Err(Failure::error(
                "the server logged more during the step than is kept, so the log cannot be checked",
            ));
        }
        outcome.map_err(|failure| Failure {
            message: format!("the step's {log_name} {}", failure.message),
            ..failure
        })
    }
}

/// Connects first, so that what a server logs on starting does not count for the step.
async fn open_streams(gateway: &ToolGateway<'_>, step: &Step) -> Result<Vec<Stream>, Failure> {
    let pool = gateway.context.pool;
    let caller = gateway.connections.caller(step.caller.as_deref())?;
    let mut streams = Vec::new();
    for server_index in 0..pool.server_entries.len() {
        // A refusal shows again in the step itself, which may expect it.
        if let Ok(connection) = gateway.connections.connect(server_index, &caller).await {
            connection.ask_for_logs().await;
            streams.push(Stream {
                server_index,
                source: LogSource::Notifications,
                log: connection.client.notifications().clone(),
                mark: 0,
                is_promised: connection.client.declares("logging"),
            });
        }
        for log in pool.process_logs(server_index) {
            streams.push(Stream {
                server_index,
                source: LogSource::Stderr,
                log,
                mark: 0,
                is_promised: true,
            });
        }
    }
    Ok(streams)
}

fn file_since(path: &Path, earlier_size: u64) -> Result<Logged, Failure> {
    let read = || {
        let mut file = std::fs::File::open(path)?;
        // A file that shrank has been started anew.
        let start = if file.metadata()?.len() < earlier_size {
            0
        } else {
            earlier_size
        };
        file.seek(SeekFrom::Start(start))?;
        let mut bytes = Vec::new();
        let size = file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
        Ok(Logged {
            text: String::from_utf8_lossy(&bytes).into_owned(),
            is_cut: size as u64 >= MAX_FILE_BYTES,
        })
    };
    read().map_err(|error: std::io::Error| Failure::error(format!("cannot read the log {}: {error}", path.display())))
}
