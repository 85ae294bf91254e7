//! HTTP clients, set up the same way for servers and models.

use std::sync::OnceLock;
use std::time::Duration;

use reqwest::{Client, ClientBuilder, Response, StatusCode, redirect};
use url::{Host, Url};

use super::text;

const MAX_REDIRECTS: usize = 5;

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

pub fn parse_url(text: &str) -> Result<Url, String> {
    match Url::parse(text.trim()) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        Ok(_) | Err(url::ParseError::RelativeUrlWithoutBase) => {
            Err("it must start with http:// or https://".to_owned())
        }
        Err(error) => Err(error.to_string()),
    }
}

/// The shared client for `url`. Loopback never goes through a proxy.
pub fn client_for(url: &Url) -> Result<Client, String> {
    static CLIENTS: [OnceLock<Result<Client, String>>; 3] = [const { OnceLock::new() }; 3];
    let loopback = is_loopback(url);
    let without_tls = loopback && url.scheme() == "http";
    let build = || builder_for(url).build().map_err(|error| format!("cannot set up HTTP: {}", text::causes(&error)));
    CLIENTS[usize::from(loopback) + usize::from(without_tls)].get_or_init(build).clone()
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
    let keeps_body = matches!(attempt.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
    let same_origin = attempt.previous().iter().all(|url| url.origin() == attempt.url().origin());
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
pub async fn read_body(mut response: Response, limit: usize) -> Result<Vec<u8>, String> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| text::causes(&error.without_url()))? {
        body.extend_from_slice(&chunk);
        if body.len() > limit {
            return Err(format!("the reply is over the limit of {} MiB", limit >> 20));
        }
    }
    Ok(body)
}

/// Why `url` could not be reached, with the addresses that its name stands for.
pub async fn describe_connect_failure(url: &Url, error: &reqwest::Error) -> String {
    let root: &dyn std::error::Error = error;
    let cause = std::iter::successors(Some(root), |cause| cause.source()).last().unwrap_or(root).to_string();
    let mut tried = Vec::new();
    if let (Some(Host::Domain(name)), Some(port)) = (url.host(), url.port_or_known_default()) {
        let lookup = tokio::time::timeout(Duration::from_secs(1), tokio::net::lookup_host((name, port)));
        if let Ok(Ok(addresses)) = lookup.await {
            tried.extend(addresses.map(|address| address.to_string()));
        }
    }
    match tried.is_empty() {
        true => format!("cannot connect to {url}: {cause}"),
        false => format!("cannot connect to {url} (tried {}): {cause}", tried.join(", ")),
    }
}
