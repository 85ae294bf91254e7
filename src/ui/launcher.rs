//! Starts and stops one run at a time, of a suite and a server that the project has.
//!
//! A run has a thread of its own, so that reading a large suite or storing a large result does not hold up the page.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::Serialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::error::ApiError;
use super::project;
use super::setup::Setup;
use crate::record::{CaseResult, Event};
use crate::report::style::{PLAIN, paint};
use crate::report::{self, Progress, Reporter, markdown, terminal};
use crate::run::{self, Observer, RunConfig, RunError, RunOutcome, RunStart, RunWarning};
use crate::suite::file::Problems;
use crate::suite::{MAX_TRIALS, SearchPath};
use crate::util::files::{self, WriteError};
use crate::util::{secrets, text};

const MAX_LOG_LINES: usize = 300;
const MAX_LINE_CHARS: usize = 2000;
/// As much as a main thread has.
const STACK_BYTES: usize = 8 << 20;
const EXIT_ERROR: u8 = 2;
const EXIT_INTERRUPTED: u8 = 130;

pub struct Launcher {
    results_folder: PathBuf,
    is_global: bool,
    variables: Vec<(String, String)>,
    interrupt: CancellationToken,
    /// Stops the latest run.
    stop: RefCell<CancellationToken>,
    status: SharedStatus,
}

/// Of the latest run.
#[derive(Default, Serialize)]
struct LaunchStatus {
    running: bool,
    exit_code: Option<u8>,
    log: VecDeque<String>,
    /// The run's, once it has one.
    id: Option<String>,
}

#[derive(Clone, Default)]
struct SharedStatus(Arc<Mutex<LaunchStatus>>);

impl SharedStatus {
    fn lock(&self) -> MutexGuard<'_, LaunchStatus> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn log(&self, painted: &str) {
        let plain = anstream::adapter::strip_str(painted).to_string();
        let log = &mut self.lock().log;
        log.extend(
            plain
                .split('\n')
                .map(|line| text::cut_middle(line, MAX_LINE_CHARS).into_owned()),
        );
        log.drain(..log.len().saturating_sub(MAX_LOG_LINES));
    }
}

impl Launcher {
    pub fn new(setup: &Setup, interrupt: CancellationToken) -> Self {
        Self {
            results_folder: setup.store.folder().to_owned(),
            is_global: setup.is_global,
            variables: setup.given_variables.clone(),
            interrupt,
            stop: RefCell::default(),
            status: SharedStatus::default(),
        }
    }

    pub fn status(&self) -> Value {
        json!(*self.status.lock())
    }

    pub fn stop(&self) -> Value {
        self.stop.borrow().cancel();
        self.status()
    }

    pub fn start(&self, body: &Value) -> Result<Value, ApiError> {
        if self.status.lock().running {
            return Err(ApiError::AlreadyRunning);
        }
        let config = self.config_for(body)?;
        let stop = self.interrupt.child_token();
        self.stop.replace(stop.clone());
        *self.status.lock() = LaunchStatus::default();

        let status = self.status.clone();
        let runtime = tokio::runtime::Handle::current();
        let thread = std::thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn(move || {
                let exit_code = runtime.block_on(run_and_log(config, status, stop));
                secrets::forget_patterns_of_this_thread();
                exit_code
            })
            .map_err(ApiError::NoThread)?;
        self.status.lock().running = true;

        // As a task of ours, it also keeps `ui` from ending before the run has.
        let status = self.status.clone();
        tokio::task::spawn_local(async move {
            let joined = tokio::task::spawn_blocking(move || thread.join().ok()).await;
            let mut status = status.lock();
            status.running = false;
            status.exit_code = Some(joined.ok().flatten().unwrap_or(EXIT_ERROR));
        });
        Ok(self.status())
    }

    fn config_for(&self, body: &Value) -> Result<RunConfig, ApiError> {
        let mut config = RunConfig::new(project::argument_for(SearchPath::Suites, &body["suite"])?);
        if !body["server"].is_null() {
            config.server = Some(project::argument_for(SearchPath::Servers, &body["server"])?);
        }
        config.server_argument = config.server.clone();
        config.trials = body["trials"]
            .as_u64()
            .map(|trials| trials.clamp(1, MAX_TRIALS as u64) as usize);
        config.variables = self.variables.clone();
        config.results_folder = Some(self.results_folder.clone());
        config.command_line = self.command_line_of(&config);
        Ok(config)
    }

    /// The words from which `mcp-t run --resume` can finish the run.
    fn command_line_of(&self, config: &RunConfig) -> Vec<String> {
        let mut words = vec!["run".to_owned()];
        words.extend(config.suites.clone());
        words.extend(config.server.clone());
        words.extend(config.trials.map(|trials| format!("--trials={trials}")));
        words.extend(
            config
                .variables
                .iter()
                .map(|(name, value)| format!("--var={name}={value}")),
        );
        if self.is_global {
            words.push("--global".to_owned());
        }
        words
    }
}

/// Gives the exit code that `mcp-t run` would have.
async fn run_and_log(config: RunConfig, status: SharedStatus, stop: CancellationToken) -> u8 {
    let log = status.clone();
    let observer = LogObserver {
        progress: Progress::to_log(move |line| log.log(line)),
        status: status.clone(),
    };
    let problems: Problems = match run::execute(config, &observer, stop).await {
        Ok(outcome) => match write_markdown(&outcome) {
            Ok(()) => {
                status.log(&report::outcome(&outcome.run));
                return outcome.exit_code();
            }
            Err(error) => error.into(),
        },
        Err(RunError::Cancelled) => return EXIT_INTERRUPTED,
        Err(error) => error.into(),
    };
    status.log(&problems.render());
    EXIT_ERROR
}

fn write_markdown(outcome: &RunOutcome) -> Result<(), WriteError> {
    let path = outcome.path.with_extension("md");
    let mut report = Box::new(markdown::Report::new(&outcome.run));
    outcome
        .each_result(|result| report.add(result))
        .map_err(|cause| WriteError::new(&path, cause))?;
    files::write_whole(&path, |out| report.write(out)).map_err(|cause| WriteError::new(&path, cause))
}

/// Logs what `mcp-t run --verbose` shows.
struct LogObserver {
    progress: Progress,
    status: SharedStatus,
}

impl Observer for LogObserver {
    fn warning(&self, warning: &RunWarning) {
        self.status.log(&paint(PLAIN, &warning.to_string()));
    }

    fn run_started(&self, start: &RunStart) {
        self.status.lock().id = Some(start.run.run_id.clone());
        self.status.log(&terminal::heading(start.run));
        if start.run.replayed {
            self.status.log(report::replay_notice());
        }
    }

    fn event(&self, label: &str, event: Event) {
        self.progress.event(label, event);
    }

    fn case_finished(&self, name: &str, result: &CaseResult) {
        self.progress.finished(name, result);
    }
}
