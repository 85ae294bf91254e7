//! What a server file says: how to reach the server, as whom, and within which limits.

use std::collections::BTreeMap;

use serde_json::Value;
use url::Url;

use super::caller::{ANONYMOUS, Caller};
use super::claims::Claims;
use super::credentials::Credentials;
use super::error::TargetError;
use crate::mcp::{Auth, Endpoint, Limits, OAuth, Remote, Root, Target};
use crate::process::Launch;
use crate::record::Revision;
use crate::suite::file::{Field, Fields, Problem};
use crate::suite::launch::{inheriting_environment, read_launch};
use crate::suite::policy::ToolPolicy;
use crate::suite::redactions::learn_redactions;
use crate::util::{json, net, secrets};

#[derive(Default)]
pub struct Server {
    pub(super) name: Option<String>,
    pub(super) description: Option<String>,
    pub launch: Option<Launch>,
    /// The `url` as written, which is there even while its port is not.
    pub(super) address: Option<String>,
    pub url: Option<Url>,
    pub(super) legacy_sse: bool,
    pub(super) credentials: Credentials,
    pub(super) identities: BTreeMap<String, Credentials>,
    pub revision: Option<Revision>,
    pub limits: Limits,
    pub roots: Vec<Root>,
    pub policy: ToolPolicy,
    pub claims: Claims,
}

#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Transport {
    Http,
    Stdio,
    Sse,
}

impl Transport {
    const SPELLINGS: [(&str, Self); 5] = [
        ("http", Self::Http),
        ("stdio", Self::Stdio),
        ("sse", Self::Sse),
        ("streamable_http", Self::Http),
        ("url", Self::Http),
    ];

    pub(super) fn word(self) -> &'static str {
        self.into()
    }

    /// Reads `transport`, which some files call `type`.
    fn read(fields: &mut Fields) -> Option<Self> {
        let transport = fields.read("transport", |field| field.choice(&Self::SPELLINGS));
        let synonym = fields.read("type", |field| field.choice(&Self::SPELLINGS));
        transport.or(synonym)
    }
}

impl Server {
    /// A server of which only the address is known. It uses OAuth if the user has logged in there.
    pub(super) fn at(written: &str, url: Url) -> Self {
        let oauth = Auth::oauth(OAuth::default());
        let auth = oauth.has_stored_login(&url).then_some(oauth);
        let credentials = Credentials {
            auth,
            ..Credentials::default()
        };
        Self {
            address: Some(written.to_owned()),
            url: Some(url),
            credentials,
            ..Self::default()
        }
    }

    pub(super) fn read(fields: &mut Fields) -> Self {
        fields.file_header();
        fields.ignore(&["tool_configuration"]);
        learn_redactions(fields);
        let transport = Transport::read(fields);
        let url_field = read_url_field(fields, transport);
        let address = url_field.and_then(Field::word);
        let mut url = None;
        if let (Some(field), Some(address)) = (url_field, &address) {
            secrets::add_from_url(address);
            url = field.parsed(net::parse_url);
        }
        let limits = read_limits(fields);
        let identities = fields.entries("identities");
        Self {
            name: fields.read("name", Field::word),
            description: fields.read("description", Field::text),
            launch: read_command(fields),
            legacy_sse: transport == Some(Transport::Sse),
            credentials: Credentials::read(fields),
            identities: read_identities(identities, url_field.is_some()),
            revision: fields.read("protocol_version", |field| field.parsed(str::parse::<Revision>)),
            roots: fields.list("roots", read_root),
            policy: fields.get("tools").map(ToolPolicy::read).unwrap_or_default(),
            claims: fields.get("security").map(Claims::read).unwrap_or_default(),
            address,
            url,
            limits,
        }
    }

    pub(super) fn transport(&self) -> Transport {
        if self.legacy_sse {
            Transport::Sse
        } else if self.is_http() {
            Transport::Http
        } else {
            Transport::Stdio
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

    /// The identity whose `user_context` this is.
    pub fn identity_with(&self, context: &Value) -> Option<&str> {
        let declares = |own: &Credentials| own.context.as_ref().is_some_and(|own| json::equal(own, context));
        let (name, _) = self.identities.iter().find(|(_, credentials)| declares(credentials))?;
        Some(name)
    }

    /// How to reach the server as `caller`.
    pub fn target(&self, caller: &Caller) -> Result<Target, TargetError> {
        Ok(Target {
            endpoint: self.endpoint(caller)?,
            revision: self.revision,
            limits: self.limits,
            roots: self.roots.clone(),
        })
    }

    fn endpoint(&self, caller: &Caller) -> Result<Endpoint, TargetError> {
        let credentials = self.credentials_of(caller)?;
        if let Some(url) = &self.url {
            let replaces_user = caller.is_anonymous() || credentials.fill_authorization_header();
            return Ok(Endpoint::Http(Remote {
                url: if replaces_user { without_user(url) } else { url.clone() },
                headers: credentials.headers,
                legacy_sse: self.legacy_sse,
                auth: credentials.auth,
            }));
        }
        if !caller.headers.is_empty() {
            return Err(TargetError::HeadersOverStdio);
        }
        let mut launch = self.launch.clone().ok_or(TargetError::NoEndpoint)?;
        if caller.is_anonymous() {
            launch.env.retain(|(name, _)| !secrets::is_secret_name(name));
        }
        launch.env.extend(credentials.env);
        Ok(Endpoint::Stdio(launch))
    }

    fn credentials_of(&self, caller: &Caller) -> Result<Credentials, TargetError> {
        self.credentials.for_caller(caller, &self.identities)
    }

    pub fn uses_oauth(&self, caller: &Caller) -> bool {
        self.credentials_of(caller)
            .is_ok_and(|credentials| credentials.uses_oauth())
    }

    /// Whether `caller` brings anything that an HTTP server could take for a credential.
    pub fn has_credentials(&self, caller: &Caller) -> bool {
        self.url.as_ref().is_some_and(holds_credentials)
            || self
                .credentials_of(caller)
                .is_ok_and(|credentials| credentials.are_present())
    }
}

fn holds_credentials(url: &Url) -> bool {
    !url.username().is_empty() || url.query_pairs().any(|(name, _)| secrets::is_secret_name(&name))
}

fn without_user(url: &Url) -> Url {
    let mut url = url.clone();
    // These fail only for addresses without a host, which HTTP ones are not.
    let _ = url.set_username("");
    let _ = url.set_password(None);
    url
}

/// The `url`, unless the server speaks stdio. Reports a file that lacks what its transport needs.
fn read_url_field<'a>(fields: &mut Fields<'a>, transport: Option<Transport>) -> Option<Field<'a>> {
    let has_command = fields.get("command").is_some();
    let url = fields.get("url");
    match transport {
        Some(Transport::Stdio) => {
            if !has_command {
                fields.complain(Problem::new("a stdio server needs `command`"));
            }
            return None;
        }
        Some(Transport::Http | Transport::Sse) if url.is_none() => fields.complain(
            Problem::new("an HTTP server needs `url`")
                .help("for a command that speaks stdio, write `transport: stdio`"),
        ),
        None if !has_command && url.is_none() => {
            fields.complain_if_sound(Problem::new("a server needs `command` or `url`"));
        }
        _ => {}
    }
    url
}

fn read_command(fields: &mut Fields) -> Option<Launch> {
    let launch = read_launch(fields, "command")?;
    Some(if fields.flag("inherit_env") {
        inheriting_environment(launch)
    } else {
        launch
    })
}

fn read_limits(fields: &mut Fields) -> Limits {
    let mut limits = Limits::default();
    limits.connect = fields
        .read("connection_timeout", Field::duration)
        .unwrap_or(limits.connect);
    if let Some(idle) = fields.read("tool_timeout", Field::duration) {
        limits.idle = idle;
        limits.is_idle_chosen = true;
    }
    limits.total = fields
        .read("tool_max_timeout", Field::duration)
        .unwrap_or(limits.idle * 10);
    limits
}

fn read_identities(entries: Vec<(String, Field)>, is_http: bool) -> BTreeMap<String, Credentials> {
    let mut identities = BTreeMap::new();
    for (name, field) in entries {
        let credentials = Credentials::read_identity(&name, field, is_http);
        identities.insert(name, credentials);
    }
    identities
}

fn read_root(field: Field) -> Option<Root> {
    if !field.is_map() {
        return Some(Root {
            uri: read_root_uri(field)?.into(),
            name: None,
        });
    }
    field.object("a root", |fields| {
        let name = fields.read("name", Field::word);
        let uri = read_root_uri(fields.require("uri")?)?;
        Some(Root { uri: uri.into(), name })
    })
}

fn read_root_uri(field: Field) -> Option<Url> {
    if field.text()?.contains("://") {
        return field.parsed(Url::parse);
    }
    field.parsed_or("write a folder or a file:// address", |folder| {
        Url::from_file_path(std::path::absolute(folder).ok()?).ok()
    })
}
