//! Looks at a server through the calls that only read, to learn real ids, paths and choices.
//!
//! `explorer` tries each `operation` with the `candidates` that fit its parameters, and `harvest` finds more of them
//! in each `reply`.

pub mod candidates;
mod explorer;
mod findings;
pub mod harvest;
pub mod hints;
pub mod names;
mod operation;
mod prober;
mod reply;
mod slot;
mod values;

pub use explorer::explore;
pub use findings::{Findings, Observation, Obstacle};
pub use operation::{Operation, Subject};
pub use prober::{Calls, Prober};
pub use reply::{RefusalKind, Reply};
pub use slot::Slot;
pub use values::Origin;
