//! The users that a scan can play.

use reqwest::header::HeaderMap;

use crate::checks::security::scan::Scan;
use crate::mcp::Endpoint;
use crate::servers::ProbeIdentity;
use crate::suite::{ANONYMOUS, Server};

pub struct User {
    /// How messages name it.
    pub label: String,
    pub identity: ProbeIdentity,
}

impl User {
    pub fn new(label: impl Into<String>, identity: ProbeIdentity) -> Self {
        Self {
            label: label.into(),
            identity,
        }
    }
}

/// The identities in the server's file, or the one there and the file's own credentials.
pub fn users(scan: &Scan) -> Vec<User> {
    let server = &scan.target.server;
    let names = server.identities().filter(|name| *name != ANONYMOUS);
    let mut users: Vec<User> = names
        .map(|name| User::new(format!("`{name}`"), ProbeIdentity::named(name)))
        .collect();
    let default = ProbeIdentity::default();
    if let [only] = &users[..]
        && server.has_credentials(&default.caller)
        && !are_the_same(server, &only.identity, &default)
    {
        users.push(User::new("the default identity", default));
    }
    users
}

fn are_the_same(server: &Server, one: &ProbeIdentity, other: &ProbeIdentity) -> bool {
    let headers = fixed_headers(server, one);
    headers.is_some() && headers == fixed_headers(server, other)
}

/// The headers of an identity that gets no token from elsewhere.
fn fixed_headers(server: &Server, identity: &ProbeIdentity) -> Option<HeaderMap> {
    match server.target(&identity.caller).ok()?.endpoint {
        Endpoint::Http(remote) if remote.auth.is_none() => Some(remote.headers),
        _ => None,
    }
}
