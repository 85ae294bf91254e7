//! Runs that are kept under a name, for later runs to be held to.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::RunStore;
use super::compare::Outcome;
use crate::record::{CaseResult, Run, RunState};
use crate::util::{files, text};

/// A run as one side of a comparison.
pub struct Baseline {
    pub name: Option<String>,
    pub run: Run,
    pub outcomes: Vec<Outcome>,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "the baseline `{baseline}` is a run of `{theirs}`, not of `{ours}`; name another, or save one with `mcp-t baseline save NAME`"
)]
pub struct OtherSuite {
    baseline: String,
    theirs: String,
    ours: String,
}

impl Baseline {
    pub fn read(path: &Path, name: Option<&str>) -> Result<Self, String> {
        let (run, entries) = RunStore::read(path)?;
        Ok(Self { name: name.map(str::to_owned), run, outcomes: entries.iter().map(Outcome::of).collect() })
    }

    /// Whether this case failed here too, and in the same way.
    pub fn forgives(&self, entry: &CaseResult) -> bool {
        let later = Outcome::of(entry);
        self.outcomes.iter().any(|case| case.forgives(&later))
    }

    /// Refuses a baseline that has none of the run's suites, against which nothing could regress.
    pub fn check_suites_of(&self, run: &Run) -> Result<(), OtherSuite> {
        let ours: BTreeSet<&str> = run.suites().iter().filter_map(|suite| suite["suite_id"].as_str()).collect();
        let theirs: BTreeSet<&str> = self.outcomes.iter().map(Outcome::suite_id).collect();
        if !ours.is_disjoint(&theirs) {
            return Ok(());
        }
        Err(OtherSuite {
            baseline: self.name.clone().unwrap_or_else(|| self.run.short_id().to_owned()),
            theirs: Vec::from_iter(theirs).join("`, `"),
            ours: Vec::from_iter(ours).join("`, `"),
        })
    }
}

impl RunStore {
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
        if run.state != RunState::Finished || run.summary.passed + run.summary.failed == 0 {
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
