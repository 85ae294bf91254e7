//! People's verdicts on conversations. Each holds its transcript, so that it outlives its run.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::RunStore;
use crate::record::{CaseResult, FORMAT_VERSION, Run, Trial, Verdict, redaction};
use crate::util::{files, text};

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

fn read(path: PathBuf) -> Result<Label, String> {
    let written = files::read_text(&path, 1 << 30).map_err(|error| error.to_string());
    written
        .and_then(|written| files::parse_stored(&written, FORMAT_VERSION))
        .map_err(|why| format!("cannot read the label {}: {why}", path.display()))
}

impl RunStore {
    /// Replaces an earlier label of the same conversation.
    pub fn label(
        &self,
        (run, entry, trial): (&Run, &CaseResult, &Trial),
        label: Verdict,
        note: Option<String>,
    ) -> Result<PathBuf, String> {
        if trial.turns.is_empty() || trial.success_criteria.is_empty() {
            return Err(format!(
                "`{}` has no finished conversation with `success_criteria`, so there is nothing for a judge to agree with",
                entry.test_id
            ));
        }
        self.prepare()?;
        let (run_id, path) = self.place_of_label(run, entry, trial);
        let (suite_id, test_id, model) = (entry.suite_id.clone(), entry.test_id.clone(), entry.model.clone());
        let label = Label {
            format_version: FORMAT_VERSION,
            run_id,
            suite_id,
            test_id,
            model,
            label,
            note,
            timestamp: jiff::Timestamp::now(),
            trial,
        };
        files::write_text(&path, &redaction::to_line(&label).map_err(|error| error.to_string())?).map(|()| path)
    }

    /// The id of the run in which the conversation took place, and the label's file.
    fn place_of_label(&self, run: &Run, entry: &CaseResult, trial: &Trial) -> (String, PathBuf) {
        let run_id = run.judged_from.clone().unwrap_or(run.run_id.clone());
        let identity = serde_json::json!([
            run_id,
            entry.suite_id,
            entry.test_id,
            entry.model,
            trial.number.max(1),
            trial.success_criteria
        ]);
        let name = format!("{}.{}.json", text::file_name(&entry.test_id), text::short_hash(&identity.to_string()));
        (run_id, self.folder().join("labels").join(name))
    }

    pub fn label_of(&self, run: &Run, entry: &CaseResult, trial: &Trial) -> Option<Verdict> {
        read(self.place_of_label(run, entry, trial).1).ok().map(|label| label.label)
    }

    pub fn labels(&self) -> Result<Vec<Label>, String> {
        let all = files::entries(&self.folder().join("labels")).into_iter();
        all.filter(|path| path.extension().is_some_and(|extension| extension == "json")).map(read).collect()
    }
}
