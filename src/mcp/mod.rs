//! Talking to a server.
//!
//! `framing` moves messages over stdio and HTTP, and `session` holds what both sides have agreed. Two policies stand
//! on them: `tolerant` forgives what it can so that a run goes on, and `verbatim` repairs nothing, for the checks.
//!
//! Replies stay raw JSON all the way up. A tester has to see what the server really sent, and one
//! malformed tool must not hide the rest.

mod auth;
mod desktop;
mod discovery;
pub mod effect;
mod error;
mod framing;
mod headers;
mod limits;
mod listing;
mod schema;
mod session;
mod target;
pub mod task;
mod tolerant;
mod tool;
mod uri_template;
pub mod verbatim;

pub use auth::{Auth, Login, OAuth, finish_renewals};
pub use desktop::{open_in_browser, run_browser_helper};
pub use discovery::{DISCOVERY_SILENCE, Discovery, ServerInfo};
pub use error::{McpError, RpcError, Timeout, Unreachable};
pub use framing::{Tap, read_frame};
pub use headers::mirrored_in;
pub use limits::{Limits, MAX_PAGES};
pub use listing::Listing;
pub use schema::{Misfit, Types, check_content};
pub use target::{Endpoint, Remote, Root, Target};
pub use tolerant::{
    Client, ClientCapabilities, Frame, LastReply, Memory, NoRequestHandler, Notice, ServerRequestHandler,
};
pub use tool::Tool;
pub use uri_template::{UriTemplate, uri_of_arguments};
pub use verbatim::relay;
