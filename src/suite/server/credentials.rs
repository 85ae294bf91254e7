//! What tells a server who we are: headers, tokens, OAuth and variables.

use std::collections::BTreeMap;

use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use serde_json::Value;

use super::caller::{ANONYMOUS, Caller};
use super::error::TargetError;
use super::headers::{header_value, read_headers};
use crate::mcp::{Auth, OAuth};
use crate::process::Launch;
use crate::suite::file::{Field, Fields, Problem};
use crate::suite::launch::{inheriting_environment, read_env};
use crate::util::{net, secrets};

/// An identity needs one of these.
const CREDENTIAL_KEYS: [&str; 5] = ["authorization_token", "headers", "env", "oauth", "token_command"];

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

impl Credentials {
    pub fn read(fields: &mut Fields) -> Self {
        let mut headers: HeaderMap = fields
            .get("headers")
            .map(read_headers)
            .unwrap_or_default()
            .into_iter()
            .collect();
        let token_field = fields.get("authorization_token");
        if let Some(bearer) = token_field.and_then(read_bearer_header) {
            headers.append(AUTHORIZATION, bearer);
        }
        let command = fields
            .read("token_command", Field::words)
            .and_then(|words| Launch::of(&words));
        let oauth = fields.read("oauth", read_oauth);
        if oauth.is_some() && command.is_some() {
            fields.complain(
                Problem::new("`oauth` and `token_command` are two ways to get a token").help("keep one of them"),
            );
        }
        let auth = match oauth {
            Some(oauth) => Some(Auth::oauth(oauth)),
            None => command.map(inheriting_environment).map(Auth::command),
        };
        let has_empty_token = token_field.is_some() && !headers.contains_key(AUTHORIZATION);
        Self {
            headers,
            env: Vec::new(),
            auth,
            has_empty_token,
            context: None,
        }
    }

    pub fn read_identity(name: &str, field: Field, is_http: bool) -> Self {
        let mut credentials = field.object("an identity", |fields| Self {
            env: fields.get("env").map(read_env).unwrap_or_default(),
            context: fields.read("user_context", Field::json_object).map(Value::from),
            ..Self::read(fields)
        });
        credentials.auth = credentials.auth.map(|auth| auth.for_identity(name));
        if let Some(problem) = credentials.identity_problem(name, field, is_http) {
            field.complain(problem);
        }
        credentials
    }

    /// Why the server could not tell this identity from the others.
    fn identity_problem(&self, name: &str, field: Field, is_http: bool) -> Option<Problem> {
        let reaches_http = !self.headers.is_empty() || self.auth.is_some();
        let reaches_stdio = !self.env.is_empty();
        if name == ANONYMOUS {
            Some(Problem::new("`anonymous` is built in, and stands for no credentials").help("choose another name"))
        } else if !CREDENTIAL_KEYS.iter().any(|key| field.has(key)) {
            Some(Problem::new(format!(
                "`{name}` has no credentials, so it would be no one else"
            )))
        } else if is_http && reaches_stdio && !reaches_http {
            let message = format!("`env` does not reach an HTTP server, so `{name}` would be no one else");
            Some(Problem::new(message).help("give it `authorization_token` or `headers`"))
        } else if !is_http && reaches_http && !reaches_stdio {
            let message = format!("headers and tokens do not reach a stdio server, so `{name}` would be no one else");
            Some(Problem::new(message).help("give it `env`"))
        } else {
            None
        }
    }

    pub fn uses_oauth(&self) -> bool {
        self.auth.as_ref().is_some_and(Auth::is_oauth)
    }

    /// A password in the address would fill that header too, and so has to go.
    pub fn fill_authorization_header(&self) -> bool {
        self.auth.is_some() || self.headers.contains_key(AUTHORIZATION)
    }

    pub fn are_present(&self) -> bool {
        self.auth.is_some() || self.headers.keys().any(|name| secrets::is_secret_name(name.as_str()))
    }

    /// The server's own credentials with the caller's laid over them.
    pub fn for_caller(&self, caller: &Caller, identities: &BTreeMap<String, Self>) -> Result<Self, TargetError> {
        let mut merged = self.clone();
        match caller.identity.as_deref() {
            None => {}
            Some(ANONYMOUS) => {
                merged.headers = self.headers_for_anyone(identities);
                merged.auth = None;
            }
            Some(name) => {
                let Some(identity) = identities.get(name) else {
                    let known = identities.keys().cloned().chain([ANONYMOUS.to_owned()]).collect();
                    return Err(TargetError::UnknownIdentity {
                        name: name.to_owned(),
                        known,
                    });
                };
                merged.overlay(identity.clone());
            }
        }
        merged.overlay(Self {
            headers: caller.headers.iter().cloned().collect(),
            ..Self::default()
        });
        Ok(merged)
    }

    /// The headers that neither sound secret nor tell one identity from another.
    fn headers_for_anyone(&self, identities: &BTreeMap<String, Self>) -> HeaderMap {
        let mut kept = HeaderMap::new();
        for (name, value) in &self.headers {
            let is_personal = identities.values().any(|identity| identity.headers.contains_key(name));
            if !is_personal && !secrets::is_secret_name(name.as_str()) {
                kept.append(name.clone(), value.clone());
            }
        }
        kept
    }

    fn overlay(&mut self, other: Self) {
        if other.auth.is_some() || other.has_empty_token || other.headers.contains_key(AUTHORIZATION) {
            self.headers.remove(AUTHORIZATION);
            self.auth = other.auth;
        }
        self.headers.extend(other.headers);
        self.env.extend(other.env);
    }
}

/// The `Authorization` header for a token, which may be written with its `Bearer`. An empty token gives none.
fn read_bearer_header(field: Field) -> Option<HeaderValue> {
    let written = field.text()?;
    let token = match written.trim().split_once(' ') {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => token.trim(),
        _ => written.trim(),
    };
    if token.is_empty() {
        return None;
    }
    secrets::add_token(token);
    header_value(field, &format!("Bearer {token}"))
}

fn read_oauth(field: Field) -> Option<OAuth> {
    if !field.is_map() {
        return field.boolean()?.then(OAuth::default);
    }
    field.object("`oauth`", |fields| {
        let oauth = OAuth {
            client_id: fields.read("client_id", Field::word),
            client_secret: fields
                .read("client_secret", Field::word)
                .inspect(|secret| secrets::add_token(secret)),
            scopes: read_scopes(fields),
            token_url: fields.read("token_url", |field| field.parsed(net::parse_url)),
            client_metadata_url: fields.read("client_metadata_url", Field::word),
            redirect_port: fields
                .read("redirect_port", |field| field.integer(1..=65535))
                .map(|port| port as u16),
        };
        if !field.has("client_id") && (field.has("client_secret") || field.has("token_url")) {
            fields.complain(Problem::new("`client_secret` and `token_url` need `client_id`"));
        }
        if field.has("token_url") && !field.has("client_secret") {
            fields.complain(Problem::new(
                "`token_url` is for client credentials, which need `client_secret`",
            ));
        }
        Some(oauth)
    })
}

/// Each item may hold several scopes, with spaces between them.
fn read_scopes(fields: &mut Fields) -> Vec<String> {
    let written = fields.list("scopes", Field::text).join(" ");
    written.split_whitespace().map(str::to_owned).collect()
}
