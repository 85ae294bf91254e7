//! The two kinds of suite that examine a server itself.

pub mod compliance;
mod elicitation;
mod plan;
pub mod security;
mod words;

pub use plan::{PlanError, Planned};
