//! Cases that make records, read them back, change them and delete them.
//!
//! A `script` is written while its calls are made. `kind` says which parameters take which records, `making` and
//! `changing` add the steps that write, `sighting` and `checking` those that read back, and `doubts` tells a fault of
//! the server from a change that merely cannot be seen.

mod cases;
mod changing;
mod checking;
mod doubts;
mod ids;
mod kind;
mod making;
mod negotiation;
mod neighbours;
mod order;
mod outlines;
mod record;
mod script;
mod sighting;
mod sql;
mod values;

pub use cases::{Written, draft};
