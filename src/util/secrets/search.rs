//! A quick look for secrets in JSON, which spares reading it as a tree where there are none.

use std::io::{self, Write};

use serde::Serialize;

use super::known::known;
use crate::util::json::escape;

/// How much of a document is held at a time.
const WINDOW_BYTES: usize = 64 << 10;
/// A reply that is kept as the server spelt it may write any character of a secret in one of these ways.
const OPTIONAL_ESCAPES: [&str; 2] = ["\\u", "\\/"];
const KEPT_REPLY: &str = "\"reply_text\":";

/// False means that none of the strings in a document of ours holds a secret.
pub fn may_be_in_document(document: &impl Serialize) -> serde_json::Result<bool> {
    let mut spellings = Vec::new();
    {
        let known = known();
        if known.values.is_empty() || !known.patterns.is_empty() {
            return Ok(!known.patterns.is_empty());
        }
        for value in &known.values {
            // A kept reply is JSON inside a string.
            let escaped = escape(value);
            spellings.extend([escape(&escaped), escaped]);
        }
    }
    spellings.dedup();
    let mut search = Search::new(spellings);
    serde_json::to_writer(&mut search, document)?;
    search.look();
    Ok(search.has_secret || (search.has_kept_reply && search.has_optional_escape))
}

/// False means that none of the strings and numbers in JSON from outside holds a secret.
pub(super) fn may_be_in_text(json: &str) -> bool {
    let known = known();
    if known.values.is_empty() || !known.patterns.is_empty() {
        return !known.patterns.is_empty();
    }
    OPTIONAL_ESCAPES.iter().any(|start| json.contains(start))
        || known.values.iter().any(|value| json.contains(&escape(value)))
}

struct Search {
    spellings: Vec<String>,
    window: Vec<u8>,
    /// How much of one window the next begins with, so that nothing is missed at the seam.
    overlap: usize,
    has_secret: bool,
    has_kept_reply: bool,
    has_optional_escape: bool,
}

impl Search {
    fn new(spellings: Vec<String>) -> Self {
        Self {
            overlap: spellings.iter().map(String::len).fold(KEPT_REPLY.len(), usize::max),
            spellings,
            window: Vec::new(),
            has_secret: false,
            has_kept_reply: false,
            has_optional_escape: false,
        }
    }

    fn look(&mut self) {
        // A character that the window cuts is whole in its neighbour.
        let text = String::from_utf8_lossy(&self.window);
        self.has_secret |= self.spellings.iter().any(|spelling| text.contains(spelling.as_str()));
        self.has_kept_reply |= text.contains(KEPT_REPLY);
        self.has_optional_escape |= OPTIONAL_ESCAPES.iter().any(|start| text.contains(start));
        self.window.drain(..self.window.len().saturating_sub(self.overlap));
    }
}

impl Write for Search {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let taken = &bytes[..bytes.len().min(WINDOW_BYTES)];
        self.window.extend_from_slice(taken);
        if self.window.len() >= WINDOW_BYTES + self.overlap {
            self.look();
        }
        Ok(taken.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_found_wherever_a_window_ends() {
        let has_secret = |text: String| {
            let mut search = Search::new(vec!["sécret界".to_owned()]);
            for byte in text.bytes() {
                search.write_all(&[byte]).unwrap();
            }
            search.look();
            search.has_secret
        };
        for before in WINDOW_BYTES - 2..WINDOW_BYTES + KEPT_REPLY.len() + 2 {
            let padding = "x".repeat(before);
            assert!(has_secret(format!("{padding}sécret界 and more")), "{before}");
            assert!(!has_secret(format!("{padding}sécret and more")), "{before}");
        }
    }
}
