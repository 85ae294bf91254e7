//! Which suites of a run may be under way at the same time.
//!
//! A server's state cannot be seen from outside, so suites that may reach the same state take turns in file order,
//! unless both say that they are `independent` or both are shown to only read.

mod footprint;
mod reading;
mod resource;
mod turns;

pub(super) use turns::Turns;
