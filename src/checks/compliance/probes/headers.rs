//! The protocol's own HTTP headers, left out or set wrongly.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::calls::arguments;
use super::lifecycle::UNKNOWN_VERSION;
use super::{ComplianceRun, Outcome, ProbeSequence};
use crate::mcp;
use crate::mcp::Listing;
use crate::record::Revision;
use crate::servers::probe::{Answer, FOREIGN_ORIGIN, MADE_UP, META, ProbeSession, Question};
use crate::util::json::sample::Sampler;

const VERSION: &str = "mcp-protocol-version";

pub async fn run(lane: &mut ProbeSequence<'_>) {
    let run = lane.run;
    lane.probe("HTTP-11", async |session| {
        if session.id.borrow().is_none() {
            return Outcome::skipped("the server has no sessions");
        }
        let answer = session.heartbeat().header("mcp-session-id", None).send().await;
        Outcome::expect(
            &answer,
            matches!(answer.status(), Some(200..300 | 400)),
            "a request without its session id",
            "HTTP 400",
        )
    })
    .await;
    lane.probe("HTTP-13", async |session| {
        let answer = session.heartbeat().header(VERSION, Some(UNKNOWN_VERSION)).send().await;
        Outcome::expect(
            &answer,
            answer.status() == Some(400),
            &format!("the version header {UNKNOWN_VERSION}"),
            "HTTP 400",
        )
    })
    .await;
    lane.probe("HTTP-14", async |session| {
        let answer = session.heartbeat().header(VERSION, None).send().await;
        let is_served = answer.status() < Some(300) && answer.reply.is_some();
        if !is_served && session.id.borrow().is_none() && !speaks(run, Revision::Mar2025).await {
            return Outcome::skipped(
                "the server has no sessions, and does not speak the revision that it would have to assume",
            );
        }
        Outcome::expect(&answer, is_served, "a request without the version header", "its reply")
    })
    .await;
    lane.probe("HTTP-16", version_mismatch).await;
    lane.probe("HTTP-17", async |session| tampered("Mcp-Method", || session.heartbeat()).await).await;
    let named = named_request(run);
    let no_name = || Outcome::skipped("the server has no resource, prompt or callable tool to name");
    lane.probe("HTTP-18", async |session| match &named {
        Some((method, params, _)) => tampered("Mcp-Name", || session.question(method, params.clone())).await,
        None => no_name(),
    })
    .await;
    lane.probe("HTTP-20", async |session| {
        let Some((method, params, name)) = &named else { return no_name() };
        let encoded = format!("=?base64?{}?=", BASE64_STANDARD.encode(name));
        let plain = session.question(method, params.clone()).sample().send().await;
        let answer = session.question(method, params.clone()).sample().header("mcp-name", Some(&encoded)).send().await;
        match plain.status() {
            None => Outcome::skipped(format!("with the plain name, `{method}` got {}", plain.outcome())),
            status => Outcome::expect(
                &answer,
                answer.status() == status && answer.code() != Some(-32020),
                "`Mcp-Name` in base64",
                "what the plain name gets",
            ),
        }
    })
    .await;
    lane.probe("HTTP-19", async |session| match mirrored_call(run) {
        Some((header, params)) => tampered(&header, || session.question("tools/call", params.clone())).await,
        None => Outcome::skipped("no tool that may be called has `x-mcp-header`"),
    })
    .await;
}

async fn speaks(run: &ComplianceRun<'_>, revision: Revision) -> bool {
    run.probe_target
        .knock(revision, &run.probe_target.probe_identity())
        .await
        .is_ok_and(|answer| answer.result().is_some_and(|result| result["protocolVersion"] == revision.as_str()))
}

fn mismatch(answer: &Answer, sent: &str) -> Outcome {
    Outcome::expect(
        answer,
        answer.status() == Some(400) && answer.code() == Some(-32020),
        sent,
        "HTTP 400 with error -32020",
    )
}

async fn tampered<'a>(header: &str, question: impl Fn() -> Question<'a>) -> Outcome {
    let missing = question().header(header, None).send().await;
    let wrong = question().header(header, Some(MADE_UP)).send().await;
    mismatch(&missing, &format!("a request without `{header}`")).and(mismatch(&wrong, &format!("a wrong `{header}`")))
}

async fn version_mismatch(session: &ProbeSession) -> Outcome {
    let in_body = |frame: &mut Value| frame["params"]["_meta"][format!("{META}protocolVersion")] = "2099-01-01".into();
    let mut answer = session.heartbeat().rough().edited(in_body).send().await;
    // A server may refuse the body's version before it compares the two.
    if answer.code() == Some(-32022) {
        answer = session.heartbeat().header(VERSION, Some("2099-01-01")).send().await;
    }
    mismatch(&answer, "a version header unlike `_meta`")
}

/// A request that has to carry `Mcp-Name`: its method, its parameters and that name.
fn named_request(run: &ComplianceRun) -> Option<(&'static str, Value, String)> {
    let first = |listing, key: &str| run.items(listing).iter().find_map(|item| item[key].as_str()).map(str::to_owned);
    let read = first(Listing::Resources, "uri").map(|uri| ("resources/read", json!({"uri": uri}), uri));
    let get = || first(Listing::Prompts, "name").map(|name| ("prompts/get", json!({"name": name}), name));
    let call = || {
        let tool = run.callable(run.items(Listing::Tools)).into_iter().next()?;
        Some(("tools/call", json!({"name": tool.name, "arguments": arguments(&tool)}), tool.name))
    };
    read.or_else(get).or_else(call)
}

/// A call that has to carry an argument in a header: that header, and the call's parameters.
fn mirrored_call(run: &ComplianceRun) -> Option<(String, Value)> {
    run.callable(run.items(Listing::Tools)).iter().find_map(|tool| {
        let mirrored = mcp::mirrored_in(tool.input_schema()).ok()?.into_iter().next()?;
        let schema = mirrored.path.iter().fold(tool.input_schema(), |schema, key| &schema["properties"][key]);
        let mut arguments = arguments(tool);
        let slot = mirrored.path.iter().try_fold(&mut arguments, |within, key| {
            (within.is_object() || within.is_null()).then(|| &mut within[key])
        })?;
        *slot = Sampler::new(tool.input_schema(), FOREIGN_ORIGIN).value(mirrored.path.last()?, schema);
        Some((mirrored.header.to_string(), json!({"name": tool.name, "arguments": arguments})))
    })
}
