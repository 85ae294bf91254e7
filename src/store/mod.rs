//! Keeps runs, baselines and labels on disk, and compares them.

mod baselines;
pub mod compare;
mod journal;
mod labels;
mod runs;
mod unfinished;

pub use baselines::Baseline;
pub use journal::Journal;
pub use labels::Label;
pub use runs::RunStore;
