//! Runs that are kept under a name, for later runs to be held to.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use super::compare::{Baseline, ComparedRun};
use super::error::StoreError;
use super::runs::RunStore;
use crate::record::{Run, RunState};
use crate::util::files;

fn read(path: &Path, name: Option<&str>) -> Result<ComparedRun<'static>, StoreError> {
    let (run, results) = RunStore::read(path)?;
    Ok(ComparedRun {
        name: name.map(str::to_owned),
        run,
        results: Box::new(results.into_results()),
    })
}

impl RunStore {
    fn baselines_folder(&self) -> PathBuf {
        self.folder().join("baselines")
    }

    /// Each name with its file.
    pub fn baselines(&self) -> Vec<(String, PathBuf)> {
        files::named_json(&self.baselines_folder()).collect()
    }

    pub fn find_baseline(&self, wanted: &str) -> Result<PathBuf, StoreError> {
        let mut known = Vec::new();
        for (name, path) in self.baselines() {
            if name == wanted {
                return Ok(path);
            }
            known.push(name);
        }
        Err(StoreError::UnknownBaseline {
            wanted: wanted.to_owned(),
            known,
        })
    }

    /// The baseline of this name, or the run in this file.
    pub fn baseline(&self, wanted: &str) -> Result<Baseline, StoreError> {
        self.open_baseline(wanted)?.into_baseline()
    }

    /// What [`Self::baseline`] reads.
    pub fn open_baseline(&self, wanted: &str) -> Result<ComparedRun<'static>, StoreError> {
        let path = match self.find_baseline(wanted) {
            Err(_) if Path::new(wanted).is_file() => PathBuf::from(wanted),
            found => found?,
        };
        read(&path, Some(wanted))
    }

    /// The run that [`Self::find`] finds, or else the baseline of this name.
    pub fn run_or_baseline(&self, wanted: &str) -> Result<ComparedRun<'static>, StoreError> {
        match self.find(wanted) {
            Ok(path) => read(&path, None),
            Err(no_such_run) => {
                let path = self.find_baseline(wanted).map_err(|_| no_such_run)?;
                read(&path, Some(wanted))
            }
        }
    }

    /// Copies the run, so that the baseline outlives it. `name` has been checked as an id.
    pub fn save_baseline(&self, name: &str, from: &Path) -> Result<(Run, PathBuf), StoreError> {
        let (run, results) = Self::read(from)?;
        results.check()?;
        if run.state != RunState::Finished || run.summary.passed + run.summary.failed == 0 {
            return Err(StoreError::UnfitAsBaseline {
                run_id: run.short_id().to_owned(),
            });
        }
        self.prepare()?;
        let path = self.baselines_folder().join(format!("{name}.json"));
        files::write_whole(&path, |out| io::copy(&mut File::open(from)?, out).map(drop))
            .map_err(|cause| StoreError::unwritable(&path, cause))?;
        Ok((run, path))
    }
}
