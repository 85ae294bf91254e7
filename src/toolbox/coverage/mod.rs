//! Which of a server's tools, parameters, resources and prompts a run exercised.

mod of_suite;
mod tally;

pub use of_suite::{CoverageRequest, SuiteCoverage, read_suite};
pub use tally::{Coverage, CoveredItem};
