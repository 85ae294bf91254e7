//! Tests a suite: runs it while one tool at a time is broken, and sees whether any case notices.

mod campaign;
mod findings;
mod mutate;
mod round;

pub use campaign::MutationProgress;
pub use findings::{FailedTeardown, Findings, MutantResult, MutantStatus};
pub use mutate::PlannedMutation;
