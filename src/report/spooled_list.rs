//! A list of a laid-out JSON document, whose items wait in a spool until the rest of the document is known.

use std::io::{self, Write};

use serde_json::Value;

use super::reporter::Spool;

pub struct SpooledList {
    key: &'static str,
    /// The line break and the indentation before its key.
    margin: String,
    items: Spool,
    is_empty: bool,
}

impl SpooledList {
    /// `depth` is how many objects and lists are around its key.
    pub fn new(key: &'static str, depth: usize) -> Self {
        Self {
            key,
            margin: format!("\n{}", "  ".repeat(depth)),
            items: Spool::new(),
            is_empty: true,
        }
    }

    pub fn push(&mut self, item: &Value) -> io::Result<()> {
        let separator = if self.is_empty { "" } else { "," };
        self.is_empty = false;
        let laid_out = format!("{separator}\n{item:#}").replace('\n', &format!("{}  ", self.margin));
        self.items.write_all(laid_out.as_bytes())
    }

    /// Writes `document`, in which this list is empty, up to there, and then the items. Gives the rest.
    pub fn write_within<'a>(self, document: &'a str, out: &mut dyn Write) -> io::Result<&'a str> {
        let opening = format!("{}\"{}\": [", self.margin, self.key);
        let (before, rest) = document.split_once(&opening).ok_or(io::ErrorKind::InvalidData)?;
        write!(out, "{before}{opening}")?;
        if !self.is_empty {
            self.items.copy_to(out)?;
            write!(out, "{}", self.margin)?;
        }
        Ok(rest)
    }
}
