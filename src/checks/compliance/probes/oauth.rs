//! How a server that uses OAuth meets someone without a good token.

use url::Url;

use crate::checks::compliance::outcome::Outcome;
use crate::checks::compliance::run::ComplianceRun;
use crate::mcp::verbatim::Answer;
use crate::mcp::verbatim::oauth::{JUNK_TOKEN, Metadata};
use crate::record::Revision;
use crate::servers::ProbeIdentity;

const RULES: [&str; 4] = ["OAUTH-1", "OAUTH-2", "OAUTH-3", "OAUTH-4"];

pub async fn run(run: &ComplianceRun<'_>) {
    if run.wants_any(&RULES)
        && let Err(outcome) = Box::pin(probe(run)).await
    {
        run.note_all(&RULES, &outcome);
    }
}

/// An error stands for every rule that has not been judged by then.
async fn probe(run: &ComplianceRun<'_>) -> Result<(), Outcome> {
    let target = run.target;
    let anonymous = target
        .knock(run.revision, &ProbeIdentity::anonymous())
        .await
        .map_err(Outcome::unknown)?;
    let with_junk = ProbeIdentity::anonymous().with_header("authorization", &format!("Bearer {JUNK_TOKEN}"));
    let junk = target.knock(run.revision, &with_junk).await.map_err(Outcome::unknown)?;
    let challenge = if anonymous.status() == Some(401) {
        &anonymous
    } else {
        &junk
    };
    let outsider = target
        .connect(&ProbeIdentity::anonymous())
        .await
        .map_err(Outcome::unknown)?;
    let metadata = outsider.resource_metadata(challenge).await;
    let shows_oauth = metadata.named.is_some() || metadata.document.is_some();
    let uses_oauth = shows_oauth || target.server.uses_oauth(&target.probe_identity().caller);

    // A server may let strangers in and ask for a token later, unless the suite says otherwise.
    if run.options.auth_required || (uses_oauth && anonymous.is_refused()) {
        run.note("OAUTH-1", expect_challenge(&anonymous, "a request without a token"));
    }
    if !uses_oauth {
        return Err(Outcome::skipped(
            "the server shows no sign of OAuth; if it is meant to use it, set `oauth: true`",
        ));
    }
    run.note("OAUTH-1", expect_challenge(&junk, "a made-up token"));
    if challenge.status() != Some(401) {
        return Err(Outcome::skipped("the server sent no 401"));
    }
    let lacks_scope = (!metadata.has_scope).then_some("`WWW-Authenticate` has no `scope`");
    run.note("OAUTH-4", Outcome::one(challenge, "challenge", lacks_scope));
    run.note(
        "OAUTH-2",
        Outcome::one(challenge, "challenge", why_undiscoverable(&metadata, run.revision)),
    );
    run.note("OAUTH-3", names_an_issuer(&metadata));
    Ok(())
}

fn expect_challenge(answer: &Answer, sent: &str) -> Outcome {
    // Elsewhere a 403 means that we were kept from the server. Here it is the wrong answer.
    if answer.status() == Some(403) {
        return Outcome::broken(
            format!("{sent} should get HTTP 401, but got {}", answer.outcome()),
            answer,
        );
    }
    Outcome::expect_status(answer, 401, sent)
}

fn why_undiscoverable(metadata: &Metadata, revision: Revision) -> Option<String> {
    match (&metadata.named, &metadata.document) {
        (Some(url), None) if !metadata.is_elsewhere => Some(format!(
            "the 401 names {}, where no JSON document is served",
            url.path()
        )),
        (None, None) => Some("the 401 names no `resource_metadata`, and no well-known address serves it".to_owned()),
        (None, Some(_)) if revision < Revision::Nov2025 => Some("the 401 names no `resource_metadata`".to_owned()),
        _ => None,
    }
}

fn names_an_issuer(metadata: &Metadata) -> Outcome {
    let document = match &metadata.document {
        Some(document) => document,
        None if metadata.is_elsewhere => {
            return Outcome::skipped("the metadata is on another origin, which is not contacted");
        }
        None => return Outcome::skipped("no metadata was found"),
    };
    let names_one = document.json["authorization_servers"][0]
        .as_str()
        .is_some_and(|issuer| Url::parse(issuer).is_ok());
    Outcome::one(
        &document.answer,
        "document",
        (!names_one).then_some("`authorization_servers` holds no address"),
    )
}
