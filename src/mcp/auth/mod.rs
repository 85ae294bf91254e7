//! Tokens that have to be fetched: by a command, with client credentials, or through a login.

mod browser;
mod flows;
mod network;
mod refresh;
mod store;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

pub use refresh::finish_renewals;
use url::Url;

use super::McpError;
use crate::process;
use crate::process::Launch;
use crate::util::{secrets, text};

#[derive(Clone, Default)]
pub struct OAuth {
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    pub scopes: Vec<String>,
    pub token_url: Option<Url>,
    pub client_metadata_url: Option<String>,
    pub redirect_port: Option<u16>,
}

#[derive(Clone)]
enum Source {
    OAuth(Box<OAuth>),
    Command(Launch),
}

/// Whether a person is there to log in.
#[derive(Clone, Default, PartialEq)]
pub enum Login {
    #[default]
    Never,
    IfNeeded,
    /// Log in anew, and ask for these scopes too.
    Afresh(Vec<String>),
}

#[derive(Clone)]
pub struct Auth {
    source: Source,
    identity: Option<String>,
    pub login: Login,
}

#[derive(Clone)]
pub(super) struct Token {
    pub value: String,
    pub origin: Origin,
    /// In seconds since 1970.
    expires_at: Option<u64>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    /// The issuer or the command gave it to us.
    Issued,
    /// Another job or process had already replaced the token that we held.
    Shared,
}

impl Token {
    fn is_stale(&self) -> bool {
        self.expires_at.is_some_and(|at| at <= jiff::Timestamp::now().as_second().unsigned_abs())
    }
}

type Held = Arc<tokio::sync::Mutex<Option<Token>>>;

/// All cases share a token, since a refresh token may be good for one use only.
static TOKENS: LazyLock<Mutex<HashMap<String, Held>>> = LazyLock::new(Mutex::default);

impl Auth {
    pub fn oauth(settings: OAuth) -> Self {
        Self { source: Source::OAuth(Box::new(settings)), identity: None, login: Login::Never }
    }

    pub fn command(launch: Launch) -> Self {
        Self { source: Source::Command(launch), identity: None, login: Login::Never }
    }

    pub fn for_identity(self, name: &str) -> Self {
        Self { identity: Some(name.to_owned()), ..self }
    }

    pub fn is_oauth(&self) -> bool {
        matches!(self.source, Source::OAuth(_))
    }

    /// Whether only a person can get a token now.
    pub fn lacks_login(&self, url: &Url) -> bool {
        matches!(&self.source, Source::OAuth(settings) if settings.client_secret.is_none())
            && !self.has_stored_login(url)
    }

    pub fn has_stored_login(&self, url: &Url) -> bool {
        store::path(url, self.identity.as_deref()).is_ok_and(|path| path.exists())
    }

    fn held(&self, url: &Url) -> Held {
        let source = match &self.source {
            Source::OAuth(settings) => format!("{:?} {:?}", settings.client_id, settings.scopes),
            Source::Command(launch) => launch.command_line(),
        };
        TOKENS
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(format!("{url} {:?} {source}", self.identity))
            .or_default()
            .clone()
    }

    /// The token to send. There is none where the server's refusal is needed first, to say how to get one.
    pub async fn token(&self, url: &Url) -> Result<Option<String>, McpError> {
        let held = self.held(url);
        let mut held = held.lock().await;
        let is_afresh = matches!(self.login, Login::Afresh(_));
        if held.is_none() && self.is_oauth() && !is_afresh {
            *held = store::load(url, self.identity.as_deref())
                .map_err(McpError::Unreachable)?
                .and_then(|stored| stored.token());
        }
        // Only a login starts without one. A run must not, since some servers serve strangers too.
        if held.as_ref().map_or(!is_afresh, Token::is_stale) {
            let outdated = held.as_ref().map(|token| token.value.as_str());
            *held = Some(self.fetch(url, outdated, None, &[]).await?);
        }
        Ok(held.as_ref().map(|token| token.value.clone()))
    }

    /// Another token after the server refused `refused`, or `None` if there is no way to one.
    pub(super) async fn renew(
        &self,
        url: &Url,
        refused: Option<&str>,
        challenge: Option<&str>,
        forbidden: bool,
    ) -> Result<Option<Token>, McpError> {
        let demand = rmcp::transport::auth::WWWAuthenticateParams::parse(challenge.unwrap_or_default(), url);
        let scopes: Vec<String> = demand
            .scope
            .iter()
            .filter(|_| forbidden)
            .flat_map(|scope| scope.split_whitespace())
            .map(str::to_owned)
            .collect();
        if forbidden && !(demand.is_insufficient_scope() && self.is_oauth() && self.login != Login::Never) {
            return Ok(None);
        }
        let held = self.held(url);
        let mut held = held.lock().await;
        if let Some(token) = &*held
            && Some(token.value.as_str()) != refused
        {
            return Ok(Some(Token { origin: Origin::Shared, ..token.clone() }));
        }
        *held = Some(self.fetch(url, refused, challenge, &scopes).await?);
        Ok(held.clone())
    }

    /// Gets a token now, if no refusal has brought one about.
    pub async fn ensure_token(&self, url: &Url) -> Result<(), McpError> {
        self.renew(url, None, None, false).await.map(drop)
    }

    async fn fetch(
        &self,
        url: &Url,
        outdated: Option<&str>,
        challenge: Option<&str>,
        more_scopes: &[String],
    ) -> Result<Token, McpError> {
        let token = match &self.source {
            Source::Command(launch) => from_command(launch).await,
            Source::OAuth(settings) => {
                Box::pin(flows::Flows { auth: self, settings, url, outdated, challenge }.token(more_scopes)).await
            }
        };
        token.inspect(|token| secrets::add_token(&token.value)).map_err(McpError::Unreachable)
    }
}

async fn from_command(launch: &Launch) -> Result<Token, String> {
    let output = process::run_to_end(launch).await.map_err(|error| format!("`token_command` failed: {error}"))?;
    let printed = output.stdout.trim();
    match printed.strip_prefix("Bearer ").unwrap_or(printed) {
        _ if output.code != 0 => {
            Err(format!("`token_command` exited with status {}: {}", output.code, text::excerpt(&output.stderr, 300)))
        }
        token if token.is_empty() || !token.chars().all(|c| c.is_ascii_graphic()) => {
            Err("`token_command` must print a token and nothing else".to_owned())
        }
        token => Ok(Token { value: token.to_owned(), origin: Origin::Issued, expires_at: None }),
    }
}
