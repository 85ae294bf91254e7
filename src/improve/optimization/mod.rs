//! Rewrites a server's tool descriptions from the cases that fail, and tests the rewrite on cases that it never saw.
//!
//! `search` makes every decision, and reaches cases and models only through its `Bench`. `live` is the real one.

mod checkpoint;
mod claims;
mod evidence;
mod live;
mod optimize;
mod outcome;
mod pool;
mod rewriter;
mod search;
#[cfg(test)]
mod simulation;
mod split;
mod step_run;
mod vetting;

pub use live::{OptimizeObserver, OptimizeProgress};
pub use optimize::PlannedOptimization;
pub use outcome::{Attempt, Optimized, Outlook};
pub use search::{Conclusion, Step};
