//! Holds finished cases on disk while a run goes on, so that none is lost or kept in memory.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::RunStore;
use super::compare::Outcome;
use crate::record::{CaseResult, Run, Summary, Totals, redaction};
use crate::util::files;

/// No one reads a larger case by eye, so it stays on one line.
const MAX_LAID_OUT_BYTES: u64 = 1 << 20;
/// Memory that is only reserved costs nothing, while a buffer that grows leaves its earlier copies behind.
const RESERVED_BYTES: usize = 8 << 20;

/// JSON lines: the run, and then each trial as it finishes, as a result that has only that trial.
pub struct Journal {
    path: PathBuf,
    file: File,
    length: u64,
    buffer: Vec<u8>,
    /// The result that was finished last, with its place.
    latest: Option<(usize, CaseResult)>,
    /// By the place of their result.
    lines: BTreeMap<usize, Lines>,
    totals: Totals,
    /// What a comparison needs of each result, if one is wanted.
    pub outcomes: Option<Vec<Outcome>>,
}

#[derive(Default)]
struct Lines {
    parts: Vec<Range<u64>>,
    trials: usize,
    is_counted: bool,
    is_redacted: bool,
}

impl Lines {
    fn only_large_one(&self) -> Option<&Range<u64>> {
        self.parts.first().filter(|line| self.parts.len() == 1 && line.end - line.start > MAX_LAID_OUT_BYTES)
    }
}

impl Journal {
    pub fn start(store: &RunStore, run: &Run) -> Result<Self, String> {
        Self::with_parts(store.new_journal(run)?, run, Vec::new(), false)
    }

    /// Takes the place of the run's earlier files, once it holds all that is kept of them. A copy from elsewhere stays.
    pub fn resume(
        store: &RunStore,
        earlier: &Path,
        run: &Run,
        kept: Vec<CaseResult>,
        wants_outcomes: bool,
    ) -> Result<Self, String> {
        let path =
            if RunStore::has_our_name(earlier) { earlier.with_extension("jsonl") } else { store.new_journal(run)? };
        if Self::is_live(&path) {
            return Err(format!("the run {} is still going on", run.short_id()));
        }
        let journal = Self::with_parts(path, run, kept, wants_outcomes)?;
        ["json", "md"].iter().for_each(|extension| drop(fs::remove_file(journal.beside(extension))));
        Ok(journal)
    }

    fn with_parts(path: PathBuf, run: &Run, parts: Vec<CaseResult>, wants_outcomes: bool) -> Result<Self, String> {
        let fresh = path.with_extension(format!("{}.new", std::process::id()));
        let file = File::options()
            .read(true)
            .append(true)
            .create_new(true)
            .open(&fresh)
            .map_err(|error| cannot_write(&path, &error))?;
        // The lock tells others that the run goes on. A file system without locks only loses that.
        let _ = file.try_lock();
        let outcomes = wants_outcomes.then(Vec::new);
        let mut journal = Self {
            path,
            file,
            length: 0,
            buffer: Vec::with_capacity(RESERVED_BYTES),
            latest: None,
            lines: BTreeMap::new(),
            totals: Totals::default(),
            outcomes,
        };
        let filled =
            journal.append(run).and_then(|_| parts.into_iter().try_for_each(|part| journal.add(part).map(drop)));
        let placed = filled
            .and_then(|()| fs::rename(&fresh, &journal.path).map_err(|error| cannot_write(&journal.path, &error)));
        placed.inspect_err(|_| drop(fs::remove_file(&fresh))).map(|()| journal)
    }

    /// Whether some process is still writing this journal.
    pub fn is_live(path: &Path) -> bool {
        File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(fs::TryLockError::WouldBlock)))
    }

    /// A file of this run with another ending.
    pub fn beside(&self, extension: &str) -> PathBuf {
        self.path.with_extension(extension)
    }

    /// Gives the place of the line, and whether redaction may have changed it.
    fn append(&mut self, value: &impl Serialize) -> Result<(Range<u64>, bool), String> {
        let mut write = || {
            self.buffer.clear();
            serde_json::to_writer(&mut self.buffer, value)?;
            self.buffer.push(b'\n');
            let line = redaction::of_line(str::from_utf8(&self.buffer).map_err(io::Error::other)?)?;
            self.file.write_all(line.as_bytes())?;
            let start = self.length;
            self.length += line.len() as u64;
            Ok((start..self.length, matches!(line, Cow::Owned(_))))
        };
        write().map_err(|error| cannot_write(&self.path, &error))
    }

    /// Takes a part of the result at its `position`, and gives the whole once no trial is missing.
    pub fn add(&mut self, part: CaseResult) -> Result<Option<&CaseResult>, String> {
        self.latest = None;
        let ((line, is_redacted), place) = (self.append(&part)?, part.position.unwrap_or(self.lines.len()));
        let lines = self.lines.entry(place).or_default();
        lines.parts.push(line);
        lines.trials += part.trials.len().max(1);
        lines.is_redacted |= is_redacted;
        if lines.trials < part.planned() {
            return Ok(None);
        }
        let whole = if lines.parts.len() == 1 {
            part
        } else {
            self.read(place).map_err(|error| cannot_write(&self.path, &error))?
        };
        self.count(place, &whole);
        Ok(Some(&self.latest.insert((place, whole)).1))
    }

    fn count(&mut self, place: usize, whole: &CaseResult) {
        self.lines.entry(place).or_default().is_counted = true;
        self.totals.add(whole);
        self.outcomes.iter_mut().for_each(|outcomes| outcomes.push(Outcome::of(whole)));
    }

    fn reader(&self, line: &Range<u64>) -> io::Result<impl Read> {
        (&self.file).seek(SeekFrom::Start(line.start))?;
        Ok((&self.file).take(line.end - line.start))
    }

    fn read(&self, place: usize) -> io::Result<CaseResult> {
        let part = |line: &Range<u64>| {
            let mut bytes = vec![0; (line.end - line.start) as usize];
            self.reader(line)?.read_exact(&mut bytes)?;
            Ok(serde_json::from_slice(&bytes)?)
        };
        Ok(CaseResult::joined(self.lines[&place].parts.iter().map(part).collect::<io::Result<_>>()?))
    }

    /// Of all results, also those that lack trials.
    pub fn summary(&mut self) -> Result<Summary, String> {
        let open: Vec<usize> =
            self.lines.iter().filter(|(_, lines)| !lines.is_counted).map(|(place, _)| *place).collect();
        for place in open {
            let entry = self.read(place).map_err(|error| cannot_write(&self.path, &error))?;
            self.count(place, &entry);
        }
        Ok(self.totals.summary())
    }

    /// Writes the run's JSON file. `each` gets the cases in file order as they are stored, one in memory at a time.
    pub fn store(&self, run: &Run, mut each: impl FnMut(&CaseResult) -> io::Result<()>) -> Result<(), String> {
        let path = self.beside("json");
        let write = |out: &mut dyn Write| {
            for (index, (place, lines)) in self.lines.iter().enumerate() {
                let large = lines.only_large_one();
                let entry = match &self.latest {
                    // Reading it back would hold it twice.
                    Some((latest, entry)) if latest == place && large.is_some() && !lines.is_redacted => entry,
                    _ => &self.read(*place)?,
                };
                write!(out, "{}\n    ", if index == 0 { "" } else { "," })?;
                match large {
                    Some(line) => io::copy(&mut self.reader(&(line.start..line.end - 1))?, out).map(drop)?,
                    None => out.write_all(serde_json::to_string_pretty(entry)?.replace('\n', "\n    ").as_bytes())?,
                }
                each(entry)?;
            }
            Ok(())
        };
        files::write_whole(&path, |out| run.write_around(out, write)).map_err(|error| {
            format!("{}; the finished cases are in {}", cannot_write(&path, &error), self.path.display())
        })
    }

    pub fn remove(self) {
        drop(self.file);
        let _ = fs::remove_file(self.path);
    }
}

fn cannot_write(path: &Path, error: &io::Error) -> String {
    format!("cannot write {}: {error}", path.display())
}
