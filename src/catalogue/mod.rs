//! The compliance and security checks as data, and as `explain` and `list checks` describe them.

mod category;
pub mod compliance;
mod described;
pub mod security;

pub use category::{Category, CheckKind, Group};
pub use described::{Described, UnknownCheck, all, find};
