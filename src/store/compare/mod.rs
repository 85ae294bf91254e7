//! What has changed between two runs.

mod baseline;
mod cases;
mod outcome;
mod runs;
mod schema;
mod signature;
mod tools;

pub use baseline::Baseline;
pub use outcome::CaseOutcome;
