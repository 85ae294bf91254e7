//! What each agent program will do to a server, told from the server's lists alone.
//!
//! `tests/real/agent_programs/portability.rs` holds each statement against what the real program sends to a model.

mod effect;
mod naming;
mod programs;
mod survey;

pub use survey::{Portability, survey};
