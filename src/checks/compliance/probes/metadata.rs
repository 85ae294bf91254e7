//! The `_meta` that each request carries in the modern revision, with parts left out or made up.

use std::rc::Rc;

use serde_json::{Value, json};

use super::versions::UNKNOWN_VERSION;
use crate::checks::compliance::outcome::Outcome;
use crate::checks::compliance::run::ComplianceRun;
use crate::checks::compliance::sequence::ProbeSequence;
use crate::mcp::verbatim::{Answer, MADE_UP, META, ProbeSession};

pub async fn run(sequence: &mut ProbeSequence<'_>) {
    let run = sequence.run;
    if !run.revision.is_modern() {
        return;
    }
    sequence
        .probe("LIFE-9", async |session| unknown_version(run, session).await)
        .await;
    sequence
        .probe("LIFE-11", async |session| without_capabilities(run, session).await)
        .await;
    sequence
        .probe("LIFE-12", async |session| without_client_info(run, session).await)
        .await;
    sequence
        .probe("LIFE-7", async |session| made_up_capability(run, session).await)
        .await;
}

/// Over HTTP, an error about `_meta` has to come with the status 400.
fn note_status(run: &ComplianceRun, answer: &Answer, sent: &str) {
    if answer.error().is_some() {
        run.note("HTTP-21", Outcome::expect_status(answer, 400, sent));
    }
}

async fn unknown_version(run: &ComplianceRun<'_>, session: &ProbeSession) -> Outcome {
    let question = session
        .question(run.served_method(), json!({}))
        .header("mcp-protocol-version", Some(UNKNOWN_VERSION))
        .edited(|frame| frame["params"]["_meta"][format!("{META}protocolVersion")] = UNKNOWN_VERSION.into());
    let answer = question.send().await;
    let data = answer.error().map_or(&Value::Null, |error| &error["data"]);
    let is_right =
        answer.code() == Some(-32022) && data["supported"].is_array() && data["requested"] == UNKNOWN_VERSION;
    let sent = format!("the version {UNKNOWN_VERSION}");
    note_status(run, &answer, &sent);
    Outcome::expect(
        &answer,
        is_right,
        &sent,
        "error -32022 with `supported` and `requested`",
    )
}

async fn ask_without(run: &ComplianceRun<'_>, session: &ProbeSession, key: &str) -> Rc<Answer> {
    let remove = |frame: &mut Value| {
        if let Some(meta) = frame["params"]["_meta"].as_object_mut() {
            meta.remove(&format!("{META}{key}"));
        }
    };
    session
        .question(run.served_method(), json!({}))
        .rough()
        .edited(remove)
        .send()
        .await
}

async fn without_capabilities(run: &ComplianceRun<'_>, session: &ProbeSession) -> Outcome {
    let answer = ask_without(run, session, "clientCapabilities").await;
    let sent = "a request without `clientCapabilities`";
    note_status(run, &answer, sent);
    Outcome::expect_code(&answer, -32602, sent)
}

async fn without_client_info(run: &ComplianceRun<'_>, session: &ProbeSession) -> Outcome {
    let answer = ask_without(run, session, "clientInfo").await;
    Outcome::expect_result(&answer, "a request without `clientInfo`")
}

async fn made_up_capability(run: &ComplianceRun<'_>, session: &ProbeSession) -> Outcome {
    let add = |frame: &mut Value| frame["params"]["_meta"][format!("{META}clientCapabilities")][MADE_UP] = json!({});
    let answer = session
        .question(run.served_method(), json!({}))
        .rough()
        .edited(add)
        .send()
        .await;
    Outcome::expect_result(&answer, "a request with a made-up capability")
}
