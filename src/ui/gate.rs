//! Lets in only the page whose address mcp-t printed.

use std::net::SocketAddr;

use axum::http::{HeaderMap, StatusCode, Uri, header};
use sha2::{Digest, Sha256};

#[derive(Debug, thiserror::Error)]
pub enum GateError {
    #[error("the Host is not this server's")]
    OtherHost,
    #[error("the request comes from another site")]
    OtherOrigin,
    #[error("open the address that `mcp-t ui` printed, with its token")]
    NoToken,
}

impl GateError {
    pub fn status(&self) -> StatusCode {
        match self {
            Self::OtherHost | Self::OtherOrigin => StatusCode::FORBIDDEN,
            Self::NoToken => StatusCode::UNAUTHORIZED,
        }
    }
}

pub struct Gate {
    address: SocketAddr,
    token: String,
}

impl Gate {
    pub fn new(address: SocketAddr) -> Self {
        Self {
            address,
            token: uuid::Uuid::new_v4().simple().to_string(),
        }
    }

    pub fn url(&self) -> String {
        format!("http://{}/?token={}", self.address, self.token)
    }

    pub(super) fn admit(&self, uri: &Uri, headers: &HeaderMap) -> Result<(), GateError> {
        let header = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        // Another name may be one that a hostile site has pointed at this machine.
        let host = header(header::HOST).unwrap_or_default();
        if host != self.address.to_string() && host != format!("localhost:{}", self.address.port()) {
            return Err(GateError::OtherHost);
        }
        if header(header::ORIGIN).is_some_and(|origin| origin.strip_prefix("http://") != Some(host)) {
            return Err(GateError::OtherOrigin);
        }
        let mut query = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        // Comparing hashes takes no time that depends on how much of a guess is right.
        if !query.any(|(name, value)| name == "token" && Sha256::digest(&*value) == Sha256::digest(&self.token)) {
            return Err(GateError::NoToken);
        }
        Ok(())
    }
}
