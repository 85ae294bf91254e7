//! The versioned JSON files that mcp-t writes and reads back.

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::util::UserError;

/// Worded to follow "cannot read FILE: ".
#[derive(Debug, thiserror::Error)]
pub enum StoredError {
    #[error("it is damaged, or was not written by mcp-t ({0})")]
    Damaged(serde_json::Error),
    #[error("it has format version {version}, and this mcp-t reads up to {newest}; upgrade mcp-t")]
    TooNew { version: u32, newest: u32 },
}

impl UserError for StoredError {}

#[derive(Deserialize)]
struct Versioned {
    format_version: u32,
}

/// Parses a JSON file of ours, unless it is in a format newer than `newest`.
pub fn parse_stored<T: DeserializeOwned>(text: &str, newest: u32) -> Result<T, StoredError> {
    let Versioned {
        format_version: version,
    } = serde_json::from_str(text).map_err(StoredError::Damaged)?;
    if version > newest {
        return Err(StoredError::TooNew { version, newest });
    }
    serde_json::from_str(text).map_err(StoredError::Damaged)
}
