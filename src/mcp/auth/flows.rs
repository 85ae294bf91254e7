//! The OAuth grants. Discovery, PKCE, the resource indicator and the `iss` check are rmcp's.

use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadata, AuthorizationRequest, AuthorizationSession,
    ClientCredentialsConfig, CredentialStore, InMemoryCredentialStore,
};
use serde_json::json;
use url::Url;

use super::browser::Callback;
use super::refresh::{Refresh, RefreshError};
use super::store::Stored;
use super::{Auth, Login, OAuth, Token, network, store};
use crate::util::text;

pub struct Flows<'a> {
    pub auth: &'a Auth,
    pub settings: &'a OAuth,
    pub url: &'a Url,
    /// The token that has expired or was refused.
    pub outdated: Option<&'a str>,
    /// The `WWW-Authenticate` header of the server's refusal.
    pub challenge: Option<&'a str>,
}

pub struct Issuer {
    pub manager: AuthorizationManager,
    metadata: AuthorizationMetadata,
    pub credentials: InMemoryCredentialStore,
}

impl Issuer {
    fn grants(&self, grant: &str) -> bool {
        let listed = self.metadata.additional_fields.get("grant_types_supported").and_then(|grants| grants.as_array());
        listed.is_none_or(|grants| grants.iter().any(|listed| listed == grant))
    }
}

pub async fn stored_from(
    credentials: &InMemoryCredentialStore,
    client_secret: Option<String>,
    redirect_uri: String,
) -> Result<Stored, AuthError> {
    Ok(Stored::new(credentials.load().await?.ok_or(AuthError::AuthorizationRequired)?, client_secret, redirect_uri))
}

pub fn describe(error: AuthError) -> String {
    text::excerpt(&text::causes(&error), 500)
}

impl Flows<'_> {
    pub async fn token(&self, more_scopes: &[String]) -> Result<Token, String> {
        let identity = self.auth.identity.as_deref();
        let is_afresh = matches!(self.auth.login, Login::Afresh(_));
        let earlier = store::load(self.url, identity)
            .or_else(|why| if is_afresh { Ok(None) } else { Err(why) })?
            .filter(|_| self.settings.token_url.is_none());
        let log_in = format!(
            "run `mcp-t login SERVER{}`",
            identity.map(|name| format!(" --identity {name}")).unwrap_or_default()
        );
        if earlier.is_none() && self.settings.client_secret.is_none() && self.auth.login == Login::Never {
            return Err(format!("the server needs a login; {log_in}"));
        }
        let mut issuer = self.issuer().await?;
        let by_person = self.settings.token_url.is_none()
            && (earlier.is_some()
                || !issuer.grants("client_credentials")
                || is_afresh && issuer.grants("authorization_code"));
        if let (Some(id), Some(secret), false) = (&self.settings.client_id, &self.settings.client_secret, by_person) {
            let stored = self
                .as_client(issuer, id, secret)
                .await
                .map_err(|error| format!("the client credentials brought no token: {}", describe(error)))?;
            return stored.token().ok_or_else(|| "the token endpoint sent no token".to_owned());
        }
        if earlier.is_some() && !is_afresh && more_scopes.is_empty() {
            let refresh = Refresh {
                url: self.url.clone(),
                identity: self.auth.identity.clone(),
                issuer,
                client_secret: self.settings.client_secret.clone(),
                outdated: self.outdated.map(str::to_owned),
            };
            match refresh.run().await {
                Err(RefreshError::Refused(why)) if self.auth.login == Login::Never => {
                    return Err(format!("the login cannot be renewed ({why}); {log_in}"));
                }
                Err(RefreshError::Refused(_)) => issuer = self.issuer().await?,
                outcome => return outcome.map_err(|error| error.to_string()),
            }
        }
        if self.auth.login == Login::Never {
            return Err(format!("the server needs a login; {log_in}"));
        }
        let stored = self
            .log_in(issuer, earlier.as_ref(), more_scopes)
            .await
            .map_err(|why| format!("the login failed: {why}"))?;
        let _lock = store::lock(self.url, identity).await.map_err(|error| error.to_string())?;
        store::save(self.url, identity, &stored)?;
        stored.token().ok_or_else(|| "the token endpoint sent no token".to_owned())
    }

    async fn issuer(&self) -> Result<Issuer, String> {
        self.discover().await.map_err(|error| format!("cannot find the server's OAuth settings: {}", describe(error)))
    }

    async fn discover(&self) -> Result<Issuer, AuthError> {
        let mut manager = network::manager_for(self.url, self.settings.token_url.as_ref()).await?;
        let credentials = InMemoryCredentialStore::new();
        manager.set_credential_store(credentials.clone());
        let metadata = match &self.settings.token_url {
            Some(token_url) => {
                let mut metadata = AuthorizationMetadata::default();
                (metadata.authorization_endpoint, metadata.token_endpoint) =
                    (token_url.to_string(), token_url.to_string());
                metadata
            }
            None => manager.resolve_metadata_from_challenge(self.challenge).await?.metadata,
        };
        manager.set_metadata(metadata.clone());
        Ok(Issuer { manager, metadata, credentials })
    }

    async fn as_client(&self, mut issuer: Issuer, id: &str, secret: &str) -> Result<Stored, AuthError> {
        let config = ClientCredentialsConfig::ClientSecret {
            client_id: id.to_owned(),
            client_secret: secret.to_owned(),
            scopes: self.settings.scopes.clone(),
            resource: Some(self.url.to_string()),
        };
        issuer.manager.configure_client_credentials(&config)?;
        match issuer.manager.exchange_client_credentials(&config).await {
            // With no metadata to say where the secret goes, the header is tried after the body.
            Err(_) if self.settings.token_url.is_some() => {
                issuer
                    .metadata
                    .additional_fields
                    .insert("token_endpoint_auth_methods_supported".to_owned(), json!(["client_secret_basic"]));
                issuer.manager.set_metadata(issuer.metadata);
                issuer.manager.configure_client_credentials(&config)?;
                issuer.manager.exchange_client_credentials(&config).await
            }
            outcome => outcome,
        }?;
        stored_from(&issuer.credentials, None, String::new()).await
    }

    async fn log_in(&self, issuer: Issuer, earlier: Option<&Stored>, demanded: &[String]) -> Result<Stored, String> {
        let Issuer { mut manager, metadata, credentials } = issuer;
        let callback = Callback::listen(self.settings.redirect_port).await?;
        let asked = if let Login::Afresh(scopes) = &self.auth.login { scopes.as_slice() } else { &[] };
        let mut scopes = self.settings.scopes.clone();
        if scopes.is_empty() {
            scopes = manager.select_initial_scopes(&[]).await;
        }
        // A step up keeps what was granted before.
        let granted = earlier.filter(|_| !asked.is_empty() || !demanded.is_empty()).map(|earlier| &earlier.scopes);
        for scope in granted.into_iter().flatten().chain(asked).chain(demanded) {
            if !scopes.contains(scope) {
                scopes.push(scope.clone());
            }
        }
        let mut request = AuthorizationRequest::new(&callback.uri).with_initial_scope_selection().with_scopes(&scopes);
        let takes_documents =
            metadata.additional_fields.get("client_id_metadata_document_supported").is_some_and(|flag| flag == true);
        let mut registered_secret = None;
        match (&self.settings.client_id, &self.settings.client_metadata_url) {
            (Some(id), _) => {
                (request.client_id, request.client_secret) = (Some(id.clone()), self.settings.client_secret.clone())
            }
            (None, Some(document)) if takes_documents => request = request.with_client_metadata_url(document),
            // Registering here keeps the secret, which a later refresh needs.
            (None, _) => {
                let registered = manager
                    .register_client("mcp-t", &callback.uri, &scopes.iter().map(String::as_str).collect::<Vec<_>>())
                    .await;
                let client = registered.map_err(|error| {
                    format!("{}; register a client yourself and set `oauth.client_id`", describe(error))
                })?;
                registered_secret.clone_from(&client.client_secret);
                (request.client_id, request.client_secret) = (Some(client.client_id), client.client_secret);
            }
        }
        let session = AuthorizationSession::new(manager, request).await.map_err(|(_, error)| describe(error))?;
        let redirect_uri = callback.uri.clone();
        let answer = callback.visit(session.get_authorization_url()).await?;
        session.handle_callback_url(&answer).await.map_err(describe)?;
        stored_from(&credentials, registered_secret, redirect_uri).await.map_err(describe)
    }
}
