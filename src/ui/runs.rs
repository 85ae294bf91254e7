//! Stored runs and their labels, as the page asks for them.

use serde_json::{Value, json};

use super::error::ApiError;
use super::run_files::{CaseEntry, LoadedRun, RunFiles};
use super::{case_history, heads};
use crate::record::{CaseResult, Comparison, Trial, Verdict};
use crate::report::viewer;
use crate::store::{ComparedRun, RunStore};

/// The page's status for a case whose trials are still coming. It is never stored.
const RUNNING: &str = "running";

pub struct StoredRuns {
    files: RunFiles,
}

impl StoredRuns {
    pub fn new(store: RunStore) -> Self {
        Self {
            files: RunFiles::new(store),
        }
    }

    pub fn list(&self) -> Value {
        self.files
            .list()
            .iter()
            .map(|listed| heads::of_listed(listed))
            .collect()
    }

    /// As text, since a tree of all rows would take ten times the memory.
    pub fn run(&self, id: &str) -> Result<String, ApiError> {
        let loaded = self.files.load(id)?;
        let mut json = format!(r#"{{"head":{},"rows":["#, heads::of_run(&loaded.file, &loaded.head));
        let mut separator = "";
        for result in loaded.results() {
            let result = result?;
            let mut row = viewer::row(&loaded.head.run, &result);
            if loaded.file.is_running(&result) {
                row["status"] = json!(RUNNING);
            }
            json += &format!("{separator}{row}");
            separator = ",";
        }
        Ok(json + "]}")
    }

    pub fn case(&self, id: &str, body: &Value) -> Result<Value, ApiError> {
        let loaded = self.files.load(id)?;
        let result = &asked_result(&loaded, body)?;
        let mut detail = viewer::detail(result);
        if loaded.file.is_running(result) {
            detail["entry"]["status"] = json!(RUNNING);
        }
        Ok(detail)
    }

    pub fn case_history(&self, id: &str, body: &Value) -> Result<Value, ApiError> {
        let loaded = self.files.load(id)?;
        let question = case_history::Question {
            run: &loaded.head.run,
            case: &CaseEntry::of(&loaded.file, &loaded.head.run, &asked_result(&loaded, body)?),
            on_any_server: body["on_any_server"] == true,
        };
        Ok(case_history::answer(&question, &self.files.list()))
    }

    /// Null for a trial that has none.
    pub fn label(&self, id: &str, body: &Value) -> Result<Value, ApiError> {
        let loaded = self.files.load(id)?;
        let result = &asked_result(&loaded, body)?;
        let trial = asked_trial(result, body)?;
        let label = self.files.store.label_of(&loaded.head.run, result, trial);
        Ok(label.map_or(Value::Null, |label| json!({"verdict": label.label, "note": label.note})))
    }

    pub fn save_label(&self, id: &str, body: &Value) -> Result<Value, ApiError> {
        let verdict = match body["verdict"].as_str() {
            Some("pass") => Verdict::Pass,
            Some("fail") => Verdict::Fail,
            _ => return Err(ApiError::BadVerdict),
        };
        let note = body["note"].as_str().map(str::to_owned);
        let loaded = self.files.load(id)?;
        let result = &asked_result(&loaded, body)?;
        let trial = asked_trial(result, body)?;
        self.files.store.label(&loaded.head.run, result, trial, verdict, note)?;
        self.label(id, body)
    }

    pub fn remove_label(&self, id: &str, body: &Value) -> Result<Value, ApiError> {
        let loaded = self.files.load(id)?;
        let result = &asked_result(&loaded, body)?;
        let trial = asked_trial(result, body)?;
        self.files.store.remove_label(&loaded.head.run, result, trial)?;
        Ok(Value::Null)
    }

    pub fn compare(&self, before: &str, after: &str) -> Result<Value, ApiError> {
        let before = self.files.load(before)?;
        let after = self.files.load(after)?;
        let (comparison, _) = Comparison::of_stored(compared(&before)?, compared(&after)?)?;
        Ok(viewer::comparison(&comparison))
    }
}

fn compared(loaded: &LoadedRun) -> Result<ComparedRun<'_>, ApiError> {
    let run = &loaded.head.run;
    if loaded.head.is_damaged {
        return Err(ApiError::DamagedRun {
            run_id: run.short_id().to_owned(),
        });
    }
    Ok(ComparedRun {
        name: None,
        run: run.clone(),
        results: Box::new(loaded.results()),
    })
}

fn asked_result(loaded: &LoadedRun, body: &Value) -> Result<CaseResult, ApiError> {
    loaded.result_named(body["name"].as_str().ok_or(ApiError::NotFound)?)
}

/// By its number, since its place among the trials changes while the run goes on.
fn asked_trial<'a>(result: &'a CaseResult, body: &Value) -> Result<&'a Trial, ApiError> {
    let trial = result.trials.iter().find(|trial| body["trial"] == trial.number.max(1));
    trial.ok_or(ApiError::NotFound)
}
