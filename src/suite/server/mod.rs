//! A server file, or a server given as an address or a command.

mod claims;
mod credentials;

use std::collections::BTreeMap;
use std::sync::Arc;

use claims::Claims;
use credentials::Credentials;
pub use credentials::{ANONYMOUS, Caller};
use serde_json::{Value, json};
use url::Url;

use super::file::{Field, Fields, Late, Problem, Problems, Source, Variables};
use super::{ToolPolicy, file};
use crate::llm;
use crate::mcp::{Auth, Endpoint, Limits, OAuth, Remote, Root, Target};
use crate::process::{Inherit, Launch};
use crate::util::{net, secrets, text};

/// A free port, in a file that starts something which listens.
pub const PORT: &str = "PORT";

#[derive(Clone)]
pub struct ServerFile {
    /// The file's name, or the address or command.
    pub id: String,
    /// What results and steps call the server.
    pub name: String,
    pub server: Late<Server>,
    pub is_built_in: bool,
}

#[derive(Default)]
pub struct Server {
    name: Option<String>,
    description: Option<String>,
    pub launch: Option<Launch>,
    /// The `url` as written, which is there even while its port is not.
    address: Option<String>,
    pub url: Option<Url>,
    legacy_sse: bool,
    credentials: Credentials,
    identities: BTreeMap<String, Credentials>,
    pub revision: Option<crate::record::Revision>,
    pub limits: Limits,
    pub roots: Vec<Root>,
    pub policy: ToolPolicy,
    pub claims: Claims,
}

impl ServerFile {
    /// `saved` are the variables that the suite gives values to before the server starts.
    pub fn read(source: &Arc<Source>, variables: &Variables, saved: &[String]) -> Result<Self, Problems> {
        file::read(source, variables, |root| {
            saved.iter().for_each(|name| root.declare(name));
            Self::from_field(root, source.id())
        })
    }

    pub(super) fn from_field(field: Field, id: String) -> Self {
        if field.has("command") && field.has("url") {
            field.declare(PORT);
        }
        let server = field.late(|field| field.object("a server", Server::read));
        Self { name: server.name.clone().unwrap_or_else(|| id.clone()), id, server, is_built_in: false }
    }

    pub fn from_url(written: &str) -> Result<Self, String> {
        secrets::add_from_url(written);
        let url = net::parse_url(written).map_err(|why| format!("`{written}` is not a usable address: {why}"))?;
        let name = url.authority().rsplit('@').next().unwrap_or_default().to_owned();
        let auth = Some(Auth::oauth(OAuth::default())).filter(|auth| auth.has_stored_login(&url));
        let credentials = Credentials { auth, ..Credentials::default() };
        let server = Server { address: Some(written.to_owned()), url: Some(url), credentials, ..Server::default() };
        Ok(Self { id: written.to_owned(), name, server: Late::fixed(server), is_built_in: false })
    }

    /// A command that was typed where mcp-t runs gets that environment, as it would from the shell.
    pub fn from_command(words: &[String]) -> Result<Self, String> {
        let launch = Launch {
            inherit: Inherit::AllExcept(llm::is_model_key),
            ..Launch::of(words).ok_or("the server's command is empty")?
        };
        let id = secrets::redact(&text::shell_line(words.iter().map(String::as_str))).into_owned();
        Ok(Self {
            name: text::excerpt(
                id.split_once(' ')
                    .map_or(&*id, |(program, _)| program)
                    .rfind('/')
                    .map_or(&id, |slash| &id[slash + 1..]),
                60,
            ),
            id,
            server: Late::fixed(Server { launch: Some(launch), ..Server::default() }),
            is_built_in: false,
        })
    }

    /// A server at this address, which the command starts if there is one.
    pub fn from_url_and_command(written: &str, words: &[String]) -> Result<Self, String> {
        let file = Self::from_url(written)?;
        let launch =
            Launch::of(words).map(|launch| Launch { inherit: Inherit::AllExcept(llm::is_model_key), ..launch });
        let (address, url, credentials) =
            (file.server.address.clone(), file.server.url.clone(), file.server.credentials.clone());
        Ok(Self { server: Late::fixed(Server { launch, address, url, credentials, ..Server::default() }), ..file })
    }

    /// The settings with their defaults. Values of headers and variables are left out, since any may be secret.
    pub fn describe(&self) -> Value {
        let server = &*self.server;
        let launch = server.launch.as_ref();
        let names = |names: &crate::expect::ToolNames| names.written().map(str::to_owned).collect::<Vec<_>>();
        let ToolPolicy { allow, deny, read_only, writes, destructive, include, exclude } = &server.policy;
        let mut tools = json!({"allow": names(allow), "deny": names(deny), "read_only": names(read_only), "writes": names(writes), "destructive": names(destructive), "include": names(include), "exclude": names(exclude)});
        let mut described = json!({
            "name": self.name,
            "description": server.description,
            "transport": if server.legacy_sse { "sse" } else if server.is_http() { "http" } else { "stdio" },
            "url": server.address,
            "command": if self.is_built_in { Some("mcp-t demo-server".to_owned()) } else { launch.map(Launch::command_line) },
            "cwd": launch.and_then(|launch| launch.cwd.as_ref()),
            "env": launch.into_iter().flat_map(|launch| &launch.env).map(|(name, _)| (name.clone(), secrets::MARK)).collect::<Value>(),
            "headers": server.credentials.headers.keys().map(|name| (name.as_str(), secrets::MARK)).collect::<Value>(),
            "oauth": server.credentials.uses_oauth(),
            "identities": server.identities.keys().collect::<Vec<_>>(),
            "protocol_version": server.revision.map(crate::record::Revision::as_str),
            "connection_timeout": server.limits.connect.as_secs_f64(),
            "tool_timeout": server.limits.idle.as_secs_f64(),
            "tool_max_timeout": server.limits.total.as_secs_f64(),
            "roots": server.roots,
        });
        let is_set = |_: &String, value: &mut Value| {
            !(value.is_null() || *value == json!([]) || *value == json!({}) || *value == false)
        };
        tools.as_object_mut().into_iter().for_each(|fields| fields.retain(is_set));
        described["tools"] = tools;
        described.as_object_mut().into_iter().for_each(|fields| fields.retain(is_set));
        secrets::redacted_document(described)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Transport {
    Http,
    Stdio,
    Sse,
}

impl Server {
    fn read(fields: &mut Fields) -> Self {
        fields.file_header();
        fields.ignore(&["tool_configuration"]);
        super::whole::read_redactions(fields);
        let transports = [
            ("http", Transport::Http),
            ("stdio", Transport::Stdio),
            ("sse", Transport::Sse),
            ("streamable_http", Transport::Http),
            ("url", Transport::Http),
        ];
        let [transport, kind] = ["transport", "type"].map(|key| fields.read(key, |field| field.choice(&transports)));
        let transport = transport.or(kind);
        let (has_command, url) =
            (fields.get("command").is_some(), fields.get("url").filter(|_| transport != Some(Transport::Stdio)));
        match transport {
            Some(Transport::Stdio) if !has_command => fields.complain(Problem::new("a stdio server needs `command`")),
            Some(Transport::Http | Transport::Sse) if url.is_none() => fields.complain(
                Problem::new("an HTTP server needs `url`")
                    .help("for a command that speaks stdio, write `transport: stdio`"),
            ),
            None if !has_command && url.is_none() => {
                fields.complain_if_sound(Problem::new("a server needs `command` or `url`"))
            }
            _ => {}
        }
        let address = url.and_then(Field::word).inspect(|address| secrets::add_from_url(address));
        let mut limits = Limits::default();
        limits.connect = fields.read("connection_timeout", Field::duration).unwrap_or(limits.connect);
        if let Some(idle) = fields.read("tool_timeout", Field::duration) {
            limits.idle = idle;
            limits.is_idle_chosen = true;
        }
        limits.total = fields.read("tool_max_timeout", Field::duration).unwrap_or(limits.idle * 10);
        let identities = fields.get("identities").map(Field::entries).unwrap_or_default();
        Self {
            name: fields.read("name", Field::word),
            description: fields.read("description", Field::text),
            launch: super::service::read_launch(fields, "command").map(|launch| {
                match fields.read("inherit_env", Field::boolean) {
                    Some(true) => Launch { inherit: Inherit::AllExcept(llm::is_model_key), ..launch },
                    _ => launch,
                }
            }),
            url: url.filter(|_| address.is_some()).and_then(|url| url.parsed(net::parse_url)),
            legacy_sse: transport == Some(Transport::Sse),
            credentials: Credentials::read(fields),
            identities: identities
                .into_iter()
                .map(|(name, field)| (name.clone(), Credentials::read_identity(&name, field, url.is_some())))
                .collect(),
            revision: fields.read("protocol_version", |field| field.parsed(str::parse)),
            roots: fields.list("roots", read_root),
            policy: fields.get("tools").map(ToolPolicy::read).unwrap_or_default(),
            claims: fields.get("security").map(Claims::read).unwrap_or_default(),
            address,
            limits,
        }
    }

    pub fn is_http(&self) -> bool {
        self.address.is_some()
    }

    /// Whether mcp-t starts this server on a port that only one process can have.
    pub fn has_fixed_port(&self) -> bool {
        self.launch.is_some() && self.url.is_some()
    }

    pub fn identities(&self) -> impl Iterator<Item = &str> {
        self.identities.keys().map(String::as_str).chain([ANONYMOUS])
    }

    pub fn identity_with(&self, context: &Value) -> Option<&str> {
        let declares =
            |own: &Credentials| own.context.as_ref().is_some_and(|own| crate::util::json::equal(own, context));
        self.identities.iter().find(|(_, own)| declares(own)).map(|(name, _)| name.as_str())
    }

    /// How to reach the server as `caller`.
    pub fn target(&self, caller: &Caller) -> Result<Target, String> {
        let credentials = self.credentials.for_caller(caller, &self.identities)?;
        let endpoint = match (&self.url, &self.launch) {
            (Some(url), _) => Endpoint::Http(Remote {
                url: if caller.is_anonymous() || credentials.authorize() { without_user(url) } else { url.clone() },
                headers: credentials.headers,
                legacy_sse: self.legacy_sse,
                auth: credentials.auth,
            }),
            (None, _) if !caller.headers.is_empty() => {
                return Err("`headers` need an HTTP server, and this one speaks stdio".to_owned());
            }
            (None, Some(launch)) => {
                let kept =
                    launch.env.iter().filter(|(name, _)| !(caller.is_anonymous() && secrets::is_secret_name(name)));
                Endpoint::Stdio(Launch { env: kept.cloned().chain(credentials.env).collect(), ..launch.clone() })
            }
            (None, None) => return Err("the server has neither a command nor an address".to_owned()),
        };
        Ok(Target { endpoint, revision: self.revision, limits: self.limits, roots: self.roots.clone() })
    }

    pub fn uses_oauth(&self, caller: &Caller) -> bool {
        self.credentials.for_caller(caller, &self.identities).is_ok_and(|credentials| credentials.uses_oauth())
    }

    /// Whether `caller` brings anything that an HTTP server could take for a credential.
    pub fn has_credentials(&self, caller: &Caller) -> bool {
        let in_address = self.url.as_ref().is_some_and(|url| {
            !url.username().is_empty() || url.query_pairs().any(|(name, _)| secrets::is_secret_name(&name))
        });
        in_address
            || self.credentials.for_caller(caller, &self.identities).is_ok_and(|credentials| credentials.are_present())
    }
}

fn without_user(url: &Url) -> Url {
    let mut url = url.clone();
    let _ = (url.set_username(""), url.set_password(None));
    url
}

fn read_root(field: Field) -> Option<Root> {
    let uri = |field: Field| {
        field.parsed(|written| match written.contains("://") {
            true => Url::parse(written).map_err(|error| error.to_string()),
            false => std::path::absolute(written)
                .ok()
                .and_then(|path| Url::from_file_path(path).ok())
                .ok_or("write a folder or a file:// address".to_owned()),
        })
    };
    if !field.is_map() {
        return Some(Root { uri: uri(field)?.into(), name: None });
    }
    field.object("a root", |fields| {
        let name = fields.read("name", Field::word);
        Some(Root { uri: fields.require("uri").and_then(uri)?.into(), name })
    })
}
