//! Everything needed to reach a server as one identity.

use std::path::PathBuf;
use std::time::Duration;

use reqwest::header::HeaderMap;
use url::Url;

use super::{Auth, Revision};
use crate::{secrets, text};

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

#[derive(Clone, Default)]
pub struct Launch {
    pub program: String,
    pub arguments: Vec<String>,
    pub env: Vec<(String, String)>,
    pub cwd: Option<PathBuf>,
    pub inherit: Inherit,
}

impl Launch {
    pub fn of(words: &[String]) -> Option<Self> {
        secrets::add_from_arguments(words);
        let (program, arguments) = words.split_first()?;
        Some(Self { program: program.clone(), arguments: arguments.to_vec(), ..Self::default() })
    }

    pub fn command_line(&self) -> String {
        text::shell_line(std::iter::once(&self.program).chain(&self.arguments).map(String::as_str))
    }
}

/// Which of our environment variables a process gets.
#[derive(Clone, Copy, Default)]
pub enum Inherit {
    /// What programs need in order to start at all.
    #[default]
    Basics,
    AllExcept(fn(&str) -> bool),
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
