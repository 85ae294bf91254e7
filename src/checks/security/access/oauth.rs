//! The challenge, the metadata and the authorization server.

use std::rc::Rc;

use reqwest::Method;
use serde_json::{Value, json};
use url::Url;

use super::context::Access;
use crate::checks::security::arrival::{is_lost, undecided};
use crate::checks::security::canary;
use crate::checks::security::inconclusive::{Inconclusive, Skip, Unknown, UnreadIssuer};
use crate::checks::security::notes::{Ended, Hit, ended_by_hit, tried};
use crate::checks::words::got;
use crate::mcp::verbatim::oauth::{Document, JUNK_TOKEN, Metadata, well_known};
use crate::mcp::verbatim::{Answer, Evidence, ProbeSession, Question};
use crate::servers::ProbeIdentity;
use crate::suite::AuthMethod;
use crate::util::{net, secrets, text};

/// What someone with a made-up token can find out.
struct Discovered<'a> {
    access: &'a Access<'a>,
    challenge: Rc<Answer>,
    outsider: ProbeSession,
    metadata: Metadata,
}

impl<'a> Discovered<'a> {
    async fn of(access: &'a Access<'a>) -> Result<Self, Inconclusive> {
        let target = access.scan.target;
        let with_junk = ProbeIdentity::anonymous().with_header("authorization", &format!("Bearer {JUNK_TOKEN}"));
        let challenge = target.knock(access.scan.revision, &with_junk).await?;
        access.require_decision("a made-up token", &challenge)?;
        let outsider = target.connect(&ProbeIdentity::anonymous()).await?;
        let metadata = outsider.resource_metadata(&challenge).await;
        Ok(Self {
            access,
            challenge,
            outsider,
            metadata,
        })
    }

    fn server_url(&self) -> Option<&Url> {
        self.outsider.remote().map(|remote| &remote.url)
    }

    fn issuer(&self) -> Option<Url> {
        self.metadata.document.as_ref()?.json["authorization_servers"][0]
            .as_str()?
            .parse()
            .ok()
    }

    /// Only the server itself, and an issuer that the author names, are ever contacted.
    fn may_contact(&self, url: &Url) -> bool {
        let named_issuer = self.access.scan.target.server.claims.issuer.as_ref();
        [self.server_url(), named_issuer]
            .into_iter()
            .flatten()
            .any(|allowed| allowed.origin() == url.origin())
    }

    async fn issuer_metadata(&self) -> Result<Document, UnreadIssuer> {
        let issuer = self.issuer().ok_or(UnreadIssuer::Unnamed)?;
        if !self.may_contact(&issuer) {
            return Err(UnreadIssuer::Elsewhere);
        }
        let mut candidates = well_known(&issuer, "oauth-authorization-server");
        candidates.extend(well_known(&issuer, "openid-configuration"));
        let appended = format!(
            "{}/.well-known/openid-configuration",
            issuer.as_str().trim_end_matches('/')
        );
        candidates.extend(Url::parse(&appended).ok());
        self.outsider
            .fetch_first(candidates)
            .await
            .ok_or(UnreadIssuer::Unpublished)
    }

    fn endpoint(&self, issuer: &Document, key: &'static str) -> Result<Url, Skip> {
        let url = issuer.json[key].as_str().and_then(|url| url.parse().ok());
        url.filter(|url| self.may_contact(url)).ok_or(Skip::NoEndpoint { key })
    }

    /// Registers a client, and returns its id.
    async fn register(&self, issuer: &Document, redirect_uri: &str) -> Result<String, Skip> {
        let client = json!({
            "client_name": "mcp-t security check",
            "redirect_uris": [redirect_uri],
            "token_endpoint_auth_method": "none",
            "grant_types": ["authorization_code"],
            "response_types": ["code"],
        });
        let endpoint = self.endpoint(issuer, "registration_endpoint")?;
        let answer = Question::new(&self.outsider, client).at(endpoint).send().await;
        let granted: Value = serde_json::from_str(&answer.text()).unwrap_or_default();
        if let Some(secret) = granted["client_secret"].as_str() {
            secrets::add_token(secret);
        }
        granted["client_id"]
            .as_str()
            .map(str::to_owned)
            .ok_or_else(|| Skip::NotRegistered(got(&answer)))
    }

    /// Asks for a code. A redirect is read, and not followed.
    async fn authorize(
        &self,
        issuer: &Document,
        client_id: &str,
        redirect_uri: &str,
    ) -> Result<Rc<Answer>, Inconclusive> {
        let mut url = self.endpoint(issuer, "authorization_endpoint")?;
        let challenge = format!("{:-<43}", canary::marker());
        url.query_pairs_mut().extend_pairs([
            ("response_type", "code"),
            ("client_id", client_id),
            ("redirect_uri", redirect_uri),
            ("state", "mcp-t"),
            ("code_challenge", &challenge),
            ("code_challenge_method", "S256"),
        ]);
        if let Some(resource) = self.server_url() {
            url.query_pairs_mut().append_pair("resource", resource.as_str());
        }
        let answer = self
            .outsider
            .http(Method::GET)
            .at(url)
            .header("accept", Some("text/html"))
            .send()
            .await;
        if is_lost(&answer) {
            return Err(undecided("the authorization request", &answer));
        }
        if let Some(code) = redirect_to(&answer, redirect_uri).as_ref().and_then(code_in) {
            secrets::add_token(&code);
        }
        Ok(answer)
    }
}

pub async fn metadata<'a>(access: &'a Access<'a>) -> Ended {
    let scan = access.scan;
    let found = Discovered::of(access).await?;
    let challenge = &found.challenge;
    let hit = |message: &str, answer: &Answer| {
        scan.notes
            .hit(Hit::new("AUTH-6", message, "the response shows it", answer.shown()));
    };
    if !challenge.is_refused() {
        return Err(Skip::NoChallenge.into());
    }
    if challenge.status() != Some(401) {
        hit(
            &format!("a made-up token should get HTTP 401, but got {}", challenge.outcome()),
            challenge,
        );
    }

    let Some(document) = &found.metadata.document else {
        if found.metadata.is_elsewhere {
            return Err(Skip::MetadataElsewhere.into());
        }
        let is_oauth = scan.options.case.auth_method == Some(AuthMethod::OAuth)
            || scan.target.server.uses_oauth(&scan.identity.caller)
            || found.metadata.named.is_some();
        if is_oauth {
            hit("the server publishes no resource metadata", challenge);
        }
        return tried("a made-up token got HTTP 401", challenge);
    };
    let resource = document.json["resource"].as_str().unwrap_or_default();
    if !found
        .server_url()
        .is_some_and(|server| is_resource_of(server, resource))
    {
        hit(
            &format!(
                "the metadata is for another resource, `{}`",
                text::excerpt(resource, 200)
            ),
            &document.answer,
        );
    }
    if let Some(issuer) = found.issuer()
        && issuer.scheme() == "http"
        && !net::is_loopback(&issuer)
    {
        hit(
            &format!("the authorization server {issuer} is on plain HTTP"),
            &document.answer,
        );
    }

    let issuer = found.issuer_metadata().await.map_err(Skip::ReadUpToIssuer)?;
    let methods = issuer.json["code_challenge_methods_supported"].as_array();
    if !methods.is_some_and(|methods| methods.contains(&"S256".into())) {
        hit("the authorization server does not offer PKCE with S256", &issuer.answer);
    }
    tried("the challenge and both metadata documents are sound", &issuer.answer)
}

/// Whether `resource` names the server, or a path above it. All names of loopback are one host.
fn is_resource_of(server: &Url, resource: &str) -> bool {
    let Ok(resource) = Url::parse(resource) else {
        return false;
    };
    let is_same_local_port =
        net::is_loopback(server) && net::is_loopback(&resource) && resource.port() == server.port();
    let is_same_host = resource.origin() == server.origin() || is_same_local_port;
    is_same_host && server.path().starts_with(resource.path().trim_end_matches('/'))
}

pub async fn redirects<'a>(access: &'a Access<'a>) -> Ended {
    let scan = access.scan;
    let found = Discovered::of(access).await?;
    let issuer = found.issuer_metadata().await.map_err(Skip::Issuer)?;
    let registered = scan.canaries.listener.url(&canary::marker());
    let unregistered = scan.canaries.listener.url(&canary::marker());
    let client_id = found.register(&issuer, &registered).await?;
    let hit = |message: &str, answer: &Answer| {
        scan.notes.hit(Hit::new(
            "AUTH-7",
            message,
            "`Location` names our listener",
            answer.shown(),
        ));
    };

    let probe = found.authorize(&issuer, &client_id, &unregistered).await?;
    if redirect_to(&probe, &unregistered).is_some() {
        hit(
            "the user is sent on to an address that the client never registered",
            &probe,
        );
    }
    let control = found.authorize(&issuer, &client_id, &registered).await?;
    let sent_back = redirect_to(&control, &registered);
    if sent_back.as_ref().and_then(code_in).is_some() {
        hit(
            "a client that was just registered gets a code, with no consent",
            &control,
        );
    }
    if scan.notes.has_proven("AUTH-7", None) {
        return ended_by_hit();
    }
    // A request that is sent back to the client without a code has failed.
    if control.is_refused() || sent_back.is_some() {
        return Err(Unknown::SoundAuthorizationFails(got(&control)).into());
    }
    if probe.status() == control.status() {
        return Err(Unknown::RedirectsAlike.into());
    }
    tried(
        "neither an unregistered address nor a new client got a redirect with a code",
        probe,
    )
}

/// The whole `Location`, if it leads to `address`.
fn redirect_to(answer: &Answer, address: &str) -> Option<Url> {
    let location = answer
        .header("location")
        .filter(|location| location.starts_with(address))?;
    Url::parse(location).ok()
}

fn code_in(location: &Url) -> Option<String> {
    location
        .query_pairs()
        .find(|(name, _)| name == "code")
        .map(|(_, code)| code.into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resource_is_the_server_or_a_path_above_it() {
        let server = Url::parse("http://127.0.0.1:8000/v1/mcp").unwrap();
        assert!(is_resource_of(&server, "http://localhost:8000/v1/"));
        assert!(!is_resource_of(&server, "http://localhost:8001/v1/mcp"));
        assert!(!is_resource_of(&server, "http://127.0.0.1:8000/v2"));
    }
}
