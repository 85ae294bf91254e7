//! Reads the journal of an unfinished run, in which any line may be cut short or damaged.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use crate::record::{CaseResult, FORMAT_VERSION, Run, Totals};
use crate::util::files;

/// What can be read of a run.
pub struct Readable {
    pub run: Run,
    pub entries: Vec<CaseResult>,
    pub damage: Vec<DamagedLine>,
}

impl Readable {
    pub fn with_damage_as_errors(mut self) -> (Run, Vec<CaseResult>) {
        self.run.errors.extend(self.damage.iter().map(ToString::to_string));
        (self.run, self.entries)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("line {number} of its file is damaged, so a trial is missing; `mcp-t run --resume {run_id}` runs it again")]
pub struct DamagedLine {
    number: usize,
    #[source]
    cause: serde_json::Error,
    run_id: String,
}

pub fn read_journal(path: &Path) -> Result<Readable, String> {
    let mut reader = BufReader::new(File::open(path).map_err(|error| error.to_string())?);
    let mut head = String::new();
    reader.read_line(&mut head).map_err(|error| error.to_string())?;
    let mut run: Run = files::parse_stored(&head, FORMAT_VERSION)?;
    let mut parts = BTreeMap::<usize, Vec<CaseResult>>::new();
    let mut damage = Vec::new();
    for index in 0.. {
        let mut line = Vec::new();
        reader.read_until(b'\n', &mut line).map_err(|error| error.to_string())?;
        match serde_json::from_slice::<CaseResult>(&line) {
            Ok(part) => parts.entry(part.position.unwrap_or(index)).or_default().push(part),
            // The end of the file, or a line that was still being written.
            Err(_) if !line.ends_with(b"\n") => break,
            Err(_) if line.trim_ascii().is_empty() => {}
            Err(cause) => damage.push(DamagedLine { number: index + 2, cause, run_id: run.short_id().to_owned() }),
        }
    }
    let entries: Vec<CaseResult> = parts.into_values().map(CaseResult::joined).collect();
    let mut totals = Totals::default();
    for entry in &entries {
        totals.add(entry);
    }
    run.summary = totals.summary();
    Ok(Readable { run, entries, damage })
}
