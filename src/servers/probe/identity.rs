//! Who we claim to be on a connection.

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::{Map, Value};
use url::Url;

use crate::mcp::{Endpoint, Target};
use crate::suite::{ANONYMOUS, Caller};
use crate::util::secrets;

#[derive(Clone, Default)]
pub struct ProbeIdentity {
    pub caller: Caller,
    pub capabilities: Map<String, Value>,
    pub headers: Vec<(HeaderName, HeaderValue)>,
    pub query: Vec<(String, String)>,
}

impl ProbeIdentity {
    pub fn named(identity: &str) -> Self {
        Self {
            caller: Caller::named(Some(identity.to_owned())),
            ..Self::default()
        }
    }

    pub fn anonymous() -> Self {
        Self::named(ANONYMOUS)
    }

    pub fn offering(mut self, capabilities: Value) -> Self {
        if let Value::Object(capabilities) = capabilities {
            self.capabilities.extend(capabilities);
        }
        self
    }

    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        if let Ok(name) = HeaderName::try_from(name)
            && let Ok(value) = HeaderValue::from_str(value)
        {
            self.headers.push((name, value));
        }
        self
    }

    pub(super) fn applied_to(&self, mut target: Target) -> Target {
        if let Endpoint::Http(remote) = &mut target.endpoint {
            remote
                .headers
                .extend(self.headers.iter().cloned().collect::<HeaderMap>());
            self.rewrite_query(&mut remote.url);
        }
        target
    }

    /// Adds our own parameters, and takes secrets away from a stranger. A query that needs neither stays as written.
    fn rewrite_query(&self, url: &mut Url) {
        let written: Vec<_> = url.query_pairs().into_owned().collect();
        let mut pairs = written.clone();
        if self.caller.is_anonymous() {
            pairs.retain(|(name, _)| !secrets::is_secret_name(name));
        }
        pairs.extend_from_slice(&self.query);
        if pairs == written {
            return;
        }
        url.set_query(None);
        if !pairs.is_empty() {
            url.query_pairs_mut().extend_pairs(pairs);
        }
    }
}
