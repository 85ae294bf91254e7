//! Reading files of a bounded size.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// A file that can be opened, but not used. It travels inside an `io::Error`.
#[derive(Debug, thiserror::Error)]
enum ContentError {
    #[error("it is over the limit of {} MiB; split it", limit >> 20)]
    TooLarge { limit: u64 },
    #[error("line {line} is not UTF-8 text; save the file as UTF-8")]
    NotText { line: usize },
}

pub fn read_bytes(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        return Err(io::Error::other(ContentError::TooLarge { limit }));
    }
    Ok(bytes)
}

/// Reads at most `limit` bytes of UTF-8, or of UTF-16 with a byte order mark.
pub fn read_text(path: &Path, limit: u64) -> io::Result<String> {
    let bytes = read_bytes(path, limit)?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    let is_not_text = |c| c == '\0' || (is_malformed && c == char::REPLACEMENT_CHARACTER);
    if let Some(offset) = text.find(is_not_text) {
        let line = text[..offset].matches('\n').count() + 1;
        return Err(io::Error::other(ContentError::NotText { line }));
    }
    Ok(text.into_owned())
}
