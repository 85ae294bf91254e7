//! Holds finished cases on disk while a run goes on, so that none is lost or kept in memory.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::ser::{Error, SerializeSeq};
use serde::{Serialize, Serializer};

use super::{Entry, Run, Shelf, Stored, Summary, redaction};
use crate::files;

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

    /// The cases in file order, as they are stored.
    pub fn entries(&self) -> impl Iterator<Item = io::Result<Entry>> {
        self.lines.values().map(|line| {
            (&self.file).seek(SeekFrom::Start(line.start))?;
            Ok(serde_json::from_reader(BufReader::new((&self.file).take(line.end - line.start)))?)
        })
    }

    /// Writes the run's JSON file, and returns the run as that has it.
    pub fn store(&self, run: &Run) -> Result<Run, String> {
        let path = self.beside("json");
        let write = || {
            let run: Run = serde_json::from_str(&redaction::to_line(run)?)?;
            files::write_whole(&path, |out| {
                serde_json::to_writer_pretty(&mut *out, &Stored { run: &run, results: self })?;
                writeln!(out)
            })?;
            Ok(run)
        };
        write().map_err(|error| {
            format!("{}; the finished cases are in {}", cannot_write(&path, &error), self.path.display())
        })
    }

    pub fn remove(self) {
        drop(self.file);
        let _ = fs::remove_file(self.path);
    }
}

impl Serialize for Journal {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut list = serializer.serialize_seq(Some(self.lines.len()))?;
        for entry in self.entries() {
            list.serialize_element(&entry.map_err(S::Error::custom)?)?;
        }
        list.end()
    }
}

fn cannot_write(path: &Path, error: &io::Error) -> String {
    format!("cannot write {}: {error}", path.display())
}
