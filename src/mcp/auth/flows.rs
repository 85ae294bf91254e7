//! Picks an OAuth grant and carries it out: client credentials, a refresh, or a login in the browser.

use rmcp::transport::auth::{AuthError, AuthorizationRequest, AuthorizationSession, ClientCredentialsConfig};
use serde_json::json;
use url::Url;

use super::browser::Callback;
use super::error::{LoginError, TokenError};
use super::issuer::{Issuer, login_from};
use super::refresh::{Refresh, RefreshError};
use super::settings::{Login, OAuth};
use super::store::{self, StoredLogin};
use super::token::Token;

pub struct Flows<'a> {
    pub identity: Option<&'a str>,
    pub login: &'a Login,
    pub settings: &'a OAuth,
    pub url: &'a Url,
    /// The token that has expired or was refused.
    pub outdated: Option<&'a str>,
    /// The `WWW-Authenticate` header of the server's refusal.
    pub challenge: Option<&'a str>,
}

impl Flows<'_> {
    pub async fn token(&self, more_scopes: &[String]) -> Result<Token, TokenError> {
        let identity = self.identity.map(str::to_owned);
        let may_log_in = *self.login != Login::Never;
        let earlier = self.earlier_login()?;
        if earlier.is_none() && self.settings.client_secret.is_none() && !may_log_in {
            return Err(TokenError::NeedsLogin { identity });
        }
        let mut issuer = self.issuer().await?;

        if let Some(id) = &self.settings.client_id
            && let Some(secret) = &self.settings.client_secret
            && !self.is_for_a_person(&issuer, earlier.is_some())
        {
            let granted = self
                .as_client(issuer, id, secret)
                .await
                .map_err(TokenError::ClientRefused)?;
            return granted.token().ok_or(TokenError::NoToken);
        }

        if earlier.is_some() && !self.is_afresh() && more_scopes.is_empty() {
            match self.refresh(issuer).await {
                Ok(token) => return Ok(token),
                Err(RefreshError::Refused(_)) if may_log_in => issuer = self.issuer().await?,
                Err(RefreshError::Refused(error)) => return Err(TokenError::NotRenewable { error, identity }),
                Err(other) => return Err(TokenError::Refresh(other)),
            }
        }

        if !may_log_in {
            return Err(TokenError::NeedsLogin { identity });
        }
        let login = self.log_in(issuer, earlier.as_ref(), more_scopes).await?;
        let _lock = store::lock(self.url, self.identity).await?;
        store::save(self.url, self.identity, &login)?;
        login.token().ok_or(TokenError::NoToken)
    }

    fn is_afresh(&self) -> bool {
        matches!(self.login, Login::Afresh(_))
    }

    fn earlier_login(&self) -> Result<Option<StoredLogin>, store::StoreError> {
        match store::load(self.url, self.identity) {
            // With `token_url` the client always acts for itself.
            Ok(_) if self.settings.token_url.is_some() => Ok(None),
            Ok(earlier) => Ok(earlier),
            // Logging in anew is the cure for a file that cannot be read.
            Err(_) if self.is_afresh() => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Whether a client with a secret acts for a person, and not for itself.
    fn is_for_a_person(&self, issuer: &Issuer, has_logged_in: bool) -> bool {
        if self.settings.token_url.is_some() {
            return false;
        }
        let wants_login = self.is_afresh() && issuer.grants("authorization_code");
        has_logged_in || wants_login || !issuer.grants("client_credentials")
    }

    async fn issuer(&self) -> Result<Issuer, TokenError> {
        let discovered = Issuer::discover(self.url, self.settings.token_url.as_ref(), self.challenge).await;
        discovered.map_err(TokenError::NoSettings)
    }

    async fn refresh(&self, issuer: Issuer) -> Result<Token, RefreshError> {
        let refresh = Refresh {
            url: self.url.clone(),
            identity: self.identity.map(str::to_owned),
            issuer,
            client_secret: self.settings.client_secret.clone(),
            outdated: self.outdated.map(str::to_owned),
        };
        refresh.run().await
    }

    async fn as_client(&self, issuer: Issuer, id: &str, secret: &str) -> Result<StoredLogin, AuthError> {
        let Issuer {
            mut manager,
            mut metadata,
            credentials,
        } = issuer;
        let config = ClientCredentialsConfig::ClientSecret {
            client_id: id.to_owned(),
            client_secret: secret.to_owned(),
            scopes: self.settings.scopes.clone(),
            resource: Some(self.url.to_string()),
        };
        manager.configure_client_credentials(&config)?;
        let mut outcome = manager.exchange_client_credentials(&config).await;
        // With no metadata to say where the secret goes, the header is tried after the body.
        if outcome.is_err() && self.settings.token_url.is_some() {
            let methods = json!(["client_secret_basic"]);
            metadata
                .additional_fields
                .insert("token_endpoint_auth_methods_supported".to_owned(), methods);
            manager.set_metadata(metadata);
            manager.configure_client_credentials(&config)?;
            outcome = manager.exchange_client_credentials(&config).await;
        }
        outcome?;
        login_from(&credentials, None, String::new()).await
    }

    async fn log_in(
        &self,
        mut issuer: Issuer,
        earlier: Option<&StoredLogin>,
        demanded: &[String],
    ) -> Result<StoredLogin, LoginError> {
        let callback = Callback::listen(self.settings.redirect_port).await?;
        let redirect_uri = callback.uri.clone();
        let scopes = self.scopes(&issuer, earlier, demanded).await;
        let mut request = AuthorizationRequest::new(&redirect_uri)
            .with_initial_scope_selection()
            .with_scopes(&scopes);
        let mut registered_secret = None;
        if let Some(id) = &self.settings.client_id {
            request.client_id = Some(id.clone());
            request.client_secret = self.settings.client_secret.clone();
        } else if let Some(document) = &self.settings.client_metadata_url
            && issuer.takes_client_documents()
        {
            request = request.with_client_metadata_url(document);
        } else {
            // Registering here keeps the secret, which a later refresh needs.
            let scopes: Vec<&str> = scopes.iter().map(String::as_str).collect();
            let registered = issuer.manager.register_client("mcp-t", &redirect_uri, &scopes).await;
            let client = registered.map_err(LoginError::Registration)?;
            registered_secret.clone_from(&client.client_secret);
            request.client_id = Some(client.client_id);
            request.client_secret = client.client_secret;
        }
        let session = AuthorizationSession::new(issuer.manager, request)
            .await
            .map_err(|(_, error)| error)?;
        let returned_to = callback.open_and_wait(session.get_authorization_url()).await?;
        session.handle_callback_url(&returned_to).await?;
        Ok(login_from(&issuer.credentials, registered_secret, redirect_uri).await?)
    }

    /// `demanded` are those that the server said were missing.
    async fn scopes(&self, issuer: &Issuer, earlier: Option<&StoredLogin>, demanded: &[String]) -> Vec<String> {
        let mut scopes = self.settings.scopes.clone();
        if scopes.is_empty() {
            scopes = issuer.manager.select_initial_scopes(&[]).await;
        }
        let asked = match self.login {
            Login::Afresh(asked) => asked.as_slice(),
            Login::Never | Login::IfNeeded => &[],
        };
        // A step up keeps what was granted before.
        let kept = match earlier {
            Some(earlier) if !asked.is_empty() || !demanded.is_empty() => earlier.scopes.as_slice(),
            _ => &[],
        };
        for scope in kept.iter().chain(asked).chain(demanded) {
            if !scopes.contains(scope) {
                scopes.push(scope.clone());
            }
        }
        scopes
    }
}
