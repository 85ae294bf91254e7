//! Everything needed to reach a server as one identity.

use reqwest::header::HeaderMap;
use url::Url;

use super::auth::Auth;
use super::limits::Limits;
use crate::process::Launch;
use crate::record::{Revision, Transport};

#[derive(Clone)]
pub struct Target {
    pub endpoint: Endpoint,
    /// Speak this revision and no other; `None` finds the newest that both sides know.
    pub revision: Option<Revision>,
    pub limits: Limits,
    pub roots: Vec<Root>,
}

#[derive(Clone)]
pub enum Endpoint {
    Stdio(Launch),
    Http(Remote),
}

impl Endpoint {
    /// The transport to try first.
    pub fn transport(&self) -> Transport {
        match self {
            Self::Stdio(_) => Transport::Stdio,
            Self::Http(remote) if remote.legacy_sse => Transport::Sse,
            Self::Http(_) => Transport::Http,
        }
    }

    pub fn remote(&self) -> Option<&Remote> {
        match self {
            Self::Stdio(_) => None,
            Self::Http(remote) => Some(remote),
        }
    }
}

#[derive(Clone)]
pub struct Remote {
    pub url: Url,
    pub headers: HeaderMap,
    /// Go straight to the HTTP+SSE transport of 2024-11-05.
    pub legacy_sse: bool,
    pub auth: Option<Auth>,
}

#[derive(Clone, serde::Serialize)]
pub struct Root {
    pub uri: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}
