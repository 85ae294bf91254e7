//! What an agent gets in place of a server: an MCP endpoint on loopback that hands each call to the gateway.

mod listener;
mod serving;
mod stdio;

pub use listener::Request;
pub use serving::Relay;
pub use stdio::{serve_as_stdio_relay, stdio_server};
