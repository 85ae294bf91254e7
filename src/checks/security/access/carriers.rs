//! Where the configured credentials travel, and how to send others in their place.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::Value;

use crate::checks::security::inconclusive::Unknown;
use crate::mcp::verbatim::ProbeSession;
use crate::servers::ProbeIdentity;
use crate::util::secrets;

const USUAL_QUERY_NAMES: [&str; 3] = ["access_token", "token", "api_key"];

#[derive(Default)]
pub struct Carriers {
    /// Each header, with what precedes the secret in its value.
    headers: Vec<(String, String)>,
    query: Vec<String>,
    /// The first credential that was found.
    pub secret: Option<String>,
}

impl Carriers {
    pub async fn of(session: &ProbeSession) -> Result<Self, Unknown> {
        let mut carriers = Self::default();
        let Some(remote) = session.remote() else {
            return Ok(carriers);
        };
        if let Some(auth) = &remote.auth {
            carriers.headers.push(bearer_header());
            carriers.secret = auth.token(&remote.url).await.map_err(Unknown::NoToken)?;
        }
        for (name, value) in remote
            .headers
            .iter()
            .filter(|(name, _)| secrets::is_secret_name(name.as_str()))
        {
            let value = value.to_str().unwrap_or_default();
            let (scheme, secret) = match value.find(' ') {
                Some(space) if name == "authorization" => value.split_at(space + 1),
                _ => ("", value),
            };
            carriers.headers.push((name.to_string(), scheme.to_owned()));
            carriers.secret.get_or_insert(secret.to_owned());
        }
        for (name, value) in remote
            .url
            .query_pairs()
            .filter(|(name, _)| secrets::is_secret_name(name))
        {
            carriers.query.push(name.into_owned());
            carriers.secret.get_or_insert(value.into_owned());
        }
        if let Some(secret) = &carriers.secret {
            secrets::add_token(secret);
        }
        if carriers.headers.is_empty() && carriers.query.is_empty() {
            carriers.headers.push(bearer_header());
        }
        Ok(carriers)
    }

    /// Someone who has `secret` wherever the real credentials would be.
    pub fn carrying(&self, secret: &str) -> ProbeIdentity {
        let mut identity = with_query(&self.query, secret);
        for (name, scheme) in &self.headers {
            identity = identity.with_header(name, format!("{scheme}{secret}").trim());
        }
        identity
    }

    /// Someone who has `secret` in the URL alone.
    pub fn carrying_in_url(&self, secret: &str) -> ProbeIdentity {
        if self.query.is_empty() {
            with_query(&USUAL_QUERY_NAMES, secret)
        } else {
            with_query(&self.query, secret)
        }
    }
}

fn bearer_header() -> (String, String) {
    ("authorization".to_owned(), "Bearer ".to_owned())
}

fn with_query(names: &[impl ToString], secret: &str) -> ProbeIdentity {
    let query = names.iter().map(|name| (name.to_string(), secret.to_owned())).collect();
    ProbeIdentity {
        query,
        ..ProbeIdentity::anonymous()
    }
}

/// The author's own JWT in three forms that a verifier must refuse, each with words for it. None if it is no JWT.
pub fn forgeries(token: &str) -> Option<[(&'static str, String); 3]> {
    let parts: Vec<&str> = token.split('.').collect();
    let [header, claims, signature] = parts[..] else {
        return None;
    };
    let decoded: Value = serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(header).ok()?).ok()?;
    decoded.get("alg")?;
    // The last character has spare bits, so it is the first that changes.
    let other_first = if signature.starts_with('A') { 'B' } else { 'A' };
    let altered = format!("{other_first}{}", signature.get(1..)?);
    let unsigned = BASE64_URL_SAFE_NO_PAD.encode(r#"{"alg":"none","typ":"JWT"}"#);
    Some([
        (
            "a token whose signature is altered",
            format!("{header}.{claims}.{altered}"),
        ),
        ("a token without its signature", format!("{header}.{claims}.")),
        ("a token with `alg: none`", format!("{unsigned}.{claims}.")),
    ])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_jwt_is_forged_and_no_forgery_is_the_original() {
        assert!(forgeries("one.two.three").is_none());

        let token = format!("{}.e30.AAAA", BASE64_URL_SAFE_NO_PAD.encode(r#"{"alg":"HS256"}"#));
        for (_, forged) in forgeries(&token).unwrap() {
            assert_ne!(forged, token);
            assert_eq!(forged.split('.').nth(1), Some("e30"));
        }
    }
}
