//! What a server shows of OAuth to someone who has no token.

use std::rc::Rc;

use reqwest::Method;
use rmcp::transport::auth::WWWAuthenticateParams;
use serde_json::Value;
use url::Url;

use super::answer::Answer;
use super::session::ProbeSession;

pub const JUNK_TOKEN: &str = "mcp-t-made-up-token";

pub struct Document {
    pub answer: Rc<Answer>,
    pub json: Value,
}

/// The protected resource metadata of RFC 9728, as far as it can be found.
#[derive(Default)]
pub struct Metadata {
    /// The address that the challenge names.
    pub named: Option<Url>,
    /// The address is on another origin, where we do not go.
    pub is_elsewhere: bool,
    pub has_scope: bool,
    pub document: Option<Document>,
}

impl ProbeSession {
    pub async fn fetch(&self, url: Url) -> Option<Document> {
        let answer = self
            .http(Method::GET)
            .at(url)
            .header("accept", Some("application/json"))
            .send()
            .await;
        let response = answer.http.as_ref().filter(|http| http.is_success())?;
        let json: Value = serde_json::from_str(&response.body).ok()?;
        json.is_object().then_some(Document { answer, json })
    }

    /// Follows the challenge in `refusal`, or else looks at the well-known addresses.
    pub async fn resource_metadata(&self, refusal: &Answer) -> Metadata {
        let Some(own) = self.remote().map(|remote| &remote.url) else {
            return Metadata::default();
        };
        let challenge = refusal.header("www-authenticate").unwrap_or_default();
        let named = metadata_url_in(challenge);
        let is_elsewhere = named.as_ref().is_some_and(|url| url.origin() != own.origin());
        let candidates = match &named {
            Some(url) if !is_elsewhere => vec![url.clone()],
            Some(_) => Vec::new(),
            None => well_known(own, "oauth-protected-resource"),
        };
        let has_scope = WWWAuthenticateParams::parse(challenge, own).scope.is_some();
        Metadata {
            named,
            is_elsewhere,
            has_scope,
            document: self.fetch_first(candidates).await,
        }
    }

    pub async fn fetch_first(&self, candidates: Vec<Url>) -> Option<Document> {
        for url in candidates {
            if let Some(document) = self.fetch(url).await {
                return Some(document);
            }
        }
        None
    }
}

/// The address that a challenge names, wherever that is.
fn metadata_url_in(challenge: &str) -> Option<Url> {
    let (_, rest) = challenge.split_once("resource_metadata=")?;
    let written = rest.trim_start_matches('"').split(['"', ',', ' ']).next()?;
    Url::parse(written).ok()
}

/// The well-known address for `url`'s own path, and then the one for its whole origin.
pub fn well_known(url: &Url, name: &str) -> Vec<Url> {
    let origin = url.origin().ascii_serialization();
    let mut found: Vec<Url> = [url.path().trim_end_matches('/'), ""]
        .iter()
        .filter_map(|path| Url::parse(&format!("{origin}/.well-known/{name}{path}")).ok())
        .collect();
    found.dedup();
    found
}
