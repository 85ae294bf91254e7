//! The folders in which suite and server files are found by their ids.

use std::path::{Path, PathBuf};

use super::file::Problem;
use crate::util::{files, text};

pub(super) const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];
/// Folders whose data files are no suites.
const SKIPPED_FOLDERS: [&str; 7] = [
    "servers",
    "snapshots",
    "recordings",
    "fixtures",
    "test_results",
    "node_modules",
    "target",
];
const MAX_FOLDER_DEPTH: usize = 8;

/// The places where files of one kind are kept.
#[derive(Clone, Copy, PartialEq)]
pub enum SearchPath {
    Suites,
    Servers,
}

impl SearchPath {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Suites => "suite",
            Self::Servers => "server",
        }
    }

    pub fn folder(self) -> &'static str {
        match self {
            Self::Suites => "suites",
            Self::Servers => "servers",
        }
    }

    /// The id of a file that could be a suite or a server.
    pub fn id_of(path: &Path) -> Option<String> {
        is_data_file(path).then(|| file_stem(path))
    }

    fn folders(self, global_only: bool) -> Vec<PathBuf> {
        let mut folders = Vec::new();
        if !global_only {
            folders.extend(self.in_project());
        }
        if let Some(global) = files::global_config() {
            folders.push(global.join(self.folder()));
        }
        folders
    }

    pub fn in_project(self) -> [PathBuf; 2] {
        [self.folder().into(), Path::new("configs").join(self.folder())]
    }

    /// Every file with its id, in the order of lookup.
    pub fn files(self, global_only: bool) -> Vec<(String, PathBuf)> {
        let paths = self
            .folders(global_only)
            .into_iter()
            .flat_map(|folder| files::entries(&folder));
        paths.filter_map(|path| Some((Self::id_of(&path)?, path))).collect()
    }

    /// The first file with this id. Two in one folder are a mistake.
    pub(super) fn find(self, id: &str) -> Result<Option<PathBuf>, Problem> {
        let mut found = self
            .files(false)
            .into_iter()
            .filter(|(known, _)| known == id)
            .map(|(_, path)| path);
        let Some(first) = found.next() else { return Ok(None) };
        match found.next() {
            Some(second) if first.parent() == second.parent() => {
                Err(
                    Problem::new(format!("`{id}` could be {} or {}", first.display(), second.display()))
                        .help("give the file's path, or remove one of them"),
                )
            }
            _ => Ok(Some(first)),
        }
    }

    /// `built_in` are the ids that need no file.
    pub(super) fn not_found(self, written: &str, built_in: &[&str]) -> Problem {
        let files = self.files(false);
        let ids = files.iter().map(|(id, _)| id.as_str()).chain(built_in.iter().copied());
        let advice = text::suggest(&file_stem(Path::new(written)), ids);
        let folders: Vec<String> = self
            .folders(false)
            .iter()
            .map(|folder| folder.display().to_string())
            .collect();
        Problem::new(format!("there is no {} `{}`", self.noun(), text::excerpt(written, 200)))
            .help(format!("{advice} (ids are file names in {})", folders.join(", ")))
    }
}

/// The data files below a folder.
pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    gather_files(folder, 0, &mut found);
    found
}

fn gather_files(folder: &Path, depth: usize, found: &mut Vec<PathBuf>) {
    for path in files::entries(folder) {
        if is_data_file(&path) {
            found.push(path);
        } else if depth < MAX_FOLDER_DEPTH && may_hold_suites(&path) {
            gather_files(&path, depth + 1, found);
        }
    }
}

fn may_hold_suites(path: &Path) -> bool {
    path.is_dir() && !is_hidden(path) && !SKIPPED_FOLDERS.iter().any(|skipped| path.ends_with(skipped))
}

pub(super) fn is_data_file(path: &Path) -> bool {
    !is_hidden(path) && path.is_file() && has_extension(path, &EXTENSIONS)
}

pub(super) fn has_extension(path: &Path, wanted: &[&str]) -> bool {
    path.extension()
        .is_some_and(|extension| wanted.iter().any(|known| extension.eq_ignore_ascii_case(known)))
}

fn is_hidden(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.to_string_lossy().starts_with('.'))
}

fn file_stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
