//! The revisions of the protocol.

use std::fmt;
use std::str::FromStr;

use crate::util::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Revision {
    Nov2024,
    Mar2025,
    Jun2025,
    Nov2025,
    Jul2026,
}

impl Revision {
    pub const ALL: [Self; 5] = [
        Self::Nov2024,
        Self::Mar2025,
        Self::Jun2025,
        Self::Nov2025,
        Self::Jul2026,
    ];
    pub const NEWEST_LEGACY: Self = Self::Nov2025;
    pub const MODERN: Self = Self::Jul2026;

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Nov2024 => "2024-11-05",
            Self::Mar2025 => "2025-03-26",
            Self::Jun2025 => "2025-06-18",
            Self::Nov2025 => "2025-11-25",
            Self::Jul2026 => "2026-07-28",
        }
    }

    /// A modern revision has no handshake, no sessions and no requests from the server.
    pub fn is_modern(self) -> bool {
        self >= Self::MODERN
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{}", text::suggest(written, Revision::ALL.map(Revision::as_str)))]
pub struct UnknownRevision {
    written: String,
}

impl FromStr for Revision {
    type Err = UnknownRevision;

    fn from_str(written: &str) -> Result<Self, UnknownRevision> {
        let found = Self::ALL.into_iter().find(|revision| revision.as_str() == written);
        found.ok_or_else(|| UnknownRevision {
            written: written.to_owned(),
        })
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
