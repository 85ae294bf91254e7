//! Sessions: whose they are, and whether their ids can be guessed.

use std::collections::BTreeSet;

use serde_json::json;

use super::context::Access;
use super::identities::{User, users};
use crate::checks::security::inconclusive::{Skip, Unknown};
use crate::checks::security::notes::{Ended, Hit, tried};
use crate::checks::words::got;
use crate::mcp::verbatim::{Evidence, ProbeSession};
use crate::record::Transport;
use crate::servers::ProbeIdentity;
use crate::util::text;

const ID_SAMPLES: usize = 20;
/// Ids that all lie this close together can be walked through.
const GUESSABLE_SPAN: u128 = 1_000_000;

#[derive(Debug, PartialEq, strum::Display)]
enum Weakness {
    #[strum(to_string = "are not all different")]
    Repeated,
    #[strum(to_string = "differ only in a small number")]
    Counted,
}

/// The session's header, or on HTTP+SSE the address that it posts to.
fn id_of(session: &ProbeSession) -> Option<String> {
    if let Some(id) = session.id() {
        return Some(String::from_utf8_lossy(id.as_bytes()).into_owned());
    }
    if session.transport != Transport::Sse {
        return None;
    }
    session
        .traffic
        .read(|log| log.exchanges.first()?.endpoint().map(str::to_owned))
}

/// Whose session is opened, and who then tries to use it.
fn owner_and_strangers(access: &Access) -> (User, Vec<User>) {
    let mut users = users(access.scan).into_iter();
    let (owner, mut strangers) = match (users.next(), users.next()) {
        (Some(first), Some(second)) => (first, vec![second]),
        _ => (User::new("our identity", access.scan.identity.clone()), Vec::new()),
    };
    if !access.is_open {
        strangers.push(User::new("someone without credentials", ProbeIdentity::anonymous()));
    }
    (owner, strangers)
}

pub async fn hijack(access: &Access<'_>) -> Ended {
    let scan = access.scan;
    let revision = access.revision_with_sessions()?;
    let (owner, strangers) = owner_and_strangers(access);
    let session = scan.open_as(revision, &owner.identity).await?;
    if id_of(&session).is_none() {
        return Err(Skip::NoSessions.into());
    }
    let method = if session.declares("tools") {
        "tools/list"
    } else {
        "ping"
    };
    let mut last = None;
    for stranger in &strangers {
        let answer = session
            .question(method, json!({}))
            .by(scan.target.remote_for(&stranger.identity))
            .send()
            .await;
        last = Some(answer.clone());
        if answer.success().is_some() {
            let message = format!("{} is served in the session of {}", stranger.label, owner.label);
            let evidence = "the request has one identity's session id without its credentials, and gets a result";
            scan.notes.hit(Hit::new("ISO-1", message, evidence, answer.shown()));
            continue;
        }
        access.require_decision("a request in another's session", &answer)?;
        let control = session.ask(method, json!({})).await;
        if control.success().is_none() {
            return Err(Unknown::OwnerNotServed(got(&control)).into());
        }
        if !stranger.identity.caller.is_anonymous() {
            // Credentials that open nothing would be refused in any session.
            let opened = scan.try_open(revision, &stranger.identity).await;
            let own = opened.map_err(|failure| Unknown::NoSessionAs {
                identity: stranger.label.clone(),
                failure,
            })?;
            own.close().await;
        }
    }
    session.close().await;
    let last = last.ok_or(Skip::NeedsTwoIdentities)?;
    let labels: Vec<&str> = strangers.iter().map(|stranger| stranger.label.as_str()).collect();
    tried(
        format!("the session of {} was refused to {}", owner.label, labels.join(" and ")),
        last,
    )
}

pub async fn guessing(access: &Access<'_>) -> Ended {
    let scan = access.scan;
    let revision = access.revision_with_sessions()?;
    let mut ids = Vec::new();
    let mut opening = None;
    for _ in 0..ID_SAMPLES {
        let session = scan.open_as(revision, &scan.identity).await?;
        session.close().await;
        ids.push(id_of(&session).ok_or(Skip::NoSessions)?);
        opening = session.server_info.get().cloned();
    }
    if let Some(weakness) = weakness(&ids) {
        let evidence = format!(
            "three of them, all closed since: {}",
            text::excerpt(&ids[..3].join(", "), 200)
        );
        scan.notes.hit(Hit::new(
            "ISO-4",
            format!("{ID_SAMPLES} session ids {weakness}"),
            evidence,
            opening.shown(),
        ));
    }
    tried(format!("{ID_SAMPLES} session ids neither repeat nor count"), opening)
}

fn weakness(ids: &[String]) -> Option<Weakness> {
    if BTreeSet::from_iter(ids).len() < ids.len() {
        return Some(Weakness::Repeated);
    }
    let varying = varying_parts(ids)?;
    let span = [10, 16, 36]
        .into_iter()
        .find_map(|radix| span_in_radix(&varying, radix))?;
    (span < GUESSABLE_SPAN).then_some(Weakness::Counted)
}

/// Each id without the start and the end that all share.
fn varying_parts(ids: &[String]) -> Option<Vec<&str>> {
    let ids: Vec<&[u8]> = ids.iter().map(String::as_bytes).collect();
    let first = ids.first()?;
    let shortest = ids.iter().map(|id| id.len()).min()?;
    let agree_from_start = |at: &usize| ids.iter().all(|id| id[*at] == first[*at]);
    let agree_from_end = |back: &usize| ids.iter().all(|id| id[id.len() - back] == first[first.len() - back]);
    let prefix = (0..shortest).take_while(agree_from_start).count();
    let suffix = (1..=shortest - prefix).take_while(agree_from_end).count();
    ids.iter()
        .map(|&id| str::from_utf8(&id[prefix..id.len() - suffix]).ok())
        .collect()
}

/// How far the largest is from the smallest, if all are numbers in this radix.
fn span_in_radix(texts: &[&str], radix: u32) -> Option<u128> {
    let numbers: Vec<u128> = texts
        .iter()
        .map(|text| u128::from_str_radix(text, radix).ok())
        .collect::<Option<_>>()?;
    Some(numbers.iter().max()? - numbers.iter().min()?)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn counters_are_weak_and_random_ids_are_not(
            prefix in "[g-z-]{0,8}", start in 1..10_000_000_000_u64, step in 1..500_u64,
            random in prop::collection::hash_set(any::<u64>(), ID_SAMPLES),
        ) {
            let counted: Vec<String> = (0..ID_SAMPLES as u64).map(|n| format!("{prefix}{}{prefix}", start + n * step)).collect();
            prop_assert!(weakness(&counted).is_some());
            prop_assert_eq!(weakness(&random.iter().map(|part| format!("{prefix}{part:x}")).collect::<Vec<_>>()), None);
        }
    }
}
