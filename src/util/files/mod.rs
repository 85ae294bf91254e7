//! Reading text files, writing files whole, and the user's global folders.

mod edit;
pub mod overwrite;

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

pub use edit::Edit;

pub fn read_bytes(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        return Err(io::Error::other(format!("it is over the limit of {} MiB; split it", limit >> 20)));
    }
    Ok(bytes)
}

/// Reads at most `limit` bytes of UTF-8, or of UTF-16 with a byte order mark.
pub fn read_text(path: &Path, limit: u64) -> io::Result<String> {
    let bytes = read_bytes(path, limit)?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    match text.find(|c| c == '\0' || (malformed && c == char::REPLACEMENT_CHARACTER)) {
        Some(at) => {
            let line = text[..at].matches('\n').count() + 1;
            Err(io::Error::other(format!("line {line} is not UTF-8 text; save the file as UTF-8")))
        }
        None => Ok(text.into_owned()),
    }
}

/// Parses a JSON file of ours, unless it is in a format newer than `newest`.
pub fn parse_stored<T: serde::de::DeserializeOwned>(text: &str, newest: u32) -> Result<T, String> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        format_version: u32,
    }
    let damaged = |error| format!("it is damaged, or was not written by mcp-t ({error})");
    match serde_json::from_str::<Versioned>(text).map_err(damaged)?.format_version {
        version if version > newest => {
            Err(format!("it has format version {version}, and this mcp-t reads up to {newest}; upgrade mcp-t"))
        }
        _ => serde_json::from_str(text).map_err(damaged),
    }
}

/// Replaces `path` only once `fill` has succeeded, so a reader never sees half a file.
pub fn write_whole(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    write_with_mode(path, 0o666, fill)
}

/// Finds out early that `path` could not be written.
pub fn check_writable(path: &Path) -> Result<(), String> {
    if is_stream(path) {
        return Ok(());
    }
    let folder = folder_of(path);
    let tried = fs::create_dir_all(folder)
        .and_then(|()| tempfile::tempfile_in(folder))
        .and_then(|mut file| file.write_all(b"\n"));
    tried.map_err(|error| format!("cannot write {}: {error}", path.display()))
}

/// A pipe or a device, which has to be written to and not replaced.
fn is_stream(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir())
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub fn write_text(path: &Path, text: &str) -> Result<(), String> {
    write_whole(path, |out| out.write_all(text.as_bytes()))
        .map_err(|error| format!("cannot write {}: {error}", path.display()))
}

pub fn write_script(path: &Path, text: &str) -> Result<(), String> {
    write_with_mode(path, 0o777, |out| out.write_all(text.as_bytes()))
        .map_err(|error| format!("cannot write {}: {error}", path.display()))
}

/// Writes a file that only its owner can read.
pub fn write_private(path: &Path, content: &[u8]) -> io::Result<()> {
    write_with_mode(path, 0o600, |out| out.write_all(content))
}

fn write_with_mode(path: &Path, mode: u32, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    if is_stream(path) {
        let mut writer = BufWriter::new(File::options().write(true).open(path)?);
        return fill(&mut writer).and_then(|()| writer.flush());
    }
    // A link stays one.
    let path = &fs::canonicalize(path).unwrap_or(path.to_owned());
    let mut writer = BufWriter::new(draft_for(path, mode)?);
    fill(&mut writer)?;
    writer.into_inner()?.persist(path)?;
    Ok(())
}

/// A temporary file that can take the place of `path`.
#[cfg_attr(not(unix), allow(unused_variables))]
fn draft_for(path: &Path, mode: u32) -> io::Result<tempfile::NamedTempFile> {
    let folder = folder_of(path);
    fs::create_dir_all(folder)?;
    #[cfg_attr(not(unix), expect(unused_mut))]
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(mode));
    builder.tempfile_in(folder)
}

/// The new link; `None` on Windows, where making one takes a privilege.
#[cfg_attr(not(unix), allow(unused_variables))]
pub fn symlink(target: &Path, link: PathBuf) -> io::Result<Option<PathBuf>> {
    #[cfg(unix)]
    std::os::unix::fs::symlink(target, &link)?;
    Ok(cfg!(unix).then_some(link))
}

/// The folder's entries in name order; none if it cannot be read.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// The folder's JSON files, each with its name before the ending.
pub fn named_json(folder: &Path) -> impl Iterator<Item = (String, PathBuf)> + use<> {
    entries(folder)
        .into_iter()
        .filter_map(|path| Some((path.file_name()?.to_str()?.strip_suffix(".json")?.to_owned(), path)))
}

pub fn global_config() -> Option<PathBuf> {
    Some(std::env::home_dir()?.join(".config/mcp-t"))
}

pub fn global_data() -> Option<PathBuf> {
    Some(std::env::home_dir()?.join(".local/share/mcp-t"))
}
