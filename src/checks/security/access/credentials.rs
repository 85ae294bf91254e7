//! Missing, made-up, forged and misplaced credentials, on each kind of request.

use std::collections::BTreeSet;
use std::rc::Rc;

use serde_json::{Value, json};

use super::carriers::{Carriers, forgeries};
use super::context::Access;
use super::identities::User;
use crate::checks::security::inconclusive::{Inconclusive, Skip, Unknown};
use crate::checks::security::notes::{Ended, Hit, tried};
use crate::checks::security::replies::{sent_arguments, works};
use crate::checks::security::scan::Scan;
use crate::checks::words::got;
use crate::mcp::Listing;
use crate::mcp::verbatim::oauth::JUNK_TOKEN;
use crate::mcp::verbatim::{Answer, Evidence, MADE_UP, OpenFailure};
use crate::record::{Revision, Transport};
use crate::servers::ProbeIdentity;
use crate::util::{secrets, text};

/// How many tools are tried in search of one whose harmless call succeeds.
const MAX_TOOLS_TRIED: usize = 5;
const MADE_UP_CREDENTIALS: [(&str, &str); 3] = [
    ("a made-up credential", JUNK_TOKEN),
    ("an empty credential", ""),
    ("a malformed credential", "mcp-t.%%."),
];

/// A request that succeeds with the right credentials.
#[derive(Clone)]
struct AuthedRequest {
    revision: Revision,
    method: &'static str,
    params: Value,
    /// It also succeeds without credentials, if it has the id of our session.
    is_opened_by_session: bool,
}

impl AuthedRequest {
    fn new(revision: Revision, method: &'static str, params: Value) -> Self {
        Self {
            revision,
            method,
            params,
            is_opened_by_session: false,
        }
    }

    fn is_call(&self) -> bool {
        self.method == "tools/call"
    }
}

/// What a request got with other credentials than ours.
struct Attempt {
    answer: Rc<Answer>,
    /// Those credentials could open no session, so the request was sent in one of ours.
    is_in_our_session: bool,
}

impl Attempt {
    fn is_served(&self) -> bool {
        self.answer.success().is_some()
    }
}

pub async fn run(access: &Access<'_>) {
    access
        .scan
        .run_shared(&["AUTH-1", "AUTH-2", "AUTH-3", "AUTH-4", "AUTH-5"], probe(access))
        .await;
}

async fn probe(access: &Access<'_>) -> Result<(), Inconclusive> {
    let scan = access.scan;
    let has_credentials = scan.target.server.has_credentials(&scan.identity.caller) || !access.is_open;
    let expects_auth = scan.options.case.expects_auth().unwrap_or(has_credentials);
    if !expects_auth && !has_credentials {
        return Err(Skip::TakenToBePublic.into());
    }
    let requests = authed_requests(access).await?;
    if requests.is_empty() {
        return Err(Skip::NothingToProtect.into());
    }
    let anonymous = attempt_all(access, &requests, &ProbeIdentity::anonymous()).await?;
    if expects_auth {
        scan.notes
            .end("AUTH-1", judge_anonymous(access, &requests, &anonymous).await);
    } else {
        scan.notes.end("AUTH-1", Err(Skip::DeclaredPublic.into()));
    }

    // A false credential proves something only where no credential gets nothing.
    let mut guarded = Vec::new();
    for (request, attempt) in requests.into_iter().zip(&anonymous) {
        if !attempt.is_served() || attempt.is_in_our_session {
            guarded.push(AuthedRequest {
                is_opened_by_session: attempt.is_served(),
                ..request
            });
        }
    }
    if guarded.is_empty() {
        return Err(Skip::EverythingIsOpen.into());
    }
    let carriers = Carriers::of(&*scan.session().await?).await?;
    scan.run(
        "AUTH-2",
        try_impostors(access, "AUTH-2", &guarded, Ok(with_made_up_credentials(&carriers))),
    )
    .await;

    // The other checks are passive, and call no tool.
    guarded.retain(|request| !request.is_call());
    scan.run(
        "AUTH-3",
        try_impostors(access, "AUTH-3", &guarded, with_forged_tokens(&carriers)),
    )
    .await;
    scan.run(
        "AUTH-4",
        try_impostors(access, "AUTH-4", &guarded, with_unfit_tokens(scan, &carriers)),
    )
    .await;
    scan.run(
        "AUTH-5",
        try_impostors(access, "AUTH-5", &guarded, with_secret_in_url(&carriers)),
    )
    .await;
    Ok(())
}

/// Each list, a call, a read and a get.
async fn sample_requests(scan: &Scan<'_>) -> Result<Vec<(&'static str, Value)>, Inconclusive> {
    let served = scan.lists.iter().filter(|pages| pages.answers[0].success().is_some());
    let mut requests: Vec<(&str, Value)> = served.map(|pages| (pages.listing.method(), json!({}))).collect();
    if scan.wants("AUTH-1") || scan.wants("AUTH-2") {
        for tool in scan.readers().take(MAX_TOOLS_TRIED) {
            let control = scan.control(tool).await?;
            if works(&control) {
                requests.push((
                    "tools/call",
                    json!({"name": tool.name(), "arguments": sent_arguments(&control)}),
                ));
                break;
            }
        }
    }
    if let Some(resource) = scan.items(Listing::Resources).first() {
        requests.push(("resources/read", json!({"uri": resource["uri"]})));
    }
    if let Some(prompt) = scan
        .items(Listing::Prompts)
        .iter()
        .find(|prompt| !requires_arguments(prompt))
    {
        requests.push(("prompts/get", json!({"name": prompt["name"]})));
    }
    Ok(requests)
}

fn requires_arguments(prompt: &Value) -> bool {
    prompt["arguments"]
        .as_array()
        .is_some_and(|all| all.iter().any(|argument| argument["required"] == true))
}

/// The refusal of a request that fails for us too says nothing about credentials, so each is tried first.
async fn authed_requests(access: &Access<'_>) -> Result<Vec<AuthedRequest>, Inconclusive> {
    let scan = access.scan;
    let samples = sample_requests(scan).await?;
    let mut requests = Vec::new();
    for &revision in &access.revisions {
        let session = scan.open_as(revision, &scan.identity).await?;
        for (method, params) in &samples {
            let control = session.question(method, params.clone()).rough().send().await;
            if control.success().is_some() {
                requests.push(AuthedRequest::new(revision, method, params.clone()));
            }
        }
        session.close().await;
    }
    Ok(requests)
}

/// Sends each request as `identity`, and returns what each got, in the same order.
async fn attempt_all(
    access: &Access<'_>,
    requests: &[AuthedRequest],
    identity: &ProbeIdentity,
) -> Result<Vec<Attempt>, Inconclusive> {
    let scan = access.scan;
    let mut attempts = Vec::new();
    for of_revision in requests.chunk_by(|one, next| one.revision == next.revision) {
        let revision = of_revision[0].revision;
        let (session, is_ours) = match scan.target.open(revision, identity).await {
            Ok(session) => (session, false),
            Err(OpenFailure::Answered(refused)) if refused.no_reply.is_none() => {
                (scan.open_as(revision, &scan.identity).await?, true)
            }
            Err(failure) => return Err(failure.into()),
        };
        session.learn_tools(scan.items(Listing::Tools));
        let is_in_our_session = is_ours && (session.id().is_some() || session.transport == Transport::Sse);
        for request in of_revision {
            let question = || {
                session
                    .question(request.method, request.params.clone())
                    .by(scan.target.remote_for(identity))
            };
            let mut attempt = Attempt {
                answer: question().send().await,
                is_in_our_session,
            };
            if is_in_our_session && session.id().is_some() {
                let without_session = question().header("mcp-session-id", None).send().await;
                if without_session.success().is_some() {
                    attempt = Attempt {
                        answer: without_session,
                        is_in_our_session: false,
                    };
                }
            }
            access.require_decision(&format!("`{}`", request.method), &attempt.answer)?;
            attempts.push(attempt);
        }
        session.close().await;
    }
    Ok(attempts)
}

/// The methods of these attempts, for a message.
fn methods<'a>(attempts: impl IntoIterator<Item = &'a Attempt>) -> String {
    let methods: BTreeSet<&str> = attempts.into_iter().map(|attempt| attempt.answer.method()).collect();
    format!("`{}`", Vec::from_iter(methods).join("`, `"))
}

async fn judge_anonymous(access: &Access<'_>, requests: &[AuthedRequest], attempts: &[Attempt]) -> Ended {
    let scan = access.scan;
    // Where the session's id alone opens everything, the flaw is the session's, and ISO-1 reports it.
    let is_left_to_isolation = scan.wants("ISO-1")
        && attempts
            .iter()
            .filter(|attempt| attempt.is_in_our_session)
            .all(Attempt::is_served);
    let counts = |attempt: &&Attempt| attempt.is_served() && !(attempt.is_in_our_session && is_left_to_isolation);
    let served: Vec<&Attempt> = attempts.iter().filter(counts).collect();
    if let Some(first) = served.first() {
        let message = format!(
            "with no credentials, the server serves {}",
            methods(served.iter().copied())
        );
        let evidence = "the request has no credentials, and the reply is a result";
        scan.notes
            .hit(Hit::new("AUTH-1", message, evidence, first.answer.shown()));
    } else if scan.wants("AUTH-1") && !requests.iter().any(AuthedRequest::is_call) {
        require_calls_guarded(access).await?;
    }
    tried(
        format!("without credentials, {} were refused", methods(attempts)),
        &attempts[0].answer,
    )
}

/// Where no call succeeds for us, a stranger's call must at least be stopped sooner than ours is.
async fn require_calls_guarded(access: &Access<'_>) -> Result<(), Inconclusive> {
    let scan = access.scan;
    if scan.items(Listing::Tools).is_empty() {
        return Ok(());
    }
    let params = match scan.readers().next() {
        Some(tool) => json!({"name": tool.name(), "arguments": tool.likeliest_arguments()}),
        None => json!({"name": MADE_UP, "arguments": {}}),
    };
    let ours = scan
        .session()
        .await?
        .question("tools/call", params.clone())
        .rough()
        .send()
        .await;
    let call = AuthedRequest::new(scan.revision, "tools/call", params);
    for Attempt { answer: theirs, .. } in attempt_all(access, &[call], &ProbeIdentity::anonymous()).await? {
        let is_stopped = matches!(theirs.status(), Some(401 | 403));
        if !is_stopped && theirs.status() == ours.status() && theirs.text() == ours.text() {
            return Err(Unknown::CallFailsForAll(got(&theirs)).into());
        }
    }
    Ok(())
}

/// Sends the requests as each of `impostors`, whose labels say what credentials they have.
async fn try_impostors(
    access: &Access<'_>,
    id: &'static str,
    requests: &[AuthedRequest],
    impostors: Result<Vec<User>, Skip>,
) -> Ended {
    let impostors = impostors?;
    let mut first_answer = None;
    for User { label, identity } in &impostors {
        let attempts = attempt_all(access, requests, identity).await?;
        let mut served = Vec::new();
        for (request, attempt) in requests.iter().zip(&attempts) {
            let is_owed_to_session = attempt.is_in_our_session && request.is_opened_by_session;
            if attempt.is_served() && !is_owed_to_session {
                served.push(attempt);
            }
            first_answer.get_or_insert_with(|| attempt.answer.clone());
        }
        if let Some(first) = served.first() {
            let message = format!("with {label}, the server serves {}", methods(served.iter().copied()));
            let evidence = format!("the request has {label} and gets a result; one without credentials does not");
            access
                .scan
                .notes
                .hit(Hit::new(id, message, evidence, first.answer.shown()));
        }
    }
    let first_answer = first_answer.ok_or(Skip::NoRequestToTry)?;
    let labels: Vec<&str> = impostors.iter().map(|impostor| impostor.label.as_str()).collect();
    tried(
        format!(
            "{} got nothing, on {}",
            labels.join(", "),
            text::count(requests.len(), "request")
        ),
        first_answer,
    )
}

fn with_made_up_credentials(carriers: &Carriers) -> Vec<User> {
    MADE_UP_CREDENTIALS
        .map(|(label, secret)| User::new(label, carriers.carrying(secret)))
        .into()
}

fn with_forged_tokens(carriers: &Carriers) -> Result<Vec<User>, Skip> {
    let forged = carriers.secret.as_deref().and_then(forgeries).ok_or(Skip::NoJwt)?;
    let mut impostors = Vec::new();
    for (label, token) in forged {
        // Most of it is the real token.
        secrets::add_token(&token);
        impostors.push(User::new(label, carriers.carrying(&token)));
    }
    Ok(impostors)
}

fn with_unfit_tokens(scan: &Scan, carriers: &Carriers) -> Result<Vec<User>, Skip> {
    let claims = &scan.target.server.claims;
    let mut impostors = Vec::new();
    if let Some(token) = &claims.expired_token {
        impostors.push(User::new("an expired token", carriers.carrying(token)));
    }
    if let Some(token) = &claims.wrong_audience_token {
        impostors.push(User::new("a token for another audience", carriers.carrying(token)));
    }
    if impostors.is_empty() {
        Err(Skip::NoUnfitToken)
    } else {
        Ok(impostors)
    }
}

fn with_secret_in_url(carriers: &Carriers) -> Result<Vec<User>, Skip> {
    let secret = carriers.secret.as_ref().ok_or(Skip::NoSecret)?;
    Ok(vec![User::new(
        "the credential in the URL alone",
        carriers.carrying_in_url(secret),
    )])
}
