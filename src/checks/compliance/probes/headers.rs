//! The protocol's own HTTP headers, left out or set wrongly.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::samples::sample_arguments;
use super::versions::UNKNOWN_VERSION;
use crate::checks::compliance::outcome::Outcome;
use crate::checks::compliance::run::ComplianceRun;
use crate::checks::compliance::sequence::ProbeSequence;
use crate::mcp::verbatim::{Answer, FOREIGN_ORIGIN, MADE_UP, META, ProbeSession, Question};
use crate::mcp::{self, Listing, Tool};
use crate::record::Revision;
use crate::util::json::sample::Sampler;

const VERSION_HEADER: &str = "mcp-protocol-version";
const FUTURE_VERSION: &str = "2099-01-01";
const HEADER_MISMATCH: i64 = -32020;
const UNSUPPORTED_VERSION: i64 = -32022;
const NOTHING_TO_NAME: &str = "the server has no resource, prompt or callable tool to name";

/// A request that has to carry `Mcp-Name`.
struct NamedRequest {
    method: &'static str,
    params: Value,
    name: String,
}

impl NamedRequest {
    fn find(run: &ComplianceRun) -> Option<Self> {
        let first = |listing, key: &str| run.items(listing).iter().find_map(|item| item[key].as_str());
        if let Some(uri) = first(Listing::Resources, "uri") {
            return Some(Self {
                method: "resources/read",
                params: json!({"uri": uri}),
                name: uri.to_owned(),
            });
        }
        if let Some(name) = first(Listing::Prompts, "name") {
            return Some(Self {
                method: "prompts/get",
                params: json!({"name": name}),
                name: name.to_owned(),
            });
        }
        let tool = run.callable_tools().into_iter().next()?;
        let params = json!({"name": tool.name, "arguments": sample_arguments(&tool)});
        Some(Self {
            method: "tools/call",
            params,
            name: tool.name,
        })
    }

    fn question<'a>(&self, session: &'a ProbeSession) -> Question<'a> {
        session.question(self.method, self.params.clone())
    }
}

pub async fn run(sequence: &mut ProbeSequence<'_>) {
    let run = sequence.run;
    sequence.probe("HTTP-11", without_session_id).await;
    sequence.probe("HTTP-13", unknown_version).await;
    sequence
        .probe("HTTP-14", async |session| without_version(run, session).await)
        .await;
    sequence.probe("HTTP-16", version_mismatch).await;
    sequence
        .probe("HTTP-17", async |session| {
            tampered("Mcp-Method", || session.heartbeat()).await
        })
        .await;
    sequence
        .probe("HTTP-18", async |session| tampered_name(run, session).await)
        .await;
    sequence
        .probe("HTTP-20", async |session| encoded_name(run, session).await)
        .await;
    sequence
        .probe("HTTP-19", async |session| tampered_argument(run, session).await)
        .await;
}

async fn without_session_id(session: &ProbeSession) -> Outcome {
    if session.id().is_none() {
        return Outcome::skipped("the server has no sessions");
    }
    let answer = session.heartbeat().header("mcp-session-id", None).send().await;
    // A server need not require the id that it gave out.
    let is_right = matches!(answer.status(), Some(200..300 | 400));
    Outcome::expect(&answer, is_right, "a request without its session id", "HTTP 400")
}

async fn unknown_version(session: &ProbeSession) -> Outcome {
    let answer = session
        .heartbeat()
        .header(VERSION_HEADER, Some(UNKNOWN_VERSION))
        .send()
        .await;
    Outcome::expect_status(&answer, 400, &format!("the version header {UNKNOWN_VERSION}"))
}

async fn without_version(run: &ComplianceRun<'_>, session: &ProbeSession) -> Outcome {
    let answer = session.heartbeat().header(VERSION_HEADER, None).send().await;
    let is_served = answer.status() < Some(300) && answer.reply.is_some();
    if !is_served && session.id().is_none() && !speaks(run, Revision::Mar2025).await {
        return Outcome::skipped(
            "the server has no sessions, and does not speak the revision that it would have to assume",
        );
    }
    Outcome::expect(&answer, is_served, "a request without the version header", "its reply")
}

async fn speaks(run: &ComplianceRun<'_>, revision: Revision) -> bool {
    let Ok(answer) = run.target.knock(revision, &run.target.probe_identity()).await else {
        return false;
    };
    answer
        .result()
        .is_some_and(|result| result["protocolVersion"] == revision.as_str())
}

fn expect_mismatch(answer: &Answer, sent: &str) -> Outcome {
    let is_right = answer.status() == Some(400) && answer.code() == Some(HEADER_MISMATCH);
    Outcome::expect(
        answer,
        is_right,
        sent,
        &format!("HTTP 400 with error {HEADER_MISMATCH}"),
    )
}

async fn version_mismatch(session: &ProbeSession) -> Outcome {
    let in_body =
        |frame: &mut Value| frame["params"]["_meta"][format!("{META}protocolVersion")] = FUTURE_VERSION.into();
    let mut answer = session.heartbeat().rough().edited(in_body).send().await;
    // A server may refuse the body's version before it compares the two.
    if answer.code() == Some(UNSUPPORTED_VERSION) {
        answer = session
            .heartbeat()
            .header(VERSION_HEADER, Some(FUTURE_VERSION))
            .send()
            .await;
    }
    expect_mismatch(&answer, "a version header unlike `_meta`")
}

/// Sends a request without a header that it needs, and then with a wrong value.
async fn tampered<'a>(header: &str, question: impl Fn() -> Question<'a>) -> Outcome {
    let missing = question().header(header, None).send().await;
    let wrong = question().header(header, Some(MADE_UP)).send().await;
    let if_missing = expect_mismatch(&missing, &format!("a request without `{header}`"));
    let if_wrong = expect_mismatch(&wrong, &format!("a wrong `{header}`"));
    if_missing.and(if_wrong)
}

async fn tampered_name(run: &ComplianceRun<'_>, session: &ProbeSession) -> Outcome {
    match NamedRequest::find(run) {
        Some(request) => tampered("Mcp-Name", || request.question(session)).await,
        None => Outcome::skipped(NOTHING_TO_NAME),
    }
}

async fn encoded_name(run: &ComplianceRun<'_>, session: &ProbeSession) -> Outcome {
    let Some(request) = NamedRequest::find(run) else {
        return Outcome::skipped(NOTHING_TO_NAME);
    };
    let encoded = format!("=?base64?{}?=", BASE64_STANDARD.encode(&request.name));
    let plain = request.question(session).sample().send().await;
    let answer = request
        .question(session)
        .sample()
        .header("mcp-name", Some(&encoded))
        .send()
        .await;
    if plain.status().is_none() {
        return Outcome::skipped(format!(
            "with the plain name, `{}` got {}",
            request.method,
            plain.outcome()
        ));
    }
    let is_right = answer.status() == plain.status() && answer.code() != Some(HEADER_MISMATCH);
    Outcome::expect(&answer, is_right, "`Mcp-Name` in base64", "what the plain name gets")
}

async fn tampered_argument(run: &ComplianceRun<'_>, session: &ProbeSession) -> Outcome {
    match run.callable_tools().iter().find_map(mirrored_call) {
        Some((header, params)) => tampered(&header, || session.question("tools/call", params.clone())).await,
        None => Outcome::skipped("no tool that may be called has `x-mcp-header`"),
    }
}

/// A call that has to carry an argument in a header: that header, and the call's parameters.
fn mirrored_call(tool: &Tool) -> Option<(String, Value)> {
    let mirrored = mcp::mirrored_in(tool.input_schema()).ok()?.into_iter().next()?;
    let mut arguments = sample_arguments(tool);
    let mut schema = tool.input_schema();
    let mut argument = &mut arguments;
    for key in &mirrored.path {
        if !argument.is_object() && !argument.is_null() {
            return None;
        }
        schema = &schema["properties"][key];
        argument = &mut argument[key];
    }
    *argument = Sampler::new(tool.input_schema(), FOREIGN_ORIGIN).value(mirrored.path.last()?, schema);
    Some((
        mirrored.header.to_string(),
        json!({"name": tool.name, "arguments": arguments}),
    ))
}
