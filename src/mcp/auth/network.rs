//! Which addresses OAuth may contact.
//!
//! A server names the hosts that we ask for tokens, and one on the internet must not send us into the user's network.
//! A server that the user named inside that network may.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, OAuthAddressPolicy, OAuthHttpClient, OAuthHttpClientFuture, OAuthHttpRequest,
};
use url::{Host, Url};

use crate::util::net;

const LONGEST_LOOKUP: Duration = Duration::from_secs(5);
const LONGEST_REQUEST: Duration = Duration::from_secs(30);
const MAX_BODY_BYTES: usize = 1 << 20;

#[derive(Debug, PartialEq)]
enum Location {
    ThisMachine,
    Intranet,
    Internet,
}

impl Location {
    /// One public address is enough for a host to count as on the internet.
    fn of(addresses: &[IpAddr]) -> Self {
        if addresses.is_empty() {
            Self::Internet
        } else if addresses.iter().all(IpAddr::is_loopback) {
            Self::ThisMachine
        } else if addresses.iter().copied().any(is_public) {
            Self::Internet
        } else {
            Self::Intranet
        }
    }
}

fn is_public(address: IpAddr) -> bool {
    let elsewhere = Url::parse("https://server.invalid").expect("a fixed address");
    OAuthAddressPolicy::new(&elsewhere).allows_resolved_ip(address)
}

/// A manager that can reach the authorization server of the MCP server at `url`.
pub async fn manager_for(url: &Url, token_url: Option<&Url>) -> Result<AuthorizationManager, AuthError> {
    if let Some(token_url) = token_url {
        // Nothing is discovered, so the only host is one that the user named.
        let own = net::builder_for(token_url);
        return with_trusted_host(url, token_url, own).await;
    }
    if net::is_loopback(url) {
        return AuthorizationManager::new_allowing_private_addresses(url.clone()).await;
    }
    manager_at(url, &addresses_of(url).await).await
}

async fn manager_at(url: &Url, addresses: &[IpAddr]) -> Result<AuthorizationManager, AuthError> {
    match Location::of(addresses) {
        Location::Internet => AuthorizationManager::new(url.clone()).await,
        Location::Intranet => AuthorizationManager::new_allowing_private_addresses(url.clone()).await,
        // rmcp knows this machine only as `localhost`, and not by a name from the hosts file.
        Location::ThisMachine => {
            let addresses: Vec<_> = addresses.iter().map(|address| SocketAddr::new(*address, 0)).collect();
            let own = net::builder_for(url)
                .no_proxy()
                .resolve_to_addrs(url.host_str().unwrap_or_default(), &addresses);
            with_trusted_host(url, url, own).await
        }
    }
}

async fn addresses_of(url: &Url) -> Vec<IpAddr> {
    match url.host() {
        Some(Host::Ipv4(address)) => vec![address.into()],
        Some(Host::Ipv6(address)) => vec![address.into()],
        Some(Host::Domain(name)) => {
            match tokio::time::timeout(LONGEST_LOOKUP, tokio::net::lookup_host((name, 0))).await {
                Ok(Ok(found)) => found.map(|address| address.ip()).collect(),
                _ => Vec::new(),
            }
        }
        None => Vec::new(),
    }
}

async fn with_trusted_host(
    url: &Url,
    trusted: &Url,
    own: reqwest::ClientBuilder,
) -> Result<AuthorizationManager, AuthError> {
    let build = |builder: reqwest::ClientBuilder| {
        let builder = builder
            .timeout(LONGEST_REQUEST)
            .redirect(reqwest::redirect::Policy::none());
        builder
            .build()
            .map_err(|error| AuthError::InternalError(error.to_string()))
    };
    let policy = OAuthAddressPolicy::new(url).allowing_private_addresses();
    let client = TrustedHostClient {
        host: trusted.host_str().unwrap_or_default().to_owned(),
        own: build(own)?,
        others: build(net::builder_for(url).dns_resolver(Arc::new(FilteredResolver(policy))))?,
        policy,
    };
    AuthorizationManager::new_with_oauth_http_client(url.clone(), Arc::new(client)).await
}

/// Reaches one host wherever it is, and all others as far as the policy allows.
struct TrustedHostClient {
    host: String,
    own: reqwest::Client,
    others: reqwest::Client,
    policy: OAuthAddressPolicy,
}

#[derive(Debug, thiserror::Error)]
#[error("the server's OAuth settings name {0}, where mcp-t does not go for it")]
struct Forbidden(String);

impl OAuthHttpClient for TrustedHostClient {
    fn execute(&self, request: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move {
            let request = reqwest::Request::try_from(request.request)?;
            let host = request.url().host_str().unwrap_or_default();
            let client = if host == self.host {
                &self.own
            } else if self.policy.allows_url(request.url()) {
                &self.others
            } else {
                return Err(Forbidden(host.to_owned()).into());
            };
            let response = client.execute(request).await?;
            let mut copy = axum::http::Response::new(Vec::new());
            *copy.status_mut() = response.status();
            *copy.headers_mut() = response.headers().clone();
            *copy.body_mut() = net::read_body(response, MAX_BODY_BYTES).await?;
            Ok(copy)
        })
    }
}

struct FilteredResolver(OAuthAddressPolicy);

impl Resolve for FilteredResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let policy = self.0;
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let allowed: Vec<_> = found
                .filter(|address| policy.allows_resolved_ip(address.ip()))
                .collect();
            if allowed.is_empty() {
                return Err(Forbidden(name.as_str().to_owned()).into());
            }
            Ok(Box::new(allowed.into_iter()) as Addrs)
        })
    }
}

#[cfg(test)]
mod tests {
    use axum::routing::{get, post};
    use serde_json::json;

    use super::*;

    #[test]
    fn a_host_is_on_the_intranet_only_if_none_of_its_addresses_is_public() {
        let locate = |addresses: &[&str]| {
            Location::of(
                &addresses
                    .iter()
                    .map(|address| address.parse().unwrap())
                    .collect::<Vec<_>>(),
            )
        };
        assert_eq!(locate(&["10.1.2.3", "fd00::1"]), Location::Intranet);
        assert_eq!(locate(&["100.64.0.7"]), Location::Intranet);
        assert_eq!(locate(&["127.0.1.1", "::1"]), Location::ThisMachine);
        assert_eq!(locate(&["10.1.2.3", "203.0.113.9"]), Location::Internet);
        assert_eq!(locate(&[]), Location::Internet);
    }

    /// Registers at an issuer on loopback that is called `mcp.corp.invalid`, and registers clients at `registrar`.
    async fn register_at(registrar: &str) -> Result<String, AuthError> {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let origin = format!("http://mcp.corp.invalid:{}", address.port());
        let resource = json!({"resource": format!("{origin}/mcp"), "authorization_servers": [origin]});
        let issuer = json!({
            "issuer": origin,
            "authorization_endpoint": format!("{origin}/authorize"),
            "token_endpoint": format!("{origin}/token"),
            "registration_endpoint": format!("http://{registrar}:{}/register", address.port()),
            "response_types_supported": ["code"],
            "code_challenge_methods_supported": ["S256"],
        });
        let router = axum::Router::new()
            .route(
                "/.well-known/oauth-protected-resource/mcp",
                get(async move || axum::Json(resource)),
            )
            .route(
                "/.well-known/oauth-authorization-server",
                get(async move || axum::Json(issuer)),
            )
            .route(
                "/register",
                post(async || axum::Json(json!({"client_id": "new", "redirect_uris": []}))),
            );
        tokio::spawn(axum::serve(listener, router).into_future());

        let mut manager = manager_at(&format!("{origin}/mcp").parse().unwrap(), &[address.ip()]).await?;
        let metadata = manager.resolve_metadata_from_challenge(None).await?.metadata;
        manager.set_metadata(metadata);
        Ok(manager
            .register_client("mcp-t", "http://127.0.0.1/callback", &[])
            .await?
            .client_id)
    }

    #[tokio::test]
    async fn the_named_host_is_reached_and_cannot_send_us_to_other_local_addresses() {
        assert_eq!(register_at("mcp.corp.invalid").await.unwrap(), "new");
        assert!(register_at("127.0.0.1").await.is_err());
    }
}
