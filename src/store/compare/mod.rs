//! What has changed between two runs.

mod baseline;
mod cases;
mod outcome;
mod runs;
mod schema;
mod signature;
mod stored;
mod texts;
mod tools;
mod wordings;

pub use baseline::Baseline;
pub use outcome::CaseOutcome;
pub use stored::ComparedRun;
