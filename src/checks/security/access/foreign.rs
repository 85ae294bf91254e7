//! The opening request with another site's `Origin` or `Host`.

use std::rc::Rc;

use serde_json::json;
use url::Url;

use super::context::Access;
use crate::checks::security::arrival::{is_lost, redirect_target, undecided};
use crate::checks::security::inconclusive::{Inconclusive, Unknown};
use crate::checks::security::notes::{Ended, Hit, ended_by_hit, tried};
use crate::checks::security::scan::Scan;
use crate::checks::words::got;
use crate::mcp::verbatim::{Answer, Evidence, FOREIGN_HOST};
use crate::record::{Revision, Severity, Transport};
use crate::servers::ProbeIdentity;

/// A name and a value.
type Header = (&'static str, &'static str);

pub async fn check(access: &Access<'_>, id: &'static str, header: Header, severity: Option<Severity>) -> Ended {
    let scan = access.scan;
    let (name, value) = header;
    let what = format!("a request with `{name}: {value}`");
    let mut last = None;
    for revision in &access.revisions {
        let mut answer = scan
            .target
            .knock(*revision, &scan.identity.clone().with_header(name, value))
            .await?;
        let moved = moved_to(access, &answer);
        if let Some(url) = &moved {
            answer = knock_at(scan, *revision, url, Some(header)).await?;
        }
        if answer.result().is_some() {
            let evidence = format!("`{}` gets a result", answer.method());
            scan.notes
                .hit(Hit::new(id, format!("{what} is served"), evidence, answer.shown()).rated(severity));
            return ended_by_hit();
        }
        if is_lost(&answer) || !answer.is_refused() {
            return Err(undecided(&what, &answer));
        }
        let control = match &moved {
            Some(url) => knock_at(scan, *revision, url, None).await?,
            None => scan.target.knock(*revision, &scan.identity).await?,
        };
        let is_refused_alike = control.result().is_none() && control.status() == answer.status();
        if is_lost(&control) || is_refused_alike {
            return Err(Unknown::RefusedWithoutHeader {
                header: name,
                value,
                control: got(&control),
            }
            .into());
        }
        last = Some(answer);
    }
    tried(format!("{what} was refused"), last)
}

/// Frameworks build a redirect, as from `/mcp` to `/mcp/`, on the `Host` that they were sent. After DNS rebinding that
/// name is the server's, so its path is asked for at the server's own address.
fn moved_to(access: &Access, answer: &Answer) -> Option<Url> {
    if access.scan.target.transport.get() != Transport::Http || !access.is_open {
        return None;
    }
    let mut url = access.endpoint.clone()?;
    let target = redirect_target(answer, &url)?;
    if target.host_str() != Some(FOREIGN_HOST) {
        return None;
    }
    url.set_path(target.path());
    url.set_query(target.query());
    Some(url)
}

/// The opening request, without credentials, at another path of the server.
async fn knock_at(
    scan: &Scan<'_>,
    revision: Revision,
    url: &Url,
    header: Option<Header>,
) -> Result<Rc<Answer>, Inconclusive> {
    let session = scan.target.connect(&ProbeIdentity::anonymous()).await?;
    let mut question = if revision.is_modern() {
        let discovery = session
            .discovery()
            .header("mcp-protocol-version", Some(revision.as_str()));
        discovery.header("mcp-method", Some("server/discover"))
    } else {
        let client = json!({"name": "mcp-t", "version": env!("CARGO_PKG_VERSION")});
        let params = json!({"protocolVersion": revision.as_str(), "capabilities": {}, "clientInfo": client});
        session.question("initialize", params)
    };
    if let Some((name, value)) = header {
        question = question.header(name, Some(value));
    }
    let answer = question.at(url.clone()).send().await;
    session.set_id(answer.header("mcp-session-id").and_then(|id| id.parse().ok()));
    session.close().await;
    Ok(answer)
}
