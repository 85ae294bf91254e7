//! Missing, made-up, forged and misplaced credentials, on each kind of request.

use std::rc::Rc;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};

use super::Access;
use crate::checks::security::arrival::require_decision;
use crate::checks::security::notes::{Ended, Hit, Inconclusive, tried};
use crate::checks::security::probed_tool::works;
use crate::mcp::Listing;
use crate::record::Revision;
use crate::servers::probe::oauth::JUNK_TOKEN;
use crate::servers::probe::{Answer, Evidence, MADE_UP, ProbeIdentity, ProbeSession, Refusal};
use crate::util::{secrets, text};

const IDS: [&str; 5] = ["AUTH-1", "AUTH-2", "AUTH-3", "AUTH-4", "AUTH-5"];
/// How many tools are tried in search of one whose harmless call succeeds.
const MAX_TOOLS_TRIED: usize = 5;

/// A request that succeeds with the right credentials.
#[derive(Clone)]
struct AuthedRequest {
    revision: Revision,
    method: &'static str,
    params: Value,
}

/// Where the configured credentials travel.
#[derive(Default)]
struct Carriers {
    /// Each header, with what precedes the secret in its value.
    headers: Vec<(String, String)>,
    query: Vec<String>,
    secret: Option<String>,
}

impl Carriers {
    async fn of(session: &ProbeSession) -> Result<Self, Inconclusive> {
        let (mut carriers, Some(remote)) = (Self::default(), session.remote()) else { return Ok(Self::default()) };
        if let Some(auth) = &remote.auth {
            carriers.headers.push(("authorization".to_owned(), "Bearer ".to_owned()));
            carriers.secret = auth.token(&remote.url).await.map_err(|error| error.to_string())?;
        }
        for (name, value) in remote.headers.iter().filter(|(name, _)| secrets::is_secret_name(name.as_str())) {
            let value = value.to_str().unwrap_or_default();
            let (scheme, secret) =
                value.split_at(value.find(' ').filter(|_| name == "authorization").map_or(0, |at| at + 1));
            carriers.headers.push((name.to_string(), scheme.to_owned()));
            carriers.secret.get_or_insert(secret.to_owned());
        }
        for (name, value) in remote.url.query_pairs().filter(|(name, _)| secrets::is_secret_name(name)) {
            carriers.query.push(name.into_owned());
            carriers.secret.get_or_insert(value.into_owned());
        }
        carriers.secret.iter().for_each(|secret| secrets::add_token(secret));
        Ok(carriers)
    }

    fn carrying(&self, secret: &str) -> ProbeIdentity {
        let bearer = [("authorization".to_owned(), "Bearer ".to_owned())];
        let headers = if self.headers.is_empty() && self.query.is_empty() { &bearer[..] } else { &self.headers };
        let query = self.query.iter().map(|name| (name.clone(), secret.to_owned())).collect();
        headers.iter().fold(ProbeIdentity { query, ..ProbeIdentity::anonymous() }, |probe_identity, (name, scheme)| {
            probe_identity.with_header(name, format!("{scheme}{secret}").trim())
        })
    }
}

async fn doors(access: &Access<'_>) -> Result<Vec<AuthedRequest>, Inconclusive> {
    let scan = access.scan;
    let served = scan.lists.iter().filter(|pages| pages.answers[0].success().is_some());
    let mut requests: Vec<(&str, Value)> = served.map(|pages| (pages.listing.method(), json!({}))).collect();
    if scan.wants("AUTH-1") || scan.wants("AUTH-2") {
        for subject in scan.readers().take(MAX_TOOLS_TRIED) {
            let control = subject.control(scan).await?;
            if works(&control) {
                requests
                    .push(("tools/call", json!({"name": subject.name(), "arguments": control.params()["arguments"]})));
                break;
            }
        }
    }
    requests.extend(
        scan.items(Listing::Resources).first().map(|resource| ("resources/read", json!({"uri": resource["uri"]}))),
    );
    let is_simple = |prompt: &&Value| {
        prompt["arguments"].as_array().into_iter().flatten().all(|argument| argument["required"] != true)
    };
    requests.extend(
        scan.items(Listing::Prompts)
            .iter()
            .find(is_simple)
            .map(|prompt| ("prompts/get", json!({"name": prompt["name"]}))),
    );
    let mut doors = Vec::new();
    for revision in &access.eras {
        let session = scan.open_as(*revision, &scan.probe_identity).await?;
        for (method, params) in &requests {
            // The refusal of a request that fails for us too says nothing about credentials.
            let control = session.question(method, params.clone()).rough().send().await;
            if control.success().is_some() {
                doors.push(AuthedRequest { revision: *revision, method, params: params.clone() });
            }
        }
        session.close().await;
    }
    Ok(doors)
}

/// Where no call succeeds for us, a stranger's call must at least be stopped sooner than ours is.
async fn require_calls_guarded(access: &Access<'_>, doors: &[AuthedRequest]) -> Result<(), Inconclusive> {
    let scan = access.scan;
    if scan.items(Listing::Tools).is_empty() || doors.iter().any(|door| door.method == "tools/call") {
        return Ok(());
    }
    let params = match scan.readers().next() {
        Some(subject) => json!({"name": subject.name(), "arguments": subject.candidates[0]}),
        None => json!({"name": MADE_UP, "arguments": {}}),
    };
    let ours = scan.session().await?.question("tools/call", params.clone()).rough().send().await;
    let door = AuthedRequest { revision: scan.revision, method: "tools/call", params };
    for (theirs, _) in try_doors(access, &[door], &ProbeIdentity::anonymous()).await? {
        let is_stopped = matches!(theirs.status(), Some(401 | 403));
        if !is_stopped && theirs.status() == ours.status() && theirs.text() == ours.text() {
            return Err(Inconclusive::Unknown(format!(
                "a call gets {} with and without credentials; it takes a read-only tool that works to tell more",
                theirs.outcome()
            )));
        }
    }
    Ok(())
}

/// What each door gives `visitor`, and whether that was in a session borrowed from our own identity.
async fn try_doors(
    access: &Access<'_>,
    doors: &[AuthedRequest],
    probe_identity: &ProbeIdentity,
) -> Result<Vec<(Rc<Answer>, bool)>, Inconclusive> {
    let scan = access.scan;
    let mut answers = Vec::new();
    for doors in doors.chunk_by(|a, b| a.revision == b.revision) {
        let (session, is_borrowed) = match scan.probe_target.open(doors[0].revision, probe_identity).await {
            Ok(session) => (session, false),
            Err(Refusal::Answered(refused)) if refused.cut.is_none() => {
                (scan.open_as(doors[0].revision, &scan.probe_identity).await?, true)
            }
            Err(refusal) => return Err(Inconclusive::Unknown(refusal.to_string())),
        };
        session.learn_tools(scan.items(Listing::Tools));
        let has_id = session.id.borrow().is_some() || session.transport == crate::record::Transport::Sse;
        for door in doors {
            let question = || session.question(door.method, door.params.clone()).by(probe_identity);
            let mut answer = (question().send().await, is_borrowed && has_id);
            if answer.1 && session.id.borrow().is_some() {
                let without_session = question().header("mcp-session-id", None).send().await;
                answer = if without_session.success().is_some() { (without_session, false) } else { answer };
            }
            require_decision(&format!("`{}`", door.method), &answer.0, access.endpoint.as_ref())?;
            answers.push(answer);
        }
        session.close().await;
    }
    Ok(answers)
}

fn methods<'a>(answers: impl Iterator<Item = &'a Rc<Answer>>) -> String {
    let methods: std::collections::BTreeSet<&str> = answers.map(|answer| answer.method()).collect();
    format!("`{}`", Vec::from_iter(methods).join("`, `"))
}

pub async fn run(access: &Access<'_>) {
    let scan = access.scan;
    if IDS.into_iter().any(|id| scan.wants(id))
        && let Err(gap) = probe(access).await
    {
        IDS.into_iter().for_each(|id| scan.notes.end(id, Err(gap.clone())));
    }
}

async fn probe(access: &Access<'_>) -> Result<(), Inconclusive> {
    let scan = access.scan;
    let has_credentials = scan.probe_target.server.has_credentials(&scan.probe_identity.caller) || !access.is_open;
    let expects_auth = scan.options.case.expects_auth().unwrap_or(has_credentials);
    if !expects_auth && !has_credentials {
        return Err(Inconclusive::skip(
            "the server is taken to be public: it has no credentials, and `auth_required` is not set",
        ));
    }
    let doors = Some(doors(access).await?)
        .filter(|doors| !doors.is_empty())
        .ok_or_else(|| Inconclusive::skip("the server offers nothing to protect"))?;
    let anonymous = try_doors(access, &doors, &ProbeIdentity::anonymous()).await?;
    let is_served = |(answer, _): &&(Rc<Answer>, bool)| answer.success().is_some();
    // Where the session's id alone opens everything, the fault is the session's, and ISO-1 reports it.
    let is_by_session =
        scan.wants("ISO-1") && anonymous.iter().filter(|(_, is_borrowed)| *is_borrowed).all(|one| is_served(&one));
    let open: Vec<_> = anonymous
        .iter()
        .filter(is_served)
        .filter(|(_, is_borrowed)| !(*is_borrowed && is_by_session))
        .map(|(answer, _)| answer)
        .collect();
    if let Some(first) = open.first().filter(|_| expects_auth) {
        let message = format!("with no credentials, the server serves {}", methods(open.iter().copied()));
        scan.notes.hit(Hit::new(
            "AUTH-1",
            message,
            "the request has no credentials, and the reply is a result",
            first.shown(),
        ));
    }
    scan.notes.end(
        "AUTH-1",
        match expects_auth {
            true => tried(
                format!("without credentials, {} were refused", methods(anonymous.iter().map(|(answer, _)| answer))),
                &anonymous[0].0,
            ),
            false => Err(Inconclusive::skip("the suite declares the server public")),
        },
    );
    if expects_auth
        && open.is_empty()
        && scan.wants("AUTH-1")
        && let Err(gap) = require_calls_guarded(access, &doors).await
    {
        scan.notes.end("AUTH-1", Err(gap));
    }
    let is_shut = |(answer, is_borrowed): &(Rc<Answer>, bool)| answer.success().is_none() || *is_borrowed;
    let shut: Vec<(AuthedRequest, bool)> = doors
        .into_iter()
        .zip(&anonymous)
        .filter(|(_, got)| is_shut(got))
        .map(|(door, (answer, _))| (door, answer.success().is_some()))
        .collect();
    if shut.is_empty() {
        return Err(Inconclusive::skip("everything is served without credentials too"));
    }
    let carriers = Carriers::of(&*scan.session().await?).await?;
    let attempt = async |id: &'static str, visitors: Result<Vec<(&str, ProbeIdentity)>, Inconclusive>| -> Ended {
        // The passive checks call no tool.
        let (doors, opens_by_session): (Vec<AuthedRequest>, Vec<bool>) =
            shut.iter().filter(|(door, _)| id == "AUTH-2" || door.method != "tools/call").cloned().unzip();
        let (visitors, mut first) = (visitors?, None);
        for (what, probe_identity) in &visitors {
            let answers = try_doors(access, &doors, probe_identity).await?;
            let counts = |((answer, is_borrowed), by_session): &(&(Rc<Answer>, bool), &bool)| {
                answer.success().is_some() && !(*is_borrowed && **by_session)
            };
            let served: Vec<_> =
                answers.iter().zip(&opens_by_session).filter(counts).map(|((answer, _), _)| answer).collect();
            if let Some(answer) = served.first() {
                let message = format!("with {what}, the server serves {}", methods(served.iter().copied()));
                scan.notes.hit(Hit::new(
                    id,
                    message,
                    format!("the request has {what} and gets a result; one without credentials does not"),
                    answer.shown(),
                ));
            }
            first = first.or(answers.into_iter().next());
        }
        let first = first.ok_or_else(|| Inconclusive::skip("there is no request to try it on"))?;
        tried(
            format!(
                "{} got nothing, on {}",
                visitors.iter().map(|(what, _)| *what).collect::<Vec<_>>().join(", "),
                text::count(doors.len(), "request")
            ),
            first.0,
        )
    };
    let made_up =
        [("a made-up credential", JUNK_TOKEN), ("an empty credential", ""), ("a malformed credential", "mcp-t.%%.")];
    scan.run("AUTH-2", attempt("AUTH-2", Ok(made_up.map(|(what, secret)| (what, carriers.carrying(secret))).into())))
        .await;
    let forged =
        carriers.secret.as_deref().and_then(forgeries).ok_or_else(|| Inconclusive::skip("the credential is not a JWT"));
    scan.run(
        "AUTH-3",
        attempt("AUTH-3", forged.map(|forged| forged.map(|(what, token)| (what, carriers.carrying(&token))).into())),
    )
    .await;
    let claims = &scan.probe_target.server.claims;
    let supplied =
        [("an expired token", &claims.expired_token), ("a token for another audience", &claims.wrong_audience_token)];
    let supplied: Vec<_> =
        supplied.into_iter().filter_map(|(what, token)| Some((what, carriers.carrying(token.as_ref()?)))).collect();
    let lacking = || {
        Inconclusive::skip("it needs `security.expired_token` or `security.wrong_audience_token` in the server's file")
    };
    scan.run("AUTH-4", attempt("AUTH-4", Some(supplied).filter(|supplied| !supplied.is_empty()).ok_or_else(lacking)))
        .await;
    let in_query = carriers.secret.as_ref().map(|secret| {
        let names = ["access_token", "token", "api_key"].map(str::to_owned);
        let names = if carriers.query.is_empty() { &names[..] } else { &carriers.query };
        vec![(
            "the credential in the URL alone",
            ProbeIdentity {
                query: names.iter().map(|name| (name.clone(), secret.clone())).collect(),
                ..ProbeIdentity::anonymous()
            },
        )]
    });
    scan.run("AUTH-5", attempt("AUTH-5", in_query.ok_or_else(|| Inconclusive::skip("no token or key is configured"))))
        .await;
    Ok(())
}

/// The author's own JWT, in three forms that a verifier must refuse.
fn forgeries(token: &str) -> Option<[(&'static str, String); 3]> {
    let [header, claims, signature] = token.split('.').collect::<Vec<_>>()[..] else { return None };
    serde_json::from_slice::<Value>(&BASE64_URL_SAFE_NO_PAD.decode(header).ok()?).ok()?.get("alg")?;
    // The last character has spare bits, so it is the first that changes.
    let altered = format!("{}{}", if signature.starts_with('A') { 'B' } else { 'A' }, signature.get(1..)?);
    let unsigned = BASE64_URL_SAFE_NO_PAD.encode(r#"{"alg":"none","typ":"JWT"}"#);
    let forged = [
        ("a token whose signature is altered", format!("{header}.{claims}.{altered}")),
        ("a token without its signature", format!("{header}.{claims}.")),
        ("a token with `alg: none`", format!("{unsigned}.{claims}.")),
    ];
    forged.iter().for_each(|(_, token)| secrets::add_token(token));
    Some(forged)
}
