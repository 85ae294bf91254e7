//! Renews a stored login.
//!
//! A refresh token may be good for one use, and an issuer may revoke the whole login when it sees one twice. So only
//! one job in one process renews at a time, and a renewal that has begun is always seen through and stored.

use std::sync::LazyLock;
use std::time::Duration;

use rmcp::transport::auth::{AuthError, CredentialStore, OAuthClientConfig};
use tokio_util::task::TaskTracker;
use url::Url;

use super::issuer::{Issuer, login_from};
use super::store::{self, StoreError};
use super::token::{Token, TokenOrigin};

/// Long enough for a request to the token endpoint.
const LONGEST_FINISH: Duration = Duration::from_secs(10);

static UNDER_WAY: LazyLock<TaskTracker> = LazyLock::new(TaskTracker::new);

/// Call before the process exits.
pub async fn finish_renewals() {
    UNDER_WAY.close();
    let _ = tokio::time::timeout(LONGEST_FINISH, UNDER_WAY.wait()).await;
}

#[derive(Debug, thiserror::Error)]
pub enum RefreshError {
    /// A new login would help.
    #[error(transparent)]
    Refused(#[from] AuthError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("the renewal of the login was cut short")]
    Interrupted,
}

pub struct Refresh {
    pub url: Url,
    pub identity: Option<String>,
    pub issuer: Issuer,
    /// The client's secret from the server file.
    pub client_secret: Option<String>,
    /// The access token that is no longer good.
    pub outdated: Option<String>,
}

impl Refresh {
    pub async fn run(self) -> Result<Token, RefreshError> {
        let lock = store::lock(&self.url, self.identity.as_deref()).await?;
        // A task of its own goes on when the case that needed the token times out or is cancelled.
        let renewal = UNDER_WAY.spawn(async move {
            let _lock = lock;
            self.renew().await
        });
        renewal.await.map_err(|_| RefreshError::Interrupted)?
    }

    async fn renew(mut self) -> Result<Token, RefreshError> {
        let identity = self.identity.as_deref();
        // Read again, since another process may have renewed it while we waited for the lock.
        let earlier = store::load(&self.url, identity)?;
        let earlier = earlier.ok_or(AuthError::AuthorizationRequired)?;
        if let Some(token) = earlier.token()
            && !token.is_stale()
            && Some(&token.value) != self.outdated.as_ref()
        {
            return Ok(Token {
                origin: TokenOrigin::Shared,
                ..token
            });
        }

        self.issuer.credentials.save(earlier.credentials()).await?;
        let mut client = OAuthClientConfig::new(&earlier.client_id, &earlier.redirect_uri);
        client.client_secret = earlier.client_secret.clone().or(self.client_secret);
        self.issuer.manager.configure_client(client)?;
        self.issuer.manager.refresh_token().await?;

        let renewed = login_from(&self.issuer.credentials, earlier.client_secret, earlier.redirect_uri).await?;
        store::save(&self.url, identity, &renewed)?;
        Ok(renewed.token().ok_or(AuthError::AuthorizationRequired)?)
    }
}
