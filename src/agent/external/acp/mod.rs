//! A client of the Agent Client Protocol, version 1.

mod connection;
mod conversation;
mod tokens;

pub use connection::Connection;
pub use conversation::AcpConversation;
