//! Sessions: whose they are, and whether their ids can be guessed.

use std::collections::BTreeSet;

use serde_json::json;

use super::{Access, NEEDS_TWO, identities};
use crate::checks::security::arrival::require_decision;
use crate::checks::security::notes::{Ended, Hit, Inconclusive, tried};
use crate::record::Transport;
use crate::servers::probe::{Evidence, ProbeIdentity, ProbeSession};
use crate::util::text;

const ID_SAMPLES: usize = 20;
/// Ids that all lie this close together can be walked through.
const GUESSABLE_SPAN: u128 = 1_000_000;

fn id_of(session: &ProbeSession) -> Option<String> {
    let in_endpoint = || {
        session
            .tape
            .read(|log| log.exchanges.first()?.endpoint().map(str::to_owned))
            .filter(|_| session.transport == Transport::Sse)
    };
    session.id.borrow().as_ref().map(|id| String::from_utf8_lossy(id.as_bytes()).into_owned()).or_else(in_endpoint)
}

pub async fn hijack(access: &Access<'_>) -> Ended {
    let (scan, revision) = (access.scan, access.legacy()?);
    let mut others = identities(scan);
    let (owner, probe_identity) =
        if others.len() > 1 { others.remove(0) } else { ("our identity".to_owned(), scan.probe_identity.clone()) };
    others.truncate(usize::from(identities(scan).len() > 1));
    others.extend((!access.is_open).then(|| ("someone without credentials".to_owned(), ProbeIdentity::anonymous())));
    let (session, mut last) = (scan.open_as(revision, &probe_identity).await?, None);
    id_of(&session).ok_or_else(|| Inconclusive::skip("the server has no sessions"))?;
    for (stranger, probe_identity) in &others {
        let method = if session.declares("tools") { "tools/list" } else { "ping" };
        let answer = last.insert(session.question(method, json!({})).by(probe_identity).send().await);
        if answer.success().is_some() {
            let message = format!("{stranger} is served in the session of {owner}");
            scan.notes.hit(Hit::new(
                "ISO-1",
                message,
                "the request has one identity's session id without its credentials, and gets a result",
                answer.shown(),
            ));
            continue;
        }
        require_decision("a request in another's session", answer, access.endpoint.as_ref())?;
        let control = session.ask(method, json!({})).await;
        if control.success().is_none() {
            return Err(Inconclusive::Unknown(format!(
                "the session's owner is not served either: it got {}",
                control.outcome()
            )));
        }
        if !probe_identity.caller.is_anonymous() {
            // Credentials that open nothing would be refused in any session.
            let own = scan.open_as(revision, probe_identity).await.map_err(|why| format!("as {stranger}, {why}"))?;
            own.close().await;
        }
    }
    session.close().await;
    let strangers: Vec<&str> = others.iter().map(|(who, _)| who.as_str()).collect();
    tried(
        format!("the session of {owner} was refused to {}", strangers.join(" and ")),
        last.ok_or_else(|| Inconclusive::skip(NEEDS_TWO))?,
    )
}

pub async fn guessing(access: &Access<'_>) -> Ended {
    let (scan, revision) = (access.scan, access.legacy()?);
    let (mut ids, mut opening) = (Vec::new(), None);
    for _ in 0..ID_SAMPLES {
        let session = scan.open_as(revision, &scan.probe_identity).await?;
        session.close().await;
        ids.push(id_of(&session).ok_or_else(|| Inconclusive::skip("the server has no sessions"))?);
        opening = session.server_info.get().cloned();
    }
    if let Some(weakness) = weakness(&ids) {
        let evidence = format!("three of them, all closed since: {}", text::excerpt(&ids[..3].join(", "), 200));
        scan.notes.hit(Hit::new("ISO-4", format!("{ID_SAMPLES} session ids {weakness}"), evidence, opening.shown()));
    }
    tried(format!("{ID_SAMPLES} session ids neither repeat nor count"), opening)
}

fn weakness(ids: &[String]) -> Option<&'static str> {
    if BTreeSet::from_iter(ids).len() < ids.len() {
        return Some("are not all different");
    }
    let ids: Vec<&[u8]> = ids.iter().map(String::as_bytes).collect();
    let shortest = ids.iter().map(|id| id.len()).min()?;
    let prefix = (0..shortest).take_while(|at| ids.iter().all(|id| id[*at] == ids[0][*at])).count();
    let suffix = (1..=shortest - prefix)
        .take_while(|back| ids.iter().all(|id| id[id.len() - back] == ids[0][ids[0].len() - back]))
        .count();
    let in_base = |radix: u32| {
        let number =
            |id: &&[u8]| u128::from_str_radix(str::from_utf8(&id[prefix..id.len() - suffix]).ok()?, radix).ok();
        let numbers: Vec<u128> = ids.iter().map(number).collect::<Option<_>>()?;
        Some(numbers.iter().max()? - numbers.iter().min()?)
    };
    [10, 16, 36]
        .into_iter()
        .find_map(in_base)
        .filter(|span| *span < GUESSABLE_SPAN)
        .map(|_| "differ only in a small number")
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
