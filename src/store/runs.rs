//! The folder in which runs are kept.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::Journal;
use super::unfinished::{Readable, read_journal};
use crate::record::{CaseResult, FORMAT_VERSION, Run};
use crate::util::{files, text};

const MAX_RUN_BYTES: u64 = 4 << 30;

/// When a run started, which its file says within the first few lines.
fn start_of(path: &Path) -> Option<jiff::Timestamp> {
    let mut head = Vec::new();
    fs::File::open(path).ok()?.take(512).read_to_end(&mut head).ok()?;
    let head = String::from_utf8_lossy(&head);
    head.split_once("\"run_id\"")?.1.split_once("\"timestamp\"")?.1.split('"').nth(1)?.parse().ok()
}

pub struct RunStore(PathBuf);

impl RunStore {
    pub fn new(global: bool) -> Result<Self, String> {
        let global = global.then(|| files::global_data().ok_or("--global needs a home folder")).transpose()?;
        Ok(Self(global.map_or("test_results".into(), |data| data.join("results"))))
    }

    pub fn folder(&self) -> &Path {
        &self.0
    }

    pub fn runs_folder(&self) -> PathBuf {
        self.0.join("runs")
    }

    /// Makes the folder. Transcripts hold users' data, so a new one is kept out of git.
    pub(super) fn prepare(&self) -> Result<PathBuf, String> {
        let (is_new, runs) = (!self.0.exists(), self.runs_folder());
        let made = fs::create_dir_all(&runs)
            .and_then(|()| if is_new { fs::write(self.0.join(".gitignore"), "*\n") } else { Ok(()) });
        made.map_err(|error| {
            format!("cannot make the folder {}: {error}; run elsewhere, or pass --global", runs.display())
        })?;
        Ok(runs)
    }

    pub(super) fn new_journal(&self, run: &Run) -> Result<PathBuf, String> {
        let time = run.local_time().strftime("%Y-%m-%d_%H-%M-%S-%3f").to_string();
        Ok(self.prepare()?.join(format!("{time}_{}.jsonl", text::file_name(&run.run_id))))
    }

    /// Whether it is named as `new_journal` names a run, and not by the user.
    pub(super) fn has_our_name(path: &Path) -> bool {
        let time = path.file_name().and_then(|name| name.to_str()?.get(..19));
        time.is_some_and(|time| jiff::civil::DateTime::strptime("%Y-%m-%d_%H-%M-%S", time).is_ok())
    }

    /// The files of finished and unfinished runs, the newest first. Names hold local times, so they give no order.
    pub fn files(&self) -> Vec<PathBuf> {
        let is_run = |path: &PathBuf| {
            let is_journal = path.extension().is_some_and(|extension| extension == "jsonl")
                && !path.to_string_lossy().ends_with(".trace.jsonl");
            path.extension().is_some_and(|extension| extension == "json")
                || is_journal && !path.with_extension("json").exists()
        };
        let with_time = |path: PathBuf| {
            let of_damaged =
                || path.metadata().ok()?.modified().ok()?.try_into().ok().filter(|_| Self::has_our_name(&path));
            Some((start_of(&path).or_else(of_damaged)?, path))
        };
        let mut runs: Vec<_> =
            files::entries(&self.runs_folder()).into_iter().filter(is_run).filter_map(with_time).collect();
        runs.sort();
        runs.into_iter().rev().map(|(_, path)| path).collect()
    }

    pub fn id_of(path: &Path) -> String {
        path.file_stem().unwrap_or_default().to_string_lossy().rsplit('_').next().unwrap_or_default().to_owned()
    }

    /// The files of each run but the newest `keep`, those that still go on, and copies under other names.
    pub fn older_than(&self, keep: usize) -> Vec<Vec<PathBuf>> {
        let old = self
            .files()
            .into_iter()
            .filter(|path| Self::has_our_name(path))
            .skip(keep)
            .filter(|path| !Journal::is_live(&path.with_extension("jsonl")));
        let files = |path: PathBuf| {
            ["md", "html", "trace.jsonl", "jsonl", "json"]
                .into_iter()
                .map(move |extension| path.with_extension(extension))
        };
        old.map(|path| files(path).filter(|file| file.is_file()).collect()).collect()
    }

    /// The file for `latest`, `previous`, a path, or the start of a run's id.
    pub fn find(&self, wanted: &str) -> Result<PathBuf, String> {
        if Path::new(wanted).is_file() {
            return Ok(wanted.into());
        }
        let files = self.files();
        let id = |path: &PathBuf| Self::id_of(path);
        if let Some(path) = files.get(1).filter(|_| wanted == "previous") {
            return Ok(path.clone());
        }
        let mut found = files.iter().filter(|path| {
            wanted == "latest" || id(path).starts_with(wanted) || path.file_stem().is_some_and(|stem| stem == wanted)
        });
        match (found.next(), found.next()) {
            (Some(_), Some(_)) if wanted != "latest" => {
                Err(format!("several runs start with `{wanted}`; give more of the id"))
            }
            (Some(path), _) => Ok(path.clone()),
            _ if files.is_empty() => {
                Err(format!("there are no runs in {}; make one with `mcp-t run demo`", self.runs_folder().display()))
            }
            _ => {
                let ids: Vec<String> = files.iter().map(|path| id(path).chars().take(8).collect()).collect();
                Err(format!(
                    "there is no run `{wanted}`; {}",
                    text::suggest(wanted, ["latest"].into_iter().chain(ids.iter().map(String::as_str)))
                ))
            }
        }
    }

    pub fn open(&self, wanted: &str) -> Result<(Run, Vec<CaseResult>), String> {
        Self::read(&self.find(wanted)?)
    }

    /// A run without its cases. Damage to them is among its errors, since its counts then leave something out.
    pub fn read_head(path: &Path) -> Result<Run, String> {
        Self::read_parts(path, false).map(|readable| readable.with_damage_as_errors().0)
    }

    /// A run, unless any of it is damaged.
    pub fn read(path: &Path) -> Result<(Run, Vec<CaseResult>), String> {
        let Readable { run, entries, damage } = Self::read_parts(path, true)?;
        match damage.first() {
            Some(line) => Err(cannot_read(path, line)),
            None => Ok((run, entries)),
        }
    }

    /// As much of a run as can be read, for a caller that reports the damage.
    pub fn read_despite_damage(path: &Path) -> Result<Readable, String> {
        Self::read_parts(path, true)
    }

    fn read_parts(path: &Path, with_cases: bool) -> Result<Readable, String> {
        let is_journal = path.extension().is_some_and(|extension| extension == "jsonl");
        let readable = if is_journal { read_journal(path) } else { read_finished(path, with_cases) };
        readable.map_err(|why| cannot_read(path, why))
    }
}

fn read_finished(path: &Path, with_cases: bool) -> Result<Readable, String> {
    #[derive(Deserialize)]
    struct Cases {
        results: Vec<CaseResult>,
    }
    let written = files::read_text(path, MAX_RUN_BYTES).map_err(|error| error.to_string())?;
    let entries = if with_cases { files::parse_stored::<Cases>(&written, FORMAT_VERSION)?.results } else { Vec::new() };
    Ok(Readable { run: files::parse_stored(&written, FORMAT_VERSION)?, entries, damage: Vec::new() })
}

fn cannot_read(path: &Path, why: impl std::fmt::Display) -> String {
    format!("cannot read the run {}: {why}", path.display())
}
