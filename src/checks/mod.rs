//! The two kinds of suite that examine a server itself.

pub mod compliance;
pub mod security;
