//! People's verdicts on conversations. Each holds its transcript, so that it outlives its run.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::error::{ReadError, StoreError};
use super::reading::has_extension;
use super::runs::RunStore;
use crate::record::{CaseResult, FORMAT_VERSION, Run, Trial, Verdict, redaction};
use crate::util::{files, text};

const MAX_LABEL_BYTES: u64 = 1 << 30;

#[derive(Serialize, Deserialize)]
pub struct Label<T = Trial> {
    format_version: u32,
    pub run_id: String,
    pub suite_id: String,
    pub test_id: String,
    pub model: Option<String>,
    pub label: Verdict,
    pub note: Option<String>,
    pub timestamp: jiff::Timestamp,
    pub trial: T,
}

fn read(path: &Path) -> Result<Label, ReadError> {
    let written = files::read_text(path, MAX_LABEL_BYTES)?;
    Ok(files::parse_stored(&written, FORMAT_VERSION)?)
}

/// The id of the run in which a conversation took place, however often it has been judged since.
fn original_run_id(run: &Run) -> &str {
    run.judged_from.as_ref().unwrap_or(&run.run_id)
}

impl RunStore {
    /// Replaces an earlier label of the same conversation. Without a `note` it keeps the earlier one; an empty one
    /// takes that away.
    pub fn label(
        &self,
        run: &Run,
        result: &CaseResult,
        trial: &Trial,
        verdict: Verdict,
        note: Option<String>,
    ) -> Result<PathBuf, StoreError> {
        if trial.turns.is_empty() || trial.success_criteria.is_empty() {
            return Err(StoreError::NothingToLabel {
                test_id: result.test_id.clone(),
            });
        }
        self.prepare()?;
        let note = note.or_else(|| self.label_of(run, result, trial)?.note);
        let label = Label {
            format_version: FORMAT_VERSION,
            run_id: original_run_id(run).to_owned(),
            suite_id: result.suite_id.clone(),
            test_id: result.test_id.clone(),
            model: result.model.clone(),
            label: verdict,
            note: note.filter(|note| !note.trim().is_empty()),
            timestamp: jiff::Timestamp::now(),
            trial,
        };
        let path = self.label_path(run, result, trial);
        let line = redaction::to_line(&label).map_err(|cause| StoreError::unwritable(&path, cause.into()))?;
        files::write_text(&path, &line)?;
        Ok(path)
    }

    pub fn label_of(&self, run: &Run, result: &CaseResult, trial: &Trial) -> Option<Label> {
        read(&self.label_path(run, result, trial)).ok()
    }

    pub fn remove_label(&self, run: &Run, result: &CaseResult, trial: &Trial) -> Result<(), StoreError> {
        let path = self.label_path(run, result, trial);
        if path.exists() {
            Self::delete(&path)?;
        }
        Ok(())
    }

    pub fn labels(&self) -> Result<Vec<Label>, StoreError> {
        let mut labels = Vec::new();
        for path in files::entries(&self.labels_folder()) {
            if has_extension(&path, "json") {
                labels.push(read(&path).map_err(|cause| StoreError::UnreadableLabel { path, cause })?);
            }
        }
        Ok(labels)
    }

    fn labels_folder(&self) -> PathBuf {
        self.folder().join("labels")
    }

    fn label_path(&self, run: &Run, result: &CaseResult, trial: &Trial) -> PathBuf {
        let conversation = json!([
            original_run_id(run),
            result.suite_id,
            result.test_id,
            result.model,
            trial.number.max(1),
            trial.success_criteria
        ]);
        let hash = text::short_hash(&conversation.to_string());
        self.labels_folder()
            .join(format!("{}.{hash}.json", text::file_name(&result.test_id)))
    }
}
