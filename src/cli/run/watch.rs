//! `run --watch`: runs again whenever a file of the project, the suite or the server changes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, SystemTime};

use super::{Arguments, words};
use crate::cli::{Outcome, signals};
use crate::process::SelfProcess;
use crate::report::style;
use crate::report::style::{DIM, paint};
use crate::suite;
use crate::suite::file::{Variables, split_command};

const PAUSE: Duration = Duration::from_millis(300);
const MAX_FILES: usize = 20_000;
const NOT_WATCHED: [&str; 6] = ["test_results", "node_modules", "target", "__pycache__", "venv", "snapshots"];
/// Servers write data and logs while they run, but not these.
const SOURCES: [&str; 16] =
    ["yaml", "yml", "hbs", "py", "js", "mjs", "cjs", "ts", "mts", "rs", "go", "java", "cs", "rb", "php", "sh"];

type Stamps = BTreeMap<PathBuf, (Option<SystemTime>, u64)>;

impl Arguments {
    /// The suites, and the files that the server's command names, wherever they are.
    fn named_files(&self) -> Vec<PathBuf> {
        let suites = self
            .suites
            .iter()
            .filter_map(|written| suite::find_suites(written).ok())
            .flatten()
            .map(|source| source.path.clone());
        let server = self
            .server
            .as_ref()
            .and_then(|written| suite::find_server(written, None, &Variables::lenient(Default::default()), &[]).ok());
        let launched =
            server.and_then(|file| split_command(file.describe()["command"].as_str()?).ok()).unwrap_or_default();
        let servers = suite::SearchPath::Servers.files(false).into_iter().map(|(_, path)| path);
        let words = launched.iter().chain(&self.command).chain(&self.server).map(PathBuf::from);
        suites
            .chain(servers)
            .chain(words.filter(|path| path.extension().is_none() || is_source(path)))
            .chain([".env".into()])
            .collect()
    }
}

fn is_source(path: &Path) -> bool {
    path.extension().is_some_and(|extension| SOURCES.iter().any(|source| extension == *source))
}

fn stamps(named: &[PathBuf]) -> Stamps {
    let walk = ignore::WalkBuilder::new(".")
        .require_git(false)
        .filter_entry(|entry| NOT_WATCHED.iter().all(|name| entry.file_name() != *name))
        .build();
    let stamp = |path: PathBuf| {
        path.metadata().ok().filter(|facts| facts.is_file()).map(|facts| (path, (facts.modified().ok(), facts.len())))
    };
    walk.flatten()
        .take(MAX_FILES)
        .map(ignore::DirEntry::into_path)
        .chain(named.iter().cloned())
        .filter_map(stamp)
        .collect()
}

fn changed<'a>(before: &'a Stamps, after: &'a Stamps) -> impl Iterator<Item = &'a PathBuf> {
    after.keys().chain(before.keys()).filter(|path| before.get(*path) != after.get(*path))
}

/// Each run is a process of its own, which reads every file anew.
pub(super) async fn run(arguments: &Arguments) -> Outcome {
    let (interrupt, named) = (signals::interrupt()?, arguments.named_files());
    loop {
        let before = stamps(&named);
        let words = words::without(&arguments.words, &[("--watch", false)]);
        SelfProcess::start(&words, Stdio::inherit(), Stdio::inherit())?.wait(interrupt.cancelled()).await;
        if interrupt.is_cancelled() {
            return Ok(130);
        }
        let after = stamps(&named);
        let mut cause = changed(&before, &after).find(|path| is_source(path) || named.contains(path)).cloned();
        style::err(&paint(DIM, "\nWatching for changes; Ctrl-C ends it."));
        while cause.is_none() {
            if interrupt.run_until_cancelled(tokio::time::sleep(PAUSE)).await.is_none() {
                return Ok(130);
            }
            cause = changed(&after, &stamps(&named)).next().cloned();
        }
        // An editor or a build writes several files in a row.
        tokio::time::sleep(PAUSE).await;
        style::err(&paint(DIM, &format!("{} changed.\n", cause.unwrap_or_default().display())));
    }
}
