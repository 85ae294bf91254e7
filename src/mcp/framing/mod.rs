//! How messages travel: lines on stdio, HTTP requests, and event streams. Nothing here judges a message.

pub mod events;
pub mod http;
mod input;
pub mod jsonrpc;
pub mod resume;
pub mod stdio;

pub use jsonrpc::Tap;
pub use stdio::read_frame;
