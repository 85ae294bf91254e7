//! Starts and stops one run at a time, of a suite and a server that the project has.
//!
//! Each is `mcp-t run` in a process of its own. A run's secrets, its `redact` patterns, its stray processes and its
//! limit on open files all belong to the process, and must not carry over to the next run.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::process::Stdio;
use std::rc::Rc;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio_util::sync::CancellationToken;

use super::error::ApiError;
use super::project;
use super::setup::Setup;
use crate::process::SelfProcess;
use crate::store::RunStore;
use crate::suite::{MAX_TRIALS, SearchPath};
use crate::util::text;

const MAX_LOG_LINES: usize = 300;
const MAX_LINE_CHARS: usize = 2000;

pub struct Launcher {
    store: RunStore,
    /// What `mcp-t ui` passes on to each run.
    flags: Vec<String>,
    interrupt: CancellationToken,
    latest: RefCell<Option<Rc<RefCell<Launch>>>>,
}

struct Launch {
    run_id: String,
    stop: CancellationToken,
    is_running: bool,
    exit_code: Option<i32>,
    log: VecDeque<String>,
}

impl Launcher {
    pub fn new(setup: &Setup, interrupt: CancellationToken) -> Self {
        let mut flags = vec!["--verbose".to_owned(), "--ci".to_owned()];
        for (name, value) in &setup.given_variables {
            flags.push(format!("--var={name}={value}"));
        }
        if setup.is_global {
            flags.push("--global".to_owned());
        }
        Self {
            store: RunStore::at(setup.store.folder().to_owned()),
            flags,
            interrupt,
            latest: RefCell::default(),
        }
    }

    pub fn status(&self) -> Value {
        let Some(launch) = self.latest.borrow().clone() else {
            return json!({"running": false, "stopping": false, "log": []});
        };
        let launch = launch.borrow();
        // A run that is refused, or has yet to start, has no results to see.
        let mut stored_ids = self.store.files().into_iter().map(|file| RunStore::id_of(&file));
        json!({
            "running": launch.is_running,
            "stopping": launch.is_running && launch.stop.is_cancelled(),
            "exit_code": launch.exit_code,
            "log": launch.log,
            "id": stored_ids.find(|id| *id == launch.run_id),
        })
    }

    pub fn stop(&self) -> Value {
        if let Some(launch) = &*self.latest.borrow() {
            launch.borrow().stop.cancel();
        }
        self.status()
    }

    pub fn start(&self, body: &Value) -> Result<Value, ApiError> {
        if self
            .latest
            .borrow()
            .as_ref()
            .is_some_and(|launch| launch.borrow().is_running)
        {
            return Err(ApiError::AlreadyRunning);
        }
        let run_id = uuid::Uuid::new_v4().to_string();
        let mut words = self.command_line(body)?;
        words.push(format!("--run-id={run_id}"));
        let process = SelfProcess::start(&words, Stdio::null(), Stdio::piped()).map_err(ApiError::NotStarted)?;
        let launch = Rc::new(RefCell::new(Launch {
            run_id,
            stop: self.interrupt.child_token(),
            is_running: true,
            exit_code: None,
            log: VecDeque::new(),
        }));
        self.latest.replace(Some(launch.clone()));
        // As a task of ours, it also keeps `ui` from ending before the run has.
        tokio::task::spawn_local(follow(process, launch));
        Ok(self.status())
    }

    fn command_line(&self, body: &Value) -> Result<Vec<String>, ApiError> {
        let mut words = vec![
            "run".to_owned(),
            project::argument_for(SearchPath::Suites, &body["suite"])?,
        ];
        if !body["server"].is_null() {
            words.push(project::argument_for(SearchPath::Servers, &body["server"])?);
        }
        if let Some(trials) = body["trials"].as_u64() {
            words.push(format!("--trials={}", trials.clamp(1, MAX_TRIALS as u64)));
        }
        words.extend(self.flags.iter().cloned());
        Ok(words)
    }
}

/// Logs what the run says, until it ends.
async fn follow(mut process: SelfProcess, launch: Rc<RefCell<Launch>>) {
    let stop = launch.borrow().stop.clone();
    let stderr = process.take_stderr();
    let logging = async {
        let Some(stderr) = stderr else { return };
        let mut lines = BufReader::new(stderr).lines();
        while let Ok(Some(line)) = lines.next_line().await {
            let log = &mut launch.borrow_mut().log;
            log.push_back(text::cut_middle(&line, MAX_LINE_CHARS).into_owned());
            if log.len() > MAX_LOG_LINES {
                log.pop_front();
            }
        }
    };
    let (exit_code, ()) = tokio::join!(process.wait(stop.cancelled()), logging);
    let mut launch = launch.borrow_mut();
    launch.is_running = false;
    launch.exit_code = exit_code;
}
