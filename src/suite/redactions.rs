//! The `redact` key, which suite and server files both have.

use super::file::{Field, Fields};
use crate::util::secrets;

/// From here on, what these patterns match is hidden in all that is stored or shown.
pub fn learn_redactions(fields: &mut Fields) {
    for pattern in fields.list("redact", Field::regex) {
        secrets::add_pattern(pattern);
    }
}
