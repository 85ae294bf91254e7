//! Holds finished cases on disk while a run goes on, so that none is lost or kept in memory.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::compare::CaseOutcome;
use super::error::StoreError;
use super::reading;
use super::runs::{RunStore, has_our_name};
use crate::record::{CaseResult, Run, Summary, Totals, redaction};
use crate::util::files::{self, WriteError};

/// No one reads a larger case by eye, so it stays on one line.
const MAX_LAID_OUT_BYTES: u64 = 1 << 20;
/// A line up to this long is written at once.
const WRITE_BYTES: usize = 64 << 10;

/// JSON lines: the run, and then each trial as it finishes, as a result that has only that trial.
pub struct Journal {
    path: PathBuf,
    file: File,
    length: u64,
    /// The result that was finished last, with its position.
    latest: Option<(usize, CaseResult)>,
    /// By the position of their result.
    lines: BTreeMap<usize, ResultLines>,
    totals: Totals,
    /// What a comparison needs of each result, if one is wanted.
    pub outcomes: Option<Vec<CaseOutcome>>,
}

/// The lines that hold the parts of one result.
#[derive(Default)]
struct ResultLines {
    parts: Vec<Range<u64>>,
    trials: usize,
    /// Whether the totals have the result.
    is_counted: bool,
    /// Whether the lines differ from the result in memory.
    is_redacted: bool,
}

impl ResultLines {
    fn single_large_line(&self) -> Option<&Range<u64>> {
        match &self.parts[..] {
            [line] if line.end - line.start > MAX_LAID_OUT_BYTES => Some(line),
            _ => None,
        }
    }
}

struct AppendedLine {
    bytes: Range<u64>,
    is_redacted: bool,
}

impl Journal {
    pub fn start(store: &RunStore, run: &Run) -> Result<Self, StoreError> {
        Self::create(store.new_journal(run)?, run, std::iter::empty(), false)
    }

    /// Takes the place of the run's earlier files, once it holds all that is kept of them. A copy from elsewhere stays.
    pub fn resume(
        store: &RunStore,
        earlier: &Path,
        run: &Run,
        kept: impl Iterator<Item = Result<CaseResult, StoreError>>,
        wants_outcomes: bool,
    ) -> Result<Self, StoreError> {
        let path = if has_our_name(earlier) {
            earlier.with_extension("jsonl")
        } else {
            store.new_journal(run)?
        };
        if Self::is_live(&path) {
            return Err(StoreError::StillRunning {
                run_id: run.short_id().to_owned(),
            });
        }
        let journal = Self::create(path, run, kept, wants_outcomes)?;
        for extension in ["json", "md"] {
            // A run that was killed has neither.
            let _ = fs::remove_file(journal.beside(extension));
        }
        Ok(journal)
    }

    /// Fills a draft first, so that an earlier journal at `path` is replaced whole or not at all.
    fn create(
        path: PathBuf,
        run: &Run,
        parts: impl Iterator<Item = Result<CaseResult, StoreError>>,
        wants_outcomes: bool,
    ) -> Result<Self, StoreError> {
        let draft = path.with_extension(format!("{}.new", std::process::id()));
        let opened = File::options().read(true).append(true).create_new(true).open(&draft);
        let file = opened.map_err(|cause| StoreError::unwritable(&path, cause))?;
        // The lock tells others that the run goes on. A file system without locks only loses that.
        let _ = file.try_lock();
        let mut journal = Self {
            path,
            file,
            length: 0,
            latest: None,
            lines: BTreeMap::new(),
            totals: Totals::default(),
            outcomes: (wants_outcomes || !run.wording_comparisons.is_empty()).then(Vec::new),
        };
        if let Err(error) = journal.fill_and_place(&draft, run, parts) {
            let _ = fs::remove_file(&draft);
            return Err(error);
        }
        Ok(journal)
    }

    fn fill_and_place(
        &mut self,
        draft: &Path,
        run: &Run,
        parts: impl Iterator<Item = Result<CaseResult, StoreError>>,
    ) -> Result<(), StoreError> {
        self.append(run).map_err(|cause| self.unwritable(cause))?;
        for part in parts {
            self.add(part?)?;
        }
        fs::rename(draft, &self.path).map_err(|cause| self.unwritable(cause))
    }

    /// Whether some process is still writing this journal.
    pub fn is_live(path: &Path) -> bool {
        reading::is_locked(path)
    }

    /// A file of this run with another ending.
    pub fn beside(&self, extension: &str) -> PathBuf {
        self.path.with_extension(extension)
    }

    /// Takes a part of the result at its `position`, and gives the whole once no trial is missing.
    pub fn add(&mut self, part: CaseResult) -> Result<Option<&CaseResult>, StoreError> {
        self.latest = None;
        let line = self.append(&part).map_err(|cause| self.unwritable(cause))?;
        let position = part.position.unwrap_or(self.lines.len());
        let lines = self.lines.entry(position).or_default();
        lines.parts.push(line.bytes);
        lines.trials += part.trials.len().max(1);
        lines.is_redacted |= line.is_redacted;
        if lines.trials < part.planned() {
            return Ok(None);
        }
        let is_whole = lines.parts.len() == 1;
        let whole = if is_whole {
            part
        } else {
            self.read(position).map_err(|cause| self.unwritable(cause))?
        };
        self.count(position, &whole);
        let (_, whole) = self.latest.insert((position, whole));
        Ok(Some(whole))
    }

    /// Of all results, also those that lack trials.
    pub fn summary(&mut self) -> Result<Summary, StoreError> {
        let uncounted = self.lines.iter().filter(|(_, lines)| !lines.is_counted);
        let positions: Vec<usize> = uncounted.map(|(position, _)| *position).collect();
        for position in positions {
            let result = self.read(position).map_err(|cause| self.unwritable(cause))?;
            self.count(position, &result);
        }
        Ok(self.totals.summary())
    }

    /// Writes the run's JSON file, which takes the journal's place.
    pub fn store(self, run: &Run) -> Result<StoredResults, StoreError> {
        let path = self.beside("json");
        if let Err(cause) = files::write_whole(&path, |out| run.write_around(out, |out| self.write_results(out))) {
            return Err(StoreError::OnlyInJournal {
                cause: WriteError::new(&path, cause),
                journal: self.path,
            });
        }
        // One that stays is ignored, now that the JSON file is there.
        let _ = fs::remove_file(&self.path);
        Ok(StoredResults(self))
    }

    fn write_results(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut separator = "";
        for (position, lines) in &self.lines {
            write!(out, "{separator}\n    ")?;
            separator = ",";
            if let Some(line) = lines.single_large_line() {
                let without_newline = line.start..line.end - 1;
                io::copy(&mut self.reader(&without_newline)?, out)?;
            } else {
                let laid_out = serde_json::to_string_pretty(&self.read(*position)?)?;
                out.write_all(laid_out.replace('\n', "\n    ").as_bytes())?;
            }
        }
        Ok(())
    }

    fn append(&mut self, value: &impl Serialize) -> io::Result<AppendedLine> {
        let written = redaction::write_line(value, BufWriter::with_capacity(WRITE_BYTES, &self.file));
        let start = self.length;
        // Also after a failure, which may have left part of a line.
        self.length = (&self.file).seek(SeekFrom::End(0))?;
        Ok(AppendedLine {
            bytes: start..self.length,
            is_redacted: written?,
        })
    }

    fn count(&mut self, position: usize, whole: &CaseResult) {
        self.lines.entry(position).or_default().is_counted = true;
        self.totals.add(whole);
        if let Some(outcomes) = &mut self.outcomes {
            outcomes.push(CaseOutcome::of(whole));
        }
    }

    fn reader(&self, line: &Range<u64>) -> io::Result<impl Read> {
        (&self.file).seek(SeekFrom::Start(line.start))?;
        Ok((&self.file).take(line.end - line.start))
    }

    fn read(&self, position: usize) -> io::Result<CaseResult> {
        let mut parts = Vec::new();
        for line in &self.lines[&position].parts {
            let mut bytes = vec![0; (line.end - line.start) as usize];
            self.reader(line)?.read_exact(&mut bytes)?;
            parts.push(serde_json::from_slice(&bytes)?);
        }
        Ok(CaseResult::joined(parts))
    }

    fn unwritable(&self, cause: io::Error) -> StoreError {
        StoreError::unwritable(&self.path, cause)
    }
}

/// The results of a run that has just been stored. They are read from its journal, which is deleted but still open.
pub struct StoredResults(Journal);

impl StoredResults {
    /// Gives `visit` the results in order and as they are stored, with one in memory at a time.
    pub fn each(&self, mut visit: impl FnMut(&CaseResult) -> io::Result<()>) -> io::Result<()> {
        let journal = &self.0;
        for (position, lines) in &journal.lines {
            let can_use_memory = lines.single_large_line().is_some() && !lines.is_redacted;
            match &journal.latest {
                // Reading a large result back would hold it twice.
                Some((latest, result)) if latest == position && can_use_memory => visit(result)?,
                _ => visit(&journal.read(*position)?)?,
            }
        }
        Ok(())
    }
}
