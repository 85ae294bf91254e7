//! Everything needed to reach a server as one identity.

use std::time::Duration;

use reqwest::header::HeaderMap;
use url::Url;

use super::Auth;
use crate::process::Launch;
use crate::record::Revision;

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

#[derive(Clone)]
pub struct Remote {
    pub url: Url,
    pub headers: HeaderMap,
    /// Go straight to the HTTP+SSE transport of 2024-11-05.
    pub legacy_sse: bool,
    pub auth: Option<Auth>,
}

#[derive(Clone, Copy)]
pub struct Limits {
    pub connect: Duration,
    /// How long a request may go without a reply or progress.
    pub idle: Duration,
    /// Whether the user chose `idle`. If not, probes wait less.
    pub is_idle_chosen: bool,
    /// How long a request may take, however much progress it reports.
    pub total: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            connect: Duration::from_secs(30),
            idle: Duration::from_secs(60),
            is_idle_chosen: false,
            total: Duration::from_secs(600),
        }
    }
}

#[derive(Clone, serde::Serialize)]
pub struct Root {
    pub uri: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}
