//! The secrets known to this process, and their removal from text.
//!
//! The set is process-wide: a value that is secret for one case is secret in every log line, and
//! tokens are still being learned while cases run.
//!
//! Credentials are hidden from everyone, models included. Matches of `redact` patterns are hidden only in what is
//! stored or shown, so that a pattern cannot change a verdict.

mod json;
mod known;
mod learn;
mod names;
mod search;
mod set;

pub use json::{json_without_credentials, redacted_document, redacted_json, redacted_json_text};
pub use known::{add_pattern, add_token, find, redact, redact_id, redact_in_place, values, without_credentials};
pub use learn::{add_data, add_from_arguments, add_from_url, add_named, add_saved};
pub use names::{is_secret_name, says_nothing_of_secrets};
pub use search::may_be_in_document;
pub use set::MARK;

pub use super::words::is_whole_word;
