//! Verbatim connections to the server of a pool, for the checks and for a suite's own frames.

mod identity;
mod negotiation;
mod target;

pub use identity::ProbeIdentity;
pub use negotiation::Negotiation;
pub use target::{KnockError, ProbeTarget};
