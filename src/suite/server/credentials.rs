//! Who a server takes us for.

use std::collections::BTreeMap;

use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

use crate::llm;
use crate::mcp::{Auth, OAuth};
use crate::process::Launch;
use crate::suite::file::{Field, Fields, Problem};
use crate::util::{net, secrets, text};

/// The identity that brings no credentials.
pub const ANONYMOUS: &str = "anonymous";

#[derive(Clone, Default)]
pub struct Credentials {
    pub headers: HeaderMap,
    pub env: Vec<(String, String)>,
    pub auth: Option<Auth>,
    /// Its token is empty, which means none and not the server's own.
    pub has_empty_token: bool,
    /// What the server knows of the user who has them.
    pub context: Option<Value>,
}

/// As whom a case or a step runs. The default is the server file's own credentials.
#[derive(Clone, Default, PartialEq)]
pub struct Caller {
    pub identity: Option<String>,
    pub headers: Vec<(HeaderName, HeaderValue)>,
    /// Stands for the identity that declares it.
    pub context: Option<Value>,
}

impl Caller {
    pub fn named(identity: Option<String>) -> Self {
        Self { identity, ..Self::default() }
    }

    pub(in crate::suite) fn read(fields: &mut Fields) -> Option<Self> {
        let (identity, headers) = (fields.read("identity", Field::word), fields.get("headers").map(read_headers));
        let context = fields.read("user_context", Field::json_object).map(Value::from);
        if identity.is_some() && context.is_some() {
            fields.complain(
                Problem::new("`identity` and `user_context` both say who this runs as").help("keep one of them"),
            );
        }
        (identity.is_some() || headers.is_some() || context.is_some()).then(|| Self {
            identity,
            headers: headers.unwrap_or_default(),
            context,
        })
    }

    /// A step's caller within its case's. Headers with no identity at all go on top of `anonymous`.
    pub fn within(&self, case: &Self) -> Self {
        let mut caller = self.clone();
        if self.identity.is_none() {
            let inherited = case.headers.iter().filter(|(name, _)| self.headers.iter().all(|(own, _)| own != name));
            caller.headers.extend(inherited.cloned());
            caller.identity =
                case.identity.clone().or_else(|| (!caller.headers.is_empty()).then(|| ANONYMOUS.to_owned()));
        }
        caller
    }

    pub fn is_anonymous(&self) -> bool {
        self.identity.as_deref() == Some(ANONYMOUS)
    }

    pub fn label(&self) -> Option<String> {
        let identity = self.identity.clone()?;
        Some(if self.headers.is_empty() { identity } else { format!("{identity} with its own headers") })
    }
}

fn header_value(field: Field, text: &str) -> Option<HeaderValue> {
    let problem = |_| {
        field.complain(Problem::new("a header cannot hold line breaks or control characters, or any outside ASCII"))
    };
    HeaderValue::from_str(text.trim()).map_err(problem).ok()
}

fn read_headers(field: Field) -> Vec<(HeaderName, HeaderValue)> {
    let read = |(name, field): (String, Field)| {
        let value = field.text()?;
        secrets::add_named(&name, &value);
        let problem =
            |_| field.complain(Problem::new(format!("`{}` cannot be the name of a header", text::excerpt(&name, 60))));
        Some((HeaderName::try_from(name.trim()).map_err(problem).ok()?, header_value(field, &value)?))
    };
    field.entries().into_iter().filter_map(read).collect()
}

fn read_oauth(field: Field) -> Option<OAuth> {
    if !field.is_map() {
        return field.boolean()?.then(OAuth::default);
    }
    field.object("`oauth`", |fields| {
        let oauth = OAuth {
            client_id: fields.read("client_id", Field::word),
            client_secret: fields.read("client_secret", Field::word).inspect(|secret| secrets::add_token(secret)),
            scopes: fields
                .list("scopes", Field::text)
                .iter()
                .flat_map(|scopes| scopes.split_whitespace())
                .map(str::to_owned)
                .collect(),
            token_url: fields.read("token_url", |field| field.parsed(net::parse_url)),
            client_metadata_url: fields.read("client_metadata_url", Field::word),
            redirect_port: fields.read("redirect_port", |field| field.integer(1..=65535)).map(|port| port as u16),
        };
        if !field.has("client_id") && (field.has("client_secret") || field.has("token_url")) {
            fields.complain(Problem::new("`client_secret` and `token_url` need `client_id`"));
        }
        if field.has("token_url") && !field.has("client_secret") {
            fields.complain(Problem::new("`token_url` is for client credentials, which need `client_secret`"));
        }
        Some(oauth)
    })
}

impl Credentials {
    pub fn read(fields: &mut Fields) -> Self {
        let mut headers: HeaderMap = fields.get("headers").map(read_headers).unwrap_or_default().into_iter().collect();
        let token_field = fields.get("authorization_token");
        if let Some(field) = token_field {
            let written = field.text().unwrap_or_default();
            let token = written
                .trim()
                .split_once(' ')
                .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
                .map_or(written.trim(), |(_, token)| token.trim());
            if !token.is_empty() {
                secrets::add_token(token);
                headers.extend(header_value(field, &format!("Bearer {token}")).map(|value| (AUTHORIZATION, value)));
            }
        }
        let command = fields.read("token_command", Field::words).and_then(|words| Launch::of(&words));
        let command =
            command.map(|launch| Launch { inherit: crate::process::Inherit::AllExcept(llm::is_model_key), ..launch });
        let oauth = fields.read("oauth", read_oauth);
        if oauth.is_some() && command.is_some() {
            fields.complain(
                Problem::new("`oauth` and `token_command` are two ways to get a token").help("keep one of them"),
            );
        }
        Self {
            has_empty_token: token_field.is_some() && !headers.contains_key(AUTHORIZATION),
            headers,
            env: Vec::new(),
            context: None,
            auth: oauth.map(Auth::oauth).or(command.map(Auth::command)),
        }
    }

    pub fn read_identity(name: &str, field: Field, is_http: bool) -> Self {
        let mut credentials = field.object("an identity", |fields| Self {
            env: fields.get("env").map(crate::suite::service::read_env).unwrap_or_default(),
            context: fields.read("user_context", Field::json_object).map(Value::from),
            ..Self::read(fields)
        });
        credentials.auth = credentials.auth.map(|auth| auth.for_identity(name));
        let over_http = !credentials.headers.is_empty() || credentials.auth.is_some();
        if name == ANONYMOUS {
            field.complain(
                Problem::new("`anonymous` is built in, and stands for no credentials").help("choose another name"),
            );
        } else if !["authorization_token", "headers", "env", "oauth", "token_command"].iter().any(|key| field.has(key))
        {
            field.complain(Problem::new(format!("`{name}` has no credentials, so it would be no one else")));
        } else if is_http && !over_http && !credentials.env.is_empty() {
            field.complain(
                Problem::new(format!("`env` does not reach an HTTP server, so `{name}` would be no one else"))
                    .help("give it `authorization_token` or `headers`"),
            );
        } else if !is_http && over_http && credentials.env.is_empty() {
            field.complain(
                Problem::new(format!(
                    "headers and tokens do not reach a stdio server, so `{name}` would be no one else"
                ))
                .help("give it `env`"),
            );
        }
        credentials
    }

    pub fn uses_oauth(&self) -> bool {
        self.auth.as_ref().is_some_and(Auth::is_oauth)
    }

    /// Whether they fill the `Authorization` header, which a password in the address would fill too.
    pub fn authorize(&self) -> bool {
        self.auth.is_some() || self.headers.contains_key(AUTHORIZATION)
    }

    pub fn are_present(&self) -> bool {
        self.auth.is_some() || self.headers.keys().any(|name| secrets::is_secret_name(name.as_str()))
    }

    /// The server's own credentials with the caller's laid over them.
    pub fn for_caller(&self, caller: &Caller, identities: &BTreeMap<String, Self>) -> Result<Self, String> {
        let mut merged = self.clone();
        match caller.identity.as_deref() {
            None => {}
            Some(ANONYMOUS) => {
                let is_credential = |name: &HeaderName| {
                    secrets::is_secret_name(name.as_str())
                        || identities.values().any(|identity| identity.headers.contains_key(name))
                };
                merged.headers = self
                    .headers
                    .iter()
                    .filter(|(name, _)| !is_credential(name))
                    .map(|(name, value)| (name.clone(), value.clone()))
                    .collect();
                merged.auth = None;
            }
            Some(name) => {
                let known = identities.keys().map(String::as_str).chain([ANONYMOUS]);
                merged.cover(
                    identities
                        .get(name)
                        .ok_or_else(|| format!("the server has no identity `{name}`; {}", text::suggest(name, known)))?
                        .clone(),
                );
            }
        }
        merged.cover(Self { headers: caller.headers.iter().cloned().collect(), ..Self::default() });
        Ok(merged)
    }

    fn cover(&mut self, other: Self) {
        if other.auth.is_some() || other.has_empty_token || other.headers.contains_key(AUTHORIZATION) {
            self.headers.remove(AUTHORIZATION);
            self.auth = other.auth;
        }
        self.headers.extend(other.headers);
        self.env.extend(other.env);
    }
}
