//! The last redaction before anything is stored. It works on the JSON, so a new field cannot escape it.

use std::io::{self, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::util::secrets;

/// The value as it would be read back from disk.
pub fn copy<T: Serialize + DeserializeOwned>(value: &T) -> serde_json::Result<T> {
    serde_json::from_str(&to_line(value)?)
}

/// One line of JSON.
pub fn to_line(value: &impl Serialize) -> serde_json::Result<String> {
    match changed_json(value)? {
        Some(clean) => Ok(clean + "\n"),
        None => Ok(serde_json::to_string(value)? + "\n"),
    }
}

/// Writes one line of JSON, and tells whether redaction changed it. A line without secrets is never held whole.
pub fn write_line(value: &impl Serialize, mut out: impl Write) -> io::Result<bool> {
    let changed = changed_json(value)?;
    match &changed {
        Some(clean) => out.write_all(clean.as_bytes())?,
        None => serde_json::to_writer(&mut out, value)?,
    }
    out.write_all(b"\n")?;
    out.flush()?;
    Ok(changed.is_some())
}

/// The value's JSON without secrets, if it had any.
fn changed_json(value: &impl Serialize) -> serde_json::Result<Option<String>> {
    if !secrets::may_be_in_document(value)? {
        return Ok(None);
    }
    let json = serde_json::to_string(value)?;
    let clean = secrets::redacted_document(serde_json::from_str(&json)?).to_string();
    Ok((clean != json).then_some(clean))
}
