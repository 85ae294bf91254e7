//! The opening request with another site's `Origin` or `Host`.

use std::rc::Rc;

use serde_json::json;
use url::Url;

use super::Access;
use crate::checks::security::arrival::{is_lost, redirect_target, undecided};
use crate::checks::security::notes::{Ended, Hit, Inconclusive, tried};
use crate::checks::security::scan::Scan;
use crate::record::{Revision, Severity, Transport};
use crate::servers::probe::{Answer, Evidence, FOREIGN_HOST, ProbeIdentity};

type Header<'a> = (&'a str, &'a str);

pub async fn check(access: &Access<'_>, id: &'static str, header: Header<'_>, severity: Option<Severity>) -> Ended {
    let scan = access.scan;
    let (name, value) = header;
    let what = format!("a request with `{name}: {value}`");
    let mut last = None;
    for revision in &access.eras {
        let mut answer =
            scan.probe_target.knock(*revision, &scan.probe_identity.clone().with_header(name, value)).await?;
        let moved = moved_to(access, &answer);
        if let Some(url) = &moved {
            answer = knock_at(scan, *revision, url, Some(header)).await?;
        }
        if answer.result().is_some() {
            let evidence = format!("`{}` gets a result", answer.method());
            scan.notes.hit(Hit::new(id, format!("{what} is served"), evidence, answer.shown()).rated(severity));
            return tried("", answer);
        }
        if is_lost(&answer) || !answer.is_refused() {
            return Err(undecided(&what, &answer));
        }
        let control = match &moved {
            Some(url) => knock_at(scan, *revision, url, None).await?,
            None => scan.probe_target.knock(*revision, &scan.probe_identity).await?,
        };
        if is_lost(&control) || control.result().is_none() && control.status() == answer.status() {
            return Err(Inconclusive::Unknown(format!(
                "{what} was refused, but one without it got {}",
                control.outcome()
            )));
        }
        last = Some(answer);
    }
    tried(format!("{what} was refused"), last)
}

/// Frameworks build a redirect, as from `/mcp` to `/mcp/`, on the `Host` that they were sent. After DNS rebinding that
/// name is the server's, so its path is asked for at the server's own address.
fn moved_to(access: &Access, answer: &Answer) -> Option<Url> {
    let probe_target = access.scan.probe_target;
    if probe_target.transport.get() != Transport::Http || !access.is_open {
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
    header: Option<Header<'_>>,
) -> Result<Rc<Answer>, Inconclusive> {
    let session =
        scan.probe_target.connect(&ProbeIdentity::anonymous()).await.map_err(|refusal| refusal.to_string())?;
    let mut question = if revision.is_modern() {
        let discovery = session.discovery().header("mcp-protocol-version", Some(revision.as_str()));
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
    session.id.replace(answer.header("mcp-session-id").and_then(|id| id.parse().ok()));
    session.close().await;
    Ok(answer)
}
