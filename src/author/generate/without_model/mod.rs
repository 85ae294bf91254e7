//! Cases of plain steps, from what a server answers.
//!
//! `drafter` has the order of work. `reads` and `filters` use the data that is there, `writes` makes its own, and
//! `proving` runs every draft before it is kept.

mod drafter;
mod expectation;
mod filters;
mod narrowing;
mod proving;
mod reads;
mod step;
mod unproven;
mod variants;
mod writes;

pub use drafter::draft;
