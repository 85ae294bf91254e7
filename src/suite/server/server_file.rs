//! A server's settings with the names that it goes by.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::json;

use super::error::ServerError;
use super::settings::Server;
use crate::process::Launch;
use crate::record::{ServerDescription, redaction};
use crate::suite::file::{self, Field, Late, Problems, Source, Variables};
use crate::suite::launch::{PORT, inheriting_environment};
use crate::util::{net, secrets, text};

#[derive(Clone)]
pub struct ServerFile {
    /// The file's name, or the address or command.
    pub id: String,
    /// What results and steps call the server.
    pub name: String,
    pub server: Late<Server>,
    pub is_built_in: bool,
}

impl ServerFile {
    /// `saved` are the variables that the suite gives values to before the server starts.
    pub fn read(source: &Arc<Source>, variables: &Variables, saved: &[String]) -> Result<Self, Problems> {
        file::read(source, variables, |root| {
            for name in saved {
                root.declare(name);
            }
            Self::from_field(root, source.id())
        })
    }

    pub(in crate::suite) fn from_field(field: Field, id: String) -> Self {
        if field.has("command") && field.has("url") {
            field.declare(PORT);
        }
        let server = field.late(|field| field.object("a server", Server::read));
        let name = server.name.clone().unwrap_or_else(|| id.clone());
        Self {
            id,
            name,
            server,
            is_built_in: false,
        }
    }

    pub fn from_url(written: &str) -> Result<Self, ServerError> {
        Self::from_url_and_command(written, &[])
    }

    /// A server at this address, which the command starts if there is one.
    pub fn from_url_and_command(written: &str, words: &[String]) -> Result<Self, ServerError> {
        secrets::add_from_url(written);
        let url = net::parse_url(written).map_err(|cause| ServerError::BadAddress {
            written: written.to_owned(),
            cause,
        })?;
        let host_and_port = url.authority().rsplit('@').next().unwrap_or_default().to_owned();
        let mut server = Server::at(written, url);
        server.launch = Launch::of(words).map(inheriting_environment);
        Ok(Self {
            id: written.to_owned(),
            name: host_and_port,
            server: Late::fixed(server),
            is_built_in: false,
        })
    }

    /// A command that was typed where mcp-t runs gets that environment, as it would from the shell.
    pub fn from_command(words: &[String]) -> Result<Self, ServerError> {
        let launch = Launch::of(words).ok_or(ServerError::EmptyCommand)?;
        let server = Server {
            launch: Some(inheriting_environment(launch)),
            ..Server::default()
        };
        let line = text::shell_line(words.iter().map(String::as_str));
        let id = secrets::redact(&line).into_owned();
        let name = text::excerpt(without_program_folder(&id), 60);
        Ok(Self {
            id,
            name,
            server: Late::fixed(server),
            is_built_in: false,
        })
    }

    /// The settings with their defaults. Values of headers and variables are left out, since any may be secret.
    pub fn describe(&self) -> ServerDescription {
        let server = &*self.server;
        let launch = server.launch.as_ref();
        let command = if self.is_built_in {
            Some("mcp-t demo-server".to_owned())
        } else {
            launch.map(Launch::command_line)
        };
        let cwd = launch.and_then(|launch| launch.cwd.as_ref());
        let env = launch.map(|launch| &launch.env[..]).unwrap_or_default();
        let description = ServerDescription {
            name: self.name.clone(),
            description: server.description.clone(),
            transport: server.transport().word().to_owned(),
            url: server.address.clone(),
            command,
            cwd: cwd.map(|folder| folder.to_string_lossy().into_owned()),
            env: without_values(env.iter().map(|(name, _)| name.as_str())),
            headers: without_values(server.credentials.headers.keys().map(|name| name.as_str())),
            oauth: server.credentials.uses_oauth(),
            identities: server.identities.keys().cloned().collect(),
            protocol_version: server.revision.map(|revision| revision.as_str().to_owned()),
            connection_timeout: server.limits.connect.as_secs_f64(),
            tool_timeout: server.limits.idle.as_secs_f64(),
            tool_max_timeout: server.limits.total.as_secs_f64(),
            roots: server.roots.iter().map(|root| json!(root)).collect(),
            tools: server.policy.describe(),
            server_info: None,
        };
        redaction::copy(&description).expect("redaction changes only text, and leaves it text")
    }
}

/// `/usr/bin/node src/server.js` as `node src/server.js`.
fn without_program_folder(line: &str) -> &str {
    let program = line.split(' ').next().unwrap_or_default();
    match program.rfind('/') {
        Some(slash) => &line[slash + 1..],
        None => line,
    }
}

fn without_values<'a>(names: impl Iterator<Item = &'a str>) -> BTreeMap<String, String> {
    names.map(|name| (name.to_owned(), secrets::MARK.to_owned())).collect()
}
