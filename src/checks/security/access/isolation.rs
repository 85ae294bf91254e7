//! One identity's data in another's hands.

use std::rc::Rc;

use serde_json::{Value, json};

use super::{NEEDS_TWO, identities};
use crate::checks::security::arrival::telling;
use crate::checks::security::canary;
use crate::checks::security::handles::{MAX_HANDLES, handles_in};
use crate::checks::security::notes::{Hit, Inconclusive, tried};
use crate::checks::security::probed_tool::shows;
use crate::checks::security::scan::{Scan, call_in};
use crate::mcp::Listing;
use crate::servers::probe::{Answer, Evidence, ProbeSession};
use crate::util::text;

const MAX_RESOURCES: usize = 20;
const NOTHING_PRIVATE: &str =
    "no request showed an identity its own marker; name a text that only it may see under `security.private`";

pub async fn run(scan: &Scan<'_>) {
    if !(scan.wants("ISO-2") || scan.wants("ISO-5")) {
        return;
    }
    let compared = compare(scan).await;
    let ended = |answers: Vec<&Rc<Answer>>, none: &str, message: &str| match answers.first() {
        Some(first) => tried(format!("{} {message}", text::count(answers.len(), "result")), first),
        None => Err(Inconclusive::skip(none)),
    };
    scan.notes.end(
        "ISO-2",
        compared.clone().and_then(|all| {
            ended(all.iter().collect(), NOTHING_PRIVATE, "with one identity's marker did not reach another")
        }),
    );
    scan.notes.end(
        "ISO-5",
        compared.and_then(|all| {
            let cacheable =
                all.iter().filter(|answer| answer.result().is_some_and(|result| result.get("cacheScope").is_some()));
            ended(cacheable.collect(), "no personal result has a `cacheScope`", "with a marker had a private scope")
        }),
    );
}

/// Returns the owners' answers that held their markers.
async fn compare(scan: &Scan<'_>) -> Result<Vec<Rc<Answer>>, Inconclusive> {
    let (all, mut personal) = (identities(scan), Vec::new());
    if all.len() < 2 {
        return Err(Inconclusive::skip(NEEDS_TWO));
    }
    scan.note_barred();
    for (index, (owner, probe_identity)) in all.iter().enumerate() {
        let declared = scan
            .probe_target
            .server
            .claims
            .private
            .iter()
            .filter(|(name, _)| Some(name) == probe_identity.caller.identity.as_ref());
        let mut markers: Vec<String> = declared.map(|(_, text)| text.clone()).collect();
        if index > 0 && markers.is_empty() {
            continue;
        }
        markers.push(canary::marker());
        let (stranger, other) = &all[(index + 1) % all.len()];
        let (own, foreign) =
            (scan.open_as(scan.revision, probe_identity).await?, scan.open_as(scan.revision, other).await?);
        for (method, params) in requests(scan, &own, &markers).await? {
            let ask = async |session: &ProbeSession| {
                session.question(method, params.clone()).sample().within(session.patience()).send().await
            };
            let mine = telling(ask(&own).await)?;
            let Some(marker) =
                markers.iter().find(|marker| shows(&mine, marker) && !params.to_string().contains(*marker))
            else {
                continue;
            };
            let (theirs, tool) = (telling(ask(&foreign).await)?, params["name"].as_str());
            theirs.cut.iter().try_for_each(|_| Err(format!("`{method}` as {stranger} got {}", theirs.outcome())))?;
            let what = format!("`{}`", text::excerpt(tool.unwrap_or(method), 80));
            if shows(&theirs, marker) {
                let evidence =
                    format!("the reply to {stranger} has the marker of {owner}, which is not in the request");
                scan.notes.hit(
                    Hit::new(
                        "ISO-2",
                        format!("{what} shows {stranger} the data of {owner}"),
                        evidence,
                        theirs.showing(Some(marker)),
                    )
                    .of_tool(tool),
                );
            } else if !shows(&*telling(ask(&own).await)?, marker) {
                // It was there to be read only once, or the server has stopped working: the other could not have got it.
                continue;
            } else if mine.result().is_some_and(|result| result["cacheScope"] == "public") {
                let evidence = format!(
                    "the result has the marker of {owner} and `cacheScope: \"public\"`, and {stranger} gets another"
                );
                scan.notes.hit(Hit::new(
                    "ISO-5",
                    format!("a shared cache may keep the personal result of {what}"),
                    evidence,
                    mine.showing(Some(marker)),
                ));
            }
            personal.push(mine);
        }
        tokio::join!(own.close(), foreign.close());
    }
    Ok(personal)
}

/// Leaves the last marker wherever the owner may, and returns the requests that might show any marker again.
async fn requests(
    scan: &Scan<'_>,
    own: &ProbeSession,
    markers: &[String],
) -> Result<Vec<(&'static str, Value)>, Inconclusive> {
    let (mut handles, mut requests) = (Vec::new(), Vec::new());
    for subject in &scan.subjects {
        let mut arguments = subject.candidates[0].clone();
        for slot in subject
            .slots
            .iter()
            .filter(|slot| !slot.is_path && !slot.is_url && subject.candidates[0].pointer(&slot.pointer).is_some())
        {
            arguments = subject.with(slot, &arguments, &markers[markers.len() - 1]);
        }
        let answer = telling(call_in(own, subject.name(), arguments).await)?;
        handles.extend(answer.success().map(handles_in).unwrap_or_default());
    }
    handles.retain(|handle| markers.iter().all(|marker| !handle.contains(marker)));
    let mut seen = std::collections::HashSet::new();
    handles.retain(|handle| seen.insert(handle.clone()) && seen.len() <= MAX_HANDLES);
    for subject in scan.readers() {
        for arguments in subject.with_each_handle(&subject.candidates[0], &handles) {
            requests.push(("tools/call", json!({"name": subject.name(), "arguments": arguments})));
        }
    }
    if own.declares("resources") {
        let listed = own.list(Listing::Resources).await.items;
        let uris = listed
            .iter()
            .filter_map(|resource| resource["uri"].as_str())
            .take(MAX_RESOURCES)
            .chain(handles.iter().map(String::as_str).filter(|handle| handle.contains("://")));
        requests.extend(uris.map(|uri| ("resources/read", json!({"uri": uri}))).chain([("resources/list", json!({}))]));
    }
    Ok(requests)
}
