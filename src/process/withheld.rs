//! Variables that no process inherits from us, since they hold the key of an agent's model.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

static WITHHELD: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

pub fn withhold_variable(name: &str) {
    let mut withheld = WITHHELD.lock().unwrap_or_else(PoisonError::into_inner);
    withheld.insert(name.to_uppercase());
}

/// `name` is in upper case.
pub(super) fn is_withheld(name: &str) -> bool {
    WITHHELD.lock().unwrap_or_else(PoisonError::into_inner).contains(name)
}
