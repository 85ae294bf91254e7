//! Rates, their 95% intervals, and tests of whether a rate has changed.

mod change;
mod gain;
mod rates;

pub use change::{Paired, significance, trials_to_settle};
pub use gain::{FEWEST_CASES, Gain, Pairs, cases_to_show};
pub use rates::{Share, kappa, mean_rate};
