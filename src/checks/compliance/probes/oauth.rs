//! How a server that uses OAuth meets someone without a good token.

use super::{ComplianceRun, Outcome};
use crate::record::Revision;
use crate::servers::probe::ProbeIdentity;
use crate::servers::probe::oauth::{JUNK_TOKEN, Metadata};

const RULES: [&str; 4] = ["OAUTH-1", "OAUTH-2", "OAUTH-3", "OAUTH-4"];

pub async fn run(run: &ComplianceRun<'_>) {
    if RULES.into_iter().any(|id| run.wants(id))
        && let Err(outcome) = Box::pin(probe(run)).await
    {
        run.rule_results.note_all(&RULES, &outcome);
    }
}

/// An error stands for every rule that has not been judged by then.
async fn probe(run: &ComplianceRun<'_>) -> Result<(), Outcome> {
    let (probe_target, rule_results) = (run.probe_target, &run.rule_results);
    let anonymous = probe_target.knock(run.revision, &ProbeIdentity::anonymous()).await.map_err(Outcome::unknown)?;
    let with_junk = ProbeIdentity::anonymous().with_header("authorization", &format!("Bearer {JUNK_TOKEN}"));
    let junk = probe_target.knock(run.revision, &with_junk).await.map_err(Outcome::unknown)?;
    let challenge = if anonymous.status() == Some(401) { &anonymous } else { &junk };
    let outsider = probe_target
        .connect(&ProbeIdentity::anonymous())
        .await
        .map_err(|refusal| Outcome::unknown(refusal.to_string()))?;
    let Metadata { named, is_elsewhere, has_scope, document } = outsider.resource_metadata(challenge).await;
    let uses_oauth =
        named.is_some() || document.is_some() || probe_target.server.uses_oauth(&probe_target.probe_identity().caller);
    let refused = |answer: &crate::servers::probe::Answer, sent: &str| match answer.status() {
        Some(403) => Outcome::broken(format!("{sent} should get HTTP 401, but got {}", answer.outcome()), answer),
        status => Outcome::expect(answer, status == Some(401), sent, "HTTP 401"),
    };
    // A server may let strangers in and ask for a token later, unless the suite says otherwise.
    if run.options.auth_required || uses_oauth && anonymous.is_refused() {
        rule_results.note("OAUTH-1", refused(&anonymous, "a request without a token"));
    }
    if !uses_oauth {
        return Err(Outcome::skipped("the server shows no sign of OAuth; if it is meant to use it, set `oauth: true`"));
    }
    rule_results.note("OAUTH-1", refused(&junk, "a made-up token"));
    if challenge.status() != Some(401) {
        return Err(Outcome::skipped("the server sent no 401"));
    }
    rule_results.note(
        "OAUTH-4",
        Outcome::each([challenge], "challenge", |_| {
            (!has_scope).then(|| "`WWW-Authenticate` has no `scope`".to_owned())
        }),
    );
    rule_results.note(
        "OAUTH-2",
        Outcome::each([challenge], "challenge", |_| match (&named, &document) {
            (Some(url), None) if !is_elsewhere => {
                Some(format!("the 401 names {}, where no JSON document is served", url.path()))
            }
            (None, None) => {
                Some("the 401 names no `resource_metadata`, and no well-known address serves it".to_owned())
            }
            (None, _) if run.revision < Revision::Nov2025 => Some("the 401 names no `resource_metadata`".to_owned()),
            _ => None,
        }),
    );
    let reason = if is_elsewhere {
        "the metadata is on another origin, which is not contacted"
    } else {
        "no metadata was found"
    };
    let document = document.ok_or_else(|| Outcome::skipped(reason))?;
    let lists_one =
        document.json["authorization_servers"][0].as_str().is_some_and(|issuer| url::Url::parse(issuer).is_ok());
    rule_results.note(
        "OAUTH-3",
        Outcome::each([&document.answer], "document", |_| {
            (!lists_one).then(|| "`authorization_servers` holds no address".to_owned())
        }),
    );
    Ok(())
}
