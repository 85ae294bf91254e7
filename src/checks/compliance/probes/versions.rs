//! Which version a server offers when `initialize` asks for one that it does not speak.

use std::rc::Rc;

use super::http;
use crate::checks::compliance::outcome::{Outcome, OutcomeKind};
use crate::checks::compliance::run::ComplianceRun;
use crate::checks::compliance::sequence::ProbeSequence;
use crate::mcp::verbatim::{Answer, NoReply, OpenFailure};
use crate::record::{Revision, Transport};
use crate::util::text;

pub const UNKNOWN_VERSION: &str = "1900-01-01";
pub const RULES_ON_NEGOTIATION: [&str; 3] = ["LIFE-2", "LIFE-3", "LIFE-4"];

/// The answer to `initialize` on a new connection, whose frames no other rule looks at.
async fn ask_for(run: &ComplianceRun<'_>, version: &str) -> Result<Rc<Answer>, OpenFailure> {
    let session = run.target.connect(&run.target.probe_identity()).await?;
    let answer = session.initialize(version).await;
    session.set_revision(None);
    session.close().await;
    Ok(answer)
}

pub fn version_in(answer: &Answer) -> Option<&str> {
    answer.result()?["protocolVersion"].as_str()
}

/// `offering` is the answer to an unknown version, if another probe has got one already.
pub async fn negotiation(run: &ComplianceRun<'_>, offering: Option<Rc<Answer>>) {
    if !run.wants_any(&RULES_ON_NEGOTIATION) {
        return;
    }
    let granting = run.opening().filter(|opening| version_in(opening).is_some());
    run.note("LIFE-2", Outcome::held_for(granting, "granted version"));
    run.note("LIFE-4", Outcome::skipped("the server offered no version of its own"));
    let asked = match offering {
        Some(answer) => Ok(answer),
        None => ask_for(run, UNKNOWN_VERSION).await,
    };
    let answer = match asked {
        Ok(answer) => answer,
        Err(failure) => return run.note_all(&RULES_ON_NEGOTIATION, &Outcome::unknown(failure)),
    };
    run.note("LIFE-3", unless_any_opening_fails(run, offers_another(&answer)).await);
    let Some(offered) = version_in(&answer).filter(|offered| *offered != UNKNOWN_VERSION) else {
        return;
    };
    if offered != run.revision.as_str() {
        run.note("LIFE-2", grants_what_it_offered(run, offered).await);
    }
    run.note("LIFE-4", offered_its_newest(run, &answer, offered).await);
}

/// A process that dies or hangs at a probe's opening may do so at a plain one too, as over a lock that was left behind.
pub async fn unless_any_opening_fails(run: &ComplianceRun<'_>, outcome: Outcome) -> Outcome {
    if outcome.kind != OutcomeKind::Fatal || run.transport() != Transport::Stdio {
        return outcome;
    }
    let identity = run.target.probe_identity();
    let opened = Box::pin(run.target.open(run.revision, &identity)).await;
    match opened {
        Ok(session) => {
            session.close().await;
            outcome
        }
        Err(failure) => Outcome::unknown(format!("no new connection could be opened: {failure}")),
    }
}

fn offers_another(answer: &Answer) -> Outcome {
    if version_in(answer) == Some(UNKNOWN_VERSION) {
        return Outcome::broken(format!("the server claims to speak {UNKNOWN_VERSION}"), answer);
    }
    let sent = format!("`initialize` with {UNKNOWN_VERSION}");
    let mut outcome = Outcome::expect(
        answer,
        version_in(answer).is_some(),
        &sent,
        "the offer of another version",
    );
    if matches!(answer.no_reply, Some(NoReply::Broken(_) | NoReply::Silence(_))) {
        outcome.kind = OutcomeKind::Fatal;
    } else if outcome.kind == OutcomeKind::Broken && answer.error().is_some() {
        // The specification itself shows such an error as an example.
        outcome.kind = OutcomeKind::Excused;
    }
    outcome
}

async fn grants_what_it_offered(run: &ComplianceRun<'_>, offered: &str) -> Outcome {
    let sent = format!("`initialize` with the offered {}", text::excerpt(offered, 40));
    match ask_for(run, offered).await {
        Ok(answer) => Outcome::expect(&answer, version_in(&answer) == Some(offered), &sent, "that version"),
        Err(failure) => Outcome::unknown(failure),
    }
}

async fn offered_its_newest(run: &ComplianceRun<'_>, offering: &Answer, offered: &str) -> Outcome {
    let shown = text::excerpt(offered, 40);
    let legacy = Revision::ALL.into_iter().rev().filter(|revision| !revision.is_modern());
    for newer in legacy.filter(|revision| revision.as_str() > offered) {
        if let Ok(answer) = ask_for(run, newer.as_str()).await
            && version_in(&answer) == Some(newer.as_str())
        {
            return Outcome::broken(
                format!("the server offered {shown}, although it speaks {newer}"),
                (offering, answer),
            );
        }
    }
    Outcome::held(
        format!("the server offered {shown}, and grants no newer version"),
        offering,
    )
}

/// How a modern server meets a client of the older revisions.
pub async fn older_client(run: &ComplianceRun<'_>) {
    const RULES_FOR_MODERN_ONLY: [&str; 2] = ["LIFE-14", "HTTP-22"];
    if !run.wants_any(&RULES_FOR_MODERN_ONLY) && !run.wants("PORT-11") {
        return;
    }
    let answer = match ask_for(run, Revision::NEWEST_LEGACY.as_str()).await {
        Ok(answer) => answer,
        Err(failure) => return run.note_all(&RULES_FOR_MODERN_ONLY, &Outcome::unknown(failure)),
    };
    if answer.result().is_some() {
        return run.note_all(
            &RULES_FOR_MODERN_ONLY,
            &Outcome::skipped("the server speaks older revisions too"),
        );
    }
    let names_versions = answer.text().contains(Revision::MODERN.as_str());
    run.note(
        "LIFE-14",
        Outcome::expect(
            &answer,
            names_versions,
            "`initialize`",
            "an error that names the versions",
        ),
    );
    run.note(
        "PORT-11",
        Outcome::broken(format!("`initialize` got {}", answer.outcome()), &answer),
    );

    let mut sequence = ProbeSequence::new(run);
    sequence.probe("HTTP-22", http::takes_only_posts).await;
    sequence.close().await;
}
