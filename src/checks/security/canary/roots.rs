//! The folders that a server is confined to, as far as we know.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use url::Url;

use super::markers::PREFIX;
use crate::suite::Server;
use crate::util::files;

/// The most files of a root that are watched for changes.
const MAX_WATCHED: usize = 10_000;
/// Parts of the names of variables whose folders are no roots.
const OTHER_FOLDERS: [&str; 7] = ["HOME", "TMP", "TEMP", "LOG", "CACHE", "PYTHON", "NODE"];

#[derive(Default)]
pub struct Roots {
    pub all: Vec<PathBuf>,
    /// One that is ours to change: the author named it under `security`, or it is a temporary folder.
    pub scratch: Option<PathBuf>,
}

impl Roots {
    pub fn of(server: &Server) -> Self {
        if let Some(root) = server.claims.root.clone().and_then(real_folder) {
            return Self {
                all: vec![root.clone()],
                scratch: Some(root),
            };
        }
        let declared = server
            .roots
            .iter()
            .filter_map(|root| Url::parse(&root.uri).ok()?.to_file_path().ok());
        let all: Vec<PathBuf> = declared
            .chain(named_at_launch(server))
            .filter_map(real_folder)
            .collect();
        let scratch = all.iter().find(|root| is_disposable(root)).cloned();
        Self { all, scratch }
    }

    pub fn contain(&self, path: &Path) -> bool {
        self.all.iter().any(|root| path.starts_with(root))
    }

    pub fn scratch_contents(&self) -> RootContents {
        match &self.scratch {
            Some(root) => RootContents::read(root, MAX_WATCHED),
            None => RootContents::default(),
        }
    }
}

fn real_folder(path: PathBuf) -> Option<PathBuf> {
    path.canonicalize().ok().filter(|path| path.is_dir())
}

/// Each argument and variable that the server is started with, taken as a path.
fn named_at_launch(server: &Server) -> Vec<PathBuf> {
    let Some(launch) = &server.launch else {
        return Vec::new();
    };
    let variables = launch
        .env
        .iter()
        .filter(|(name, _)| !OTHER_FOLDERS.iter().any(|other| name.contains(other)));
    let words = launch.arguments.iter().chain(variables.map(|(_, value)| value));
    let values = words.map(|word| word.split_once('=').map_or(word.as_str(), |(_, value)| value));
    let start = launch.cwd.clone().unwrap_or_default();
    values
        .filter(|value| !value.is_empty())
        .map(|value| start.join(value))
        .collect()
}

fn is_disposable(root: &Path) -> bool {
    let Some(temporary) = real_folder(std::env::temp_dir()) else {
        return false;
    };
    // A project that happens to be in a temporary folder is still the user's.
    let holds_project = std::env::current_dir().unwrap_or_default().starts_with(root);
    root.starts_with(&temporary) && root != temporary && !holds_project
}

/// What is in a root at one moment. Hidden folders hold caches, and are left out.
#[derive(Default, PartialEq)]
pub struct RootContents {
    /// A file has its size and the time of its last change; a folder has neither.
    entries: BTreeMap<PathBuf, Option<(u64, SystemTime)>>,
    /// Some folders were not looked into, for the limit on files.
    pub is_partial: bool,
}

impl RootContents {
    fn read(root: &Path, limit: usize) -> Self {
        let mut entries = BTreeMap::new();
        let mut folders = vec![root.to_owned()];
        while entries.len() < limit
            && let Some(folder) = folders.pop()
        {
            for path in files::entries(&folder) {
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                let metadata = path.symlink_metadata().ok();
                let is_folder = metadata.as_ref().is_some_and(|metadata| metadata.is_dir());
                let is_cache = is_folder && (name.starts_with('.') || name == "__pycache__");
                // Other cases plant things meanwhile.
                if is_cache || name.starts_with(PREFIX) {
                    continue;
                }
                if is_folder {
                    folders.push(path.clone());
                    entries.insert(path, None);
                } else {
                    let state = metadata.and_then(|metadata| Some((metadata.len(), metadata.modified().ok()?)));
                    entries.insert(path, state);
                }
            }
        }
        Self {
            entries,
            is_partial: !folders.is_empty(),
        }
    }

    /// A path that is new or changed since `before`, or else one that is gone.
    pub fn first_change<'a>(&'a self, before: &'a Self) -> Option<&'a PathBuf> {
        let changed = self
            .entries
            .keys()
            .find(|path| before.entries.get(*path) != self.entries.get(*path));
        changed.or_else(|| before.entries.keys().find(|path| !self.entries.contains_key(*path)))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_change_is_seen_unless_the_limit_hides_its_folder() {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("deep")).unwrap();
        let before = RootContents::read(root.path(), 10);
        let file = root.path().join("deep").join("new");
        fs::write(&file, "").unwrap();

        let whole = RootContents::read(root.path(), 10);
        assert_eq!(whole.first_change(&before), Some(&file));
        assert!(!whole.is_partial);

        let limited = RootContents::read(root.path(), 1);
        assert_eq!(limited.first_change(&before), None);
        assert!(limited.is_partial);
    }
}
