//! Stored runs, as the page asks for them.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde_json::{Value, json};

use super::error::ApiError;
use crate::record::{CaseResult, Comparison, Run, RunSuites, SuiteDescription, Verdict};
use crate::report::viewer;
use crate::store::{Baseline, Journal, RunStore};

/// Enough for a comparison.
const MAX_LOADED_RUNS: usize = 2;

/// A run's file at one length. It grows while the run goes on.
#[derive(Clone, PartialEq, Eq, Hash)]
struct FileVersion {
    path: PathBuf,
    length: u64,
}

struct LoadedRun {
    file: FileVersion,
    run: Run,
    results: Vec<CaseResult>,
}

impl LoadedRun {
    fn result(&self, name: &Value) -> Result<&CaseResult, ApiError> {
        self.results
            .iter()
            .find(|result| self.run.name_of(result) == *name)
            .ok_or(ApiError::NotFound)
    }

    fn as_baseline(&self) -> Baseline {
        Baseline::new(None, self.run.clone(), &self.results)
    }
}

pub struct StoredRuns {
    store: RunStore,
    heads: RefCell<HashMap<FileVersion, Value>>,
    /// The one used last comes first.
    loaded: RefCell<Vec<Rc<LoadedRun>>>,
}

impl StoredRuns {
    pub fn new(store: RunStore) -> Self {
        Self {
            store,
            heads: RefCell::default(),
            loaded: RefCell::default(),
        }
    }

    pub fn history(&self) -> Value {
        // Taking the cache drops the heads of files that have grown or gone.
        let mut cached = self.heads.take();
        let mut history = Vec::new();
        for file in self.files() {
            let head = cached
                .remove(&file)
                .unwrap_or_else(|| viewer::head(&head_or_placeholder(&file.path)));
            history.push(with_file_facts(head.clone(), &file.path));
            self.heads.borrow_mut().insert(file, head);
        }
        history.into()
    }

    pub fn run(&self, id: &str) -> Result<Value, ApiError> {
        let loaded = self.load(id)?;
        let head = with_file_facts(viewer::head(&loaded.run), &loaded.file.path);
        let rows: Value = loaded
            .results
            .iter()
            .map(|result| viewer::row(&loaded.run, result))
            .collect();
        Ok(json!({"head": head, "rows": rows}))
    }

    pub fn case(&self, id: &str, body: &Value) -> Result<Value, ApiError> {
        let loaded = self.load(id)?;
        let result = loaded.result(&body["name"])?;
        let labels: Vec<_> = result
            .trials
            .iter()
            .map(|trial| self.store.label_of(&loaded.run, result, trial))
            .collect();
        let mut detail = viewer::detail(result);
        detail["labels"] = json!(labels);
        Ok(detail)
    }

    pub fn label(&self, id: &str, body: &Value) -> Result<Value, ApiError> {
        let verdict = match body["verdict"].as_str() {
            Some("pass") => Verdict::Pass,
            Some("fail") => Verdict::Fail,
            _ => return Err(ApiError::BadVerdict),
        };
        let loaded = self.load(id)?;
        let result = loaded.result(&body["name"])?;
        let index = body["trial"].as_u64().ok_or(ApiError::NotFound)?;
        let trial = result.trials.get(index as usize).ok_or(ApiError::NotFound)?;
        self.store.label(&loaded.run, result, trial, verdict, None)?;
        Ok(json!(verdict))
    }

    pub fn compare(&self, before: &str, after: &str) -> Result<Value, ApiError> {
        let before = self.load(before)?.as_baseline();
        let after = self.load(after)?.as_baseline();
        Ok(viewer::comparison(&Comparison::of(
            &before,
            &after.run,
            &after.outcomes,
        )))
    }

    /// Without links, which could lead out of the folder of results.
    fn files(&self) -> Vec<FileVersion> {
        let mut files = Vec::new();
        for path in self.store.files() {
            if let Ok(metadata) = path.symlink_metadata()
                && metadata.is_file()
            {
                files.push(FileVersion {
                    path,
                    length: metadata.len(),
                });
            }
        }
        files
    }

    fn load(&self, id: &str) -> Result<Rc<LoadedRun>, ApiError> {
        let file = self
            .files()
            .into_iter()
            .find(|file| RunStore::id_of(&file.path) == id)
            .ok_or(ApiError::NotFound)?;
        let mut cache = self.loaded.borrow_mut();
        let loaded = match cache.iter().position(|loaded| loaded.file == file) {
            Some(index) => cache.remove(index),
            None => {
                let (run, results) = RunStore::read(&file.path)?;
                Rc::new(LoadedRun { file, run, results })
            }
        };
        cache.insert(0, loaded.clone());
        cache.truncate(MAX_LOADED_RUNS);
        Ok(loaded)
    }
}

fn with_file_facts(mut head: Value, path: &Path) -> Value {
    head["id"] = RunStore::id_of(path).into();
    head["live"] = Journal::is_live(path).into();
    head
}

/// A run that cannot be read stays in the history, with the reason in place of its suite's name.
fn head_or_placeholder(path: &Path) -> Run {
    RunStore::read_head(path).unwrap_or_else(|error| {
        let modified = path.metadata().and_then(|file| file.modified()).ok();
        Run {
            run_id: RunStore::id_of(path),
            timestamp: modified.and_then(|time| time.try_into().ok()).unwrap_or_default(),
            test_suite: RunSuites::One(SuiteDescription {
                name: error.to_string(),
                ..SuiteDescription::default()
            }),
            errors: vec![error.to_string()],
            ..Run::default()
        }
    })
}
