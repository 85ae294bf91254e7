//! Runs that are kept under a name, for later runs to be held to.

use std::fs;
use std::path::{Path, PathBuf};

use super::compare::Outcome;
use super::{Entry, Run, Shelf, State};
use crate::{files, text};

/// A run as one side of a comparison.
pub struct Baseline {
    pub name: Option<String>,
    pub run: Run,
    pub outcomes: Vec<Outcome>,
}

impl Baseline {
    pub fn read(path: &Path, name: Option<&str>) -> Result<Self, String> {
        let (run, entries) = Shelf::read(path)?;
        Ok(Self { name: name.map(str::to_owned), run, outcomes: entries.iter().map(Outcome::of).collect() })
    }

    /// Whether this case failed here too.
    pub fn failed(&self, entry: &Entry) -> bool {
        self.outcomes.iter().any(|case| case.is_failure_of(entry))
    }
}

impl Shelf {
    pub fn baselines(&self) -> Vec<(String, PathBuf)> {
        files::named_json(&self.folder().join("baselines")).collect()
    }

    pub fn find_baseline(&self, name: &str) -> Result<PathBuf, String> {
        let all = self.baselines();
        let advice = || match &all[..] {
            [] => format!("save one with `{}`", text::shell_line(["mcp-t", "baseline", "save", name])),
            _ => text::suggest(name, all.iter().map(|(known, _)| known.as_str())),
        };
        let found = all.iter().find(|(known, _)| known == name).map(|(_, path)| path.clone());
        found.ok_or_else(|| format!("there is no baseline `{name}`; {}", advice()))
    }

    /// The baseline of this name, or the run in this file.
    pub fn baseline(&self, wanted: &str) -> Result<Baseline, String> {
        let path = self
            .find_baseline(wanted)
            .or_else(|why| Some(PathBuf::from(wanted)).filter(|path| path.is_file()).ok_or(why))?;
        Baseline::read(&path, Some(wanted))
    }

    /// Copies the run, so that the baseline outlives it. `name` has been checked as an id.
    pub fn save_baseline(&self, name: &str, from: &Path) -> Result<(Run, PathBuf), String> {
        let (run, _) = Self::read(from)?;
        if run.state != State::Finished || run.summary.passed + run.summary.failed == 0 {
            return Err(format!(
                "the run {} is unfinished or has no verdict, so no later run could be held to it",
                run.short_id()
            ));
        }
        self.prepare()?;
        let path = self.folder().join("baselines").join(format!("{name}.json"));
        files::write_whole(&path, |out| std::io::copy(&mut fs::File::open(from)?, out).map(drop))
            .map_err(|error| format!("cannot write {}: {error}", path.display()))?;
        Ok((run, path))
    }
}
