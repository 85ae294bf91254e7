//! Talking to a server: processes, transports, protocol revisions.
//!
//! Replies stay raw JSON all the way up. A tester has to see what the server really sent, and one
//! malformed tool must not hide the rest.

mod auth;
mod client;
mod clock;
mod desktop;
pub mod effect;
mod error;
mod handshake;
mod headers;
mod http;
mod inbox;
pub mod paging;
mod relay;
mod resume;
mod schema;
mod sse;
mod stdio;
mod target;
pub mod task;
mod tool;
mod uri_template;
mod wire;

pub use auth::{Auth, Login, OAuth, finish_renewals};
pub use client::{Client, Listing, MAX_PAGES};
pub use clock::ServerClock;
pub use desktop::{open_in_browser, run_browser_helper};
pub use error::{McpError, RpcError};
pub use handshake::{ClientCapabilities, Memory};
pub use headers::{Mirrored, for_request as headers_for_request, mirrored_in};
pub use http::Caller as HttpCaller;
pub use inbox::{Notice, Tap};
pub use relay::{read_frame, relay};
pub use resume::SHORTEST_RETRY;
pub use schema::{Misfit, Types, check_content};
pub use sse::{Events, NOT_UTF8};
pub use target::{Endpoint, Limits, Remote, Root, Target};
pub use tool::Tool;
pub use uri_template::{UriTemplate, uri_of_arguments};
pub use wire::{NoRequestHandler, ServerRequestHandler};

pub use crate::process::{Orphans, allow_open_files};

/// The largest message that is read from a server.
pub const MAX_FRAME_BYTES: usize = 64 << 20;
