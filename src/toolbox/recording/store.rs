//! Where recordings are kept, and found by name.

use std::path::PathBuf;

use super::Recording;
use crate::store::RunStore;
use crate::util::{files, text};

pub struct RecordingStore {
    folder: PathBuf,
    store: RunStore,
}

/// Where mcpspec keeps its own, on any system.
fn folders_of_mcpspec() -> impl Iterator<Item = PathBuf> {
    let in_home = [".local/share", "Library/Application Support"]
        .into_iter()
        .filter_map(|folder| Some(std::env::home_dir()?.join(folder)));
    let named = ["XDG_DATA_HOME", "APPDATA"].into_iter().filter_map(std::env::var_os).map(PathBuf::from);
    named.chain(in_home).map(|data| data.join("mcpspec/recordings"))
}

impl RecordingStore {
    pub fn new(global: bool) -> Result<Self, String> {
        let root = global.then(|| files::global_data().ok_or("--global needs a home folder")).transpose()?;
        Ok(Self { folder: root.unwrap_or_default().join("recordings"), store: RunStore::new(global)? })
    }

    /// `name` has been checked as an id.
    pub fn path_for(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}.json"))
    }

    pub fn own(&self) -> impl Iterator<Item = (String, PathBuf)> {
        files::named_json(&self.folder)
    }

    /// Ours, and then those of mcpspec that have other names.
    pub fn all(&self) -> Vec<(String, PathBuf)> {
        let mut seen = std::collections::HashSet::new();
        self.own()
            .chain(folders_of_mcpspec().flat_map(|folder| files::named_json(&folder)))
            .filter(|(name, _)| seen.insert(name.clone()))
            .collect()
    }

    /// By its name or its file; or else the calls of a stored run, of only these cases if any are named.
    pub fn open(&self, wanted: &str, cases: &[String]) -> Result<Recording, String> {
        let all = self.all();
        let path = all
            .iter()
            .find(|(name, _)| name == wanted)
            .map(|(_, path)| path.clone())
            .or_else(|| self.store.find(wanted).ok());
        let path = path.ok_or_else(|| {
            format!(
                "there is no recording or run `{wanted}`; {}",
                text::suggest(wanted, all.iter().map(|(name, _)| name.as_str()))
            )
        })?;
        let is_journal = path.extension().is_some_and(|extension| extension == "jsonl");
        if !is_journal && let Some(recording) = Recording::read(&path)? {
            return if cases.is_empty() {
                Ok(recording)
            } else {
                Err("--case is for runs, and this is a recording".to_owned())
            };
        }
        let (run, mut entries) = RunStore::read(&path)?;
        entries.retain(|entry| cases.is_empty() || cases.contains(&entry.test_id));
        Some(Recording::of_run(&run, &entries))
            .filter(|recording| !recording.steps.is_empty())
            .ok_or_else(|| format!("the run {} has no such calls", run.short_id()))
    }
}
