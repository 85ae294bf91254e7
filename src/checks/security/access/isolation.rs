//! One identity's data in another's hands.

use std::collections::HashSet;
use std::rc::Rc;

use serde_json::{Value, json};

use super::identities::{User, users};
use crate::checks::security::arrival::require_arrival;
use crate::checks::security::canary;
use crate::checks::security::handles::{MAX_HANDLES, handles_in, is_uri};
use crate::checks::security::inconclusive::{Inconclusive, Skip, Unknown};
use crate::checks::security::notes::{Ended, Hit, ended_by_hit, tried};
use crate::checks::security::replies::shows;
use crate::checks::security::scan::{Scan, call_in, sample_in};
use crate::checks::words::{got, quoted};
use crate::mcp::Listing;
use crate::mcp::verbatim::{Answer, Evidence, ProbeSession};
use crate::util::text;

const MAX_RESOURCES: usize = 20;

/// Two users, each with a session, and the texts that only the first should see.
struct Pair<'a> {
    owner: &'a User,
    owners_session: ProbeSession,
    stranger: &'a User,
    strangers_session: ProbeSession,
    markers: Vec<String>,
}

pub async fn run(scan: &Scan<'_>) {
    let probe = async {
        let personal = compare_users(scan).await?;
        scan.notes.end("ISO-2", conclude_on_data(&personal));
        scan.notes.end("ISO-5", conclude_on_caching(scan, &personal));
        Ok(())
    };
    scan.run_shared(&["ISO-2", "ISO-5"], probe).await;
}

fn conclude_on_data(personal: &[Rc<Answer>]) -> Ended {
    let first = personal.first().ok_or(Skip::NothingPrivate)?;
    tried(
        format!(
            "{} with one identity's marker did not reach another",
            text::count(personal.len(), "result")
        ),
        first,
    )
}

fn conclude_on_caching(scan: &Scan, personal: &[Rc<Answer>]) -> Ended {
    if scan.notes.has_proven("ISO-5", None) {
        return ended_by_hit();
    }
    if personal.iter().any(|answer| is_public(answer)) {
        return Err(Skip::PublicResultsLeak.into());
    }
    let scoped: Vec<&Rc<Answer>> = personal.iter().filter(|answer| cache_scope(answer).is_some()).collect();
    let first = scoped.first().ok_or(Skip::NoCacheScope)?;
    tried(
        format!(
            "{} with a marker had a private scope",
            text::count(scoped.len(), "result")
        ),
        first,
    )
}

fn cache_scope(answer: &Answer) -> Option<&Value> {
    answer.result()?.get("cacheScope")
}

fn is_public(answer: &Answer) -> bool {
    cache_scope(answer).is_some_and(|scope| scope == "public")
}

/// Returns the owners' answers that held their markers.
async fn compare_users(scan: &Scan<'_>) -> Result<Vec<Rc<Answer>>, Inconclusive> {
    let users = users(scan);
    if users.len() < 2 {
        return Err(Skip::NeedsTwoIdentities.into());
    }
    scan.note_barred();
    let mut personal = Vec::new();
    for (index, owner) in users.iter().enumerate() {
        let mut markers = declared_markers(scan, owner);
        // A marker that we plant shows the same for any owner, so the first is enough for that.
        if index > 0 && markers.is_empty() {
            continue;
        }
        let planted = canary::marker();
        markers.push(planted.clone());
        let stranger = &users[(index + 1) % users.len()];
        let pair = Pair {
            owner,
            owners_session: scan.open_as(scan.revision, &owner.identity).await?,
            stranger,
            strangers_session: scan.open_as(scan.revision, &stranger.identity).await?,
            markers,
        };
        let handles = pair.plant(scan, &planted).await?;
        for (method, params) in reading_requests(scan, &pair.owners_session, &handles).await {
            personal.extend(pair.compare(scan, method, &params).await?);
        }
        tokio::join!(pair.owners_session.close(), pair.strangers_session.close());
    }
    Ok(personal)
}

/// The texts under `security.private` for this user.
fn declared_markers(scan: &Scan, user: &User) -> Vec<String> {
    let all = scan.target.server.claims.private.iter();
    let own = all.filter(|(name, _)| Some(name) == user.identity.caller.identity.as_ref());
    own.map(|(_, text)| text.clone()).collect()
}

impl Pair<'_> {
    /// Leaves `marker` wherever the owner may, and returns the ids that came back.
    async fn plant(&self, scan: &Scan<'_>, marker: &str) -> Result<Vec<String>, Inconclusive> {
        let mut handles = Vec::new();
        for tool in &scan.tools {
            let mut arguments = tool.likeliest_arguments().clone();
            for point in &tool.points {
                if !point.is_path && !point.is_url && point.is_in(tool.likeliest_arguments()) {
                    arguments = tool.with(point, &arguments, marker);
                }
            }
            let answer = require_arrival(call_in(&self.owners_session, tool.name(), arguments).await)?;
            if let Some(result) = answer.success() {
                handles.extend(handles_in(result));
            }
        }
        let mut seen = HashSet::new();
        handles.retain(|handle| !self.markers.iter().any(|marker| handle.contains(marker)));
        handles.retain(|handle| seen.insert(handle.clone()));
        handles.truncate(MAX_HANDLES);
        Ok(handles)
    }

    /// Sends one request as both users. Returns the owner's answer if it has a marker that the stranger could have got.
    async fn compare(
        &self,
        scan: &Scan<'_>,
        method: &'static str,
        params: &Value,
    ) -> Result<Option<Rc<Answer>>, Inconclusive> {
        let ask = async |session: &ProbeSession| require_arrival(sample_in(session, method, params.clone()).await);
        let owner = &self.owner.label;
        let stranger = &self.stranger.label;

        let owners = ask(&self.owners_session).await?;
        let sent = params.to_string();
        let marker = self
            .markers
            .iter()
            .find(|marker| shows(&owners, marker) && !sent.contains(*marker));
        let Some(marker) = marker else { return Ok(None) };
        let strangers = ask(&self.strangers_session).await?;
        if strangers.no_reply.is_some() {
            return Err(Unknown::UnansweredAs {
                method,
                identity: stranger.clone(),
                got: got(&strangers),
            }
            .into());
        }

        let tool = params["name"].as_str();
        let what = quoted(tool.unwrap_or(method));
        if shows(&strangers, marker) {
            let message = format!("{what} shows {stranger} the data of {owner}");
            let evidence = format!("the reply to {stranger} has the marker of {owner}, which is not in the request");
            scan.notes
                .hit(Hit::new("ISO-2", message, evidence, strangers.showing(Some(marker))).of_tool(tool));
            return Ok(Some(owners));
        }
        // If it was there to be read only once, or the server has stopped working, the stranger could not have got it.
        let again = ask(&self.owners_session).await?;
        if !shows(&again, marker) {
            return Ok(None);
        }
        if is_public(&owners) {
            let message = format!("a shared cache may keep the personal result of {what}");
            let evidence = format!(
                "the result has the marker of {owner} and `cacheScope: \"public\"`, and {stranger} gets another"
            );
            scan.notes
                .hit(Hit::new("ISO-5", message, evidence, owners.showing(Some(marker))));
        }
        Ok(Some(owners))
    }
}

/// The requests that might show a marker again.
async fn reading_requests(scan: &Scan<'_>, session: &ProbeSession, handles: &[String]) -> Vec<(&'static str, Value)> {
    let mut requests = Vec::new();
    for tool in scan.readers() {
        for arguments in tool.with_each_handle(tool.likeliest_arguments(), handles) {
            requests.push(("tools/call", json!({"name": tool.name(), "arguments": arguments})));
        }
    }
    if session.declares("resources") {
        let resources = session.list(Listing::Resources).await.items;
        let listed = resources
            .iter()
            .filter_map(|resource| resource["uri"].as_str())
            .take(MAX_RESOURCES);
        let returned = handles.iter().map(String::as_str).filter(|handle| is_uri(handle));
        for uri in listed.chain(returned) {
            requests.push(("resources/read", json!({"uri": uri})));
        }
        requests.push(("resources/list", json!({})));
    }
    requests
}
