//! The client of runs and of the toolbox. It forgives what it can, and notes what it forgave as a warning.

mod client;
mod clock;
mod handler;
mod handshake;
mod http;
mod inbox;
mod last_reply;
mod message;
mod oddity;
mod rpc;
mod sse;
mod stdio;
mod tasks;

pub use client::Client;
pub use handler::{ClientCapabilities, Frame, NoRequestHandler, Notice, ServerRequestHandler};
pub use handshake::Memory;
pub use last_reply::LastReply;
