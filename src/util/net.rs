//! HTTP clients, set up the same way for servers and models.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use reqwest::{Client, ClientBuilder, Response, StatusCode, redirect};
use url::{Host, Url};

use super::{UserError, text};

/// A longer message gets room for the longest at once. Memory that is only reserved costs nothing, while a buffer that
/// grows leaves its earlier copies behind.
pub const GROWING_BUFFER_BYTES: usize = 2 << 20;

const MAX_REDIRECTS: usize = 5;

/// Worded to follow a mention of the address.
#[derive(Clone, Debug, thiserror::Error)]
pub enum UrlError {
    #[error("it must start with http:// or https://")]
    NotHttp,
    #[error("{0}")]
    Malformed(url::ParseError),
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot set up HTTP: {}", text::causes(&**.0))]
pub struct ClientError(Arc<reqwest::Error>);

#[derive(Debug, thiserror::Error)]
pub enum BodyError {
    #[error("{}", text::causes(.0))]
    Interrupted(reqwest::Error),
    #[error("the reply is over the limit of {} MiB", limit >> 20)]
    TooLarge { limit: usize },
}

impl UserError for UrlError {}
impl UserError for ClientError {}
impl UserError for BodyError {}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

pub fn parse_url(text: &str) -> Result<Url, UrlError> {
    match Url::parse(text.trim()) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        Ok(_) | Err(url::ParseError::RelativeUrlWithoutBase) => Err(UrlError::NotHttp),
        Err(error) => Err(UrlError::Malformed(error)),
    }
}

/// The shared client for `url`. Loopback never goes through a proxy.
pub fn client_for(url: &Url) -> Result<Client, ClientError> {
    type Shared = OnceLock<Result<Client, ClientError>>;
    static REMOTE: Shared = OnceLock::new();
    static LOOPBACK_HTTP: Shared = OnceLock::new();
    static LOOPBACK_HTTPS: Shared = OnceLock::new();

    let shared = if !is_loopback(url) {
        &REMOTE
    } else if url.scheme() == "http" {
        &LOOPBACK_HTTP
    } else {
        &LOOPBACK_HTTPS
    };
    let build = || builder_for(url).build().map_err(|error| ClientError(Arc::new(error)));
    shared.get_or_init(build).clone()
}

/// The settings of that client, for one that needs more.
pub fn builder_for(url: &Url) -> ClientBuilder {
    // Deprecated only for lacking post-quantum key exchange, and far quicker to build than aws-lc.
    #[allow(deprecated)]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut builder = Client::builder()
        .user_agent(concat!("mcp-t/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::custom(same_origin_only))
        // Node and uvicorn close idle connections after 5 s; reusing one just then would lose a call.
        .pool_idle_timeout(Duration::from_secs(2));
    if is_loopback(url) {
        builder = builder.no_proxy();
        if url.scheme() == "http" {
            // Loading the system's certificates takes longer than a local test.
            builder = builder.tls_certs_only([]);
        }
    }
    builder
}

/// Follows only redirects that keep the method, the body and the origin, so credentials stay put.
fn same_origin_only(attempt: redirect::Attempt) -> redirect::Action {
    let keeps_body = matches!(
        attempt.status(),
        StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT
    );
    let same_origin = attempt
        .previous()
        .iter()
        .all(|url| url.origin() == attempt.url().origin());
    if keeps_body && same_origin && attempt.previous().len() <= MAX_REDIRECTS {
        attempt.follow()
    } else {
        attempt.stop()
    }
}

pub fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

/// Reads a body, and gives up as soon as it passes `limit` bytes.
pub async fn read_body(mut response: Response, limit: usize) -> Result<Vec<u8>, BodyError> {
    let mut body = Vec::new();
    while let Some(chunk) = response
        .chunk()
        .await
        .map_err(|error| BodyError::Interrupted(error.without_url()))?
    {
        let length = body.len() + chunk.len();
        if length > limit {
            return Err(BodyError::TooLarge { limit });
        }
        if length > GROWING_BUFFER_BYTES {
            body.reserve_exact(limit - body.len());
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// Why `url` could not be reached, with the addresses that its name stands for.
pub async fn describe_connect_failure(url: &Url, error: &reqwest::Error) -> String {
    let mut cause: &dyn std::error::Error = error;
    while let Some(deeper) = cause.source() {
        cause = deeper;
    }
    let cause = cause.to_string();
    let tried = addresses_of(url).await;
    if tried.is_empty() {
        format!("cannot connect to {url}: {cause}")
    } else {
        format!("cannot connect to {url} (tried {}): {cause}", tried.join(", "))
    }
}

/// What the host's name resolves to; nothing if it is no name, or the lookup fails.
async fn addresses_of(url: &Url) -> Vec<String> {
    let Some(Host::Domain(name)) = url.host() else {
        return Vec::new();
    };
    let Some(port) = url.port_or_known_default() else {
        return Vec::new();
    };
    let lookup = tokio::net::lookup_host((name, port));
    match tokio::time::timeout(Duration::from_secs(1), lookup).await {
        Ok(Ok(addresses)) => addresses.map(|address| address.to_string()).collect(),
        _ => Vec::new(),
    }
}
