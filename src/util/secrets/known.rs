//! The one set of secrets of this process.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{LazyLock, PoisonError, RwLock, RwLockReadGuard};

use regex::Regex;

use super::set::{Scope, Secrets};

static KNOWN: LazyLock<RwLock<Secrets>> = LazyLock::new(RwLock::default);

pub(super) fn known() -> RwLockReadGuard<'static, Secrets> {
    KNOWN.read().unwrap_or_else(PoisonError::into_inner)
}

/// Hides a value known to be a credential, however short. With `Bearer x`, `x` alone is hidden too.
pub fn add_token(token: &str) {
    KNOWN.write().unwrap_or_else(PoisonError::into_inner).add(token);
}

pub fn add_pattern(pattern: Regex) {
    KNOWN
        .write()
        .unwrap_or_else(PoisonError::into_inner)
        .patterns
        .push(pattern);
}

/// The known values, in each form in which they are hidden.
pub fn values() -> Vec<String> {
    known().values.iter().cloned().collect()
}

/// Makes text fit to be stored or shown.
pub fn redact(text: &str) -> Cow<'_, str> {
    known().hide(text, Scope::Everything)
}

/// Makes text fit for a model that takes part in a test.
pub fn without_credentials(text: &str) -> Cow<'_, str> {
    known().hide(text, Scope::Credentials)
}

/// The id of a suite, case or tool as it is stored.
pub fn redact_id(id: &str) -> Cow<'_, str> {
    known().hide_in_id(id)
}

/// Where the secrets in `text` are, in order and without overlaps.
pub fn find(text: &str) -> Vec<Range<usize>> {
    known().find(text, Scope::Everything)
}

pub fn redact_in_place(text: &mut String) {
    if let Cow::Owned(clean) = redact(text) {
        *text = clean;
    }
}
