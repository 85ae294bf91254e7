//! The security checks.

mod check;
mod table;

pub use check::{Check, Mode, Need};
pub use table::CHECKS;
