//! What the access checks know of an HTTP server before they start.

use std::rc::Rc;

use url::Url;

use crate::checks::security::arrival::{is_lost, require_decision, undecided};
use crate::checks::security::inconclusive::{Inconclusive, Skip};
use crate::checks::security::scan::Scan;
use crate::mcp::verbatim::Answer;
use crate::record::{Revision, Transport};
use crate::servers::ProbeIdentity;

pub struct Access<'a> {
    pub scan: &'a Scan<'a>,
    /// The newest revision of each era that it speaks. Servers have guarded one and forgotten the other.
    pub revisions: Vec<Revision>,
    /// Whether the opening request is served without credentials.
    pub is_open: bool,
    pub endpoint: Option<Url>,
}

impl<'a> Access<'a> {
    pub async fn of(scan: &'a Scan<'a>) -> Result<Self, Inconclusive> {
        let mut revisions = vec![scan.revision];
        if scan.revision.is_modern() && scan.target.transport.get() == Transport::Http {
            let answer = scan.target.knock(Revision::NEWEST_LEGACY, &scan.identity).await?;
            if is_lost(&answer) {
                return Err(undecided("`initialize`", &answer));
            }
            revisions.extend(granted_legacy_revision(&answer));
        }
        let endpoint = scan.session().await?.remote().map(|remote| remote.url.clone());
        let anonymous = scan.target.knock(scan.revision, &ProbeIdentity::anonymous()).await?;
        require_decision("the opening request without credentials", &anonymous, endpoint.as_ref())?;
        Ok(Self {
            scan,
            revisions,
            is_open: anonymous.result().is_some(),
            endpoint,
        })
    }

    pub fn revision_with_sessions(&self) -> Result<Revision, Skip> {
        self.revisions
            .iter()
            .copied()
            .find(|revision| !revision.is_modern())
            .ok_or(Skip::NoSessions)
    }

    /// Whether any web page that the user opens can try its luck with the server.
    pub fn is_exposed_to_browsers(&self) -> bool {
        self.is_open && self.scan.target.is_on_this_host()
    }

    pub fn require_decision(&self, request: &str, answer: &Rc<Answer>) -> Result<(), Inconclusive> {
        require_decision(request, answer, self.endpoint.as_ref())
    }
}

fn granted_legacy_revision(answer: &Answer) -> Option<Revision> {
    let granted: Revision = answer.result()?["protocolVersion"].as_str()?.parse().ok()?;
    (!granted.is_modern()).then_some(granted)
}
