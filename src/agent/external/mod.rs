//! Agents that are other people's programs: those that speak the Agent Client Protocol, and a user's own.
//!
//! Such an agent never gets the server. It gets the `relay`, which hands each call to the gateway.

mod acp;
mod agent;
mod conversation;
mod error;
mod lookup;
mod own;
mod profile;
mod program;
mod relay;
mod speech;
mod template;
mod workspace;

pub use agent::ExternalAgent;
pub use relay::serve_as_stdio_relay;
