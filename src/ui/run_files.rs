//! Reads the files of runs, and keeps what it has read for as long as a file stays the same.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::path::PathBuf;
use std::rc::Rc;
use std::time::SystemTime;

use super::error::ApiError;
use crate::record::{CaseResult, Run, Status, Tally};
use crate::store::{Journal, ResultPlace, ResultReader, RunStore, StoreError};
use crate::util::text;

/// Enough for a comparison.
const MAX_LOADED_RUNS: usize = 2;
const MAX_REASON_CHARS: usize = 300;

/// A run's file at one moment. It grows while the run goes on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct RunFile {
    pub id: String,
    pub path: PathBuf,
    pub modified: Option<SystemTime>,
    pub is_live: bool,
    length: u64,
}

impl RunFile {
    /// `None` for a link, which could lead out of the folder of results.
    fn at(path: PathBuf) -> Option<Self> {
        let metadata = path.symlink_metadata().ok().filter(|metadata| metadata.is_file())?;
        Some(Self {
            id: RunStore::id_of(&path),
            modified: metadata.modified().ok(),
            is_live: Journal::is_live(&path),
            length: metadata.len(),
            path,
        })
    }

    /// Whether the case has trials to come that may yet decide it.
    pub fn is_running(&self, result: &CaseResult) -> bool {
        let has_trials_to_come = (1..result.planned()).contains(&result.trials.len()) && result.cut_off != Some(true);
        self.is_live && has_trials_to_come && matches!(result.status, Status::Skipped | Status::Error)
    }

    fn with_progress(&self, mut result: CaseResult) -> CaseResult {
        if self.is_running(&result) {
            result.message = format!("{} of its {} trials done so far", result.trials.len(), result.planned());
        }
        result
    }
}

/// A run without its results.
#[derive(Clone)]
pub struct RunHead {
    /// Its summary counts a running case under no status.
    pub run: Run,
    pub running: usize,
    /// Whether lines of its journal cannot be read. Its errors name them.
    pub is_damaged: bool,
}

/// A run whose file is open. Its results are read when they are asked for.
pub struct LoadedRun {
    pub file: RunFile,
    pub head: RunHead,
    results: ResultReader,
    /// The hash of each result's name.
    names: Vec<u64>,
}

impl LoadedRun {
    fn read(file: RunFile) -> Result<Self, StoreError> {
        let readable = RunStore::read_despite_damage(&file.path)?;
        let is_damaged = !readable.damage.is_empty();
        let (mut run, results) = readable.with_damage_as_errors();
        let mut running = 0;
        let mut names = Vec::new();
        for result in results.iter() {
            let result = result?;
            names.push(hash_of(run.name_of(&result)));
            if file.is_running(&result) {
                running += 1;
                let count = match result.status {
                    Status::Error => &mut run.summary.error,
                    _ => &mut run.summary.skipped,
                };
                *count = count.saturating_sub(1);
            }
        }
        let head = RunHead {
            run,
            running,
            is_damaged,
        };
        Ok(Self {
            file,
            head,
            results,
            names,
        })
    }

    pub fn results(&self) -> impl Iterator<Item = Result<CaseResult, StoreError>> {
        self.results.iter().map(|result| Ok(self.file.with_progress(result?)))
    }

    pub fn result_named(&self, name: &str) -> Result<CaseResult, ApiError> {
        let wanted = hash_of(name);
        let places = self.results.places().iter().zip(&self.names);
        for (place, _) in places.filter(|(_, hash)| **hash == wanted) {
            let result = self.results.at(place)?;
            if self.head.run.name_of(&result) == name {
                return Ok(self.file.with_progress(result));
            }
        }
        Err(ApiError::NotFound)
    }
}

/// Stands for a name, of which a run may have very many.
fn hash_of(name: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(name)
}

/// What the history of a case needs of one result.
pub struct CaseEntry {
    pub name: String,
    pub suite_id: String,
    pub test_id: String,
    pub model: Option<String>,
    pub definition: Option<String>,
    pub status: Status,
    pub is_running: bool,
    pub is_replayed: bool,
    pub is_stale: bool,
    pub discarded: usize,
    pub trials: Tally,
    pub planned: usize,
    pub needed: usize,
    pub reason: String,
}

impl CaseEntry {
    pub fn of(file: &RunFile, run: &Run, result: &CaseResult) -> Self {
        Self {
            name: run.name_of(result),
            suite_id: result.suite_id.clone(),
            test_id: result.test_id.clone(),
            model: result.model.clone(),
            definition: result.definition.clone(),
            status: result.status,
            is_running: file.is_running(result),
            is_replayed: result.replayed,
            is_stale: result.is_stale(),
            discarded: result.discards(),
            trials: result.tally(),
            planned: result.planned(),
            needed: result.needed(),
            reason: text::excerpt(result.message.lines().next().unwrap_or_default(), MAX_REASON_CHARS),
        }
    }
}

/// One of all stored runs, whether or not it can be read.
pub struct ListedRun {
    pub file: RunFile,
    pub head: Result<RunHead, StoreError>,
    /// Where each result is, after the hash of its suite and case.
    places: OnceCell<Option<Vec<(u64, ResultPlace)>>>,
}

impl ListedRun {
    fn read(file: RunFile) -> Self {
        let is_journal = file.path.extension().is_some_and(|extension| extension == "jsonl");
        let head = if is_journal {
            LoadedRun::read(file.clone()).map(|loaded| loaded.head)
        } else {
            RunStore::read_summary(&file.path).map(|run| RunHead {
                run,
                running: 0,
                is_damaged: false,
            })
        };
        Self {
            file,
            head,
            places: OnceCell::new(),
        }
    }

    /// One for each agent that played the case. `None` if the run's results cannot be read.
    pub fn entries_of(&self, suite_id: &str, test_id: &str) -> Option<Vec<CaseEntry>> {
        let run = &self.head.as_ref().ok()?.run;
        let places = self.places.get_or_init(|| self.read_places().ok()).as_ref()?;
        let wanted = hash_of((suite_id, test_id));
        let mut entries = Vec::new();
        for (_, place) in places.iter().filter(|(hash, _)| *hash == wanted) {
            let result = self.file.with_progress(place.read_in(&self.file.path).ok()?);
            if result.suite_id == suite_id && result.test_id == test_id {
                entries.push(CaseEntry::of(&self.file, run, &result));
            }
        }
        Some(entries)
    }

    fn read_places(&self) -> Result<Vec<(u64, ResultPlace)>, StoreError> {
        let results = RunStore::read_despite_damage(&self.file.path)?.results;
        let mut places = Vec::with_capacity(results.places().len());
        for place in results.places() {
            let result = results.at(place)?;
            places.push((hash_of((&result.suite_id, &result.test_id)), place.clone()));
        }
        Ok(places)
    }
}

pub struct RunFiles {
    pub store: RunStore,
    listed: RefCell<HashMap<RunFile, Rc<ListedRun>>>,
    /// The one used last comes first.
    loaded: RefCell<Vec<Rc<LoadedRun>>>,
}

impl RunFiles {
    pub fn new(store: RunStore) -> Self {
        Self {
            store,
            listed: RefCell::default(),
            loaded: RefCell::default(),
        }
    }

    /// The newest first.
    pub fn list(&self) -> Vec<Rc<ListedRun>> {
        // Taking the cache drops what was read of files that have changed or gone.
        let mut cached = self.listed.take();
        let mut list = Vec::new();
        for file in self.store.files().into_iter().filter_map(RunFile::at) {
            let listed = cached
                .remove(&file)
                .unwrap_or_else(|| Rc::new(ListedRun::read(file.clone())));
            self.listed.borrow_mut().insert(file, listed.clone());
            list.push(listed);
        }
        list
    }

    pub fn load(&self, id: &str) -> Result<Rc<LoadedRun>, ApiError> {
        let paths = self.store.files().into_iter();
        let file = paths
            .filter(|path| RunStore::id_of(path) == id)
            .find_map(RunFile::at)
            .ok_or(ApiError::NotFound)?;
        let mut cache = self.loaded.borrow_mut();
        let loaded = match cache.iter().position(|loaded| loaded.file == file) {
            Some(index) => cache.remove(index),
            None => Rc::new(LoadedRun::read(file)?),
        };
        cache.insert(0, loaded.clone());
        cache.truncate(MAX_LOADED_RUNS);
        Ok(loaded)
    }
}
