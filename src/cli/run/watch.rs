//! `run --watch`: runs again whenever a file of the project, the suite or the server changes.
//!
//! The system tells us that something has happened in a folder. A snapshot then shows whether a file that counts
//! has changed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use notify::{RecursiveMode, Watcher};
use tokio::sync::Notify;

use super::flags::Invocation;
use super::words;
use crate::cli::output::{INTERRUPTED, Outcome};
use crate::cli::signals;
use crate::process::SelfProcess;
use crate::report::style;
use crate::report::style::{DIM, paint};
use crate::suite;
use crate::suite::SearchPath;
use crate::suite::file::{Variables, split_command};
use crate::util::UserError;

/// An editor or a build writes several files in a row.
const TIME_TO_SETTLE: Duration = Duration::from_millis(300);
const MAX_FILES: usize = 20_000;
const NOT_WATCHED: [&str; 6] = [
    "test_results",
    "node_modules",
    "target",
    "__pycache__",
    "venv",
    "snapshots",
];
/// Servers write data and logs while they run, but not files with these endings.
const SOURCE_EXTENSIONS: [&str; 16] = [
    "yaml", "yml", "hbs", "py", "js", "mjs", "cjs", "ts", "mts", "rs", "go", "java", "cs", "rb", "php", "sh",
];

#[derive(Debug, thiserror::Error)]
#[error("cannot watch for changes: {0}")]
struct WatchError(#[from] notify::Error);

impl UserError for WatchError {}

/// Each run is a process of its own, which reads every file anew.
pub(super) async fn run(invocation: &Invocation) -> Outcome {
    let interrupt = signals::interrupt()?;
    let named_files = named_files(invocation);
    let words = words::without(&invocation.words, &["--watch"], &[]);
    loop {
        let before = Snapshot::take(&named_files);
        SelfProcess::start(&words, Stdio::inherit(), Stdio::inherit())?
            .wait(interrupt.cancelled())
            .await;
        let Some(changed) = interrupt.run_until_cancelled(next_change(&before, &named_files)).await else {
            return Ok(INTERRUPTED);
        };
        style::err(&paint(DIM, &format!("{} changed.\n", changed?.display())));
    }
}

/// A source that changed during the run, or else the next file that changes.
async fn next_change(before_run: &Snapshot, named_files: &[PathBuf]) -> Result<PathBuf, WatchError> {
    let after_run = Snapshot::take(named_files);
    style::err(&paint(DIM, "\nWatching for changes; Ctrl-C ends it."));
    let is_input = |path: &&PathBuf| is_source(path) || named_files.contains(path);
    if let Some(path) = after_run.changed_since(before_run).find(is_input) {
        tokio::time::sleep(TIME_TO_SETTLE).await;
        return Ok(path.clone());
    }
    let mut watcher = FolderWatcher::start()?;
    loop {
        let now = Snapshot::take(named_files);
        if let Some(path) = now.changed_since(&after_run).next() {
            return Ok(path.clone());
        }
        // A file may have changed just before its folder was watched, so a new folder calls for another look.
        if !watcher.watch_new(&now.folders)? {
            watcher.activity.notified().await;
            tokio::time::sleep(TIME_TO_SETTLE).await;
        }
    }
}

struct FolderWatcher {
    watcher: notify::RecommendedWatcher,
    folders: BTreeSet<PathBuf>,
    activity: Arc<Notify>,
}

impl FolderWatcher {
    fn start() -> Result<Self, WatchError> {
        let activity = Arc::new(Notify::new());
        let to_wake = activity.clone();
        let watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            // Taking a snapshot reads the folders, which must not call for another.
            if !event.is_ok_and(|event| event.kind.is_access()) {
                to_wake.notify_one();
            }
        })?;
        Ok(Self {
            watcher,
            folders: BTreeSet::new(),
            activity,
        })
    }

    /// Watches each folder by itself, so that ignored ones below it cost nothing. Returns whether any was new.
    fn watch_new(&mut self, folders: &BTreeSet<PathBuf>) -> Result<bool, WatchError> {
        let has_new = !folders.is_subset(&self.folders);
        for folder in folders.difference(&self.folders) {
            // A folder that is gone or closed to us has no file that counts.
            if let Err(error) = self.watcher.watch(folder, RecursiveMode::NonRecursive)
                && matches!(error.kind, notify::ErrorKind::MaxFilesWatch)
            {
                return Err(error.into());
            }
        }
        self.folders.clone_from(folders);
        Ok(has_new)
    }
}

#[derive(PartialEq)]
struct FileVersion {
    modified: Option<SystemTime>,
    length: u64,
}

/// The files that count, and the folders that hold them.
#[derive(Default)]
struct Snapshot {
    files: BTreeMap<PathBuf, FileVersion>,
    folders: BTreeSet<PathBuf>,
}

impl Snapshot {
    fn take(named_files: &[PathBuf]) -> Self {
        let project = ignore::WalkBuilder::new(".")
            .require_git(false)
            .filter_entry(|entry| NOT_WATCHED.iter().all(|name| entry.file_name() != *name))
            .build();
        let mut snapshot = Self::default();
        for entry in project.flatten().take(MAX_FILES) {
            if entry.path_is_symlink() {
                snapshot.add_real_folder_of(entry.path());
            }
            snapshot.add(entry.into_path());
        }
        for path in named_files {
            snapshot.add_real_folder_of(path);
            snapshot.add(path.clone());
        }
        snapshot
    }

    fn add(&mut self, path: PathBuf) {
        let Ok(metadata) = path.metadata() else { return };
        if metadata.is_file() {
            self.files.insert(
                path,
                FileVersion {
                    modified: metadata.modified().ok(),
                    length: metadata.len(),
                },
            );
        } else if metadata.is_dir() {
            self.folders.insert(path);
        }
    }

    /// A change shows in the folder where the file really is, which may be outside the project.
    fn add_real_folder_of(&mut self, path: &Path) {
        if let Ok(real) = path.canonicalize().or_else(|_| std::path::absolute(path))
            && let Some(folder) = real.parent()
        {
            self.folders.insert(folder.to_owned());
        }
    }

    fn changed_since<'a>(&'a self, earlier: &'a Self) -> impl Iterator<Item = &'a PathBuf> {
        let paths = self.files.keys().chain(earlier.files.keys());
        paths.filter(|path| self.files.get(*path) != earlier.files.get(*path))
    }
}

/// The suites, the servers' files, and the files that the server's command names, wherever they are.
fn named_files(invocation: &Invocation) -> Vec<PathBuf> {
    let mut files = vec![PathBuf::from(".env")];
    for written in &invocation.suites {
        let sources = suite::find_suites(written).unwrap_or_default();
        files.extend(sources.iter().map(|source| source.path.clone()));
    }
    files.extend(SearchPath::Servers.files(false).into_iter().map(|(_, path)| path));
    files.extend(invocation.flags.wordings.iter().map(PathBuf::from));
    let mut words = invocation.command.clone();
    if let Some(server) = &invocation.server {
        words.push(server.clone());
        words.extend(command_of(server).unwrap_or_default());
    }
    files.extend(
        words
            .into_iter()
            .map(PathBuf::from)
            .filter(|path| path.extension().is_none() || is_source(path)),
    );
    files
}

fn command_of(server: &str) -> Option<Vec<String>> {
    let file = suite::find_server(server, None, &Variables::lenient(Arc::default()), &[]).ok()?;
    split_command(&file.describe().command?).ok()
}

fn is_source(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| SOURCE_EXTENSIONS.iter().any(|source| extension == *source))
}
