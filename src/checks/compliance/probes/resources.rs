//! Reading and subscribing to resources.

use serde_json::json;

use super::samples::spread;
use crate::checks::compliance::outcome::Outcome;
use crate::checks::compliance::sequence::ProbeSequence;
use crate::checks::words::quoted;
use crate::mcp::verbatim::{MADE_UP, ProbeSession};
use crate::mcp::{Listing, UriTemplate};

pub async fn run(sequence: &mut ProbeSequence<'_>) {
    let run = sequence.run;
    if !run.require_capability("resources", &["RES-5", "RES-8", "RES-9", "RES-10"]) {
        return;
    }
    run.note("RES-5", Outcome::nothing_seen("the server lists no resource"));
    let uris: Vec<&str> = run
        .items(Listing::Resources)
        .iter()
        .filter_map(|resource| resource["uri"].as_str())
        .collect();
    for uri in spread(&uris) {
        // A client is meant to fetch a web address by itself.
        let may_refuse = uri.starts_with("https://");
        sequence
            .probe_always("RES-5", async |session| read(session, uri, may_refuse).await)
            .await;
    }
    let templates: Vec<UriTemplate> = run
        .items(Listing::ResourceTemplates)
        .iter()
        .filter_map(UriTemplate::of_listed)
        .collect();
    for template in spread(&templates) {
        let Ok(uri) = template.expand(&template.sample_values()) else {
            continue;
        };
        // The values are made up, so there may well be no such resource.
        let may_refuse = true;
        sequence
            .probe_always("RES-5", async |session| read(session, &uri, may_refuse).await)
            .await;
    }

    // The code for a resource that is not there changed in the modern revision, so only one of these applies.
    for (id, code) in [("RES-8", -32002), ("RES-9", -32602)] {
        sequence
            .probe(id, async |session| made_up_uri(session, &templates, code).await)
            .await;
    }
    if run.require_capability("resources.subscribe", &["RES-10"]) {
        sequence
            .probe("RES-10", async |session| subscription(session, &uris).await)
            .await;
    }
}

async fn read(session: &ProbeSession, uri: &str, may_refuse: bool) -> Outcome {
    let answer = session
        .question("resources/read", json!({"uri": uri}))
        .sample()
        .with_progress()
        .send()
        .await;
    let sent = format!("reading {}", quoted(uri));
    if answer.is_silence() || (may_refuse && answer.is_refused()) {
        return Outcome::skipped(format!("{sent} got {}", answer.outcome()));
    }
    Outcome::expect_result(&answer, &sent)
}

async fn made_up_uri(session: &ProbeSession, templates: &[UriTemplate<'_>], code: i64) -> Outcome {
    if templates.iter().any(|template| template.as_str().starts_with('{')) {
        return Outcome::skipped("one of the server's templates fits any URI");
    }
    let answer = session
        .ask("resources/read", json!({"uri": format!("{MADE_UP}://resource")}))
        .await;
    Outcome::expect_code(&answer, code, "a made-up URI")
}

async fn subscription(session: &ProbeSession, uris: &[&str]) -> Outcome {
    let Some(uri) = uris.first() else {
        return Outcome::skipped("the server lists no resource to subscribe to");
    };
    let subscribed = session.ask("resources/subscribe", json!({"uri": uri})).await;
    let unsubscribed = session.ask("resources/unsubscribe", json!({"uri": uri})).await;
    let outcome = Outcome::expect_result(&subscribed, "`resources/subscribe`");
    outcome.and(Outcome::expect_result(&unsubscribed, "`resources/unsubscribe`"))
}
