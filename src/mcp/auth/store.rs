//! Logins on disk, one file for each server and identity, readable by their owner alone.

use std::error::Error;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rmcp::transport::auth::StoredCredentials;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use url::Url;

use super::token::{Token, TokenOrigin};
use crate::util::{files, secrets, text};

const FORMAT_VERSION: u32 = 1;
/// Longer than another process may wait for the token endpoint.
const LONGEST_LOCK_WAIT: Duration = Duration::from_secs(45);
const LOCK_CHECK: Duration = Duration::from_millis(20);

/// Our own layout, so that a change in rmcp's cannot lock users out.
#[derive(Serialize, Deserialize)]
pub struct StoredLogin {
    format_version: u32,
    pub issuer: Option<String>,
    pub client_id: String,
    /// From dynamic registration. One from the server file is not copied here.
    pub client_secret: Option<String>,
    pub redirect_uri: String,
    pub scopes: Vec<String>,
    received_at: Option<u64>,
    /// The token endpoint's answer, as in RFC 6749.
    tokens: serde_json::Value,
}

impl StoredLogin {
    pub fn new(credentials: StoredCredentials, client_secret: Option<String>, redirect_uri: String) -> Self {
        let login = Self {
            format_version: FORMAT_VERSION,
            issuer: credentials.issuer,
            client_id: credentials.client_id,
            client_secret,
            redirect_uri,
            scopes: credentials.granted_scopes,
            received_at: credentials.token_received_at,
            tokens: serde_json::to_value(credentials.token_response).unwrap_or_default(),
        };
        login.register_secrets();
        login
    }

    /// Has them redacted from all output.
    fn register_secrets(&self) {
        let access_token = self.tokens["access_token"].as_str();
        let refresh_token = self.tokens["refresh_token"].as_str();
        for secret in [access_token, refresh_token, self.client_secret.as_deref()]
            .into_iter()
            .flatten()
        {
            secrets::add_token(secret);
        }
    }

    pub fn credentials(&self) -> StoredCredentials {
        let tokens = serde_json::from_value(self.tokens.clone()).ok();
        StoredCredentials::new(self.client_id.clone(), tokens, self.scopes.clone(), self.received_at)
            .with_issuer(self.issuer.clone())
    }

    pub fn token(&self) -> Option<Token> {
        let value = self.tokens["access_token"].as_str()?.to_owned();
        Some(Token {
            value,
            origin: TokenOrigin::Issued,
            expires_at: self.expires_at(),
        })
    }

    /// A little early, so that the token does not expire on the way.
    fn expires_at(&self) -> Option<u64> {
        let lifetime = self.tokens["expires_in"].as_u64()?;
        let margin = (lifetime / 10).min(30);
        Some(self.received_at?.saturating_add(lifetime - margin))
    }
}

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("there is no home folder to keep logins in")]
    NoHome,
    #[error("cannot read the login {}: {cause}; run `mcp-t login` again", path.display())]
    Read {
        path: PathBuf,
        cause: Box<dyn Error + Send + Sync>,
    },
    #[error("cannot store the login in {}: {source}", path.display())]
    Write { path: PathBuf, source: io::Error },
    #[error("cannot lock the login with {}: {source}", path.display())]
    Lock { path: PathBuf, source: io::Error },
    #[error("another mcp-t holds {} and does not let go; end it, and try again", .0.display())]
    Busy(PathBuf),
}

pub fn path(url: &Url, identity: Option<&str>) -> Result<PathBuf, StoreError> {
    let folder = files::global_data().ok_or(StoreError::NoHome)?.join("logins");
    let digest = Sha256::digest(format!("{url}\n{}", identity.unwrap_or_default()));
    Ok(folder.join(format!(
        "{}-{digest:.32x}.json",
        text::file_name(url.host_str().unwrap_or_default())
    )))
}

pub fn load(url: &Url, identity: Option<&str>) -> Result<Option<StoredLogin>, StoreError> {
    let Some(path) = path(url, identity).ok().filter(|path| path.exists()) else {
        return Ok(None);
    };
    let login = read(&path).map_err(|cause| StoreError::Read { path, cause })?;
    login.register_secrets();
    Ok(Some(login))
}

fn read(path: &Path) -> Result<StoredLogin, Box<dyn Error + Send + Sync>> {
    let written = files::read_text(path, 1 << 20)?;
    Ok(files::parse_stored(&written, FORMAT_VERSION)?)
}

pub fn save(url: &Url, identity: Option<&str>, login: &StoredLogin) -> Result<(), StoreError> {
    let path = path(url, identity)?;
    let write = || files::write_private(&path, &serde_json::to_vec_pretty(login)?);
    write().map_err(|source| StoreError::Write {
        path: path.clone(),
        source,
    })
}

/// Keeps every other job and process from changing this login until the file is closed.
pub async fn lock(url: &Url, identity: Option<&str>) -> Result<File, StoreError> {
    // The login itself is replaced on each save, and a lock would stay with the old file.
    let path = path(url, identity)?.with_extension("lock");
    let failed = |source| StoreError::Lock {
        path: path.clone(),
        source,
    };
    let file = open_lock_file(&path).map_err(failed)?;
    let deadline = tokio::time::Instant::now() + LONGEST_LOCK_WAIT;
    while tokio::time::Instant::now() < deadline {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_CHECK).await,
            Err(TryLockError::Error(error)) => return Err(failed(error)),
        }
    }
    Err(StoreError::Busy(path))
}

fn open_lock_file(path: &Path) -> io::Result<File> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    let mut options = File::options();
    options.create(true).write(true).truncate(false);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.open(path)
}
