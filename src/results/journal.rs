//! Holds finished cases on disk while a run goes on, so that none is lost or kept in memory.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::{Entry, Run, Shelf, Summary, redaction};
use crate::files;

/// No one reads a larger case by eye, so it stays on one line.
const MAX_LAID_OUT_BYTES: usize = 1 << 20;

/// JSON lines: the run, and then each case as it finishes.
pub struct Journal {
    path: PathBuf,
    file: File,
    length: u64,
    /// Where each case is, by its place in the results.
    lines: BTreeMap<usize, Range<u64>>,
    pub summary: Summary,
}

impl Journal {
    pub fn start(shelf: &Shelf, run: &Run) -> Result<Self, String> {
        let path = shelf.prepare()?.join(format!(
            "{}_{}.jsonl",
            run.local_time().strftime("%Y-%m-%d_%H-%M-%S-%3f"),
            run.run_id
        ));
        let file = File::options()
            .read(true)
            .append(true)
            .create_new(true)
            .open(&path)
            .map_err(|error| cannot_write(&path, &error))?;
        let mut journal = Self { path, file, length: 0, lines: BTreeMap::new(), summary: Summary::default() };
        journal.append(run)?;
        Ok(journal)
    }

    /// A file of this run with another ending.
    pub fn beside(&self, extension: &str) -> PathBuf {
        self.path.with_extension(extension)
    }

    fn append(&mut self, value: &impl Serialize) -> Result<Range<u64>, String> {
        let line = redaction::to_line(value).map_err(|error| cannot_write(&self.path, &error.into()))?;
        self.file.write_all(line.as_bytes()).map_err(|error| cannot_write(&self.path, &error))?;
        let start = self.length;
        self.length += line.len() as u64;
        Ok(start..self.length)
    }

    pub fn add(&mut self, place: usize, entry: &Entry) -> Result<(), String> {
        let line = self.append(entry)?;
        self.lines.insert(place, line);
        self.summary.count(entry);
        Ok(())
    }

    /// Writes the run's JSON file. `each` gets the cases in file order as they are stored, one in memory at a time.
    pub fn store(&self, run: &Run, mut each: impl FnMut(&Entry) -> io::Result<()>) -> Result<(), String> {
        let path = self.beside("json");
        let write = |out: &mut dyn Write| {
            let head = serde_json::to_string_pretty(run)?;
            write!(out, "{},\n  \"results\": [", head.trim_end_matches('}').trim_end())?;
            for (index, place) in self.lines.values().enumerate() {
                let mut line = vec![0; (place.end - place.start) as usize];
                (&self.file).seek(SeekFrom::Start(place.start))?;
                (&self.file).read_exact(&mut line)?;
                let line = String::from_utf8(line).map_err(io::Error::other)?;
                let entry: Entry = serde_json::from_str(&line)?;
                let laid_out =
                    (line.len() <= MAX_LAID_OUT_BYTES).then(|| serde_json::to_string_pretty(&entry)).transpose()?;
                let text = laid_out.map_or(line, |text| text.replace('\n', "\n    "));
                write!(out, "{}\n    {}", if index == 0 { "" } else { "," }, text.trim_end())?;
                each(&entry)?;
            }
            writeln!(out, "\n  ]\n}}")
        };
        files::write_whole(&path, write).map_err(|error| {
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
