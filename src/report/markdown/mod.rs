//! The Markdown twin of a run's JSON file.

mod case;
mod checks;
mod overview;
mod report;
mod syntax;

pub use overview::Overview;
pub use report::Report;
pub use syntax::{escape, fenced, inline};
