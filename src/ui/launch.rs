//! Starts and stops one run at a time, of a suite and a server that the project has.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::path::PathBuf;
use std::process::Stdio;
use std::rc::Rc;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio_util::sync::CancellationToken;

use super::Ui;
use crate::process::SelfProcess;
use crate::suite;
use crate::suite::{MAX_TRIALS, SearchPath, demo};
use crate::util::text;

const LOG_LINES: usize = 300;

#[derive(Default)]
pub struct Launch(RefCell<Option<Launched>>);

struct Launched {
    /// The newest run before it.
    after: Option<PathBuf>,
    stop: CancellationToken,
    log: VecDeque<String>,
    is_running: bool,
    exit_code: Option<i32>,
}

/// Each id with the word that names it on a command line.
pub(super) fn choices(store: SearchPath) -> Vec<(String, String)> {
    let mut all: Vec<_> =
        store.files(false).into_iter().map(|(id, path)| (id, path.to_string_lossy().into_owned())).collect();
    let built_in: Vec<_> = match store {
        SearchPath::Suites => {
            suite::built_in_suites().map(|source| (source.id(), format!("built-in:{}", source.id()))).collect()
        }
        SearchPath::Servers => vec![(demo::ID.to_owned(), demo::ID.to_owned())],
    };
    let built_in: Vec<_> = built_in.into_iter().filter(|(id, _)| all.iter().all(|(own, _)| own != id)).collect();
    all.extend(built_in);
    all
}

pub(super) fn chosen(store: SearchPath, id: &Value) -> Result<String, String> {
    let found = choices(store).into_iter().find(|(own, _)| id == own);
    found.map(|(_, word)| word).ok_or_else(|| format!("the project has no such {}", store.noun()))
}

pub fn project() -> Value {
    let ids = |store| choices(store).into_iter().map(|(id, _)| id).collect::<Vec<_>>();
    json!({"suites": ids(SearchPath::Suites), "servers": ids(SearchPath::Servers)})
}

impl Ui {
    pub(super) fn launched(&self) -> Value {
        let launched = self.launch.0.borrow();
        let Some(Launched { after, log, is_running, exit_code, .. }) = &*launched else {
            return json!({"running": false, "log": []});
        };
        let stem = |path: &PathBuf| path.with_extension("");
        let own = self
            .versions()
            .map(|(path, _)| path)
            .take_while(|path| after.as_ref().is_none_or(|after| stem(path) > stem(after)))
            .last();
        json!({"running": is_running, "exit_code": exit_code, "log": log, "id": own.map(|path| crate::store::RunStore::id_of(&path))})
    }

    pub(super) fn stop(&self) -> Value {
        self.launch.0.borrow().iter().for_each(|launched| launched.stop.cancel());
        self.launched()
    }

    pub(super) fn start(self: &Rc<Self>, body: &Value) -> Result<Value, String> {
        if self.launch.0.borrow().as_ref().is_some_and(|launched| launched.is_running) {
            return Err("a run is going on; stop it first".to_owned());
        }
        let mut words = vec!["run".to_owned(), chosen(SearchPath::Suites, &body["suite"])?];
        words.extend(
            Some(&body["server"]).filter(|id| !id.is_null()).map(|id| chosen(SearchPath::Servers, id)).transpose()?,
        );
        words.extend(body["trials"].as_u64().map(|trials| format!("--trials={}", trials.clamp(1, MAX_TRIALS as u64))));
        words.extend(["--verbose".to_owned(), "--ci".to_owned()].into_iter().chain(self.setup.flags.clone()));
        let (after, stop) = (self.versions().next().map(|(path, _)| path), self.interrupt.child_token());
        let mut process = SelfProcess::start(&words, Stdio::null(), Stdio::piped())?;
        self.launch.0.replace(Some(Launched {
            after,
            stop: stop.clone(),
            log: VecDeque::new(),
            is_running: true,
            exit_code: None,
        }));
        let (ui, stderr) = (self.clone(), process.child.stderr.take().ok_or("cannot read what the run says")?);
        tokio::task::spawn_local(async move {
            let follow = async {
                let mut lines = BufReader::new(stderr).lines();
                while let Ok(Some(line)) = lines.next_line().await {
                    ui.launch.0.borrow_mut().iter_mut().for_each(|Launched { log, .. }| {
                        log.drain(..log.len().saturating_sub(LOG_LINES));
                        log.push_back(text::cut_middle(&line, 2000).into_owned());
                    });
                }
            };
            let (exit_code, ()) = tokio::join!(process.wait(stop.cancelled()), follow);
            ui.launch
                .0
                .borrow_mut()
                .iter_mut()
                .for_each(|launched| (launched.is_running, launched.exit_code) = (false, exit_code));
        });
        Ok(self.launched())
    }
}
