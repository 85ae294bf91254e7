//! What folders hold, and where the user's global ones are.

use std::fs;
use std::path::{Path, PathBuf};

/// The folder's entries in name order; none if it cannot be read.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let Ok(listing) = fs::read_dir(folder) else {
        return Vec::new();
    };
    let mut paths: Vec<_> = listing.flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// The folder's JSON files, each with its name before the ending.
pub fn named_json(folder: &Path) -> impl Iterator<Item = (String, PathBuf)> + use<> {
    entries(folder).into_iter().filter_map(|path| {
        let name = path.file_name()?.to_str()?.strip_suffix(".json")?.to_owned();
        Some((name, path))
    })
}

/// The folder that holds `path`, which is `.` for a bare name.
pub(super) fn folder_of(path: &Path) -> &Path {
    match path.parent() {
        Some(folder) if !folder.as_os_str().is_empty() => folder,
        _ => Path::new("."),
    }
}

pub fn global_config() -> Option<PathBuf> {
    Some(std::env::home_dir()?.join(".config/mcp-t"))
}

pub fn global_data() -> Option<PathBuf> {
    Some(std::env::home_dir()?.join(".local/share/mcp-t"))
}
