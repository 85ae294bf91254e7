//! The folder in which runs are kept.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::error::StoreError;
use super::reading::{self, Extent, Readable, ResultReader, has_extension};
use crate::record::Run;
use crate::util::{files, text};

/// The endings of all files that belong to one run.
const RUN_EXTENSIONS: [&str; 5] = ["md", "html", "trace.jsonl", "jsonl", "json"];

pub struct RunStore {
    folder: PathBuf,
}

impl RunStore {
    /// The exceptions in the store's `.gitignore`: a pipeline needs the baselines.
    pub const SEEN_BY_GIT: [&str; 2] = ["!/baselines/", "!/baselines/*.json"];

    /// The project's store, or the user's global one.
    pub fn new(global: bool) -> Result<Self, StoreError> {
        if !global {
            return Ok(Self::at("test_results".into()));
        }
        let data = files::global_data().ok_or(StoreError::NoHomeFolder)?;
        Ok(Self::at(data.join("results")))
    }

    pub fn at(folder: PathBuf) -> Self {
        Self { folder }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn runs_folder(&self) -> PathBuf {
        self.folder.join("runs")
    }

    /// Makes the folder. Transcripts hold users' data, so a new one is kept out of git.
    pub fn prepare(&self) -> Result<(), StoreError> {
        let make = || -> io::Result<()> {
            // A fresh checkout has only the baselines.
            let is_new = files::entries(&self.folder)
                .iter()
                .all(|path| path.ends_with("baselines"));
            fs::create_dir_all(self.runs_folder())?;
            if is_new {
                let patterns = format!("*\n{}\n", Self::SEEN_BY_GIT.join("\n"));
                fs::write(self.folder.join(".gitignore"), patterns)?;
            }
            Ok(())
        };
        make().map_err(|cause| StoreError::NoFolder {
            path: self.runs_folder(),
            cause,
        })
    }

    pub(super) fn new_journal(&self, run: &Run) -> Result<PathBuf, StoreError> {
        self.prepare()?;
        let time = run.local_time().strftime("%Y-%m-%d_%H-%M-%S-%3f").to_string();
        Ok(self
            .runs_folder()
            .join(format!("{time}_{}.jsonl", text::file_name(&run.run_id))))
    }

    /// The files of finished and unfinished runs, the newest first. Names hold local times, so they give no order.
    pub fn files(&self) -> Vec<PathBuf> {
        let mut runs = Vec::new();
        for path in files::entries(&self.runs_folder()) {
            if is_run_file(&path)
                && let Some(started) = start_of(&path).or_else(|| time_of_damaged_run(&path))
            {
                runs.push((started, path));
            }
        }
        runs.sort();
        runs.into_iter().rev().map(|(_, path)| path).collect()
    }

    pub fn id_of(path: &Path) -> String {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        stem.rsplit('_').next().unwrap_or_default().to_owned()
    }

    /// The files of each run but the newest `keep`, those that still go on, and copies under other names.
    pub fn older_than(&self, keep: usize) -> Vec<Vec<PathBuf>> {
        let ours = self.files().into_iter().filter(|path| has_our_name(path));
        let mut old = Vec::new();
        for path in ours.skip(keep) {
            if !reading::is_locked(&path.with_extension("jsonl")) {
                let candidates = RUN_EXTENSIONS.map(|extension| path.with_extension(extension));
                old.push(candidates.into_iter().filter(|file| file.is_file()).collect());
            }
        }
        old
    }

    pub fn delete(path: &Path) -> Result<(), StoreError> {
        fs::remove_file(path).map_err(|cause| StoreError::Undeletable {
            path: path.to_owned(),
            cause,
        })
    }

    /// The file for `latest`, `previous`, a path, or the start of a run's id.
    pub fn find(&self, wanted: &str) -> Result<PathBuf, StoreError> {
        if Path::new(wanted).is_file() {
            return Ok(wanted.into());
        }
        let files = self.files();
        match (wanted, &files[..]) {
            (_, []) => {
                return Err(StoreError::NoRuns {
                    folder: self.runs_folder(),
                });
            }
            ("latest", [path, ..]) | ("previous", [_, path, ..]) => return Ok(path.clone()),
            _ => {}
        }
        let is_wanted = |path: &&PathBuf| {
            Self::id_of(path).starts_with(wanted) || path.file_stem().is_some_and(|stem| stem == wanted)
        };
        let found: Vec<&PathBuf> = files.iter().filter(is_wanted).collect();
        match found[..] {
            [path] => Ok(path.clone()),
            [] => {
                let mut known = vec!["latest".to_owned()];
                known.extend(
                    files
                        .iter()
                        .map(|path| Self::id_of(path).chars().take(8).collect::<String>()),
                );
                Err(StoreError::UnknownRun {
                    wanted: wanted.to_owned(),
                    known,
                })
            }
            _ => Err(StoreError::AmbiguousRun {
                wanted: wanted.to_owned(),
            }),
        }
    }

    pub fn open(&self, wanted: &str) -> Result<(Run, ResultReader), StoreError> {
        Self::read(&self.find(wanted)?)
    }

    /// [`Self::read_head`] for a caller that has no use for the manifest's lists of cases, which may then be empty.
    pub fn read_summary(path: &Path) -> Result<Run, StoreError> {
        Self::read_without_results(path, Extent::Summary)
    }

    /// A run without its results. Damaged lines of a journal are among its errors, as its counts leave them out.
    pub fn read_head(path: &Path) -> Result<Run, StoreError> {
        Self::read_without_results(path, Extent::Head)
    }

    fn read_without_results(path: &Path, extent: Extent) -> Result<Run, StoreError> {
        let readable = reading::read(path, extent).map_err(|cause| StoreError::unreadable_run(path, cause))?;
        let (run, _) = readable.with_damage_as_errors();
        Ok(run)
    }

    /// A run, unless its journal has a damaged line.
    pub fn read(path: &Path) -> Result<(Run, ResultReader), StoreError> {
        let Readable { run, results, damage } = Self::read_despite_damage(path)?;
        match damage.into_iter().next() {
            Some(line) => Err(StoreError::unreadable_run(path, line.into())),
            None => Ok((run, results)),
        }
    }

    /// As much of a run as can be read, for a caller that reports the damage.
    pub fn read_despite_damage(path: &Path) -> Result<Readable, StoreError> {
        reading::read(path, Extent::Whole).map_err(|cause| StoreError::unreadable_run(path, cause))
    }
}

/// Whether it is named as `new_journal` names a run, and not by the user.
pub(super) fn has_our_name(path: &Path) -> bool {
    let time = path.file_name().and_then(|name| name.to_str()?.get(..19));
    time.is_some_and(|time| jiff::civil::DateTime::strptime("%Y-%m-%d_%H-%M-%S", time).is_ok())
}

/// A journal counts only until its run has been stored.
fn is_run_file(path: &Path) -> bool {
    let is_journal = has_extension(path, "jsonl") && !path.to_string_lossy().ends_with(".trace.jsonl");
    has_extension(path, "json") || is_journal && !path.with_extension("json").exists()
}

fn start_of(path: &Path) -> Option<Timestamp> {
    start_in_first_lines(path).or_else(|| {
        let run = RunStore::read_summary(path).ok()?;
        (!run.run_id.is_empty()).then_some(run.timestamp)
    })
}

/// It is there unless the file's keys have been put in another order.
fn start_in_first_lines(path: &Path) -> Option<Timestamp> {
    let mut head = Vec::new();
    fs::File::open(path).ok()?.take(512).read_to_end(&mut head).ok()?;
    let head = String::from_utf8_lossy(&head);
    let (_, after_id) = head.split_once("\"run_id\"")?;
    let (_, after_key) = after_id.split_once("\"timestamp\"")?;
    after_key.split('"').nth(1)?.parse().ok()
}

/// A file with our name stays in the list whatever it holds, so that its damage is reported.
fn time_of_damaged_run(path: &Path) -> Option<Timestamp> {
    if !has_our_name(path) {
        return None;
    }
    let modified = path.metadata().and_then(|file| file.modified()).ok()?;
    modified.try_into().ok()
}
