//! Logins on disk, one file for each server and identity, readable by their owner alone.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rmcp::transport::auth::StoredCredentials;
use serde::{Deserialize, Serialize};
use url::Url;

use super::{Origin, Token};
use crate::util::{files, secrets, text};

const FORMAT_VERSION: u32 = 1;
/// Longer than another process may wait for the token endpoint.
const LONGEST_LOCK_WAIT: Duration = Duration::from_secs(45);
const LOCK_CHECK: Duration = Duration::from_millis(20);

/// Our own layout, so that a change in rmcp's cannot lock users out.
#[derive(Serialize, Deserialize)]
pub struct Stored {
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

impl Stored {
    pub fn new(credentials: StoredCredentials, client_secret: Option<String>, redirect_uri: String) -> Self {
        let StoredCredentials {
            client_id,
            token_response,
            granted_scopes: scopes,
            token_received_at: received_at,
            issuer,
            ..
        } = credentials;
        let tokens = serde_json::to_value(token_response).unwrap_or_default();
        Self {
            format_version: FORMAT_VERSION,
            issuer,
            client_id,
            client_secret,
            redirect_uri,
            scopes,
            received_at,
            tokens,
        }
        .known_as_secret()
    }

    fn known_as_secret(self) -> Self {
        let tokens = ["access_token", "refresh_token"].into_iter().filter_map(|key| self.tokens[key].as_str());
        tokens.chain(self.client_secret.as_deref()).for_each(secrets::add_token);
        self
    }

    pub fn credentials(&self) -> StoredCredentials {
        let tokens = serde_json::from_value(self.tokens.clone()).ok();
        StoredCredentials::new(self.client_id.clone(), tokens, self.scopes.clone(), self.received_at)
            .with_issuer(self.issuer.clone())
    }

    pub fn token(&self) -> Option<Token> {
        // A little early, so that it does not expire on the way.
        let expires_at = self
            .received_at
            .zip(self.tokens["expires_in"].as_u64())
            .map(|(at, life)| at.saturating_add(life - (life / 10).min(30)));
        Some(Token { value: self.tokens["access_token"].as_str()?.to_owned(), origin: Origin::Issued, expires_at })
    }
}

pub fn path(url: &Url, identity: Option<&str>) -> Result<PathBuf, String> {
    use sha2::Digest;
    let folder = files::global_data().ok_or("there is no home folder to keep logins in")?.join("logins");
    let digest = sha2::Sha256::digest(format!("{url}\n{}", identity.unwrap_or_default()));
    Ok(folder.join(format!("{}-{digest:.32x}.json", text::file_name(url.host_str().unwrap_or_default()))))
}

pub fn load(url: &Url, identity: Option<&str>) -> Result<Option<Stored>, String> {
    let Some(path) = path(url, identity).ok().filter(|path| path.exists()) else { return Ok(None) };
    let stored = files::read_text(&path, 1 << 20)
        .map_err(|error| error.to_string())
        .and_then(|written| files::parse_stored(&written, FORMAT_VERSION));
    stored
        .map(Stored::known_as_secret)
        .map(Some)
        .map_err(|why| format!("cannot read the login {}: {why}; run `mcp-t login` again", path.display()))
}

pub fn save(url: &Url, identity: Option<&str>, stored: &Stored) -> Result<(), String> {
    let path = path(url, identity)?;
    let written =
        serde_json::to_vec_pretty(stored).map_err(Into::into).and_then(|content| files::write_private(&path, &content));
    written.map_err(|error| format!("cannot store the login in {}: {error}", path.display()))
}

#[derive(Debug, thiserror::Error)]
pub enum LockError {
    #[error("there is no home folder to keep logins in")]
    NoHome,
    #[error("cannot lock the login with {}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("another mcp-t holds {} and does not let go; end it, and try again", .0.display())]
    Busy(PathBuf),
}

/// Keeps every other job and process from changing this login until the file is closed.
pub async fn lock(url: &Url, identity: Option<&str>) -> Result<File, LockError> {
    // The login itself is replaced on each save, and a lock would stay with the old file.
    let path = path(url, identity).map_err(|_| LockError::NoHome)?.with_extension("lock");
    let failed = |source| LockError::Io { path: path.clone(), source };
    let file = open_lock_file(&path).map_err(failed)?;
    let deadline = tokio::time::Instant::now() + LONGEST_LOCK_WAIT;
    while tokio::time::Instant::now() < deadline {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_CHECK).await,
            Err(TryLockError::Error(error)) => return Err(failed(error)),
        }
    }
    Err(LockError::Busy(path))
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
