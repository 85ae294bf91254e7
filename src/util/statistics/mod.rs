//! Rates, their 95% intervals, and tests of whether a rate has changed.

mod change;
mod rates;

pub use change::{Paired, significance, trials_to_settle};
pub use rates::{Share, kappa, mean_rate};
