//! What a stopped `optimize` has found out, so that the same command goes on from there.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::outcome::Attempt;
use super::search::Step;
use crate::record::{Digest, Wording};
use crate::store::RunStore;
use crate::suite::file::{Problem, Problems, escaped_json, to_yaml};
use crate::util::{files, secrets};

const FORMAT_VERSION: u32 = 1;
const MAX_BYTES: u64 = 64 << 20;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Saved {
    format_version: u32,
    /// By the name of their step.
    runs: BTreeMap<String, StepRun>,
    attempts: Vec<Attempt>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StepRun {
    pub run_id: String,
    /// A decision may rest on it, so none of its trials may run again.
    pub is_settled: bool,
}

pub struct Checkpoint {
    folder: PathBuf,
    saved: Saved,
    /// Whether it was read from an earlier start.
    pub is_resumed: bool,
}

impl Checkpoint {
    /// Each `setting` has a folder of its own, so work is taken up only where nothing that decides it has changed.
    pub fn open(store: &RunStore, setting: &Digest) -> Result<Self, Problems> {
        store.prepare()?;
        let folder = store.folder().join("optimize").join(setting.as_str());
        let path = path_in(&folder);
        let is_resumed = path.is_file();
        let mut saved = if is_resumed { read(&path)? } else { Saved::default() };
        saved.format_version = FORMAT_VERSION;
        Ok(Self {
            folder,
            saved,
            is_resumed,
        })
    }

    /// For the runs that nobody needs once it has ended.
    pub fn own_store(&self) -> RunStore {
        RunStore::at(self.folder.clone())
    }

    pub fn run_of(&self, step: Step) -> Option<&StepRun> {
        self.saved.runs.get(&name_of(step))
    }

    pub fn set_run(&mut self, step: Step, run: StepRun) -> Result<(), Problems> {
        self.saved.runs.insert(name_of(step), run);
        self.save()
    }

    pub fn attempts(&self) -> &[Attempt] {
        &self.saved.attempts
    }

    pub fn add_attempt(&mut self, attempt: Attempt) -> Result<(), Problems> {
        self.saved.attempts.push(attempt);
        self.save()
    }

    /// A file for `--overrides`. It stays, since the commands in a stored run name it.
    pub fn write_overrides(&self, wording: &Wording) -> Result<PathBuf, Problems> {
        let path = self
            .folder
            .join(format!("rewrite-{}.yaml", Digest::of(wording).as_str()));
        files::write_text(&path, &overrides_text(wording)?)?;
        Ok(path)
    }

    /// The next start is a new one. What cannot be deleted only takes up room.
    pub fn discard(&self) {
        let _ = fs::remove_file(path_in(&self.folder));
        let _ = fs::remove_dir_all(self.own_store().runs_folder());
        let _ = fs::remove_dir(&self.folder);
    }

    fn save(&self) -> Result<(), Problems> {
        let redacted = secrets::redacted_document(json!(self.saved));
        Ok(files::write_text(&path_in(&self.folder), &format!("{redacted:#}\n"))?)
    }
}

pub fn overrides_text(wording: &Wording) -> Result<String, Problems> {
    Ok(to_yaml(&escaped_json(json!(wording)))?)
}

fn path_in(folder: &Path) -> PathBuf {
    folder.join("progress.json")
}

fn read(path: &Path) -> Result<Saved, Problem> {
    let unreadable = |cause: &dyn std::fmt::Display| {
        Problem::new(format!("cannot read {}: {cause}", path.display())).help("delete it to start anew")
    };
    let written = files::read_text(path, MAX_BYTES).map_err(|cause| unreadable(&cause))?;
    files::parse_stored(&written, FORMAT_VERSION).map_err(|cause| unreadable(&cause))
}

fn name_of(step: Step) -> String {
    match step {
        Step::Original => "original".to_owned(),
        Step::Rewrite(number) => format!("rewrite_{number}"),
        Step::HeldOut => "held_out".to_owned(),
        Step::RecheckOriginal => "recheck_original".to_owned(),
        Step::RecheckChosen => "recheck_chosen".to_owned(),
    }
}
