//! Writing files whole, so that a reader never sees half of one.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use super::folders::folder_of;
use crate::util::UserError;

pub(super) const ORDINARY_MODE: u32 = 0o666;
pub(super) const PRIVATE_MODE: u32 = 0o600;
const SCRIPT_MODE: u32 = 0o777;

#[derive(Debug, thiserror::Error)]
#[error("cannot write {}: {cause}", path.display())]
pub struct WriteError {
    pub path: PathBuf,
    pub cause: io::Error,
}

impl UserError for WriteError {}

impl WriteError {
    pub fn new(path: &Path, cause: io::Error) -> Self {
        Self {
            path: path.to_owned(),
            cause,
        }
    }
}

/// Replaces `path` only once `fill` has succeeded.
pub fn write_whole(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    write_with_mode(path, ORDINARY_MODE, fill)
}

pub fn write_text(path: &Path, text: &str) -> Result<(), WriteError> {
    write_whole(path, |out| out.write_all(text.as_bytes())).map_err(|cause| WriteError::new(path, cause))
}

pub fn write_script(path: &Path, text: &str) -> Result<(), WriteError> {
    write_with_mode(path, SCRIPT_MODE, |out| out.write_all(text.as_bytes()))
        .map_err(|cause| WriteError::new(path, cause))
}

/// Writes a file that only its owner can read.
pub fn write_private(path: &Path, content: &[u8]) -> io::Result<()> {
    write_with_mode(path, PRIVATE_MODE, |out| out.write_all(content))
}

/// Finds out early that `path` could not be written.
pub fn check_writable(path: &Path) -> Result<(), WriteError> {
    if is_stream(path) {
        return Ok(());
    }
    try_writing_in(folder_of(path)).map_err(|cause| WriteError::new(path, cause))
}

fn try_writing_in(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    tempfile::tempfile_in(folder)?.write_all(b"\n")
}

/// A pipe or a device, which has to be written to and not replaced.
fn is_stream(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir())
}

fn write_with_mode(path: &Path, mode: u32, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    if is_stream(path) {
        let mut writer = BufWriter::new(File::options().write(true).open(path)?);
        fill(&mut writer)?;
        return writer.flush();
    }
    // Replace the file that a link points to, and not the link.
    let path = &fs::canonicalize(path).unwrap_or(path.to_owned());
    let mut writer = BufWriter::new(draft_for(path, mode)?);
    fill(&mut writer)?;
    writer.into_inner()?.persist(path)?;
    Ok(())
}

/// A temporary file that can take the place of `path`.
#[cfg_attr(not(unix), allow(unused_variables))]
pub(super) fn draft_for(path: &Path, mode: u32) -> io::Result<tempfile::NamedTempFile> {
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
