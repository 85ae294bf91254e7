//! Changing a user's file: one process at a time, all or nothing, in the file's own encoding and line ends.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::folders::folder_of;
use super::write::{ORDINARY_MODE, PRIVATE_MODE, draft_for};
use crate::util::text;

/// A file that no other mcp-t changes while this value lives. A process may hold only one in a folder.
pub struct Edit {
    /// With links resolved, so that a link stays one.
    path: PathBuf,
    old: Vec<u8>,
    is_private: bool,
    _lock: File,
}

/// The file itself is replaced by each edit, so the lock is on its folder.
fn lock(folder: &Path) -> io::Result<File> {
    if let Ok(folder) = File::open(folder)
        && folder.lock().is_ok()
    {
        return Ok(folder);
    }
    // Windows and some network drives cannot lock a folder.
    let name = format!(
        "mcp-t-{}.lock",
        text::short_hash(&folder.canonicalize()?.to_string_lossy())
    );
    let file = File::options()
        .create(true)
        .append(true)
        .read(true)
        .open(std::env::temp_dir().join(name))?;
    file.lock()?;
    Ok(file)
}

impl Edit {
    /// Waits for other edits, and then reads the file. One that does not exist is empty.
    pub fn open(path: &Path) -> io::Result<Self> {
        let path = path.canonicalize().unwrap_or(path.to_owned());
        if path.exists() && !path.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let lock = lock(folder_of(&path))?;
        let old = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            read => read?,
        };
        Ok(Self {
            path,
            old,
            is_private: false,
            _lock: lock,
        })
    }

    /// Only its owner will be able to read the file.
    pub fn private(self) -> Self {
        Self {
            is_private: true,
            ..self
        }
    }

    pub fn text(&self) -> String {
        UTF_8.decode(&self.old).0.into_owned()
    }

    pub fn replace(self, text: &str) -> io::Result<()> {
        let (_, mark_length) = self.encoding();
        self.save(&[&self.old[..mark_length], &self.encode(text)].concat())
    }

    /// Keeps every byte, and starts on a line of its own.
    pub fn append(self, lines: &str) -> io::Result<()> {
        let old = self.text();
        let line_break = if old.is_empty() || old.ends_with('\n') {
            ""
        } else {
            "\n"
        };
        self.save(&[&self.old[..], &self.encode(&format!("{line_break}{lines}"))].concat())
    }

    /// With the length of its byte order mark.
    fn encoding(&self) -> (&'static Encoding, usize) {
        Encoding::for_bom(&self.old).unwrap_or((UTF_8, 0))
    }

    fn encode(&self, text: &str) -> Vec<u8> {
        let text = if self.text().contains("\r\n") {
            text.replace('\n', "\r\n")
        } else {
            text.to_owned()
        };
        let (encoding, _) = self.encoding();
        if encoding == UTF_16LE {
            text.encode_utf16().flat_map(u16::to_le_bytes).collect()
        } else if encoding == UTF_16BE {
            text.encode_utf16().flat_map(u16::to_be_bytes).collect()
        } else {
            text.into_bytes()
        }
    }

    fn save(&self, content: &[u8]) -> io::Result<()> {
        let mode = if self.is_private { PRIVATE_MODE } else { ORDINARY_MODE };
        let mut draft = draft_for(&self.path, mode)?;
        if !self.is_private
            && let Ok(old) = self.path.metadata()
        {
            draft.as_file().set_permissions(old.permissions())?;
        }
        draft.as_file_mut().write_all(content)?;
        // Some file systems report a full disk only now.
        draft.as_file().sync_all()?;
        draft.persist(&self.path)?;
        Ok(())
    }
}
