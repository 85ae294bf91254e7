//! The last redaction before anything is stored. It works on the JSON, so a new field cannot escape it.

use std::borrow::Cow;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::util::secrets;

/// The value as it would be read back from disk.
pub fn copy<T: Serialize + DeserializeOwned>(value: &T) -> serde_json::Result<T> {
    serde_json::from_str(&to_line(value)?)
}

/// One line of JSON.
pub fn to_line(value: &impl Serialize) -> serde_json::Result<String> {
    let line = serde_json::to_string(value)? + "\n";
    Ok(of_line(&line)?.into_owned())
}

/// Borrows a line of compact JSON that holds no secret.
pub fn of_line(line: &str) -> serde_json::Result<Cow<'_, str>> {
    if !secrets::may_be_in_json(line) {
        return Ok(line.into());
    }
    let clean = secrets::redacted_document(serde_json::from_str(line)?).to_string() + "\n";
    Ok(if clean == line { line.into() } else { clean.into() })
}
