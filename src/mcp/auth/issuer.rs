//! The authorization server of an MCP server. Discovery, PKCE, the resource indicator and the `iss` check are rmcp's.

use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadata, CredentialStore, InMemoryCredentialStore,
};
use url::Url;

use super::network;
use super::store::StoredLogin;

pub struct Issuer {
    pub manager: AuthorizationManager,
    pub metadata: AuthorizationMetadata,
    /// Where the manager leaves the tokens that it gets.
    pub credentials: InMemoryCredentialStore,
}

impl Issuer {
    /// With a `token_url` from the user there is nothing to discover. `challenge` is from the server's refusal.
    pub async fn discover(url: &Url, token_url: Option<&Url>, challenge: Option<&str>) -> Result<Self, AuthError> {
        let mut manager = network::manager_for(url, token_url).await?;
        let credentials = InMemoryCredentialStore::new();
        manager.set_credential_store(credentials.clone());
        let metadata = match token_url {
            Some(token_url) => {
                let mut metadata = AuthorizationMetadata::default();
                metadata.authorization_endpoint = token_url.to_string();
                metadata.token_endpoint = token_url.to_string();
                metadata
            }
            None => manager.resolve_metadata_from_challenge(challenge).await?.metadata,
        };
        manager.set_metadata(metadata.clone());
        Ok(Self {
            manager,
            metadata,
            credentials,
        })
    }

    /// An issuer that lists no grants may have any.
    pub fn grants(&self, grant: &str) -> bool {
        let listed = self
            .metadata
            .additional_fields
            .get("grant_types_supported")
            .and_then(|grants| grants.as_array());
        listed.is_none_or(|grants| grants.iter().any(|listed| listed == grant))
    }

    pub fn takes_client_documents(&self) -> bool {
        self.metadata
            .additional_fields
            .get("client_id_metadata_document_supported")
            .is_some_and(|flag| flag == true)
    }
}

/// The login that a finished grant has left in `credentials`.
pub async fn login_from(
    credentials: &InMemoryCredentialStore,
    client_secret: Option<String>,
    redirect_uri: String,
) -> Result<StoredLogin, AuthError> {
    let granted = credentials.load().await?.ok_or(AuthError::AuthorizationRequired)?;
    Ok(StoredLogin::new(granted, client_secret, redirect_uri))
}
