//! Keeps runs, baselines and labels on disk, and merges and compares them.

mod baselines;
mod compare;
mod error;
mod journal;
mod labels;
mod merge;
mod pick;
mod reading;
mod runs;

pub use compare::{Baseline, CaseOutcome, ComparedRun};
pub use error::StoreError;
pub use journal::{Journal, StoredResults};
pub use labels::Label;
pub use merge::Shards;
pub use pick::{PickError, pick_result, pick_trial};
pub use reading::{ResultPlace, ResultReader};
pub use runs::RunStore;
