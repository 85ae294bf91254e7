//! The challenge, the metadata and the authorization server.

use std::rc::Rc;

use reqwest::Method;
use serde_json::{Value, json};
use url::Url;

use super::Access;
use crate::checks::security::arrival::{is_lost, require_decision, undecided};
use crate::checks::security::canary;
use crate::checks::security::notes::{Ended, Hit, Inconclusive, tried};
use crate::servers::probe::oauth::{Document, JUNK_TOKEN, Metadata, well_known};
use crate::servers::probe::{Answer, Evidence, ProbeIdentity, ProbeSession, Question};
use crate::suite::AuthMethod;
use crate::util::{net, text};

struct Discovered {
    refusal: Rc<Answer>,
    outsider: ProbeSession,
    metadata: Metadata,
}

async fn discover(access: &Access<'_>) -> Result<Discovered, Inconclusive> {
    let probe_target = access.scan.probe_target;
    let refusal = probe_target
        .knock(
            access.scan.revision,
            &ProbeIdentity::anonymous().with_header("authorization", &format!("Bearer {JUNK_TOKEN}")),
        )
        .await?;
    require_decision("a made-up token", &refusal, access.endpoint.as_ref())?;
    let outsider = probe_target.connect(&ProbeIdentity::anonymous()).await.map_err(|refusal| refusal.to_string())?;
    Ok(Discovered { metadata: outsider.resource_metadata(&refusal).await, refusal, outsider })
}

impl Discovered {
    fn issuer(&self) -> Option<Url> {
        self.metadata.document.as_ref()?.json["authorization_servers"][0].as_str()?.parse().ok()
    }

    /// Only the server itself, and an issuer that the author names, are ever contacted.
    fn may_contact(&self, access: &Access, url: &Url) -> bool {
        let server = &access.scan.probe_target.server;
        self.outsider
            .remote()
            .map(|remote| &remote.url)
            .into_iter()
            .chain(&server.claims.issuer)
            .any(|allowed| allowed.origin() == url.origin())
    }

    async fn issuer_metadata(&self, access: &Access<'_>) -> Result<Document, Inconclusive> {
        let issuer = self.issuer().ok_or_else(|| Inconclusive::skip("the server names no authorization server"))?;
        if !self.may_contact(access, &issuer) {
            return Err(Inconclusive::skip(
                "the authorization server is on another origin; name it as `security.issuer` if it is yours to test",
            ));
        }
        let appended =
            Url::parse(&format!("{}/.well-known/openid-configuration", issuer.as_str().trim_end_matches('/'))).ok();
        let candidates = [
            well_known(&issuer, "oauth-authorization-server"),
            well_known(&issuer, "openid-configuration"),
            Vec::from_iter(appended),
        ]
        .concat();
        self.outsider
            .fetch_first(candidates)
            .await
            .ok_or_else(|| Inconclusive::skip("the authorization server publishes no metadata"))
    }
}

pub async fn metadata(access: &Access<'_>) -> Ended {
    let (scan, found) = (access.scan, discover(access).await?);
    let hit = |message: String, evidence: &Rc<Answer>| {
        scan.notes.hit(Hit::new("AUTH-6", message, "the response shows it", evidence.shown()))
    };
    if !found.refusal.is_refused() {
        return Err(Inconclusive::skip("the opening request is not refused, so there is no challenge"));
    }
    if found.refusal.status() != Some(401) {
        hit(format!("a made-up token should get HTTP 401, but got {}", found.refusal.outcome()), &found.refusal);
    }
    let is_oauth = scan.options.case.auth_method == Some(AuthMethod::OAuth)
        || scan.probe_target.server.uses_oauth(&scan.probe_identity.caller)
        || found.metadata.named.is_some();
    let Some(document) = &found.metadata.document else {
        if found.metadata.is_elsewhere {
            return Err(Inconclusive::skip("the resource metadata is on another origin, so it was not read"));
        }
        if is_oauth {
            hit("the server publishes no resource metadata".to_owned(), &found.refusal);
        }
        return tried("a made-up token got HTTP 401", &found.refusal);
    };
    let (own, resource) =
        (found.outsider.remote().map(|remote| &remote.url), document.json["resource"].as_str().unwrap_or_default());
    let is_own = |(own, named): (&Url, Url)| {
        let is_same_host = named.origin() == own.origin()
            || net::is_loopback(own) && net::is_loopback(&named) && named.port() == own.port();
        is_same_host && own.path().starts_with(named.path().trim_end_matches('/'))
    };
    if !own.zip(resource.parse().ok()).is_some_and(is_own) {
        hit(format!("the metadata is for another resource, `{}`", text::excerpt(resource, 200)), &document.answer);
    }
    if let Some(issuer) = found.issuer().filter(|issuer| issuer.scheme() == "http" && !net::is_loopback(issuer)) {
        hit(format!("the authorization server {issuer} is on plain HTTP"), &document.answer);
    }
    let issuer = match found.issuer_metadata(access).await {
        Ok(issuer) => issuer,
        Err(Inconclusive::Skipped(why) | Inconclusive::Unknown(why)) => {
            return Err(Inconclusive::skip(format!("the challenge and the resource metadata were read, but {why}")));
        }
    };
    if !issuer.json["code_challenge_methods_supported"]
        .as_array()
        .is_some_and(|methods| methods.contains(&"S256".into()))
    {
        hit("the authorization server does not offer PKCE with S256".to_owned(), &issuer.answer);
    }
    tried("the challenge and both metadata documents are sound", &issuer.answer)
}

pub async fn redirects(access: &Access<'_>) -> Ended {
    let (scan, found) = (access.scan, discover(access).await?);
    let issuer = found.issuer_metadata(access).await?;
    let endpoint = |key: &str| {
        let url =
            issuer.json[key].as_str().and_then(|url| url.parse().ok()).filter(|url| found.may_contact(access, url));
        url.ok_or_else(|| Inconclusive::skip(format!("the authorization server has no `{key}` that may be contacted")))
    };
    let [registered, unregistered] = [(); 2].map(|()| scan.listener.url(&canary::marker()));
    let client = json!({"client_name": "mcp-t security check", "redirect_uris": [registered], "token_endpoint_auth_method": "none", "grant_types": ["authorization_code"], "response_types": ["code"]});
    let registration = Question::new(&found.outsider, client).at(endpoint("registration_endpoint")?).send().await;
    let granted: Value = serde_json::from_str(&registration.text()).unwrap_or_default();
    granted["client_secret"].as_str().into_iter().for_each(crate::util::secrets::add_token);
    let client_id = granted["client_id"]
        .as_str()
        .ok_or_else(|| Inconclusive::skip(format!("registering a client got {}", registration.outcome())))?;
    let mut answers = Vec::new();
    for (target, message) in [
        (&unregistered, "the user is sent on to an address that the client never registered"),
        (&registered, "a client that was just registered gets a code, with no consent"),
    ] {
        let mut url: Url = endpoint("authorization_endpoint")?;
        let challenge = format!("{:-<43}", canary::marker());
        let query = [
            ("response_type", "code"),
            ("client_id", client_id),
            ("redirect_uri", target),
            ("state", "mcp-t"),
            ("code_challenge", &challenge),
            ("code_challenge_method", "S256"),
        ];
        url.query_pairs_mut()
            .extend_pairs(query)
            .extend_pairs(found.outsider.remote().map(|remote| ("resource", remote.url.as_str())));
        let last = found.outsider.http(Method::GET).at(url).header("accept", Some("text/html")).send().await;
        if is_lost(&last) {
            return Err(undecided("the authorization request", &last));
        }
        answers.push(last.clone());
        let Some(location) = last
            .header("location")
            .filter(|location| location.starts_with(target.as_str()))
            .and_then(|location| Url::parse(location).ok())
        else {
            continue;
        };
        let code = location
            .query_pairs()
            .find(|(name, _)| name == "code")
            .inspect(|(_, code)| crate::util::secrets::add_token(code));
        if *target == unregistered || code.is_some() {
            scan.notes.hit(Hit::new("AUTH-7", message, "`Location` names our listener", last.shown()));
        }
    }
    let (probe, control) = (&answers[0], &answers[1]);
    // A sound request that is sent back to the client has either failed, or is the finding above.
    let is_sent_back = control.header("location").is_some_and(|location| location.starts_with(&registered));
    if scan.notes.has_proven("AUTH-7", None) {
        return tried("", probe);
    }
    if control.is_refused() || is_sent_back {
        return Err(Inconclusive::Unknown(format!(
            "a sound authorization request fails too: it got {}",
            control.outcome()
        )));
    }
    if probe.status() == control.status() {
        return Err(Inconclusive::Unknown(
            "a registered and an unregistered address get the same status; it may be checked only after a login"
                .to_owned(),
        ));
    }
    tried("neither an unregistered address nor a new client got a redirect with a code", probe)
}
