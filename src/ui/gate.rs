//! Lets in only the page whose address mcp-t printed.

use std::net::SocketAddr;

use axum::http::{HeaderMap, StatusCode, Uri, header};
use sha2::{Digest, Sha256};

pub struct Gate {
    address: SocketAddr,
    token: String,
}

impl Gate {
    pub fn new(address: SocketAddr) -> Self {
        Self { address, token: uuid::Uuid::new_v4().simple().to_string() }
    }

    pub fn url(&self) -> String {
        format!("http://{}/?token={}", self.address, self.token)
    }

    pub(super) fn admits(&self, uri: &Uri, headers: &HeaderMap) -> Result<(), (StatusCode, &'static str)> {
        let header = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        // Another name may be one that a hostile site has pointed at this machine.
        let is_ours =
            |host: &&str| **host == self.address.to_string() || **host == format!("localhost:{}", self.address.port());
        let host =
            header(header::HOST).filter(is_ours).ok_or((StatusCode::FORBIDDEN, "the Host is not this server's"))?;
        if header(header::ORIGIN).is_some_and(|origin| origin.strip_prefix("http://") != Some(host)) {
            return Err((StatusCode::FORBIDDEN, "the request comes from another site"));
        }
        let mut query = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        // Comparing hashes takes no time that depends on how much of a guess is right.
        let has_token =
            query.any(|(name, value)| name == "token" && Sha256::digest(&*value) == Sha256::digest(&self.token));
        if has_token {
            Ok(())
        } else {
            Err((StatusCode::UNAUTHORIZED, "open the address that `mcp-t ui` printed, with its token"))
        }
    }
}
