//! A server that answers from a recording.

mod answers;
mod server;

pub use answers::{Mock, MockOptions, Mode, OnMissing};
pub use server::MockServer;
