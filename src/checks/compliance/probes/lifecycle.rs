//! Openings: `initialize` in the older revisions, and each request's `_meta` in the newest.

use std::rc::Rc;
use std::time::Duration;

use serde_json::{Value, json};

use super::{ComplianceRun, Outcome, ProbeSequence, replies_after};
use crate::checks::compliance::rule_results::OutcomeKind;
use crate::record::Revision;
use crate::servers::probe::{Answer, Cut, MADE_UP, META, ProbeSession, Refusal};
use crate::util::text;

pub const UNKNOWN_VERSION: &str = "1900-01-01";
/// How long a server may take to leave once its input has ended.
const EXIT_LIMIT: Duration = Duration::from_secs(3);

pub async fn metadata(lane: &mut ProbeSequence<'_>) {
    let run = lane.run;
    if !run.revision.is_modern() {
        return;
    }
    let method = run.served_list().unwrap_or("server/discover");
    let without = |key: &'static str| {
        move |frame: &mut Value| {
            drop(frame["params"]["_meta"].as_object_mut().map(|meta| meta.remove(&format!("{META}{key}"))))
        }
    };
    let note_status = |answer: &Answer, sent: &str| {
        if answer.error().is_some() {
            run.rule_results.note("HTTP-21", Outcome::expect(answer, answer.status() == Some(400), sent, "HTTP 400"));
        }
    };
    lane.probe("LIFE-9", async |session| {
        let question = session.question(method, json!({})).header("mcp-protocol-version", Some(UNKNOWN_VERSION));
        let answer = question
            .edited(|frame| frame["params"]["_meta"][format!("{META}protocolVersion")] = UNKNOWN_VERSION.into())
            .send()
            .await;
        let data = answer.error().map_or(&Value::Null, |error| &error["data"]);
        let is_right =
            answer.code() == Some(-32022) && data["supported"].is_array() && data["requested"] == UNKNOWN_VERSION;
        let sent = format!("the version {UNKNOWN_VERSION}");
        note_status(&answer, &sent);
        Outcome::expect(&answer, is_right, &sent, "error -32022 with `supported` and `requested`")
    })
    .await;
    lane.probe("LIFE-11", async |session| {
        let (answer, sent) = (
            session.question(method, json!({})).rough().edited(without("clientCapabilities")).send().await,
            "a request without `clientCapabilities`",
        );
        note_status(&answer, sent);
        Outcome::expect_code(&answer, -32602, sent)
    })
    .await;
    lane.probe("LIFE-12", async |session| {
        Outcome::expect_result(
            &*session.question(method, json!({})).rough().edited(without("clientInfo")).send().await,
            "a request without `clientInfo`",
        )
    })
    .await;
    lane.probe("LIFE-7", async |session| {
        let unknown =
            |frame: &mut Value| frame["params"]["_meta"][format!("{META}clientCapabilities")][MADE_UP] = json!({});
        Outcome::expect_result(
            &*session.question(method, json!({})).rough().edited(unknown).send().await,
            "a request with a made-up capability",
        )
    })
    .await;
}

/// Runs a probe on a connection on which nothing has been said.
async fn afresh(
    run: &ComplianceRun<'_>,
    id: &'static str,
    capabilities: Value,
    probe: impl AsyncFnOnce(&ProbeSession) -> Outcome,
) {
    let outcome = match run.probe_target.connect(&run.probe_target.probe_identity().offering(capabilities)).await {
        Ok(session) => {
            let outcome = Box::pin(probe(&session)).await;
            let crash =
                session.answers.borrow().iter().find(|answer| matches!(answer.cut, Some(Cut::Broken(_)))).cloned();
            session.close().await;
            match crash {
                Some(answer) if outcome.kind == OutcomeKind::Broken => {
                    Outcome::new(OutcomeKind::Fatal, outcome.message(), answer)
                }
                _ => outcome,
            }
        }
        Err(refusal) => Outcome::unknown(refusal.to_string()),
    };
    run.rule_results.note(id, outcome);
}

pub async fn openings(run: &ComplianceRun<'_>) {
    if run.revision.is_modern() {
        return modern_openings(run).await;
    }
    let version = run.revision.as_str();
    if run.wants("LIFE-7") {
        afresh(run, "LIFE-7", json!({MADE_UP: {}}), async |session| {
            Outcome::expect_result(&*session.initialize(version).await, "`initialize` with a made-up capability")
        })
        .await;
    }
    if run.wants("LIFE-5") {
        afresh(run, "LIFE-5", json!({"roots": {}, "sampling": {}, "elicitation": {}}), async |session| {
            let opening = session.initialize(version).await;
            if opening.result().is_none() {
                return Outcome::unknown(Refusal::Answered(opening).to_string());
            }
            if session.transport == crate::record::Transport::Http {
                session.http(reqwest::Method::GET).within(Duration::from_millis(250)).send().await;
            }
            replies_after(session, &opening.request).await;
            tokio::time::sleep(Duration::from_millis(100)).await;
            let frames = session.tape.received_since(0);
            let early = frames.iter().filter(|frame| frame.is_request() && frame.method() != Some("ping"));
            Outcome::none(early, "no request came while `initialized` was held back", |frame| {
                format!("`{}` came first", text::excerpt(frame.method().unwrap_or_default(), 60))
            })
        })
        .await;
    }
    if ["LIFE-2", "LIFE-3", "LIFE-4"].into_iter().any(|id| run.wants(id)) {
        Box::pin(versions(run)).await;
    }
}

/// The answer to `initialize` on a new connection, whose frames no other rule looks at.
async fn ask_for(run: &ComplianceRun<'_>, version: &str) -> Result<Rc<Answer>, Outcome> {
    let session = run
        .probe_target
        .connect(&run.probe_target.probe_identity())
        .await
        .map_err(|refusal| Outcome::unknown(refusal.to_string()))?;
    let answer = session.initialize(version).await;
    session.revision.set(None);
    session.close().await;
    Ok(answer)
}

fn offer(answer: &Answer) -> Option<&str> {
    answer.result()?["protocolVersion"].as_str()
}

async fn versions(run: &ComplianceRun<'_>) {
    let (rule_results, sent) = (&run.rule_results, format!("`initialize` with {UNKNOWN_VERSION}"));
    let server_info = run.first.get().and_then(|first| first.server_info.get());
    rule_results.note(
        "LIFE-2",
        Outcome::each(server_info.filter(|server_info| offer(server_info).is_some()), "granted version", |_| None),
    );
    rule_results.note("LIFE-4", Outcome::skipped("the server offered no version of its own"));
    let unknown = match ask_for(run, UNKNOWN_VERSION).await {
        Ok(answer) => answer,
        Err(outcome) => return rule_results.note_all(&["LIFE-2", "LIFE-3", "LIFE-4"], &outcome),
    };
    let offered = offer(&unknown).filter(|offered| *offered != UNKNOWN_VERSION);
    let mut outcome = Outcome::expect(&unknown, offered.is_some(), &sent, "the offer of another version");
    match (&unknown.cut, offer(&unknown)) {
        (_, Some(UNKNOWN_VERSION)) => {
            outcome = Outcome::broken(format!("the server claims to speak {UNKNOWN_VERSION}"), &unknown)
        }
        (Some(Cut::Broken(_) | Cut::Silence(_)), _) => outcome.kind = OutcomeKind::Fatal,
        // The specification itself shows such an error as an example.
        _ if outcome.kind == OutcomeKind::Broken && unknown.error().is_some() => outcome.kind = OutcomeKind::Mild,
        _ => {}
    }
    rule_results.note("LIFE-3", outcome);
    let Some(offered) = offered else { return };
    let shown = text::excerpt(offered, 40);
    if offered != run.revision.as_str() {
        rule_results.note(
            "LIFE-2",
            ask_for(run, offered).await.map_or_else(
                |unknown| unknown,
                |again| {
                    Outcome::expect(
                        &again,
                        offer(&again) == Some(offered),
                        &format!("`initialize` with the offered {shown}"),
                        "that version",
                    )
                },
            ),
        );
    }
    rule_results
        .note("LIFE-4", Outcome::held(format!("the server offered {shown}, and grants no newer version"), &unknown));
    for newer in Revision::ALL.into_iter().rev().filter(|revision| !revision.is_modern() && revision.as_str() > offered)
    {
        if let Some(granted) =
            ask_for(run, newer.as_str()).await.ok().filter(|answer| offer(answer) == Some(newer.as_str()))
        {
            return rule_results.note(
                "LIFE-4",
                Outcome::broken(format!("the server offered {shown}, although it speaks {newer}"), (unknown, granted)),
            );
        }
    }
}

async fn modern_openings(run: &ComplianceRun<'_>) {
    if run.wants("LIFE-10") || run.wants("STDIO-4") {
        afresh(run, "LIFE-10", json!({}), async |session| {
            session.revision.set(Some(Revision::MODERN));
            let method = run.served_list().unwrap_or("server/discover");
            let answer =
                session.question(method, json!({})).within(run.probe_target.server.limits.connect).send().await;
            if run.wants("STDIO-4") {
                run.rule_results.note(
                    "STDIO-4",
                    match session.exits_on_closed_input(EXIT_LIMIT).await {
                        true => Outcome::held("the server exited once its input had ended", ()),
                        false => Outcome::broken(
                            format!("the server still ran {} after its input had ended", text::duration(EXIT_LIMIT)),
                            (),
                        ),
                    },
                );
            }
            match run.served_list() {
                Some(_) => Outcome::expect_result(&answer, &format!("`{method}` as the first request")),
                None => Outcome::skipped("no list was served"),
            }
        })
        .await;
    }
    if !["LIFE-14", "PORT-11", "HTTP-22"].into_iter().any(|id| run.wants(id)) {
        return;
    }
    match ask_for(run, Revision::NEWEST_LEGACY.as_str()).await {
        Err(outcome) => run.rule_results.note_all(&["LIFE-14", "HTTP-22"], &outcome),
        Ok(answer) if answer.result().is_some() => {
            run.rule_results
                .note_all(&["LIFE-14", "HTTP-22"], &Outcome::skipped("the server speaks older revisions too"));
        }
        Ok(answer) => {
            let names_versions = answer.text().contains(Revision::MODERN.as_str());
            run.rule_results.note(
                "LIFE-14",
                Outcome::expect(&answer, names_versions, "`initialize`", "an error that names the versions"),
            );
            run.rule_results
                .note("PORT-11", Outcome::broken(format!("`initialize` got {}", answer.outcome()), &answer));
            Box::pin(super::http::only_posts(run)).await;
        }
    }
}
