//! Why there is no token.

use std::io;
use std::time::Duration;

use rmcp::transport::auth::AuthError;

use super::refresh::RefreshError;
use super::store::StoreError;
use crate::process::SpawnError;
use crate::util::net::UrlError;
use crate::util::text;

#[derive(Debug, thiserror::Error)]
pub enum TokenError {
    #[error("`token_command` failed: {0}")]
    CommandNotRun(SpawnError),
    #[error("`token_command` exited with status {status}: {}", text::excerpt(stderr, 300))]
    CommandFailed { status: i64, stderr: String },
    #[error("`token_command` must print a token and nothing else")]
    NotAToken,
    #[error("the server needs a login; {}", login_advice(identity.as_deref()))]
    NeedsLogin { identity: Option<String> },
    #[error("the login cannot be renewed ({}); {}", describe(error), login_advice(identity.as_deref()))]
    NotRenewable { error: AuthError, identity: Option<String> },
    #[error(transparent)]
    Refresh(RefreshError),
    #[error("cannot find the server's OAuth settings: {}", describe(.0))]
    NoSettings(AuthError),
    #[error("the client credentials brought no token: {}", describe(.0))]
    ClientRefused(AuthError),
    #[error("the token endpoint sent no token")]
    NoToken,
    #[error("the login failed: {0}")]
    Login(#[from] LoginError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

#[derive(Debug, thiserror::Error)]
pub enum LoginError {
    #[error("cannot listen for the browser's return: {0}")]
    Listen(io::Error),
    #[error("the authorization endpoint is not a web address: {0}")]
    NotAWebAddress(UrlError),
    #[error("the browser did not come back within {}", text::duration(*.0))]
    NoReturn(Duration),
    #[error("{}; register a client yourself and set `oauth.client_id`", describe(.0))]
    Registration(AuthError),
    #[error("{}", describe(.0))]
    Refused(#[from] AuthError),
}

fn describe(error: &AuthError) -> String {
    text::excerpt(&text::causes(error), 500)
}

fn login_advice(identity: Option<&str>) -> String {
    match identity {
        Some(name) => format!("run `mcp-t login SERVER --identity {name}`"),
        None => "run `mcp-t login SERVER`".to_owned(),
    }
}
