//! Reads a run's file: the JSON of a finished run, or a journal, in which any line may be cut short or damaged.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::io::{BufRead, BufReader};
use std::path::Path;

use serde::Deserialize;

use super::error::{DamagedLine, ReadError};
use crate::record::{CaseResult, FORMAT_VERSION, Run, Totals};
use crate::util::files;

const MAX_RUN_BYTES: u64 = 4 << 30;

/// What can be read of a run.
pub struct Readable {
    pub run: Run,
    pub results: Vec<CaseResult>,
    pub damage: Vec<DamagedLine>,
}

impl Readable {
    pub fn with_damage_as_errors(mut self) -> (Run, Vec<CaseResult>) {
        self.run.errors.extend(self.damage.iter().map(ToString::to_string));
        (self.run, self.results)
    }
}

#[derive(Clone, Copy)]
pub enum Extent {
    /// The caller has no use for the results.
    Head,
    Whole,
}

pub fn read(path: &Path, extent: Extent) -> Result<Readable, ReadError> {
    if has_extension(path, "jsonl") {
        read_journal(path)
    } else {
        read_finished(path, extent)
    }
}

pub fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension == wanted)
}

/// Whether some process is still writing this journal.
pub fn is_locked(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

fn read_finished(path: &Path, extent: Extent) -> Result<Readable, ReadError> {
    #[derive(Deserialize)]
    struct Results {
        results: Vec<CaseResult>,
    }
    let written = files::read_text(path, MAX_RUN_BYTES)?;
    let results = match extent {
        Extent::Head => Vec::new(),
        Extent::Whole => files::parse_stored::<Results>(&written, FORMAT_VERSION)?.results,
    };
    let run = files::parse_stored(&written, FORMAT_VERSION)?;
    Ok(Readable {
        run,
        results,
        damage: Vec::new(),
    })
}

/// A journal has no summary, so even its head takes reading every line.
fn read_journal(path: &Path) -> Result<Readable, ReadError> {
    let mut reader = BufReader::new(File::open(path)?);
    let mut head = String::new();
    reader.read_line(&mut head)?;
    let mut run: Run = files::parse_stored(&head, FORMAT_VERSION)?;

    let mut parts = BTreeMap::<usize, Vec<CaseResult>>::new();
    let mut damage = Vec::new();
    for index in 0.. {
        let mut line = Vec::new();
        reader.read_until(b'\n', &mut line)?;
        match serde_json::from_slice::<CaseResult>(&line) {
            Ok(part) => parts.entry(part.position.unwrap_or(index)).or_default().push(part),
            // The end of the file, or a line that was still being written.
            Err(_) if !line.ends_with(b"\n") => break,
            Err(_) if line.trim_ascii().is_empty() => {}
            Err(cause) => damage.push(DamagedLine {
                number: index + 2,
                cause,
                run_id: run.short_id().to_owned(),
            }),
        }
    }

    let results: Vec<CaseResult> = parts.into_values().map(CaseResult::joined).collect();
    let mut totals = Totals::default();
    for result in &results {
        totals.add(result);
    }
    run.summary = totals.summary();
    Ok(Readable { run, results, damage })
}
