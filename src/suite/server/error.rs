//! Why a server cannot be described or addressed.

use crate::util::net::UrlError;
use crate::util::{UserError, text};

/// An address or a command that stands for no server.
#[derive(Debug, thiserror::Error)]
pub enum ServerError {
    #[error("`{written}` is not a usable address: {cause}")]
    BadAddress { written: String, cause: UrlError },
    #[error("the server's command is empty")]
    EmptyCommand,
}

/// A server that cannot be reached as some caller.
#[derive(Clone, Debug, thiserror::Error)]
pub enum TargetError {
    #[error("the server has no identity `{name}`; {}", text::suggest(name, known.iter().map(String::as_str)))]
    UnknownIdentity { name: String, known: Vec<String> },
    #[error("`headers` need an HTTP server, and this one speaks stdio")]
    HeadersOverStdio,
    #[error("the server has neither a command nor an address")]
    NoEndpoint,
}

impl UserError for ServerError {}
impl UserError for TargetError {}
