//! Where an identity's token comes from, and the token that all cases share.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use rmcp::transport::auth::WWWAuthenticateParams;
use url::Url;

use super::error::TokenError;
use super::flows::Flows;
use super::settings::{Login, OAuth};
use super::store;
use super::token::{Token, TokenOrigin};
use crate::mcp::error::McpError;
use crate::process::{self, Launch};
use crate::util::secrets;

#[derive(Clone)]
enum Source {
    OAuth(Box<OAuth>),
    Command(Launch),
}

#[derive(Clone)]
pub struct Auth {
    source: Source,
    identity: Option<String>,
    pub login: Login,
}

type Held = Arc<tokio::sync::Mutex<Option<Token>>>;

/// All cases share a token, since a refresh token may be good for one use only.
static TOKENS: LazyLock<Mutex<HashMap<String, Held>>> = LazyLock::new(Mutex::default);

impl Auth {
    pub fn oauth(settings: OAuth) -> Self {
        Self {
            source: Source::OAuth(Box::new(settings)),
            identity: None,
            login: Login::Never,
        }
    }

    pub fn command(launch: Launch) -> Self {
        Self {
            source: Source::Command(launch),
            identity: None,
            login: Login::Never,
        }
    }

    pub fn for_identity(self, name: &str) -> Self {
        Self {
            identity: Some(name.to_owned()),
            ..self
        }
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
        let key = format!("{url} {:?} {source}", self.identity);
        TOKENS
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(key)
            .or_default()
            .clone()
    }

    /// The token to send. There is none where the server's refusal is needed first, to say how to get one.
    pub async fn token(&self, url: &Url) -> Result<Option<String>, McpError> {
        let held = self.held(url);
        let mut held = held.lock().await;
        let is_afresh = matches!(self.login, Login::Afresh(_));
        if held.is_none() && self.is_oauth() && !is_afresh {
            let stored = store::load(url, self.identity.as_deref()).map_err(McpError::setup)?;
            *held = stored.and_then(|stored| stored.token());
        }
        // Only a login starts without one. A run must not, since some servers serve strangers too.
        if held.as_ref().map_or(!is_afresh, Token::is_stale) {
            let outdated = held.as_ref().map(|token| token.value.as_str());
            *held = Some(self.fetch(url, outdated, None, &[]).await?);
        }
        Ok(held.as_ref().map(|token| token.value.clone()))
    }

    /// Another token after the server refused `refused`, or `None` if there is no way to one.
    pub(in crate::mcp) async fn renew(
        &self,
        url: &Url,
        refused: Option<&str>,
        challenge: Option<&str>,
        is_forbidden: bool,
    ) -> Result<Option<Token>, McpError> {
        let mut scopes = Vec::new();
        if is_forbidden {
            // Only a person can grant more scopes.
            let demand = WWWAuthenticateParams::parse(challenge.unwrap_or_default(), url);
            if !demand.is_insufficient_scope() || !self.is_oauth() || self.login == Login::Never {
                return Ok(None);
            }
            scopes.extend(demand.scope.unwrap_or_default().split_whitespace().map(str::to_owned));
        }
        let held = self.held(url);
        let mut held = held.lock().await;
        if let Some(token) = &*held
            && Some(token.value.as_str()) != refused
        {
            return Ok(Some(Token {
                origin: TokenOrigin::Shared,
                ..token.clone()
            }));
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
                let identity = self.identity.as_deref();
                let flows = Flows {
                    identity,
                    login: &self.login,
                    settings,
                    url,
                    outdated,
                    challenge,
                };
                Box::pin(flows.token(more_scopes)).await
            }
        };
        let token = token.map_err(McpError::setup)?;
        secrets::add_token(&token.value);
        Ok(token)
    }
}

async fn from_command(launch: &Launch) -> Result<Token, TokenError> {
    let output = process::run_to_end(launch).await.map_err(TokenError::CommandNotRun)?;
    if output.code != 0 {
        return Err(TokenError::CommandFailed {
            status: output.code.into(),
            stderr: output.stderr,
        });
    }
    let printed = output.stdout.trim();
    let token = printed.strip_prefix("Bearer ").unwrap_or(printed);
    if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(TokenError::NotAToken);
    }
    Ok(Token {
        value: token.to_owned(),
        origin: TokenOrigin::Issued,
        expires_at: None,
    })
}
