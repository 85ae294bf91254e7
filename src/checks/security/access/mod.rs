//! Who gets in: credentials, OAuth, origins, and one identity's things in another's hands.

mod credentials;
mod crossing;
mod foreign;
mod hidden;
mod isolation;
mod network;
mod oauth;
mod sessions;

pub use hidden::disabled;
pub use network::invalid_certificate;

use super::arrival::{is_lost, require_decision, undecided};
use super::notes::Inconclusive;
use super::scan::Scan;
use crate::catalogue::Group;
use crate::record::{Revision, Transport};
use crate::servers::probe::ProbeIdentity;
use crate::suite::ANONYMOUS;

/// What the checks of this folder know of an HTTP server.
struct Access<'a> {
    scan: &'a Scan<'a>,
    /// The newest revision of each era that it speaks. Servers have guarded one and forgotten the other.
    eras: Vec<Revision>,
    /// Whether the opening request is served without credentials.
    is_open: bool,
    endpoint: Option<url::Url>,
}

pub async fn run<'a>(scan: &'a Scan<'a>) {
    scan.run("AUTH-8", hidden::tools(scan)).await;
    let is_ours = |group| matches!(group, Group::Auth | Group::Transport | Group::Isolation);
    let ids: Vec<&str> = scan
        .options
        .checks()
        .filter(|check| is_ours(check.group()) && check.needs_http() && scan.wants(check.id))
        .map(|check| check.id)
        .collect();
    if ids.is_empty() {
        return;
    }
    let access = match Box::pin(Access::of(scan)).await {
        Ok(access) => access,
        Err(gap) => return ids.into_iter().for_each(|id| scan.notes.end(id, Err(gap.clone()))),
    };
    Box::pin(credentials::run(&access)).await;
    scan.run("AUTH-6", oauth::metadata(&access)).await;
    scan.run("AUTH-7", oauth::redirects(&access)).await;
    Box::pin(network::run(&access)).await;
    scan.run("ISO-1", sessions::hijack(&access)).await;
    scan.run("ISO-3", crossing::check(&access)).await;
    scan.run("ISO-4", sessions::guessing(&access)).await;
    Box::pin(isolation::run(scan)).await;
}

impl<'a> Access<'a> {
    async fn of(scan: &'a Scan<'a>) -> Result<Self, Inconclusive> {
        let mut eras = vec![scan.revision];
        if scan.revision.is_modern() && scan.probe_target.transport.get() == Transport::Http {
            let answer = scan.probe_target.knock(Revision::NEWEST_LEGACY, &scan.probe_identity).await?;
            if is_lost(&answer) {
                return Err(undecided("`initialize`", &answer));
            }
            eras.extend(
                answer
                    .result()
                    .and_then(|result| result["protocolVersion"].as_str()?.parse().ok())
                    .filter(|revision: &Revision| !revision.is_modern()),
            );
        }
        let endpoint = scan.session().await?.remote().map(|remote| remote.url.clone());
        let anonymous = scan.probe_target.knock(scan.revision, &ProbeIdentity::anonymous()).await?;
        require_decision("the opening request without credentials", &anonymous, endpoint.as_ref())?;
        Ok(Self { scan, eras, is_open: anonymous.result().is_some(), endpoint })
    }

    fn legacy(&self) -> Result<Revision, Inconclusive> {
        self.eras
            .iter()
            .copied()
            .find(|revision| !revision.is_modern())
            .ok_or_else(|| Inconclusive::skip("the server has no sessions"))
    }
}

/// The identities in the server's file, or the one there and the file's own credentials.
fn identities(scan: &Scan) -> Vec<(String, ProbeIdentity)> {
    let server = &scan.probe_target.server;
    let mut all: Vec<_> = server
        .identities()
        .filter(|name| *name != ANONYMOUS)
        .map(|name| (format!("`{name}`"), ProbeIdentity::named(name)))
        .collect();
    let credentials =
        |probe_identity: &ProbeIdentity| match server.target(&probe_identity.caller).map(|target| target.endpoint) {
            Ok(crate::mcp::Endpoint::Http(remote)) if remote.auth.is_none() => Some(remote.headers),
            _ => None,
        };
    if all.len() == 1
        && server.has_credentials(&Default::default())
        && credentials(&all[0].1).is_none_or(|own| Some(own) != credentials(&ProbeIdentity::default()))
    {
        all.push(("the default identity".to_owned(), ProbeIdentity::default()));
    }
    all
}

const NEEDS_TWO: &str = "it needs two identities in the server's file";
