//! Where recordings are kept, and found by name.

use std::collections::HashSet;
use std::path::PathBuf;

use super::error::RecordingError;
use super::format::Recording;
use crate::store::RunStore;
use crate::util::{files, text};

pub struct RecordingStore {
    folder: PathBuf,
    runs: RunStore,
}

pub struct ListedRecording {
    pub name: String,
    pub path: PathBuf,
    pub recording: Result<Recording, RecordingError>,
}

/// Where mcpspec keeps its own, on any system.
fn folders_of_mcpspec() -> Vec<PathBuf> {
    let named = ["XDG_DATA_HOME", "APPDATA"].into_iter().filter_map(std::env::var_os);
    let mut data_folders: Vec<PathBuf> = named.map(PathBuf::from).collect();
    if let Some(home) = std::env::home_dir() {
        data_folders.push(home.join(".local/share"));
        data_folders.push(home.join("Library/Application Support"));
    }
    data_folders
        .iter()
        .map(|folder| folder.join("mcpspec/recordings"))
        .collect()
}

fn suggest(wanted: &str, files: &[(String, PathBuf)]) -> String {
    text::suggest(wanted, files.iter().map(|(name, _)| name.as_str()))
}

impl RecordingStore {
    pub fn new(is_global: bool) -> Result<Self, RecordingError> {
        let root = if is_global {
            files::global_data().ok_or(RecordingError::NoHomeFolder)?
        } else {
            PathBuf::new()
        };
        Ok(Self {
            folder: root.join("recordings"),
            runs: RunStore::new(is_global)?,
        })
    }

    /// `name` has been checked as an id.
    pub fn path_for(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}.json"))
    }

    /// Ours, and then those of mcpspec that have other names.
    fn files(&self) -> Vec<(String, PathBuf)> {
        let mut all: Vec<_> = files::named_json(&self.folder).collect();
        for folder in folders_of_mcpspec() {
            all.extend(files::named_json(&folder));
        }
        let mut names = HashSet::new();
        all.retain(|(name, _)| names.insert(name.clone()));
        all
    }

    pub fn list(&self) -> Vec<ListedRecording> {
        let read = |(name, path): (String, PathBuf)| {
            let recording = Recording::read(&path).and_then(|recording| recording.ok_or(RecordingError::IsRun));
            ListedRecording { name, path, recording }
        };
        self.files().into_iter().map(read).collect()
    }

    /// Deletes one of ours, and returns its path.
    pub fn delete(&self, wanted: &str) -> Result<PathBuf, RecordingError> {
        let ours: Vec<_> = files::named_json(&self.folder).collect();
        let Some((_, path)) = ours.iter().find(|(name, _)| name == wanted) else {
            return Err(RecordingError::NotOurs {
                name: wanted.to_owned(),
                suggestion: suggest(wanted, &ours),
            });
        };
        std::fs::remove_file(path).map_err(|cause| RecordingError::Undeletable {
            path: path.clone(),
            cause,
        })?;
        Ok(path.clone())
    }

    /// By its name or its file; or else the calls of a stored run, of only these cases if any are named.
    pub fn open(&self, wanted: &str, cases: &[String]) -> Result<Recording, RecordingError> {
        let path = self.find(wanted)?;
        let is_journal = path.extension().is_some_and(|extension| extension == "jsonl");
        let is_run = is_journal || RunStore::read_summary(&path).is_ok();
        if !is_run && let Some(recording) = Recording::read(&path)? {
            return if cases.is_empty() {
                Ok(recording)
            } else {
                Err(RecordingError::CasesOfRecording)
            };
        }
        let (run, results) = RunStore::read(&path)?;
        let mut recording = Recording::of_run(&run);
        for result in results.iter() {
            let result = result?;
            if cases.is_empty() || cases.contains(&result.test_id) {
                recording.steps.extend(Recording::steps_of(&result));
            }
        }
        if recording.steps.is_empty() {
            return Err(RecordingError::NoCalls {
                run: run.short_id().to_owned(),
            });
        }
        Ok(recording)
    }

    fn find(&self, wanted: &str) -> Result<PathBuf, RecordingError> {
        let files = self.files();
        if let Some((_, path)) = files.iter().find(|(name, _)| name == wanted) {
            return Ok(path.clone());
        }
        let not_found = |_| RecordingError::NotFound {
            name: wanted.to_owned(),
            suggestion: suggest(wanted, &files),
        };
        self.runs.find(wanted).map_err(not_found)
    }
}
